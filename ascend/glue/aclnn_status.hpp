// Exceptions as ACLNN's status codes.
#pragma once

#include <exception>
#include <stdexcept>

#include "core/checks.hpp"
#include "opdev/op_errno.h"
#include "opdev/op_log.h"

namespace poolfold::ascend {

// ACLNN has a code of its own for this refusal.
class NullArgument : public Error {
 public:
  using Error::Error;
};

template <class T>
T& not_null(const Checks& checks, const char* argument, T* pointer) {
  if (pointer == nullptr) throw NullArgument(checks.function(), argument, "null", "a pointer");
  return *pointer;
}

// CANN's own calls answer with null when they fail, and have then logged why.
template <class T>
T* made(T* object) {
  if (object == nullptr) throw std::runtime_error("CANN could not prepare a step of the call");
  return object;
}

// For a `catch (...)` block: logs the exception in flight and gives its code.
inline std::int32_t status_of_exception() noexcept {
  try {
    try {
      throw;
    } catch (const NullArgument& error) {
      OP_LOGE(ACLNN_ERR_PARAM_NULLPTR, "%s", error.what());
      return ACLNN_ERR_PARAM_NULLPTR;
    } catch (const Error& error) {
      OP_LOGE(ACLNN_ERR_PARAM_INVALID, "%s", error.what());
      return ACLNN_ERR_PARAM_INVALID;
    } catch (const std::exception& error) {
      OP_LOGE(ACLNN_ERR_INNER, "%s", error.what());
      return ACLNN_ERR_INNER;
    }
  } catch (...) {  // logging allocates too
    return ACLNN_ERR_INNER;
  }
}

}  // namespace poolfold::ascend
