// The graph prototype of MaxPoolV3Grad.
#pragma once

#include "graph/operator_reg.h"

namespace ge {

// The gradient of 2-D max pooling: each window's `grad` goes to its first element that equals
// `orig_output`. The types are those of CANN's own prototype; the kernel takes float16 and float.
// clang-format off
REG_OP(MaxPoolV3Grad)
    .INPUT(orig_input, TensorType::RealNumberType())
    .INPUT(orig_output, TensorType::RealNumberType())
    .INPUT(grad, TensorType::RealNumberType())
    .OUTPUT(out_grad, TensorType::RealNumberType())
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .OP_END_FACTORY_REG(MaxPoolV3Grad)
// clang-format on

}  // namespace ge
