// The named operators MaxPoolV3Grad, MaxPool3D and Col2ImV2, with CANN's attributes and limits.
//
// Each has a `*_shape` and a `*_dtype` companion, which check all that can be checked from what
// they are given and infer the output's shape and type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "poolfold/export.hpp"
#include "poolfold/runtime.hpp"
#include "poolfold/view.hpp"

namespace poolfold::ops {

using Ints = std::vector<std::int64_t>;

/// An extent that is not known yet.
inline constexpr std::int64_t kUnknown = -1;

/// A shape whose extents may be `kUnknown`. With no value, even the rank is unknown.
using PartialShape = std::optional<Shape>;

struct MaxPoolV3GradAttrs {
  Ints ksize{};    ///< Four entries in `data_format`: 1 for N and C, 1 to 255 for H and W.
  Ints strides{};  ///< Likewise, 1 to 63 for H and W.
  std::string padding_mode = "CALCULATED";  ///< Or "SAME" or "VALID", which ignore `pads`.
  Ints pads = {0, 0, 0, 0};                 ///< Top, bottom, left, right.
  std::string data_format = "NCHW";         ///< Or "NHWC".
  bool global_pooling = false;              ///< Must be false.

  /// With "CALCULATED" only. `orig_output` may keep or drop a last window that starts past the
  /// input, because CANN's forward and backward operators differ there.
  bool ceil_mode = false;
};

POOLFOLD_API PartialShape max_pool_v3_grad_shape(const PartialShape& orig_input,
                                                 const PartialShape& orig_output,
                                                 const PartialShape& grad,
                                                 const MaxPoolV3GradAttrs& attrs);

POOLFOLD_API DType max_pool_v3_grad_dtype(DType orig_input, DType orig_output, DType grad);

/// `max_pool_grad` of 4-D float32 or float16 tensors with at most INT32_MAX windows.
POOLFOLD_API void max_pool_v3_grad(const ConstView& orig_input, const ConstView& orig_output,
                                   const ConstView& grad, const MaxPoolV3GradAttrs& attrs,
                                   const View& out, const Executor& executor = default_executor());

/// `ksize`, `strides` and `dilation` have 1 entry, 3 (D, H, W) or 5 (in `data_format`). Of five,
/// N and C must be 1 in `ksize` and `strides`, and are ignored in `dilation`.
struct MaxPool3DAttrs {
  Ints ksize{};
  Ints strides{};
  std::string padding{};  ///< "CALCULATED", or "SAME" or "VALID", which ignore pads and ceil_mode.
  Ints pads = {0, 0, 0, 0, 0, 0};  ///< Front, back, top, bottom, left, right.
  Ints dilation = {1};
  bool ceil_mode = false;
  std::string data_format = "NDHWC";  ///< Or "NCDHW".

  /// "ND" or "NDC1HWC0"; by default the storage format of `x`.
  std::optional<std::string> out_format{};
};

POOLFOLD_API PartialShape max_pool_3d_shape(const PartialShape& x, const MaxPool3DAttrs& attrs);

POOLFOLD_API DType max_pool_3d_dtype(DType x);

/// `max_pool` of a float32, float16 or bfloat16 tensor: 5-D in `data_format`, or 6-D NDC1HWC0.
/// An NDC1HWC0 result from a 5-D `x` has 0 in its unused channel lanes.
POOLFOLD_API void max_pool_3d(const ConstView& x, const MaxPool3DAttrs& attrs, const View& out,
                              const Executor& executor = default_executor());

/// Each list is (H, W). In a graph the first two are constant int32 inputs.
struct Col2ImV2Attrs {
  Ints output_size{};
  Ints kernel_size{};
  Ints dilation{};
  Ints padding{};
  Ints stride{};
};

POOLFOLD_API PartialShape col2im_v2_shape(const PartialShape& x, const Col2ImV2Attrs& attrs);

POOLFOLD_API DType col2im_v2_dtype(DType x);

/// 2-D `fold` of a float32 or float16 tensor into at most INT32_MAX elements.
POOLFOLD_API void col2im_v2(const ConstView& x, const Col2ImV2Attrs& attrs, const View& out,
                            const Executor& executor = default_executor());

/// C0: NDC1HWC0 stores channels as C1 = ceil(C / C0) blocks of this many.
inline constexpr std::int64_t kChannelBlock = 16;

POOLFOLD_API PartialShape to_ndc1hwc0_shape(const PartialShape& x, const std::string& data_format);

/// Copies a 5-D `x` in `data_format` to (N, D, C1, H, W, C0), with 0 in the unused lanes.
POOLFOLD_API void to_ndc1hwc0(const ConstView& x, const std::string& data_format, const View& out);

POOLFOLD_API PartialShape from_ndc1hwc0_shape(const PartialShape& x, std::int64_t channels,
                                              const std::string& data_format);

/// The inverse of `to_ndc1hwc0`.
POOLFOLD_API void from_ndc1hwc0(const ConstView& x, std::int64_t channels,
                                const std::string& data_format, const View& out);

}  // namespace poolfold::ops
