// The terms of an overlap-add along one axis, as filters.
//
// Pixels whose index is the same modulo the stride, a phase, meet the same taps in consecutive
// windows. So each phase is a stride-1 filter over contiguous memory.
#pragma once

#include "cpu/plan/filter.hpp"
#include "cpu/plan/tiling.hpp"

namespace poolfold::cpu {

// Where the term for one tap of one window is.
struct Terms {
  bool gradient;
  Pitches per_window;
  Pitches per_tap{};     // in the gradient, all taps of a window share its one value
  Extents code_steps{};  // and its code says which of them gets it
};

// How many taps apart those of one phase are.
int64_t period_of(const Axis& axis);

// Step s of the part's p-th phase goes to `first_dst + p * phase_pitch + s * step_pitch`.
Filter phase_filter(const Part& part, const Terms& terms, size_t dim, int64_t step_pitch,
                    int64_t phase_pitch, int64_t first_dst);

// A width of stride 2 and at least two pixels, for the kernels that sum in pairs.
Filter pair_filter(const Axis& width, const Terms& terms, int64_t lanes);

}  // namespace poolfold::cpu
