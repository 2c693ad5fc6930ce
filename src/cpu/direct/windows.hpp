// What the direct kernels and their planners ask about windows.
#pragma once

#include "core/descriptor.hpp"
#include "cpu/box.hpp"
#include "cpu/runtime/cache_size.hpp"
#include "cpu/simd/kernels.hpp"

namespace poolfold::cpu::direct {

// What a step on each axis adds to a code. A step is a tap in an argmax, and a pixel in an index.
inline Pitches code_pitches(const Descriptor& descriptor) {
  const Axes& axes = descriptor.geometry.axes;
  const auto size = descriptor.codes == Codes::indices ? &Axis::extent : &Axis::kernel;
  return {0, axes[1].*size * axes[2].*size, axes[2].*size, 1, 0};
}

// No code is above this one, counted from its window's start. That includes the padding.
inline int64_t last_code(const Descriptor& descriptor) {
  const auto& [depth, height, width] = descriptor.geometry.axes;
  const Index last = {0, depth.span() - 1, height.span() - 1, width.span() - 1, 0};
  return offset_of(last, code_pitches(descriptor));
}

// All depths, heights and widths of these extents, in one channel.
inline Box spatial_box(const Extents& extents) {
  return {Range{0, 1}, {0, extents[kDepth]}, {0, extents[kHeight]}, {0, extents[kWidth]}, {0, 1}};
}

// One row of pixels, under one row of windows.
inline bool is_sequence(const Geometry& geometry) {
  return geometry.pixels() == geometry.axes[2].extent &&
         geometry.windows() == geometry.axes[2].windows;
}

inline bool has_pixels_of_whole_lines(const Descriptor& descriptor) {
  return descriptor.pixel_bytes() % kCacheLine == 0;
}

// Whether one channel of a row's pixels lies in at most two sets of the first level of the cache.
inline bool crowds_cache_sets(const Descriptor& descriptor) {
  return descriptor.pixel_bytes() % (2 << 10) == 0;
}

// How many windows hold an element, on average.
double visits_per_element(const Geometry& geometry);

// How many terms a gradient has for each element.
inline double terms_per_element(const Geometry& geometry) {
  return 1.0 * geometry.windows() / geometry.pixels();
}

// How many pixels of an evenly spaced image each further window stands for.
inline int64_t pixels_per_stride(const Geometry& geometry) {
  int64_t pixels = 1;
  for (const Axis& axis : geometry.axes) pixels *= axis.windows > 1 ? axis.stride : axis.extent;
  return pixels;
}

// The windows whose taps are all real. The end may lie before the beginning.
inline Range whole_windows(const Axis& axis) {
  return {axis.real_windows(0).begin, axis.real_windows(axis.kernel - 1).end};
}

// Windows that all have the same real taps. Adaptive ones differ in length, so none count.
inline Range alike_windows(const Axis& axis) {
  return axis.spacing == Spacing::even ? whole_windows(axis) : Range{};
}

// Whether some window has a tap in the padding. Adaptive windows have none.
inline bool has_padded_windows(const Axis& axis) {
  return axis.spacing == Spacing::even && whole_windows(axis).size() != axis.windows;
}

inline bool has_gaps_or_padding(const Axis& axis) {
  return axis.dilation > 1 || has_padded_windows(axis);
}

// Whether the next row's first window lies a stride after this row's last.
inline bool strides_into_next_row(const Axis& width) {
  return width.windows * width.stride == width.extent;
}

// Whether a tile program takes all rows as one, and shuffles their windows' taps.
inline bool has_shuffled_joined_rows(const Axis& width) {
  return width.stride <= kMaxLaneStride && strides_into_next_row(width);
}

// Whether each element under an axis with stride 1 is the first or the last tap of some window.
inline bool outer_taps_cover(const Axis& axis) { return axis.windows >= axis.span() - 1; }

// The dilation of a single tap means nothing.
inline bool has_gaps(const Axis& axis) { return axis.dilation > 1 && axis.kernel > 1; }

inline bool has_gaps(const Geometry& geometry) {
  const auto& [depth, height, width] = geometry.axes;
  return has_gaps(depth) || has_gaps(height) || has_gaps(width);
}

// Uneven windows always share an element.
inline bool windows_overlap(const Geometry& geometry) {
  return std::any_of(geometry.axes.begin(), geometry.axes.end(), [](const Axis& axis) {
    return axis.spacing == Spacing::adaptive || (axis.windows > 1 && axis.span() > axis.stride);
  });
}

// Windows that don't overlap, and leave over a tenth of the image between them.
inline bool has_windows_apart(const Geometry& geometry) {
  return !windows_overlap(geometry) && visits_per_element(geometry) < 0.9;
}

// Windows whose codes need 32 bits, and which don't overlap.
inline bool has_huge_windows_apart(const Geometry& geometry) {
  return geometry.argmax_dtype() == DType::uint32 && !windows_overlap(geometry);
}

// The elements of one adaptive window after another, without a division for each. With `elements`
// and `windows` exchanged, it gives the windows over one element after another.
class AdaptiveWalk {
 public:
  AdaptiveWalk(int64_t elements, int64_t windows, int64_t first_window)
      : windows_(windows),
        step_(elements / windows),
        step_rest_(elements % windows),
        start_(first_window * elements / windows),
        rest_(first_window * elements % windows) {}

