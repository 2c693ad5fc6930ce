// Chooses the size of a tile, and cuts dimensions into pieces of that size.
#pragma once

#include <functional>
#include <vector>

#include "cpu/plan/plan.hpp"

namespace poolfold::cpu {

// Something that tiles divide: `count` steps, best taken in multiples of `granule`.
struct Divisible {
  int64_t count = 1;
  int64_t granule = 1;
};

// The memory that a tile touches in one tensor.
struct Traffic {
  double bytes = 0;
  double run = 0;  // of them, how many are contiguous
};

// That of a box of this size, in a dense tensor.
Traffic traffic_of(const Extents& size, const Extents& whole, int64_t element_bytes);

struct TileLoad {
  Traffic src, dst;
  double cached_bytes = 0;  // what should stay in the cache while the tile is worked on
};

using TileSize = std::vector<int64_t>;

// Weighs halos, which are read twice, and short runs against the size of the caches.
TileSize choose_tile(const std::vector<Divisible>& dims, int64_t threads,
                     const std::function<TileLoad(const TileSize&)>& load_of);

// The geometry as a piece sees it: an axis that starts with the piece, and some stride phases.
struct Part {
  Axis axis;
  Range phases;
};
using Parts = std::array<Part, kDims>;

// One dimension in pieces, whose `program` numbers their kind.
struct Cut {
  std::vector<Piece> pieces;
  std::vector<Part> kinds;
};
using Cuts = std::array<Cut, kDims>;

// With `outer` and `inner` as axes whose windows are single elements.
std::array<Axis, kDims> all_axes(const Geometry& geometry);

// For pooling and unfold, whose tiles own windows and read the elements under them.
int64_t elements_under(const Axis& axis, int64_t windows);
TileLoad load_of_windows(const Geometry& geometry, const TileSize& tile, int64_t element_bytes);
Cut cut_windows(const Axis& axis, int64_t windows, int64_t element_pitch, int64_t window_pitch);

// For fold and the gradient, whose tiles own elements and read the windows over them. Element
// `step * stride + phase` belongs to the piece that has both that step and that phase.
int64_t step_count(const Axis& axis);
int64_t phase_count(const Axis& axis);
int64_t windows_over(const Axis& axis, int64_t steps);
Cut cut_elements(const Axis& axis, int64_t steps, int64_t phases, int64_t element_pitch,
                 int64_t window_pitch, int64_t tap_pitch = 0);

}  // namespace poolfold::cpu
