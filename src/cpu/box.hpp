// Indices and boxes in the one view that serves every layout, [outer, D, H, W, inner].
#pragma once

#include <array>

#include "core/geometry.hpp"

namespace poolfold::cpu {

inline constexpr size_t kOuter = 0, kDepth = 1, kHeight = 2, kWidth = 3, kInner = 4;
inline constexpr size_t kDims = 5;
using Extents = std::array<int64_t, kDims>;
using Pitches = std::array<int64_t, kDims>;  // in elements; that of `inner` is 1
using Index = std::array<int64_t, kDims>;
using Box = std::array<Range, kDims>;

inline Extents image_extents(const Geometry& g) {
  return {g.outer(), g.axes[0].extent, g.axes[1].extent, g.axes[2].extent, g.inner()};
}

inline Extents pooled_extents(const Geometry& g) {
  return {g.outer(), g.axes[0].windows, g.axes[1].windows, g.axes[2].windows, g.inner()};
}

inline Extents tap_extents(const Geometry& g) {
  return {g.outer(), g.axes[0].kernel, g.axes[1].kernel, g.axes[2].kernel, g.inner()};
}

inline int64_t volume(const Extents& e) { return e[0] * e[1] * e[2] * e[3] * e[4]; }

inline Index corner_of(const Box& b) {
  return {b[0].begin, b[1].begin, b[2].begin, b[3].begin, b[4].begin};
}

inline Extents extents_of(const Box& b) {
  return {b[0].size(), b[1].size(), b[2].size(), b[3].size(), b[4].size()};
}

inline Checked checked_volume(const Extents& size) {
  Checked product = 1;
  for (const int64_t extent : size) product = checked_mul(product, extent);
  return product;
}

inline Pitches dense_pitches(const Extents& e) {
  return {e[1] * e[2] * e[3] * e[4], e[2] * e[3] * e[4], e[3] * e[4], e[4], 1};
}

// In the columns of fold and unfold: from tap to tap, and from window to window. In both, `outer`
// goes from channel to channel.
inline Pitches tap_pitches(const Geometry& g) {
  Pitches pitches = dense_pitches(tap_extents(g));
  for (size_t dim = kOuter; dim <= kWidth; ++dim) pitches[dim] *= g.windows();
  return pitches;
}

inline Pitches window_pitches(const Geometry& g) {
  Pitches pitches = dense_pitches(pooled_extents(g));
  pitches[kOuter] *= g.taps();
  return pitches;
}

inline int64_t offset_of(const Index& i, const Pitches& p) {
  return i[0] * p[0] + i[1] * p[1] + i[2] * p[2] + i[3] * p[3] + i[4] * p[4];
}

// Where a tap of a window lies. Only one of `window` and `tap` names the channel.
inline Index pixel_at(const Axes& axes, const Index& window, const Index& tap) {
  Index pixel{window[kOuter] + tap[kOuter], 0, 0, 0, window[kInner] + tap[kInner]};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    pixel[dim] = axes[dim - 1].start(window[dim]) + tap[dim] * axes[dim - 1].dilation;
  }
  return pixel;
}

// Calls `f(index)` in row-major order.
template <class F>
void for_each_index(const Box& box, F f) {
  for (const Range& range : box) {
    if (range.empty()) return;
  }
  Index i;
  for (i[0] = box[0].begin; i[0] < box[0].end; ++i[0]) {
    for (i[1] = box[1].begin; i[1] < box[1].end; ++i[1]) {
      for (i[2] = box[2].begin; i[2] < box[2].end; ++i[2]) {
        for (i[3] = box[3].begin; i[3] < box[3].end; ++i[3]) {
          for (i[4] = box[4].begin; i[4] < box[4].end; ++i[4]) f(i);
        }
      }
    }
  }
}

// The index at a row-major position.
inline Index index_at(int64_t position, const Extents& extents) {
  Index index{};
  for (size_t dim = kDims; dim-- > 0 && position > 0; position /= extents[dim]) {
    index[dim] = position % extents[dim];
  }
  return index;
}

// How many tiles of that size each dimension has.
inline Extents tile_counts(const Extents& extents, const Extents& tile) {
  Extents counts{};
  for (size_t dim = 0; dim < kDims; ++dim) counts[dim] = ceil_div(extents[dim], tile[dim]);
  return counts;
}

// One of those tiles, which is smaller at an edge.
inline Box tile_at(const Index& index, const Extents& extents, const Extents& tile) {
  Box box;
  for (size_t dim = 0; dim < kDims; ++dim) {
    box[dim] = Range{index[dim] * tile[dim], (index[dim] + 1) * tile[dim]}.within(extents[dim]);
  }
  return box;
}

}  // namespace poolfold::cpu
