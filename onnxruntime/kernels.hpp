// The MaxPool and Col2Im kernels.
#pragma once

#include <string_view>

#include "host.hpp"

namespace poolfold::onnx {

// Both kernels, for the versions and element types that they serve.
Ort::KernelRegistry make_kernel_registry();

bool has_kernel_named(std::string_view op_type);

}  // namespace poolfold::onnx
