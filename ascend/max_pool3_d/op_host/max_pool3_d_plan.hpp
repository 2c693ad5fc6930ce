// The tiling of MaxPool3D for Ascend 910B.
#pragma once

#include "max_pool3_d/op_kernel/max_pool3_d_tiling_data.h"
#include "plan/launch.hpp"
#include "poolfold/ops.hpp"

namespace poolfold::ascend {

// `x` is the stored shape: 6-D for NDC1HWC0. Throws what the operator's checks throw.
Launch<MaxPool3DTilingData> plan_max_pool_3d(const Shape& x, DType dtype,
                                             const ops::MaxPool3DAttrs& attrs, const Chip& chip);

// How much of the unified buffer the kernel claims.
std::int64_t buffer_bytes(const MaxPool3DTilingData& data);

}  // namespace poolfold::ascend
