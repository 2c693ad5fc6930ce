// The CUDA back end below its argument checks. The .cu files and device.cpp define it, or
// absent.cpp does in a build without CUDA.
#pragma once

#include <string>

#include "core/geometry.hpp"
#include "core/operands.hpp"
#include "poolfold/cuda.hpp"

namespace poolfold::cuda {

// A checked call: its tensors are dense, laid out as the geometry says, and on the current device.
struct Job {
  const Checks& checks;
  Geometry geometry;
  DType dtype;
  Stream stream;
};

// Each window's winner, with all bits set for none. As on the CPU, a code of 8 bytes is the flat
// spatial index and a narrower one the tap number.
template <class Void>
struct Codes {
  Void* data = nullptr;
  int bytes = 0;
};

// Makes this thread's calls take 64-bit indices, which tests could otherwise reach with few shapes.
inline thread_local bool force_wide_indices = false;

[[noreturn]] inline void fail(const Checks& checks, const std::string& cause) {
  throw DeviceError(std::string(checks.function()) + ": " + cause);
}

// There is a GPU, and the current one can reach these tensors.
void check_on_device(const Checks& checks, std::initializer_list<Operand> tensors);

void launch_maxima(const Job& job, const void* x, void* y);
void launch_winners(const Job& job, const void* x, void* y, Codes<void> winners);
void launch_matches(const Job& job, const void* x, const void* y, Codes<void> winners);
void launch_gather(const Job& job, const void* grad, Codes<const void> winners, void* dx);
void launch_fold(const Job& job, Reduce reduce, const void* cols, void* image);
void launch_unfold(const Job& job, const void* image, void* cols);

}  // namespace poolfold::cuda
