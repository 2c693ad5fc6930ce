// Unfold of a few very wide windows. A row of the columns would fill no vector, so each window's
// row of taps is copied in one loop, to entries that lie a row of the columns apart.
#include <algorithm>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {
namespace {

// A tile is one stretch of the taps, with all their windows.
template <class Bits>
bool unfold_windows(const Call& call, const Pointers& tensors, const Box& tile,
                    std::byte* /*scratch*/) {
  const Geometry& geometry = call.geometry;
  const Axes& axes = geometry.axes;
  const Pitches per_tap = tap_pitches(geometry);
  const int64_t pitch = per_tap[kWidth];
  const Range taps = tile[kWidth];
  const Box windows = spatial_box(pooled_extents(geometry));
  Box rows = tile;
  rows[kWidth] = {0, 1};
  for_each_index(rows, [&](const Index& tap) {
    Bits* entries = static_cast<Bits*>(tensors[1]) + offset_of(tap, per_tap);
    std::fill(entries + taps.begin * pitch, entries + taps.end * pitch, Bits{0});
    for_each_index(windows, [&](const Index& window) {
      Bits* const to = entries++;
      const Index pixel = pixel_at(axes, window, tap);
      if (!Range{0, axes[0].extent}.contains(pixel[kDepth]) ||
          !Range{0, axes[1].extent}.contains(pixel[kHeight])) {
        return;
      }
      const auto* const x = static_cast<const Bits*>(tensors[0]);
      // No store can change these copies, so they stay in registers.
      const int64_t first = offset_of(pixel, call.x_pitches), apart = pitch, gap = axes[2].dilation;
      const Range real = axes[2].real_taps(window[kWidth]);
      const int64_t end = std::min(real.end, taps.end);
#pragma GCC unroll 4
      for (int64_t i = std::max(real.begin, taps.begin); i < end; ++i)
        to[i * apart] = x[first + i * gap];
    });
  });
  return true;
}

}  // namespace

Outcome spaced_unfold(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vector_geometry(descriptor)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  // Only a tile program also takes gaps, and it has a row of scratch for each phase of the stride.
  const bool has_many_phases = width.stride >= (64 << 10) / size_of(descriptor.dtype);
  const int64_t most_windows = width.dilation > 1 ? (has_many_phases ? 256 : 32)
                               : width.stride < 8 ? 2
                                                  : 7;
  if (!context.ignores_cost &&
      (width.kernel < (width.dilation > 1 && width.stride >= 16 ? 24 : 64) ||
       geometry.windows() > most_windows))
    return Declined{"the windows are many or narrow"};
  const Extents taps = tap_extents(geometry);
  const Kernel kernel = visit_bits(size_of(descriptor.dtype), [](auto bits) -> Kernel {
    return unfold_windows<typename decltype(bits)::type>;
  });
  return plan_tiles(descriptor, context, kernel,
                    {taps, contiguous_tile(taps, kCachedElements / geometry.windows()), 0, 2});
}

}  // namespace poolfold::cpu::direct
