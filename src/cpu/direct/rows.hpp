// The real rows of x under each row of windows in a tile.
#pragma once

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// Counted from the start of the windows.
struct Row {
  int64_t offset;
  int32_t code;
};

// Goes through a tile's rows of windows. Its list changes only at the edges of the image.
class Rows {
 public:
  static int64_t scratch_bytes(const Geometry& geometry) {
    const auto& [depth, height, width] = geometry.axes;
    return std::min(depth.kernel, depth.extent) * std::min(height.kernel, height.extent) *
           int64_t{sizeof(Row)};
  }

  static std::optional<Declined> check(const Geometry& geometry) {
    if (scratch_bytes(geometry) > 1 << 20) return Declined{"a window has too many rows"};
    return std::nullopt;
  }

  Rows(const Call& call, const Box& tile, std::byte* scratch)
      : call_(call),
        tile_(tile),
        window_(corner_of(tile)),
        first_(reinterpret_cast<Row*>(scratch)) {
    window_[kWidth] = window_[kInner] = 0;
    const auto& [depth, height, width] = call.geometry.axes;
    if (depth.windows * height.windows == 1) {
      dim_ = kOuter;
      inside_ = tile[kOuter];
      src_step_ = call.x_pitches[kOuter];
    } else {
      inside_ = alike_windows(height);
      inside_.end = std::min(inside_.end, tile[kHeight].end);
      src_step_ = height.stride * call.x_pitches[kHeight];
      index_step_ = call.codes == Codes::indices ? height.stride * width.extent : 0;
    }
    dst_step_ = call.y_pitches[dim_];
    find();
  }

  // Of column 0 at the windows' start, in x, in y and as an index. `index` is 0 for an argmax.
  int64_t src = 0, dst = 0, index = 0;

  const Row* begin() const { return first_; }
  const Row* end() const { return last_; }

  // Whether there is a next row of windows that is sure to have the same list.
  bool next_is_alike() const {
    return window_[dim_] >= inside_.begin && window_[dim_] + 1 < inside_.end;
  }

  // False after the last row of windows.
  bool advance() {
    const bool is_alike = next_is_alike();
    ++window_[dim_];
    if (is_alike) {
      src += src_step_;
      dst += dst_step_;
      index += index_step_;
      return true;
    }
    return advance_at_edge();
  }

 private:
  bool advance_at_edge();
  void find();

  const Call& call_;
  const Box& tile_;
  Index window_;
  size_t dim_ = kHeight;  // from one row of windows to the next
  Range inside_;          // the part of it over which the list stays the same
  int64_t src_step_, dst_step_, index_step_ = 0;
  Range planes_{}, rows_{};  // the taps in the list
  Row* first_;
  Row* last_ = nullptr;
};

// Adjacent channels-last windows with the same real taps. `src` is the first window's first.
struct WindowRun {
  const Row *first_row, *last_row;
  int64_t columns, pitch, first_code, code_step;  // of the taps in a row
  int64_t src, dst, windows, channels;
  int64_t src_step, index_step;  // from window to window
};

// Calls `f(run)` until it returns false, and returns whether it never did. The windows of a row
// that have every tap are one run, and each other window is a run of its own.
template <class F>
__attribute__((always_inline)) inline bool for_each_run(const Call& call, const Box& tile,
                                                        std::byte* scratch, F f) {
  const Axis width = call.geometry.axes[2];
  const int64_t channels = call.geometry.inner();
  const Range windows = tile[kWidth], inside = whole_windows(width);
  const bool indices = call.codes == Codes::indices;
  const int64_t code_step = indices ? width.dilation : 1;
  Rows rows(call, tile, scratch);
  do {
    for (int64_t window = windows.begin, count = 0; window < windows.end; window += count) {
      const bool is_inside = inside.contains(window);
      count = is_inside ? std::min(inside.end, windows.end) - window : 1;
      const Range taps = is_inside ? Range{0, width.kernel} : width.real_taps(window);
      const int64_t start = window * width.stride - width.before;
      const WindowRun run{rows.begin(),
                          rows.end(),
                          taps.size(),
                          width.dilation * channels,
                          (indices ? rows.index + start : 0) + taps.begin * code_step,
                          code_step,
                          rows.src + (start + taps.begin * width.dilation) * channels,
                          rows.dst + window * channels,
                          count,
                          channels,
                          width.stride * channels,
                          indices ? width.stride : 0};
      if (!f(run)) return false;
    }
  } while (rows.advance());
  return true;
}

// From an element of x to one that a later row of windows is the first to read. Where the
// cache would not keep it that long, to one further along its own row.
inline int64_t prefetch_distance(const Call& call) {
  constexpr int64_t kFarBytes = 96 << 10, kAlongRowBytes = 4 << 10;
  const Axis& height = call.geometry.axes[1];
  const int64_t step = height.stride * call.x_pitches[kHeight];
  if (step * size_of(call.dtype) > kFarBytes) return kAlongRowBytes / size_of(call.dtype);
  return height.kernel == 1 ? 1024 : round_up(1024, step);
}

// Unless the windows skip rows or span more than stays cached.
bool is_prefetched_in_order(const Pooling& pooling);

inline constexpr Declined kNotInOrder{
    "the windows skip rows, or span too many bytes to prefetch in order"};

// Memory is quickest when read in its own order. So x is prefetched that way, in step with y.
struct PrefetchPace {
  // That many adjacent results make that many prefetches.
  PrefetchPace(const Call& call, int64_t results, double prefetches);

  int64_t start_for(int64_t y_offset) const {
    return static_cast<int64_t>(y_offset * x_per_y) + distance;
  }

  double x_per_y;
  int64_t distance;  // in elements
  int64_t step = 0;  // in bytes; or 0, and each row is prefetched `distance` ahead of itself
};

}  // namespace poolfold::cpu::direct
