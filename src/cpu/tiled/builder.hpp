// Puts a tile plan together, and throws Declined for one that would grow out of proportion.
#pragma once

#include <functional>
#include <vector>

#include "cpu/runtime/parallel.hpp"
#include "cpu/tiled/footprint.hpp"
#include "cpu/tiled/stencil.hpp"
#include "cpu/tiled/tile_plan.hpp"
#include "cpu/tiled/tiling.hpp"

namespace poolfold::cpu {

// A pitch of at least that many elements, at which rows fall into different sets of the cache.
inline int64_t staggered(int64_t elements, int64_t element_bytes) {
  const int64_t per_line = kCacheLine / element_bytes;
  return (ceil_div(elements, per_line) | 1) * per_line;
}

class PlanBuilder {
 public:
  // Declines a geometry so large that the planners' own arithmetic could overflow.
  PlanBuilder(const Descriptor& descriptor, const PlanContext& context);

  int64_t lanes() const { return lanes_; }

  // Makes room for that many elements in a scratch region.
  void reserve(Region region, Checked elements);

  // The sweeps of the stencils' product.
  Pass pass(Kernel kernel, Regions regions, const std::vector<Stencil>& stencils,
            LaneStrides strides = {});

  // For a planner that makes a pass without stencils.
  std::vector<Range> footprint(const std::vector<Stencil>& stencils, Side side,
                               LaneStrides strides = {});
  size_t add_taps(const std::vector<Tap>& taps);
  void add_sweeps(Pass& pass, const Nest& nest, int64_t lanes);

  // Calls `build` once for each variant of tile. A sweep of `fill` with no taps writes the padding.
  TilePlan finish(Slicings slicings, Kernel fill,
                  const std::function<Program(const TileAxes&)>& build);

 private:
  Nest nest(const std::vector<const Segment*>& segments, LaneStrides strides);
  bool writes_whole_lines(const Nest& nest) const;
  void stream(Pass& pass, std::vector<Nest>& nests, LaneStrides strides);
  void measure(Program& program) const;
  void count_table_bytes(Checked bytes);

  TilePlan plan_;
  Residence residence_;
  bool may_stream_;
  bool prefetches_;
  bool tiles_are_aligned_;
  int64_t lanes_;
};

}  // namespace poolfold::cpu
