// Puts a plan together, and gives up on one that would grow out of proportion.
#pragma once

#include <functional>
#include <vector>

#include "cpu/plan/filter.hpp"
#include "cpu/plan/footprint.hpp"
#include "cpu/plan/plan.hpp"
#include "cpu/plan/tiling.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu {

// Thrown to leave a call to the scalar loops.
struct Declined {};

// A pitch of at least that many elements, at which rows fall into different sets of the cache.
inline int64_t staggered(int64_t elements, int64_t element_bytes) {
  const int64_t per_line = kCacheLine / element_bytes;
  return (ceil_div(elements, per_line) | 1) * per_line;
}

class PlanBuilder {
 public:
  // Declines a geometry so large that the planners' own arithmetic could overflow. `plan` has its
  // sizes and options set.
  PlanBuilder(const Geometry& geometry, Machine machine, Plan plan);

  int64_t lanes() const { return lanes_; }

  // Makes room for that many elements in a scratch region.
  void reserve(Region region, Checked elements);

  // The sweeps of the filters' product.
  Pass pass(Kernel kernel, Region from, Region to, const std::vector<Filter>& filters,
            Run run = {});

  // For a pass that is made by hand.
  std::vector<Range> footprint(const std::vector<Filter>& filters, Side side, Run run = {});
  size_t add_taps(const std::vector<Tap>& taps);
  void add_sweeps(Pass& pass, const Nest& nest, int64_t lanes);

  // Calls `build` once for each kind of tile. With no taps, `fill` gives the value of padding.
  Plan finish(Cuts cuts, Kernel fill, const std::function<Program(const Parts&)>& build);

 private:
  Nest nest(const std::vector<const Segment*>& segments, Run run);
  bool writes_whole_lines(const Nest& nest) const;
  void stream(Pass& pass, std::vector<Nest>& nests, Run run);
  void measure(Program& program) const;
  void spend(Checked bytes);

  Plan plan_;
  Residence residence_;
  bool tiles_are_aligned_;
  int64_t lanes_;
};

}  // namespace poolfold::cpu
