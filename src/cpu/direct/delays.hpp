// The stages of `direct::cascade`, and the scratch in which they keep earlier rows.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// Takes the maximum of an element and of two that lie this many elements away on one axis.
struct Stage {
  int64_t near, far;
};

// Each stage at most triples the window so far.
class Stages {
 public:
  static constexpr int64_t kLongestKernel = 81;

  explicit Stages(const Axis& axis) {
    for (int64_t covered = 1; covered < axis.kernel;) {
      const int64_t far = std::min(2 * covered, axis.kernel - covered);
      list_[count_++] = {std::min(covered, far) * axis.dilation, far * axis.dilation};
      covered += far;
    }
  }

  const Stage* begin() const { return list_.data(); }
  const Stage* end() const { return list_.data() + count_; }
  int64_t size() const { return count_; }

 private:
  std::array<Stage, 4> list_{};
  int64_t count_ = 0;
};

// The stages of the height and the depth, whose addresses all fit registers.
inline constexpr int64_t kMostDelays = 4;

// The ring of rows that a stage of the height or the depth still needs.
class Delay {
 public:
  Delay() = default;

  // `step` is the bytes of all rows from one element of the axis to the next.
  Delay(std::byte* memory, Stage stage, int64_t step)
      : far(memory),
        near(memory + (stage.far - stage.near) * step),
        begin_(memory),
        end_(memory + stage.far * step) {}

  void advance(int64_t row_bytes) {
    if ((far += row_bytes) == end_) far = begin_;
    if ((near += row_bytes) == end_) near = begin_;
  }

  // Where the next ring may begin, in other sets of the cache.
  std::byte* after() const { return end_ + kStagger; }
  static constexpr int64_t kStagger = 5 * kCacheLine;

  std::byte* far = nullptr;  // The newest row takes its place.
  std::byte* near = nullptr;

 private:
  std::byte *begin_ = nullptr, *end_ = nullptr;
};

// In bytes. Scratch has two buffers for a piece of a row, and then the rings.
struct CascadeSizes {
  CascadeSizes(const Descriptor& descriptor, const Extents& tile) {
    const auto& [depth, height, width] = descriptor.geometry.axes;
    const int64_t pixel = descriptor.pixel_bytes();
    const int64_t reach = (width.span() - 1) * pixel;
    row = round_up(tile[kWidth] * pixel, kCacheLine);
    // Each piece is copied with the reach of its last window.
    const int64_t longest = std::min(row, std::max<int64_t>(2048, 3 * reach));
    piece = even_part(row, longest, kCacheLine);
    buffer = round_up(longest + reach, kCacheLine) + 4 * kCacheLine;
    scratch = 2 * buffer + kMostDelays * Delay::kStagger +
              row * (height.span() - 1 + (depth.span() - 1) * tile[kHeight]);
  }

  int64_t row, piece, buffer, scratch;
};

}  // namespace poolfold::cpu::direct
