// The sizes on which a direct kernel and its planner must agree.
#pragma once

#include <algorithm>

#include "core/descriptor.hpp"
#include "cpu/box.hpp"
#include "cpu/runtime/cache_size.hpp"

namespace poolfold::cpu::direct {

// The size of even parts of about `most` or less, as a multiple of `unit`.
inline int64_t even_part(int64_t count, int64_t most, int64_t unit = 1) {
  return round_up(ceil_div(count, ceil_div(count, std::max<int64_t>(most, 1))), unit);
}

// A stretch this long, and the next while it is prefetched, stay in the second level of the cache.
inline constexpr int64_t kMostBytesInOrder = 256 << 10;

// `flat`: a few blocks fit the first level of the cache. Each is padded to whole steps of its
// kernel.
inline constexpr int64_t kFlatStepBytes = 256;
constexpr int64_t images_in_flat_block(int64_t image_bytes) { return 1 + (2 << 10) / image_bytes; }

// `neighbours`, in elements: a block is one plane, or a few volumes of small planes.
struct NeighbourBlock {
  explicit NeighbourBlock(const Descriptor& descriptor) {
    const auto& [depth, height, width] = descriptor.geometry.axes;
    const int64_t bytes = size_of(descriptor.dtype), line = kCacheLine / bytes;
    const int64_t row = width.extent * descriptor.geometry.inner(), plane = height.extent * row;
    const int64_t image = depth.extent * plane;
    is_plane = plane * bytes >= 512;
    size = is_plane ? plane : image * images_in_flat_block(image * bytes);
    pitch = round_up(size, line);
    margin = round_up(is_plane ? height.dilation * row : depth.dilation * plane, line);
  }

  bool is_plane;
  int64_t size;
  int64_t pitch, margin;  // of a buffer, and around it for the furthest neighbour
};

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

// `rolling` is at its best on such windows.
inline bool has_odd_squares(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  return descriptor.dtype == DType::float32 && width.kernel == height.kernel &&
         width.kernel % 2 == 1 && 3 <= width.kernel && width.kernel <= kTallestRolling &&
         width.dilation == 1 && height.dilation == 1 && (depth.kernel <= 3 || is_deep(geometry));
}

// With the channels first, they also have a `FixedWidth` on AVX2.
inline bool has_plain_squares(const Descriptor& descriptor) {
  return descriptor.geometry.inner() == 1 && has_odd_squares(descriptor);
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

// `raster`: whether it pools each plane alone, and carries the maxima along in scratch.
inline bool carries_depth(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (descriptor.codes != Codes::none || descriptor.depth_outermost || depth.kernel == 1)
    return false;
  // A plane may close one window and open one more, which must have another plane.
  if (depth.dilation > 1 || depth.kernel > depth.stride + 1 ||
      depth.start(depth.windows - 1) + 1 >= depth.extent)
    return false;
  // A last block of channels that moved back would merge with its own maxima.
  const int64_t pixel_bytes = descriptor.pixel_bytes();
  if (pixel_bytes % (2 * kCacheLine) != 0) return false;
  return width.windows * pixel_bytes <= 64 << 10 &&
         height.extent * width.extent * pixel_bytes > kMostBytesInOrder / depth.kernel;
}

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

// `row_fold` and `row_unfold`: the stride of the width.
inline constexpr int64_t kLongestRowStride = 4;

// `row_unfold`: the groups of taps in a row of windows, and the kernel of each other axis.
inline constexpr int64_t kMostUnfoldedGroups = 128, kTallestUnfolded = 128;

// `patch_fold`: a patch has over half the taps of a square, of which the smallest has up to 8.
inline constexpr int64_t kNarrowestPatch = 5;

// `route`: the sums of a band, and the blocks of windows that it may skip.
inline constexpr int64_t kRoutedSums = 128 << 10, kRoutedBlocks = 256;

// `listed` adds the terms that fall in the padding to this many spare sums.
inline constexpr int64_t kPaddingPlaces = 16;

// `scatter`: the channels that take turns, in each layout.
inline constexpr int64_t kPlanesInTurn = 8, kChannelsInTurn = 16;

// Its places have 16 bits. Where those of all planes would not fit, each plane has its own, with a
// spare one, and starts in another set of the cache.
struct ScatteredSums {
  explicit ScatteredSums(const Geometry& geometry)
      : are_apart(geometry.inner() == 1 && geometry.pixels() > 0xffff / kPlanesInTurn),
        pitch(are_apart ? held_plane_pitch(geometry.pixels()) : geometry.pixels()),
        count(pitch * (geometry.inner() == 1 ? kPlanesInTurn : kChannelsInTurn)),
        spare(are_apart ? geometry.pixels() : count) {}

  bool are_apart;
  int64_t pitch, count;
  int64_t spare;  // the place of the terms that reach no pixel
};

// `channel_scatter`: how many channels of a tile's image stay in the cache, in runs of at least
// 1 KiB.
inline constexpr int64_t kScatteredStripBytes = 512 << 10;
inline int64_t scattered_strip(const Descriptor& descriptor, const Extents& tile) {
  const int64_t bytes = size_of(descriptor.dtype);
  const int64_t fitting =
      kScatteredStripBytes / bytes / (tile[kDepth] * tile[kHeight] * tile[kWidth]);
  const int64_t widest = std::max(fitting, (1 << 10) / bytes);
  return std::min(tile[kInner], even_part(tile[kInner], widest, kCacheLine));
}

// `bins`: a group of windows has a vector of columns for each tap, and then its place.
inline constexpr int64_t kMostBinTaps = 5, kBinGroupBytes = (kMostBinTaps + 1) * kCacheLine;

// `gather`: the rows of pixels whose sums are in registers together.
inline constexpr int64_t kBlockRows = 4;

}  // namespace poolfold::cpu::direct
