// What the passes of `axiswise` read and write, and where that lies in scratch.
#pragma once

#include "cpu/direct/sizes.hpp"

namespace poolfold::cpu::direct {

inline constexpr int64_t kLongestAxiswise = 5;  // taps on one axis

// Of the width, in planes. It must be the window's own pixel, so that it needs no mask.
constexpr int64_t middle_tap(int64_t kernel) { return (kernel - 1) / 2; }

// A run of maxima, each with the code of its tap on the axes that are pooled so far. A call
// without codes never follows that pointer.
template <class Value>
struct Winners {
  Value* values;
  std::uint8_t* codes;

  Winners operator+(int64_t offset) const { return {values + offset, codes + offset}; }
};

// Consecutive taps of the height or the depth.
struct MergedTaps {
  Winners<float> runs[kLongestAxiswise];
  int64_t first_tap, code_pitch;
};

// The padding along a run of rows, which repeats after `period` elements. Each table is one step
// longer than that.
struct RowEdges {
  int64_t period, length;
  float* limits;             // for one tap after another: inf where it is real, and otherwise -inf
  std::uint8_t* first_taps;  // Padding wins only a window that is all -inf, in this tap's name.
};

// In elements. Scratch has the floats of each part in turn, and then the bytes.
struct AxiswiseScratch {
  // A tile has `rows` rows, and a pass takes `step` elements at once: a vector of bytes.
  AxiswiseScratch(const Geometry& geometry, int64_t rows, int64_t step)
      : by_planes(geometry.inner() < step) {
    const auto& [depth, height, width] = geometry.axes;
    const int64_t row = width.extent * geometry.inner();
    row_pitch = by_planes ? row : held_plane_pitch(row);
    plane_pitch = held_plane_pitch(rows * row);
    held_rows = round_up((by_planes ? rows + height.span() - 1 : height.span()) * row_pitch, step);
    held_planes = depth.kernel > 1 ? depth.span() * plane_pitch : 0;
    if (!by_planes) return;
    period = round_up(step, row);
    edges = width.kernel * (period + step);
    copy = rows * row + (width.span() - 1) * geometry.inner();
  }

  int64_t size() const { return held_rows + held_planes + edges + copy; }
  int64_t bytes() const { return size() * static_cast<int64_t>(sizeof(float) + 1); }

  bool by_planes;  // A pixel fills no step, so a pass takes a whole plane.
  int64_t row_pitch, plane_pitch, period = 0;
  int64_t held_rows, held_planes, edges = 0, copy = 0;
};

}  // namespace poolfold::cpu::direct
