// Where the terms of a tile's rows of pixels lie in one channel's columns, for `direct::row_fold`.
#pragma once

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// For each row of pixels, the rows of entries that add to it, in the order of their taps.
struct RowSources {
  static constexpr int64_t kMost = 2048;

  RowSources(const Geometry& geometry, const Box& tile);

  // Of all entries of these rows of pixels, or an empty range.
  Range offsets_of(Range rows) const;

  int64_t rows = 0;
  int32_t firsts[kMost + 1];  // in `offsets`
  int32_t offsets[kMost];     // of the first window in the first tap of the width
};

// The terms from one row of entries, for each vector of steps in turn. The stride phases take
// turns, and one that has run out of taps gets terms with no window.
struct RowTerms {
  static constexpr int64_t kMost = 512;

  RowTerms(const Geometry& geometry, int64_t lanes);

  int64_t per_vector, count;
  Range reach;  // of the loads
  int32_t offsets[kMost];
  int32_t windows[kMost];  // of the first lane
};

// Declines a call whose lists would not fit.
std::optional<Declined> check_row_terms(const Geometry& geometry, int64_t lanes);

// How many rows of pixels a tile may have.
int64_t most_rows_of_sources(const Geometry& geometry);

}  // namespace poolfold::cpu::direct
