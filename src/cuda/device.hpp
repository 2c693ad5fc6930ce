#pragma once

#include <cuda_runtime.h>

#include "core/checks.hpp"

namespace poolfold::cuda {

// Throws DeviceError unless the CUDA runtime's `call` succeeded.
void check_status(const Checks& checks, const char* call, cudaError_t status);

}  // namespace poolfold::cuda