  Range next() {
    const int64_t begin = start_;
    const bool carries = (rest_ += step_rest_) >= windows_;
    rest_ -= carries ? windows_ : 0;
    start_ += step_ + carries;
    return {begin, start_ + (rest_ > 0)};
  }

 private:
  int64_t windows_, step_, step_rest_, start_, rest_;
};

// Where a window is a whole row, its rows are one longer row. The codes stay the same.
Descriptor with_whole_rows_merged(Descriptor descriptor);

// Whether a window, and the step to the next one, each fit a vector.
inline bool is_short(const Axis& axis, int64_t lanes) {
  return axis.spacing == Spacing::even && axis.span() <= lanes && axis.stride <= lanes;
}

// Calls `f(window, tap)` for each window that holds the element, in the order of the taps.
template <class F>
void for_each_cover(const Axis& axis, int64_t element, F f) {
  const Range windows = axis.windows_over({element, element + 1});
  for (int64_t window = windows.end; window-- > windows.begin;) {
    const int64_t distance = element - axis.start(window);
    if (axis.dilation == 1) {
      f(window, distance);
    } else if (distance % axis.dilation == 0) {
      f(window, distance / axis.dilation);
    }
  }
}

// The position on one axis of each of the first `count` elements of a dense tensor.
template <class Position>
void list_positions(int64_t extent, int64_t pitch, Position* positions, int64_t count) {
  for (int64_t i = 0, position = 0, left = pitch; i < count; ++i) {
    positions[i] = static_cast<Position>(position);
    if (--left > 0) continue;
    left = pitch;
    if (++position == extent) position = 0;
  }
}

// Lists where each window starts, modulo 2^16, on one axis after another. Returns the list's end.
std::uint16_t* list_window_starts(const Geometry& geometry, std::uint16_t* starts);

struct ListedTap {
  int64_t offset;       // in the image, from its window's start
  std::uint16_t of[3];  // the tap on each axis
};

// Lists up to 65,535 taps in the order of their codes.
void list_taps(const Geometry& geometry, ListedTap* taps);

// Lists the pixel of each entry in one channel's columns. For padding, that is the count of pixels.
void list_pixels_of_columns(const Geometry& geometry, std::uint16_t* pixels);

// How many windows hold the element.
int64_t cover_count(const Axis& axis, int64_t element);

// The same for each element.
void count_covers(const Axis& axis, int64_t* counts);

}  // namespace poolfold::cpu::direct
