// ONNX Runtime's interface. The provider does not link it: the host hands over its functions.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <cstdint>
#include <exception>
#include <new>

#include "poolfold/error.hpp"

namespace poolfold::onnx {

// That of ONNX Runtime 1.24, whatever the headers' own, so that one build loads in all later ones.
inline constexpr std::uint32_t kApiVersion = 24;

inline constexpr const char* kProviderName = "PoolfoldExecutionProvider";

// Runs the body of a callback and turns what it throws into a status.
template <class Body>
OrtStatus* guarded(const Body& body) noexcept {
  const OrtApi& api = Ort::GetApi();
  try {
    body();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return api.CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const Error& error) {
    return api.CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return api.CreateStatus(ORT_FAIL, "poolfold: out of memory");
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return api.CreateStatus(ORT_FAIL, "poolfold: unknown exception");
  }
}

}  // namespace poolfold::onnx
