// On one axis, the windows whose span covers a padded coordinate are [first_window, end_window).
//
// `stride` is an integer or anything else that divides one. Taps and windows play the same part in
// a position, so with the dilation as `stride` these count taps.
#pragma once

#include "simt/callee.hpp"

namespace poolfold::simt {

template <class Index, class Span, class Stride>
POOLFOLD_SIMT_CALLEE Index first_window(Index padded, Span span, Stride stride) {
  return padded < span ? 0 : (padded - span) / stride + 1;
}

template <class Index, class Stride>
POOLFOLD_SIMT_CALLEE Index end_window(Index padded, Stride stride, Index windows) {
  const Index last = padded / stride;
  return last < windows ? last + 1 : windows;
}

}  // namespace poolfold::simt
