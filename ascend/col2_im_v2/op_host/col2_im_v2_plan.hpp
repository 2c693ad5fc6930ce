// The tiling of Col2ImV2 for Ascend 950.
#pragma once

#include "col2_im_v2/op_kernel/col2_im_v2_tiling_data.h"
#include "plan/launch.hpp"
#include "poolfold/ops.hpp"

namespace poolfold::ascend {

// Throws what the operator's checks throw.
Launch<Col2ImV2TilingData> plan_col2im_v2(const Shape& x, DType dtype,
                                          const ops::Col2ImV2Attrs& attrs, const Chip& chip);

}  // namespace poolfold::ascend
