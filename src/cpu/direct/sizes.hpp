// The sizes on which a direct kernel and its planner must agree.
#pragma once

#include <algorithm>

#include "core/geometry.hpp"

namespace poolfold::cpu::direct {

// `flat`: a few blocks fit the first level of the cache. Each is padded to whole steps of its
// kernel.
inline constexpr int64_t kFlatStepBytes = 256;
constexpr int64_t images_in_flat_block(int64_t image_bytes) { return 1 + (2 << 10) / image_bytes; }

// `rolling`: its window, its tile, and the scratch for each vector of a row.
inline constexpr int64_t kTallestRolling = 9, kMostRollingDilation = 16;
inline constexpr int64_t kMostRollingRows = 256, kMostRollingSteps = 512;
inline constexpr int64_t kRollingStepBytes = 192;

// It reduces such a depth into scratch first, if that holds the rows under eight rows of windows.
// The planes there start in different sets of the cache.
inline bool is_deep(const Geometry& geometry) {
  const auto& [depth, height, width] = geometry.axes;
  const int64_t rows = 8 * height.dilation + height.span() - 1;
  return depth.dilation == 1 && 5 <= depth.kernel && depth.kernel <= kTallestRolling &&
         width.extent * geometry.inner() <= (32 << 10) / rows;
}
constexpr int64_t held_plane_pitch(int64_t elements) { return round_up(elements, 64) + 16; }

// `scan`: a block of channels is whole cache lines, and at least two vectors share its loops.
constexpr int64_t scanned_bytes(int64_t vector_bytes) {
  return std::max<int64_t>(64, 2 * vector_bytes);
}

// `slide`: the taps on one axis, and the rows in a tile.
inline constexpr int64_t kLongestSlide = 33, kMostSlideRows = 128;

// A `RunBuffer` writes its results out once it holds this many.
inline constexpr int64_t kBufferedLanes = 1024;

// `pairs`: the vectors at the edges of a row, the scratch for each, the vectors that it pools in
// one go, and the scratch for a buffer of results.
inline constexpr int64_t kMostPairEdges = 32, kPairEdgeBytes = 512, kPairRun = 64;
inline constexpr int64_t kPairBufferBytes = kBufferedLanes * 8 + (kPairRun + 2) * 64;

// `accumulate`: a tile would hold few steps of a long stride, and few windows would fill few lanes.
// Such a row is added a window at a time, to sums in the order of the pixels.
inline constexpr int64_t kLongStride = 512;
inline bool adds_by_windows(const Axis& width) {
  return width.stride > kLongStride || (width.windows <= 6 && width.kernel >= 8 * width.windows);
}

// Any other row holds its stride phases one after another.
struct RowOfSums {
  RowOfSums(const Axis& width, int64_t lanes)
      : by_windows(adds_by_windows(width)),
        phases(by_windows ? 1 : width.stride),
        phase_pitch(round_up(ceil_div(width.extent, phases), lanes)),
        pitch(phase_pitch * std::min(phases, width.extent)) {}

  bool by_windows;
  int64_t phases, phase_pitch, pitch;
};

// `row_unfold`: the groups of taps in a row of windows, and the taps of each other axis.
inline constexpr int64_t kMostUnfoldedGroups = 128;

// `route`: the sums of a band, and the blocks of windows that it may skip.
inline constexpr int64_t kRoutedSums = 128 << 10, kRoutedBlocks = 256;

// `scatter`: the channels that take turns, in each layout.
inline constexpr int64_t kPlanesInTurn = 8, kChannelsInTurn = 16;
inline int64_t count_of_sums(const Geometry& geometry) {
  return geometry.pixels() * (geometry.inner() == 1 ? kPlanesInTurn : kChannelsInTurn);
}

// `gather`: the rows of pixels whose sums are in registers together.
inline constexpr int64_t kBlockRows = 4;

}  // namespace poolfold::cpu::direct
