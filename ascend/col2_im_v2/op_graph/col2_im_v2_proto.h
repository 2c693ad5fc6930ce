// The graph prototype of Col2ImV2.
#pragma once

#include "graph/operator_reg.h"

namespace ge {

// Sums columns (N, C * kH * kW, windows) into an image (N, C, H, W). `output_size` and
// `kernel_size` are constants; they and the attributes are (H, W) pairs.
// clang-format off
REG_OP(Col2ImV2)
    .INPUT(x, TensorType({DT_FLOAT, DT_FLOAT16}))
    .INPUT(output_size, TensorType({DT_INT32}))
    .INPUT(kernel_size, TensorType({DT_INT32}))
    .OUTPUT(y, TensorType({DT_FLOAT, DT_FLOAT16}))
    .REQUIRED_ATTR(dilation, ListInt)
    .REQUIRED_ATTR(padding, ListInt)
    .REQUIRED_ATTR(stride, ListInt)
    .OP_END_FACTORY_REG(Col2ImV2)
// clang-format on

}  // namespace ge
