// The gradient of undilated 2-D max pooling, seen from one window or from one input element.
//
// Tensors are [outer, H, W, inner]. A `plane` points at (h, w) = (0, 0) of one channel, whose
// pixels are `inner` elements apart. Taps are numbered in row-major order, padding included.
#pragma once

#include <cstdint>

#include "simt/callee.hpp"
#include "simt/windows.hpp"

namespace poolfold::simt {

constexpr int32_t kNoTap = -1;

// Where the channel of flat `index` starts in a tensor with `to_pixels` in place of `pixels`.
POOLFOLD_SIMT_CALLEE int64_t plane_start(int64_t index, int64_t pixels, int64_t to_pixels,
                                         int64_t inner) {
  return index / inner / pixels * to_pixels * inner + index % inner;
}

POOLFOLD_SIMT_CALLEE int64_t pixel_of(int64_t index, int64_t pixels, int64_t inner) {
  return index / inner % pixels;
}

// The first real tap of the window at (top, left) that equals `maximum`. Comparing as floats makes
// +0 match -0 and NaN match nothing.
template <class Device, class Pointer>
POOLFOLD_SIMT_CALLEE int32_t first_match(Pointer plane, float maximum, int64_t top, int64_t left,
                                         int32_t kernel_h, int32_t kernel_w, int64_t height,
                                         int64_t width, int64_t inner) {
  for (int32_t i = 0; i < kernel_h; ++i) {
    if (i < -top || i >= height - top) continue;
    for (int32_t j = 0; j < kernel_w; ++j) {
      if (j < -left || j >= width - left) continue;
      const int64_t pixel = (top + i) * width + left + j;
      if (Device::widen(plane[pixel * inner]) == maximum) return i * kernel_w + j;
    }
  }
  return kNoTap;
}

}  // namespace poolfold::simt
