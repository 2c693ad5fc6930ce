// Breaks a pooling window into stages, and groups the stages into passes.
//
// The maximum is separable, so a window is reduced one axis at a time: depth, then height, then
// width, which has the least data left by the time it needs shuffles. A long window first gets
// stages that each make every element the maximum of four times as many, so its cost grows as
// log(kernel). Stages of different axes share a pass where that saves work.
#pragma once

#include <vector>

#include "cpu/box.hpp"
#include "cpu/simd/kernels.hpp"

namespace poolfold::cpu {

// Output i is the maximum of the inputs at `i * stride - before + tap.offset`.
struct Stage {
  size_t dim;
  int64_t outputs;
  int64_t stride;
  int64_t before;
  std::vector<Tap> taps;
};

// Stages of different axes, in one pass.
using Step = std::vector<Stage>;

Extents after(Extents size, const Step& step);

struct Stager {
  int64_t lanes;
  int64_t inner;
  bool with_codes;
  Extents code_steps;  // from one tap's code to the next

  // None for an axis that only copies. `padded` says that the stages read rows without edges.
  std::vector<Stage> stages_of(size_t dim, const Axis& axis, bool padded) const;

  // At least one step, which may be empty.
  std::vector<Step> fuse(const std::vector<Stage>& stages, Extents size) const;

 private:
  double vectors(int64_t outputs, bool strided) const;
  double tap_cost(size_t dim, int64_t stride, int64_t outputs, int64_t taps, int64_t spacing) const;
  double cost(const Step& step, const Extents& from) const;
};

}  // namespace poolfold::cpu
