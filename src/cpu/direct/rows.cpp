#include "cpu/direct/rows.hpp"

#include <cmath>

namespace poolfold::cpu::direct {
namespace {

// The outermost dimension, above the width, on which a window has several taps.
size_t outermost_spanned(const Geometry& geometry) {
  return geometry.axes[0].kernel > 1 ? kDepth : kHeight;
}

int64_t elements_spanned(const Pooling& pooling) {
  const size_t dim = outermost_spanned(pooling.geometry);
  const Axis& axis = pooling.geometry.axes[dim - 1];
  return axis.kernel == 1 ? 0 : std::min(axis.span(), axis.extent) * pooling.x_pitches[dim];
}

}  // namespace

bool is_prefetched_in_order(const Pooling& pooling) {
  const auto& [depth, height, width] = pooling.geometry.axes;
  return depth.stride <= depth.kernel && height.stride <= height.kernel &&
         !pooling.depth_outermost &&
         elements_spanned(pooling) <= kMostBytesInOrder / size_of(pooling.dtype);
}

PrefetchPace::PrefetchPace(const Call& call, int64_t results, double prefetches)
    : x_per_y(1.0 * call.x_pitches[kOuter] / call.y_pitches[kOuter]),
      distance(prefetch_distance(call)) {
  constexpr int64_t kLead = 1024;
  if (!is_prefetched_in_order(call)) return;
  const int64_t bytes = size_of(call.dtype);
  const size_t dim = outermost_spanned(call.geometry);
  const int64_t padding = call.geometry.axes[dim - 1].before * call.x_pitches[dim];
  distance = kLead + std::max<int64_t>(0, elements_spanned(call) - padding);
  step = static_cast<int64_t>(std::ceil(x_per_y * results * bytes / prefetches));
}

bool Rows::advance_at_edge() {
  for (size_t dim = dim_; window_[dim] == tile_[dim].end; ++window_[--dim]) {
    if (dim == kOuter) return false;
    window_[dim] = tile_[dim].begin;
  }
  find();
  return true;
}

void Rows::find() {
  const auto& [depth, height, width] = call_.geometry.axes;
  const bool indices = call_.codes == Codes::indices;
  const Pitches codes = code_pitches(call_);
  const Index start = {window_[kOuter], depth.start(window_[kDepth]),
                       height.start(window_[kHeight]), 0, 0};
  src = offset_of(start, call_.x_pitches);
  dst = offset_of(window_, call_.y_pitches);
  index = indices ? offset_of(start, codes) : 0;
  const Range planes = depth.real_taps(window_[kDepth]), rows = height.real_taps(window_[kHeight]);
  if (planes.begin == planes_.begin && planes.end == planes_.end && rows.begin == rows_.begin &&
      rows.end == rows_.end) {
    return;
  }
  planes_ = planes;
  rows_ = rows;
  last_ = first_;
  for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Index tap = {0, plane, row, 0, 0};
      const Index pixel = {0, plane * depth.dilation, row * height.dilation, 0, 0};
      *last_++ = {offset_of(pixel, call_.x_pitches),
                  static_cast<int32_t>(offset_of(indices ? pixel : tap, codes))};
    }
  }
}

}  // namespace poolfold::cpu::direct
