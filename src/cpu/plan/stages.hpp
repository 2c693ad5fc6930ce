// Breaks a pooling window into stages, and groups the stages into passes.
//
// The maximum is separable, so a window is reduced one axis at a time: depth, then height, then
// width, which has the least data left by the time it needs shuffles. A long window is scanned, at
// a cost that does not grow with it. Along the lanes, or with codes, it first gets stages that each
// make every element the maximum of four times as many, so its cost grows as log(kernel). Stages of
// different axes share a pass where that saves work.
#pragma once

#include <optional>
#include <vector>

#include "cpu/backend.hpp"
#include "cpu/box.hpp"
#include "cpu/plan/tiling.hpp"
#include "cpu/simd/kernels.hpp"

namespace poolfold::cpu {

// Output i is the maximum of the inputs at `i * stride - before + tap.offset`.
struct Stage {
  size_t dim;
  int64_t outputs;
  int64_t stride;
  int64_t before;
  std::vector<Tap> taps;
  bool scans = false;  // if so, the taps are those of `scan_kernel`, for the whole axis
};

// Stages of different axes, in one pass.
using Step = std::vector<Stage>;

inline bool scans(const Step& step) { return !step.empty() && step.front().scans; }

Extents after(Extents size, const Step& step);

struct Stager {
  int64_t lanes;
  int64_t inner;
  Codes codes;
  Extents code_steps;  // from one tap's code to the next

  // None for an axis that only copies. `padded` says that the stages read rows without edges.
  std::vector<Stage> stages_of(size_t dim, const Axis& axis, bool padded) const;

  // At least one step, which may be empty.
  std::vector<Step> fuse(const std::vector<Stage>& stages, Extents size) const;

  // The whole window in one step, if that costs less than these do.
  std::optional<Step> shortcut(const Parts& parts, Extents size,
                               const std::vector<Step>& steps) const;

 private:
  bool is_worth_scanning(size_t dim, const Axis& axis) const;
  double vectors(int64_t outputs, int64_t stride) const;
  double tap_cost(size_t dim, int64_t stride, int64_t outputs, int64_t taps, int64_t spacing) const;
  double cost(const Step& step, const Extents& from) const;
};

}  // namespace poolfold::cpu
