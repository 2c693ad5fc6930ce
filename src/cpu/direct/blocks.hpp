// How `direct::phase_fold` cuts an image: into blocks of stride phases by steps, whose terms
// are a few long stretches of the columns.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/plan.hpp"

namespace poolfold::cpu::direct {

// An axis without dilation. For each `shift`, pixel `step * stride + phase` has the term of tap
// `phase + before + shift * stride` of window `step - shift`, if both exist.
class SteppedAxis : public Axis {
 public:
  explicit SteppedAxis(const Axis& axis)
      : Axis(axis),
        first_shift_(-(before / stride)),
        first_early_phase_(stride - before % stride),
        last_shift_(floor_div(kernel - 1 - before, stride)),
        last_late_phase_(kernel - 1 - before - last_shift_ * stride) {}

  int64_t phases() const { return std::min(stride, extent); }
  int64_t steps() const { return ceil_div(extent, stride); }

  int64_t tap(int64_t phase, int64_t shift) const { return phase + before + shift * stride; }

  // Those at which one of the phases has a tap.
  Range shifts(Range phases) const {
    return {first_shift_ - (phases.end > first_early_phase_),
            last_shift_ + (phases.begin <= last_late_phase_)};
  }

  // And one of the steps has a window.
  Range shifts(Range phases, Range steps) const {
    const Range all = shifts(phases);
    return {std::max(all.begin, steps.begin - windows + 1), std::min(all.end, steps.end)};
  }

 private:
  int64_t first_shift_, first_early_phase_, last_shift_, last_late_phase_;
};

struct FoldBlock {
  Range planes;
  std::array<Range, 3> phases, steps;
};

class FoldBlocks {
 public:
  // In one block: phases and pixels of the width, and pixels of each other axis.
  static constexpr int64_t kMostPhases = 128, kMostColumns = 16 << 10, kMostRows = 256;

  FoldBlocks(const Descriptor& descriptor, const PlanContext& context);

  int64_t count() const { return count_; }

  // The first follows the last.
  FoldBlock operator[](int64_t number) const;

  // In the columns, from one term of a pixel to its next on that axis.
  int64_t term_pitch(size_t dim) const {
    return axes[dim - kDepth].stride * tap_pitches(geometry)[dim] - window_pitches(geometry)[dim];
  }

  Geometry geometry;
  std::array<SteppedAxis, 3> axes;
  bool mean, prefetches, streams;

 private:
  // The planes, then each axis's phases, then each axis's steps.
  std::array<int64_t, 7> extents_, size_;
  int64_t count_ = 1;
};

using FoldKernel = void (*)(const FoldBlocks& blocks, const Pointers& tensors, Range numbers,
                            std::byte* scratch);
using ChooseFoldKernel = FoldKernel (*)(const Descriptor& descriptor);

}  // namespace poolfold::cpu::direct
