// The shapes of the NDC1HWC0 storage format.
#include "ops/attributes.hpp"
#include "ops/resolve.hpp"

namespace poolfold::ops {

bool is_channels_last(const Checks& checks, const std::string& data_format) {
  checks.word_in("data_format", data_format, {"NDHWC", "NCDHW"});
  return data_format == "NDHWC";
}

Shape blocked_shape(const Shape& plain, bool channels_last) {
  const int64_t channels = channels_last ? plain[4] : plain[1];
  const int64_t blocks = channels == kUnknown ? kUnknown : ceil_div(channels, kChannelBlock);
  const Ints spatial = spatial_entries(plain, channels_last);
  return {plain[0], spatial[0], blocks, spatial[1], spatial[2], kChannelBlock};
}

Shape unblocked_shape(const Checks& checks, const Shape& blocked) {
  check_rank(checks, "x", blocked, 6, "(N, D, C1, H, W, C0)");
  if (!may_equal(blocked[5], kChannelBlock)) {
    checks.refuse("the shape of x", text(blocked), "(N, D, C1, H, W, C0) with C0 = 16");
  }
  Shape whole = blocked;
  whole[5] = kChannelBlock;
  checks.partial_shape("x", whole);
  const int64_t lanes = blocked[2] == kUnknown ? kUnknown : blocked[2] * kChannelBlock;
  return {blocked[0], blocked[1], blocked[3], blocked[4], lanes};
}

PartialShape to_ndc1hwc0_shape(const PartialShape& x, const std::string& data_format) {
  const bool channels_last = is_channels_last(kToNdc1hwc0, data_format);
  check_rank(kToNdc1hwc0, "x", x, 5, "in data_format");
  if (!x) return std::nullopt;
  Shape blocked = blocked_shape(*x, channels_last);
  kToNdc1hwc0.partial_shape("the result", blocked);
  return blocked;
}

PartialShape from_ndc1hwc0_shape(const PartialShape& x, int64_t channels,
                                 const std::string& data_format) {
  const bool channels_last = is_channels_last(kFromNdc1hwc0, data_format);
  if (channels < 0) kFromNdc1hwc0.refuse("channels", text(channels), "at least 0");
  if (!x) return std::nullopt;
  const Shape lanes = unblocked_shape(kFromNdc1hwc0, *x);
  if (!may_equal((*x)[2], ceil_div(channels, kChannelBlock))) {
    kFromNdc1hwc0.refuse("channels", text(channels),
                         "ceil(channels / 16) to be " + text((*x)[2]) + ", the C1 of x");
  }
  if (channels_last) return Shape{lanes[0], lanes[1], lanes[2], lanes[3], channels};
  return Shape{lanes[0], channels, lanes[1], lanes[2], lanes[3]};
}

}  // namespace poolfold::ops
