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

// For one kind of tile.
class Stager {
 public:
  // `code_steps` lead from one tap's code to the next.
  Stager(const Parts& parts, int64_t lanes, Codes codes, const Extents& code_steps);

  const Extents& input_size() const { return input_size_; }

  // None for an axis that only copies. `padded` says that the stages read rows without edges.
  std::vector<Stage> stages_of(size_t dim, bool padded) const;

  // Those of the axes from the depth to this one. At least one step, which may be empty.
  std::vector<Step> steps_through(size_t last_dim) const;

  // The whole window in one step, if that costs less than these steps and then these stages.
  std::optional<Step> shortcut(std::vector<Step> steps, const std::vector<Stage>& stages) const;

 private:
  bool is_worth_scanning(size_t dim) const;
  double vectors(int64_t outputs, int64_t stride) const;
  double tap_cost(size_t dim, int64_t stride, int64_t outputs, int64_t taps, int64_t spacing) const;
  double cost(const Step& step, const Extents& from) const;

  const Parts& parts_;
  int64_t lanes_;
  int64_t inner_;
  Codes codes_;
  Extents code_steps_;
  Extents input_size_{};
};

}  // namespace poolfold::cpu
