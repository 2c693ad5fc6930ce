#include "core/strided_copy.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/dtype.hpp"

namespace poolfold {
namespace {

constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kShortestRow = 8;
constexpr int64_t kLine = 64, kWays = 8;  // of the first level of the cache

// Each element of a transposed row is on a cache line of its own, which the next rows read too.
constexpr int64_t kTransposedWidth = 32;

// A row of a square, which fits the vectors that every processor has.
constexpr int64_t kSquareBytes = 16;

// Whether a tile is a plain transposition of at least a square.
bool has_squares(CopyAxis rows, CopyAxis row, int64_t element_bytes) {
  return rows.from == element_bytes && row.to == element_bytes &&
         std::min(rows.count, row.count) >= kSquareBytes / element_bytes;
}

// Innermost first in the destination, with neighbours merged where both sides are contiguous.
std::vector<CopyAxis> merged(std::vector<CopyAxis> axes) {
  std::sort(axes.begin(), axes.end(),
            [](const CopyAxis& a, const CopyAxis& b) { return std::abs(a.to) < std::abs(b.to); });
  size_t kept = 0;
  for (const CopyAxis axis : axes) {
    if (axis.count == 1) continue;
    CopyAxis* const inner = kept > 0 ? &axes[kept - 1] : nullptr;
    if (inner != nullptr && checked_mul(inner->count, inner->from) == axis.from &&
        checked_mul(inner->count, inner->to) == axis.to) {
      inner->count *= axis.count;
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
  return axes;
}

template <class Bits>
Bits byte_swapped(Bits bits) {
  if constexpr (sizeof(Bits) == 2) return __builtin_bswap16(bits);
  if constexpr (sizeof(Bits) == 4) return __builtin_bswap32(bits);
  if constexpr (sizeof(Bits) == 8) return __builtin_bswap64(bits);
  return bits;
}

// Alternates the lanes of two rows, from lane `kFirst` on.
template <size_t kFirst, class Row, size_t... kLane>
Row zipped(Row even, Row odd, std::index_sequence<kLane...> /*lanes*/) {
  return Row{(kLane % 2 == 0 ? even : odd)[kFirst + kLane / 2]...};
}

// Transposes the vectors' elements, taken as `kHeight` rows, which is a power of two. Each round
// zips the first half of the vectors with the second.
template <int64_t kHeight, class Row, size_t kCount>
[[gnu::always_inline]] inline void transpose(Row (&vectors)[kCount]) {
  constexpr size_t kSide = sizeof(Row) / sizeof(vectors[0][0]), kHalf = kCount / 2;
  constexpr auto kLanes = std::make_index_sequence<kSide>();
#pragma GCC unroll 5
  for (int64_t round = 1; round < kHeight; round *= 2) {
    Row next[kCount];
#pragma GCC unroll 8
    for (size_t v = 0; v < kHalf; ++v) {
      next[2 * v] = zipped<0>(vectors[v], vectors[kHalf + v], kLanes);
      next[2 * v + 1] = zipped<kSide / 2>(vectors[v], vectors[kHalf + v], kLanes);
    }
#pragma GCC unroll 16
    for (size_t v = 0; v < kCount; ++v) vectors[v] = next[v];
  }
}

template <class Bits>
void transpose_square(const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch) {
  using Row [[gnu::vector_size(kSquareBytes)]] = Bits;
  constexpr int64_t kSide = kSquareBytes / sizeof(Bits);
  Row rows[kSide];
  for (int64_t r = 0; r < kSide; ++r) std::memcpy(&rows[r], from + r * from_pitch, sizeof(Row));
  transpose<kSide>(rows);
  for (int64_t r = 0; r < kSide; ++r) std::memcpy(to + r * to_pitch, &rows[r], sizeof(Row));
}

// The pixels that `split_channels` takes at a time, which fill two vectors of each channel.
constexpr int64_t pixels_in_split(int64_t element_bytes) {
  return 2 * kSquareBytes / element_bytes;
}

// From dense pixels of a few channels, as in an RGB image, to a row for each channel. The last
// step overlaps the one before.
template <class Bits, int64_t kChannels>
void split_channels(int64_t pixels, const std::byte* from, std::byte* to, int64_t to_pitch) {
  using Row [[gnu::vector_size(kSquareBytes)]] = Bits;
  constexpr int64_t kSize = sizeof(Bits), kPixels = pixels_in_split(kSize);
  for (int64_t next = 0; next < pixels; next += kPixels) {
    const int64_t first = std::min(next, pixels - kPixels) * kSize;
    Row vectors[2 * kChannels];
#pragma GCC unroll 8
    for (int64_t v = 0; v < 2 * kChannels; ++v)
      std::memcpy(&vectors[v], from + first * kChannels + v * kSquareBytes, kSquareBytes);
    transpose<kPixels>(vectors);
#pragma GCC unroll 8
    for (int64_t v = 0; v < 2 * kChannels; ++v)
      std::memcpy(to + v / 2 * to_pitch + first + v % 2 * kSquareBytes, &vectors[v], kSquareBytes);
  }
}

// Whether rows so far apart fall into one or two sets of the cache.
bool crowds_sets(int64_t pitch) {
  constexpr int64_t kPeriod = 2 << 10, kNear = kLine / 4;
  return std::abs(pitch) > kPeriod / 2 && (std::abs(pitch) + kNear) % kPeriod < 2 * kNear;
}

// A band of squares reads whole lines of the source, if the cache holds a line for each row that it
// writes. The last square on each axis overlaps the one before.
template <class Bits>
void transpose_tile(CopyAxis rows, CopyAxis row, const std::byte* from, std::byte* to) {
  constexpr int64_t kSize = sizeof(Bits), kSide = kSquareBytes / kSize;
  const int64_t band = std::max(kSide, crowds_sets(rows.to) ? kWays : kLine / kSize);
  for (int64_t first = 0; first < rows.count; first += band) {
    const int64_t end = std::min(first + band, rows.count);
    for (int64_t left = 0; left < row.count; left += kSide) {
      const int64_t i = std::min(left, row.count - kSide);
      for (int64_t top = first; top < end; top += kSide) {
        const int64_t r = std::min(top, rows.count - kSide);
        transpose_square<Bits>(from + i * row.from + r * kSize, row.from,
                               to + r * rows.to + i * kSize, rows.to);
      }
    }
  }
}

template <class Bits, bool kSwaps>
void copy_tile(CopyAxis rows, CopyAxis row, const std::byte* from, std::byte* to) {
  constexpr int64_t kSize = sizeof(Bits);
  const auto copy_by = [&](auto from_step, auto to_step) {
    for (int64_t r = 0; r < rows.count; ++r) {
      const std::byte* const source = from + r * rows.from;
      std::byte* const target = to + r * rows.to;
      for (int64_t i = 0; i < row.count; ++i) {
        Bits bits = 0;
        std::memcpy(&bits, source + i * from_step, kSize);
        if (kSwaps) bits = byte_swapped(bits);
        std::memcpy(target + i * to_step, &bits, kSize);
      }
    }
  };
  // With constant steps the compiler uses vectors.
  constexpr std::integral_constant<int64_t, kSize> kNext;
  if (row.to != kSize) return copy_by(row.from, row.to);
  if (row.from == -kSize) return copy_by(std::integral_constant<int64_t, -kSize>(), kNext);
  if (row.from == 0) return copy_by(std::integral_constant<int64_t, 0>(), kNext);
  const bool has_dense_pixels = rows.from == kSize && row.from == rows.count * kSize;
  if (!kSwaps && has_dense_pixels && row.count >= pixels_in_split(kSize)) {
    if (rows.count == 2) return split_channels<Bits, 2>(row.count, from, to, rows.to);
    if (rows.count == 3) return split_channels<Bits, 3>(row.count, from, to, rows.to);
    if (rows.count == 4) return split_channels<Bits, 4>(row.count, from, to, rows.to);
  }
  if (!kSwaps && has_squares(rows, row, kSize)) return transpose_tile<Bits>(rows, row, from, to);
  if (row.from != kSize) return copy_by(row.from, kNext);
  if (kSwaps) return copy_by(kNext, kNext);
  // The hardware's prefetcher would start anew on each short row.
  constexpr int64_t kShortRow = 1024, kRowsAhead = 4;
  const int64_t prefetched = rows.count > kRowsAhead ? std::min(row.count * kSize, kShortRow) : 0;
  for (int64_t r = 0; r < rows.count; ++r) {
    for (int64_t at = 0; at < prefetched; at += kLine) {
      __builtin_prefetch(from + (r + kRowsAhead) * rows.from + at, 0, 2);
    }
    std::memcpy(to + r * rows.to, from + r * rows.from, row.count * kSize);
  }
}

}  // namespace

StridedCopy::StridedCopy(std::vector<CopyAxis> axes, int64_t element_bytes, bool swaps_bytes)
    : copy_tile_(visit_bits(element_bytes, [&](auto bits) -> CopyTile {
        using Bits = typename decltype(bits)::type;
        return swaps_bytes ? copy_tile<Bits, true> : copy_tile<Bits, false>;
      })) {
  if (std::any_of(axes.begin(), axes.end(), [](CopyAxis axis) { return axis.count == 0; })) return;
  outer_ = merged(std::move(axes));
  outer_.resize(std::max<size_t>(outer_.size(), 2), {1, 0, 0});
  row_ = outer_[0];

  // A tile's other axis is the source's innermost, if the row is not.
  const auto reach = [](CopyAxis axis) { return axis.from == 0 ? kInt64Max : std::abs(axis.from); };
  auto across = std::min_element(outer_.begin() + 1, outer_.end(),
                                 [&](CopyAxis a, CopyAxis b) { return reach(a) < reach(b); });
  const bool transposes = reach(*across) < std::abs(row_.from);
  if (!transposes) across = outer_.begin() + 1;
  rows_ = *across;
  outer_.erase(across);
  outer_.erase(outer_.begin());

  const int64_t elements = kTileBytes / element_bytes;
  const bool is_narrow = transposes && rows_.count >= kShortestRow;
  // Squares read a line less often, and gain more from writing several in a row.
  const int64_t narrow_width = !swaps_bytes && has_squares(rows_, row_, element_bytes)
                                   ? std::min<int64_t>(128, 256 / element_bytes)
                                   : kTransposedWidth;
  tile_width_ = std::min(row_.count, is_narrow    ? narrow_width
                                     : transposes ? elements / rows_.count
                                                  : elements);
  tile_height_ = std::min(rows_.count, elements / tile_width_);
  if (tile_width_ < std::min(kShortestRow, tile_height_)) {
    std::swap(row_, rows_);
    std::swap(tile_width_, tile_height_);
  }
  tiles_ = ceil_div(row_.count, tile_width_) * ceil_div(rows_.count, tile_height_);
  for (const CopyAxis& axis : outer_) tiles_ *= axis.count;
}

void StridedCopy::run(Range tiles, const void* from, void* to) const {
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const auto* source = static_cast<const std::byte*>(from);
    auto* target = static_cast<std::byte*>(to);
    int64_t rest = tile;
    // Moves to this tile's part of an axis, and returns that part.
    const auto enter = [&](CopyAxis axis, int64_t length) {
      const int64_t parts = ceil_div(axis.count, length);
      const int64_t first = rest % parts * length;
      rest /= parts;
      source += first * axis.from;
      target += first * axis.to;
      return CopyAxis{std::min(length, axis.count - first), axis.from, axis.to};
    };
    const CopyAxis row = enter(row_, tile_width_);
    const CopyAxis rows = enter(rows_, tile_height_);
    for (const CopyAxis& axis : outer_) enter(axis, 1);
    copy_tile_(rows, row, source, target);
  }
}

}  // namespace poolfold
