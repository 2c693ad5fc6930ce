// How `halve` and `halve_grad` go through channels-first planes with stride 2. A strip is one
// vector of windows, in each row of a band. What its rows share stays in registers.
#pragma once

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// The adjacent planes of the inputs on which one plane of the results depends.
struct Sources {
  int64_t first;  // element
  int64_t count;
  int64_t code;  // what the first one's depth adds to a code
};

// The same rows of windows in each of a few planes of the results. In a gradient, rows past the
// last one stand for the pixels that no window starts in.
struct Band {
  static constexpr int64_t kMargin = 48;  // elements that a strip may load past its rows

  Range planes, rows;
  const Sources* sources;  // for each plane
  // x, or the gradient and its codes, or copies. Each points to its element at `origin`.
  std::array<void*, 2> inputs;
  int64_t origin;
  int64_t ahead;  // about the first element of the inputs that only the next band needs
};

// Returns false if it met a NaN or a wrong y.
using BandKernel = bool (*)(const Call& call, const Pointers& tensors, const Band& band);

bool for_each_band(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch,
                   Isa isa, BandKernel kernel);

// Takes only 2x2 and 3x3 windows, which are no deeper than wide. Those of 3x3 may have a leading
// pad of 1.
std::optional<Declined> check_halving(const Descriptor& descriptor, const PlanContext& context);

Plan plan_halving(const Descriptor& descriptor, const PlanContext& context, Kernel kernel);

}  // namespace poolfold::cpu::direct
