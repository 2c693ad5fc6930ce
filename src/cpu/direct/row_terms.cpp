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
  for (int64_t d = tile[kDepth].begin; d < tile[kDepth].end; ++d) {
    for (int64_t h = tile[kHeight].begin; h < tile[kHeight].end; ++h) {
      for_each_cover(geometry.axes[0], d, [&](int64_t plane, int64_t plane_tap) {
        const int64_t first = plane * per_window[kDepth] + plane_tap * per_tap[kDepth];
        for_each_cover(geometry.axes[1], h, [&](int64_t row, int64_t tap) {
          offsets[count++] =
              static_cast<int32_t>(first + row * per_window[kHeight] + tap * per_tap[kHeight]);
        });
      });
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
  int64_t taps_so_far[4] = {};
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
