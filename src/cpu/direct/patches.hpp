// The order in which `direct::patch_fold` takes the rows of patches that tile an image.
#pragma once

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// Rows of pixels that are evenly spaced, in the columns and in the image.
struct RowRun {
  int64_t count, src_pitch, dst_pitch;
};

// Five runs within each other: the channels, and the taps and the windows of the depth and the
// height. A small channel goes in the order of the image, and any other in that of the columns.
struct PatchOrder {
  Extents counts{};
  Pitches src_pitches{}, dst_pitches{};
  int64_t distance;  // of a prefetch: a stretch of the columns that is read before the next

  explicit PatchOrder(const Descriptor& descriptor) {
    const Geometry& geometry = descriptor.geometry;
    const Pitches per_tap = tap_pitches(geometry), per_window = window_pitches(geometry);
    const Pitches per_pixel = dense_pitches(image_extents(geometry));
    const int64_t bytes = size_of(descriptor.dtype);
    // Short rows are streamed only together with their neighbours.
    const int64_t most = per_pixel[kHeight] * bytes < 8 * kCacheLine ? kMostBytesInOrder : 32 << 10;
    const bool is_small = per_tap[kOuter] * bytes <= most;
    distance = std::max(4096 / bytes, per_tap[is_small ? kOuter : kHeight]);
    place(0, {geometry.outer(), per_tap[kOuter], per_pixel[kOuter]});
    for (size_t i = 0, dim = kDepth; i < 2; ++i, ++dim) {
      const Axis& axis = geometry.axes[i];
      place(is_small ? 2 * i + 2 : i + 1, {axis.kernel, per_tap[dim], per_pixel[dim]});
      place(is_small ? 2 * i + 1 : i + 3,
            {axis.windows, per_window[dim], axis.kernel * per_pixel[dim]});
    }
  }

  RowRun innermost() const { return {counts.back(), src_pitches.back(), dst_pitches.back()}; }

 private:
  void place(size_t level, RowRun run) {
    counts[level] = run.count;
    src_pitches[level] = run.src_pitch;
    dst_pitches[level] = run.dst_pitch;
  }
};

}  // namespace poolfold::cpu::direct
