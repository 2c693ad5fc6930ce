// What a pass does along one dimension. The product of one filter for each gives its sweeps.
#pragma once

#include <functional>
#include <vector>

#include "cpu/simd/kernels.hpp"

namespace poolfold::cpu {

// Outputs that share a list of taps: `repeat.count` stretches of `loop.count` each.
struct Segment {
  int64_t src = 0;
  int64_t dst = 0;
  Loop loop;
  std::vector<Tap> taps = {Tap{}};
  Loop repeat = {};
};

using Filter = std::vector<Segment>;

// How a kernel's lanes step through each side. A weave's taps are the stride phases of a step; any
// other kernel writes all of the `dst` elements of a step.
struct Run {
  int64_t src = 1;
  int64_t dst = 1;
  bool weaves = false;
};

// Passes each position through.
inline Filter identity(Loop loop) { return {Segment{0, 0, loop}}; }

// A tap, as at step 0 of a loop, and the steps at which it is not padding.
struct LiveTap {
  Tap tap;
  Range steps;
};

// Adds a loop that writes from `dst` on, cut wherever a tap starts or stops being live. Segments
// that recur at even distances become repeats.
void add_loop(Filter& filter, Loop loop, int64_t dst, const std::vector<LiveTap>& taps);

// For `interleave_kernel`: from a scratch row for each of these stride phases, at
// `offset(phase)`, to a row of `pixels`.
Filter weave(int64_t pixels, int64_t stride, Range phases, int64_t lanes,
             const std::function<int64_t(int64_t)>& offset);

// With source and destination swapped.
Filter reversed(Filter filter);

}  // namespace poolfold::cpu
