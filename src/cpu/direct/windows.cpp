#include "cpu/direct/windows.hpp"

#include <algorithm>
#include <utility>

namespace poolfold::cpu::direct {

double visits_per_element(const Geometry& geometry) {
  double visits = 1;
  for (const Axis& axis : geometry.axes) {
    visits *= 1.0 * std::min(axis.kernel, axis.extent) * axis.windows / axis.extent;
  }
  return visits;
}

Descriptor with_whole_rows_merged(Descriptor descriptor) {
  auto& [depth, height, width] = descriptor.geometry.axes;
  for (int merged = 0; merged < 2; ++merged) {
    const int64_t row = width.extent;
    if (!width.is_global() || height.dilation > 1 || height.spacing != Spacing::even) break;
    width = height;
    for (int64_t* size : {&width.extent, &width.kernel, &width.stride, &width.before, &width.after})
      *size *= row;
    height = std::exchange(depth, Axis{});
  }
  return descriptor;
}

std::uint16_t* list_window_starts(const Geometry& geometry, std::uint16_t* starts) {
  const Pitches pitches = dense_pitches(pooled_extents(geometry));
  for (size_t i = 0; i < 3; ++i) {
    const Axis& axis = geometry.axes[i];
    const int64_t repeats = pitches[kDepth + i] / geometry.inner();
    for (int64_t left = geometry.windows(); left > 0; left -= axis.windows * repeats) {
      for (int64_t window = 0; window < axis.windows; ++window)
        starts = std::fill_n(starts, repeats, static_cast<std::uint16_t>(axis.start(window)));
    }
  }
  return starts;
}

void list_taps(const Geometry& geometry, ListedTap* taps) {
  const auto& [depth, height, width] = geometry.axes;
  const Pitches pitches = dense_pitches(image_extents(geometry));
  const auto narrow = [](int64_t tap) { return static_cast<std::uint16_t>(tap); };
  for (int64_t d = 0; d < depth.kernel; ++d) {
    for (int64_t h = 0; h < height.kernel; ++h) {
      const int64_t row = offset_of({0, d * depth.dilation, h * height.dilation, 0, 0}, pitches);
      for (int64_t w = 0; w < width.kernel; ++w)
        *taps++ = {row + w * width.dilation * pitches[kWidth], {narrow(d), narrow(h), narrow(w)}};
    }
  }
}

void list_pixels_of_columns(const Geometry& geometry, std::uint16_t* pixels) {
  const Axes& axes = geometry.axes;
  const Axis& width = axes[2];
  Box rows = spatial_box(pooled_extents(geometry));
  rows[kWidth].end = 1;
  for_each_index(spatial_box(tap_extents(geometry)), [&](const Index& tap) {
    for_each_index(rows, [&](const Index& row) {
      const Index pixel = pixel_at(axes, row, tap);
      const bool is_real = Range{0, axes[0].extent}.contains(pixel[kDepth]) &&
                           Range{0, axes[1].extent}.contains(pixel[kHeight]);
      const int64_t first =
          is_real ? (pixel[kDepth] * axes[1].extent + pixel[kHeight]) * width.extent : 0;
      const Range real{0, is_real ? width.extent : 0};
      for (int64_t i = 0, column = pixel[kWidth]; i < width.windows; ++i, column += width.stride) {
        *pixels++ =
            static_cast<std::uint16_t>(real.contains(column) ? first + column : geometry.pixels());
      }
    });
  });
}

int64_t cover_count(const Axis& axis, int64_t element) {
  int64_t count = 0;
  count_covers(axis.part({element, element + 1}), &count);
  return count;
}

void count_covers(const Axis& axis, int64_t* counts) {
  if (axis.dilation == 1) {
    for (int64_t i = 0; i < axis.extent; ++i) counts[i] = axis.windows_over({i, i + 1}).size();
    return;
  }
  std::fill_n(counts, axis.extent, 0);
  const Range taps = axis.taps_over_all();
  for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
    const Range windows = axis.real_windows(tap);
    for (int64_t window = windows.begin; window < windows.end; ++window)
      ++counts[axis.start(window) + tap * axis.dilation];
  }
}

}  // namespace poolfold::cpu::direct
