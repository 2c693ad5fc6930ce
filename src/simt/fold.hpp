// Fold, seen from one pixel.
#pragma once

#include <cstdint>

#include "simt/callee.hpp"

namespace poolfold::simt {

constexpr uint32_t kNoWindow = 0xffffffff;

// On one axis, the window whose tap at `offset` from its start lies on a padded coordinate.
template <class Device>
POOLFOLD_SIMT_CALLEE uint32_t covering_window(uint32_t padded, uint32_t offset, uint32_t windows,
                                              uint32_t stride, uint32_t magic, uint32_t shift) {
  if (padded < offset) return kNoWindow;
  const uint32_t start = padded - offset;
  const uint32_t window = Device::divide(start, magic, shift);
  return window * stride == start && window < windows ? window : kNoWindow;
}

}  // namespace poolfold::simt
