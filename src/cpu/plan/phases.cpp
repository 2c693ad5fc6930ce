#include "cpu/plan/phases.hpp"

#include <algorithm>
#include <numeric>

namespace poolfold::cpu {
namespace {

// The terms of `pixel` and of those whole strides after it, in the order of their sum.
std::vector<LiveTap> terms_of(int64_t pixel, const Axis& axis, const Terms& terms, size_t dim) {
  const int64_t period = period_of(axis);
  std::vector<LiveTap> live;
  for (int64_t tap = 0; tap < axis.kernel; tap += live.empty() ? 1 : period) {
    const int64_t distance = pixel + axis.before - tap * axis.dilation;
    if (distance % axis.stride != 0) continue;
    const int64_t window = distance / axis.stride;
    live.push_back({{window * terms.per_window[dim] + tap * terms.per_tap[dim],
                     static_cast<int32_t>(tap * terms.code_steps[dim])},
                    {-window, axis.windows - window}});
  }
  // Fold sums in the order of taps, and the gradient in that of windows.
  if (terms.gradient) std::reverse(live.begin(), live.end());
  return live;
}

}  // namespace

int64_t period_of(const Axis& axis) { return axis.stride / std::gcd(axis.stride, axis.dilation); }

Filter phase_filter(const Part& part, const Terms& terms, size_t dim, int64_t step_pitch,
                    int64_t phase_pitch, int64_t first_dst) {
  const Axis& axis = part.axis;
  Filter filter;
  for (int64_t phase = part.phases.begin; phase < part.phases.end; ++phase) {
    const Loop steps{ceil_div(axis.extent - phase, axis.stride), terms.per_window[dim], step_pitch};
    add_loop(filter, steps, first_dst + (phase - part.phases.begin) * phase_pitch,
             terms_of(phase, axis, terms, dim));
  }
  return filter;
}

// An odd width ends in pairs that start at an odd pixel.
Filter pair_filter(const Axis& width, const Terms& terms, int64_t lanes) {
  Filter filter;
  const auto add_pairs = [&](int64_t first, int64_t count) {
    std::vector<LiveTap> live = terms_of(first, width, terms, kWidth);
    for (LiveTap term : terms_of(first + 1, width, terms, kWidth)) {
      term.tap.part = 1;
      live.push_back(term);
    }
    add_loop(filter, {count, 1, 2}, first, live);
  };
  const int64_t pairs = width.extent / 2;
  if (width.extent % 2 == 0) {
    add_pairs(0, pairs);
  } else {
    const int64_t late = pairs < lanes ? 1 : lanes;
    add_pairs(0, pairs - pairs % late);
    add_pairs(width.extent - 2 * late, late);
  }
  return filter;
}

}  // namespace poolfold::cpu
