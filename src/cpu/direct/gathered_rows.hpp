// The rows of `row_gather`, in elements.
#pragma once

#include "core/geometry.hpp"

namespace poolfold::cpu::direct {

// An axis with stride 1 in a gradient, where each pixel is a window over the windows that hold it.
inline Axis reversed(const Axis& axis) {
  return {axis.windows, axis.kernel, 1, axis.dilation, axis.span() - 1 - axis.before, axis.extent};
}

struct GatheredRows {
  static constexpr int64_t kLongestShortRow = 64, kTallestStrip = 64;
  static constexpr int64_t kMostLanes = 64, kFloat = sizeof(float);  // the lanes are bytes

  explicit GatheredRows(const Geometry& geometry) : height(reversed(geometry.axes[1])) {
    const Axis width = reversed(geometry.axes[2]);
    src_length = width.extent * geometry.inner();
    dst_length = width.windows * geometry.inner();
    before = width.before * geometry.inner();
    tap_pitch = width.dilation * geometry.inner();
    pitch =
        round_up(std::max(before + src_length, dst_length + 2 * tap_pitch), kMostLanes / kFloat) +
        kMostLanes;
    are_short = dst_length <= kLongestShortRow;
    held = are_short ? std::min(height.extent, kTallestStrip + height.kernel - 1) : 1;
  }

  // Two rows of sums, and then the terms and the codes of the rows that are held.
  int64_t scratch_bytes() const { return (2 * kFloat + held * (kFloat + 1)) * pitch; }

  Axis height;
  int64_t src_length, dst_length;  // of a row of windows, and of a row of pixels
  int64_t before, tap_pitch;
  int64_t pitch;  // of a row in scratch, with its margins and a vector more
  bool are_short;
  int64_t held;
};

}  // namespace poolfold::cpu::direct
