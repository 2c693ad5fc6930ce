// An average or its gradient as a list of passes over a tile, each from one stage to the next.
#pragma once

#include <vector>

#include "cpu/average/axis_sums.hpp"
#include "cpu/plan.hpp"

namespace poolfold::cpu::average {

enum class Method : std::uint8_t {
  copy,
  chains,
  levels,
  windows,    // a long window's terms lie along the lanes
  spread,     // a gradient's pixels look their few windows up among the lanes
  transpose,  // the rows become the lanes, so that any width is summed like a height
  untranspose,
};

struct Pass {
  Method method = Method::copy;
  size_t dim = kWidth;
  bool reads_padding = false;  // so its source is scratch, with zeros stored around it on `dim`
  bool divides = false;
};

// Up to two for the depth and for the height, and four for the width.
inline constexpr size_t kMaxPasses = 10;

// The outputs of a tile, and their sources with and without those in the padding.
struct Tile {
  Box outputs, sources, real;
};

// Where a pass leaves its results in a block of scratch.
struct Layout {
  Box box;
  Pitches pitches;
  int64_t corner;  // the padding before it takes this much
  int64_t size;
};

struct Passes {
  Passes(const Descriptor& descriptor, const PlanContext& context);

  const AxisSum& sum_on(size_t dim) const { return sums[dim - kDepth]; }

  Tile tile_of(const Box& outputs) const;

  // Its extents are no less than those of any tile with that many outputs.
  Tile largest_tile(const Extents& outputs) const;

  // Of pass `i`, whose source has that box.
  Layout layout_of(size_t i, const Tile& tile, const Box& source) const;

  Geometry geometry;  // without identities
  Divisor divisor;
  bool adjoint;
  int64_t lanes;
  std::array<AxisSum, 3> sums;
  Extents source_extents, output_extents;
  std::vector<Pass> list;
};

// The rows of a box whose `inner` is 1.
inline int64_t rows_of(const Box& box) {
  return box[kOuter].size() * box[kDepth].size() * box[kHeight].size();
}

}  // namespace poolfold::cpu::average
