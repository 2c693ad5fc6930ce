// How `direct::comb_fold` cuts an image. Pixel `step * stride + phase - before` of an axis has the
// terms of tap `phase + m * stride` of window `step - m`. A comb is all steps of one phase of the
// depth and the height, and of a few adjacent phases of the width, which make a tooth.
#pragma once

#include <algorithm>

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// A vector of taps has at most 32 bytes, and is transposed from 16 bytes of windows of each tap.
inline constexpr int64_t kMostCombLanes = 8, kMostWindowsInStep = 4;

struct Combs {
  explicit Combs(const Descriptor& descriptor)
      : axes(descriptor.geometry.axes), counts{descriptor.geometry.outer(), 1, 1, 1, 1} {
    for (size_t i = 0; i < 3; ++i) {
      Axis& axis = axes[i];
      const int64_t padded = axis.before + axis.extent;
      if (axis.windows == 1) axis.stride = std::max(axis.kernel, padded);
      counts[kDepth + i] = std::min(axis.stride, padded);
      steps[kDepth + i] = std::max(ceil_div(padded, axis.stride),
                                   axis.windows + ceil_div(axis.kernel, axis.stride) - 1);
    }
    tooth = even_part(counts[kWidth], 32, counts[kWidth] > 32 ? 16 : kMostCombLanes);
    counts[kWidth] = ceil_div(counts[kWidth], tooth);
  }

  // The sums and a vector that is read past them, a row of zeros, and each window's place.
  int64_t sums() const { return volume(steps) * tooth + kCacheLine; }
  int64_t scratch_bytes(int64_t windows, int64_t lane_bytes) const {
    return (sums() + windows) * lane_bytes + windows * int64_t{sizeof(int32_t)};
  }

  Axes axes;
  Extents counts;  // of the combs
  Extents steps{1, 1, 1, 1, 1};
  int64_t tooth;
};

}  // namespace poolfold::cpu::direct
