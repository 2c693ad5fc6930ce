// The tiling of MaxPoolV3Grad for Ascend 950.
#pragma once

#include "max_pool_v3_grad/op_kernel/max_pool_v3_grad_tiling_data.h"
#include "plan/launch.hpp"
#include "poolfold/ops.hpp"

namespace poolfold::ascend {

// Throws what the operator's checks throw. With `deterministic`, overlapping windows are summed
// in a fixed order, without atomics.
Launch<MaxPoolV3GradTilingData> plan_max_pool_v3_grad(const Shape& orig_input,
                                                      const Shape& orig_output, const Shape& grad,
                                                      DType dtype,
                                                      const ops::MaxPoolV3GradAttrs& attrs,
                                                      const Chip& chip, bool deterministic);

}  // namespace poolfold::ascend
