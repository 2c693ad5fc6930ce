#include "cpu/direct/row_terms.hpp"

#include <numeric>

namespace poolfold::cpu::direct {
namespace {

// Of the phase that has the most.
int64_t taps_in_a_phase(const Axis& axis) {
  return ceil_div(axis.kernel, axis.stride / std::gcd(axis.stride, axis.dilation));
}

int64_t terms_in_a_row(const Axis& width, int64_t lanes) {
  return ceil_div(width.extent, width.stride * lanes) * width.stride * taps_in_a_phase(width);
}

}  // namespace

RowSources::RowSources(const Geometry& geometry, const Box& tile) {
  const Pitches per_tap = tap_pitches(geometry), per_window = window_pitches(geometry);
  int32_t count = firsts[0] = 0;
  // Each axis is divided up only once, as that would cost more than a short row's terms.
  int32_t planes[kMost], height_firsts[kMost + 1] = {}, heights[kMost];
  const auto list = [&](size_t dim, int64_t pixel, int32_t* to) {
    for_each_cover(geometry.axes[dim - 1], pixel, [&](int64_t window, int64_t tap) {
      *to++ = static_cast<int32_t>(window * per_window[dim] + tap * per_tap[dim]);
    });
    return to;
  };
  for (int64_t h = 0; h < tile[kHeight].size(); ++h)
    height_firsts[h + 1] = static_cast<int32_t>(
        list(kHeight, tile[kHeight].begin + h, heights + height_firsts[h]) - heights);
  for (int64_t d = tile[kDepth].begin; d < tile[kDepth].end; ++d) {
    const int32_t* const last_plane = list(kDepth, d, planes);
    for (int64_t h = 0; h < tile[kHeight].size(); ++h) {
      for (const int32_t* plane = planes; plane != last_plane; ++plane) {
        for (int32_t i = height_firsts[h]; i < height_firsts[h + 1]; ++i)
          offsets[count++] = *plane + heights[i];
      }
      firsts[++rows] = count;
    }
  }
}

Range RowSources::offsets_of(Range some) const {
  if (firsts[some.begin] == firsts[some.end]) return {};
  const auto [least, most] =
      std::minmax_element(offsets + firsts[some.begin], offsets + firsts[some.end]);
  return {*least, *most + 1};
}

RowTerms::RowTerms(const Geometry& geometry, int64_t lanes) {
  const Axis& width = geometry.axes[2];
  per_vector = width.stride * taps_in_a_phase(width);
  count = terms_in_a_row(width, lanes);
  std::fill_n(offsets, count, 0);
  std::fill_n(windows, count, -lanes);
  int64_t taps_so_far[kLongestRowStride] = {};
  for (int64_t tap = 0; tap < width.kernel; ++tap) {
    const int64_t column = tap * width.dilation - width.before;
    const int64_t shift = floor_div(column, width.stride), phase = column - shift * width.stride;
    const int64_t first = taps_so_far[phase]++ * width.stride + phase;
    for (int64_t i = first, window = -shift; i < count; i += per_vector, window += lanes) {
      if (window <= -lanes || window >= width.windows) continue;
      windows[i] = static_cast<int32_t>(window);
      offsets[i] = static_cast<int32_t>(tap * geometry.windows() + window);
    }
  }
  const auto [least, most] = std::minmax_element(offsets, offsets + count);
  reach = {*least, *most + lanes};
}

std::optional<Declined> check_row_terms(const Geometry& geometry, int64_t lanes) {
  if (tap_pitches(geometry)[kOuter] > kInt32Max / 2)
    return Declined{"an offset needs over 30 bits"};
  const Axis& width = geometry.axes[2];
  if (width.stride > kLongestRowStride) return Declined{"the stride is above 4"};
  if (width.kernel > RowTerms::kMost || terms_in_a_row(width, lanes) > RowTerms::kMost ||
      most_rows_of_sources(geometry) == 0)
    return Declined{"a row has too many terms"};
  return std::nullopt;
}

int64_t most_rows_of_sources(const Geometry& geometry) {
  return RowSources::kMost /
         (taps_in_a_phase(geometry.axes[0]) * taps_in_a_phase(geometry.axes[1]));
}

}  // namespace poolfold::cpu::direct
