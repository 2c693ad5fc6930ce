// The named operators' checks, for back ends: each runs them all and gives the geometry.
// Unknown extents pass through as in core/resolve.hpp.
#pragma once

#include "core/checks.hpp"
#include "core/geometry.hpp"
#include "poolfold/ops.hpp"

namespace poolfold::ops {

inline constexpr Checks kMaxPoolV3Grad("max_pool_v3_grad");
inline constexpr Checks kMaxPool3D("max_pool_3d");
inline constexpr Checks kCol2ImV2("col2im_v2");
inline constexpr Checks kToNdc1hwc0("to_ndc1hwc0");
inline constexpr Checks kFromNdc1hwc0("from_ndc1hwc0");

// The window counts are those of `orig_output`, which has a choice under ceil_mode.
Geometry resolve_max_pool_v3_grad(const Shape& orig_input, const Shape& orig_output,
                                  const Shape& grad, const MaxPoolV3GradAttrs& attrs);

struct MaxPool3DProblem {
  Geometry geometry;  // of a blocked input: channels last, with all C1 * C0 lanes as channels
  bool blocked_input = false;  // NDC1HWC0
  bool blocked_output = false;

  Shape output_shape() const;
};

MaxPool3DProblem resolve_max_pool_3d(const Shape& x, const MaxPool3DAttrs& attrs);

Geometry resolve_col2im_v2(const Shape& x, const Col2ImV2Attrs& attrs);

// The same for a whole call, with the checks of its types, its output and its memory.
Geometry check_max_pool_v3_grad(const ConstView& orig_input, const ConstView& orig_output,
                                const ConstView& grad, const MaxPoolV3GradAttrs& attrs,
                                const View& out);
MaxPool3DProblem check_max_pool_3d(const ConstView& x, const MaxPool3DAttrs& attrs,
                                   const View& out);
Geometry check_col2im_v2(const ConstView& x, const Col2ImV2Attrs& attrs, const View& out);

// Whether a 5-D `data_format` is NDHWC rather than NCDHW.
bool is_channels_last(const Checks& checks, const std::string& data_format);

// NDC1HWC0 from a 5-D shape, and the NDHWC shape that holds every lane of a 6-D one.
Shape blocked_shape(const Shape& plain, bool channels_last);
Shape unblocked_shape(const Checks& checks, const Shape& blocked);

}  // namespace poolfold::ops
