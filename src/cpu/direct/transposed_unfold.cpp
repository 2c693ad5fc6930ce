// Unfold of wide windows with no padding. A vector of adjacent taps from each of as many windows is
// a square, whose transposition is a piece of that many rows of the columns.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/transposed_unfold.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"
#include "cpu/direct/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// One vector of taps, for `count` windows, to the columns or to a buffer of their lanes. `starts`
// is padded to whole vectors, and `ahead` is where to prefetch, if anywhere.
template <class Bits, class To>
HWY_NOINLINE void unfold_taps(Memory<Bits> x, const int64_t* starts, int64_t count, int64_t ahead,
                              To* cols, int64_t tap_pitch) {
  using D = typename Number<Bits>::D;
  const D d;
  for (int64_t window = 0; window < count; window += kLanes<D>) {
    hn::Vec<D> square[kLanes<D>];
    POOLFOLD_EACH_BELOW(i, kLanes<D>) {
      if (ahead > 0) prefetch(x.data + ahead, starts[window + i]);
      square[i] = Number<Bits>::read(d, x, starts[window + i], Whole{});
    }
    transpose(d, square);
    with_lanes(d, count - window, [&](auto lanes) POOLFOLD_INLINE {
      POOLFOLD_EACH_BELOW(i, kLanes<D>) {
        if (ahead > 0) prefetch(cols, (i + kLanes<D>)*tap_pitch + window);
        Number<To>::write(square[i], d, cols + i * tap_pitch + window, lanes);
      }
    });
  }
}

// A tile has taps for its three axes, and windows for its innermost dimension.
template <class Bits>
bool unfold_squares(const Call& call, const Pointers& tensors, const Box& tile,
                    std::byte* scratch) {
  constexpr int64_t kSide = kLanes<typename Number<Bits>::D>;
  const Geometry& geometry = call.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const auto x = memory_of<Bits>(tensors[0], volume(image_extents(geometry)));
  const Pitches per_tap = tap_pitches(geometry);
  const Range windows = tile[kInner];

  auto* const starts = reinterpret_cast<int64_t*>(scratch);
  Index window = index_at(windows.begin, pooled_extents(geometry));
  for (int64_t i = 0; i < windows.size(); ++i) {
    starts[i] = offset_of({0, depth.start(window[kDepth]), height.start(window[kHeight]),
                           width.start(window[kWidth]), 0},
                          call.x_pitches);
    for (size_t dim = kWidth; dim >= kDepth && ++window[dim] == geometry.axes[dim - 1].windows;)
      window[dim--] = 0;
  }
  std::fill(starts + windows.size(), starts + round_up(windows.size(), kSide), starts[0]);

  // With all their windows, a vector's taps are one run of the columns.
  const bool streams = call.streams && windows.size() == geometry.windows();
  auto* const cols = static_cast<Bits*>(tensors[1]);
  RunBuffer<Bits> buffer(
      reinterpret_cast<typename Number<Bits>::Lane*>(starts + round_up(windows.size(), kSide)),
      cols, true);
  const int64_t distance =
      height.kernel > 2 && width.kernel <= 2 * kSide ? 2 * call.x_pitches[kHeight] : 2 * kSide;
  const int64_t ahead = call.prefetches ? distance : 0;
  const int64_t depth_dilation = depth.dilation;
  const int64_t height_dilation = height.dilation;
  Box rows = tile;
  rows[kWidth] = rows[kInner] = {0, 1};
  for_each_index(rows, [&](Index tap) HWY_ATTR {
    for (int64_t first = tile[kWidth].begin; first < tile[kWidth].end; first += kSide) {
      tap[kWidth] = std::min(first, tile[kWidth].end - kSide);
      const Index pixel = {tap[kOuter], tap[kDepth] * depth_dilation,
                           tap[kHeight] * height_dilation, tap[kWidth], 0};
      const auto taps = x + offset_of(pixel, call.x_pitches);
      const int64_t dst = offset_of(tap, per_tap) + windows.begin, pitch = per_tap[kWidth];
      if (streams) {
        unfold_taps(taps, starts, windows.size(), ahead, buffer.open(dst), pitch);
        buffer.close(kSide * pitch);
      } else {
        unfold_taps(taps, starts, windows.size(), ahead, cols + dst, pitch);
      }
    }
  });
  if (streams) buffer.finish();
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_bits(size_of(descriptor.dtype), [](auto bits) -> direct::Kernel {
    return unfold_squares<typename decltype(bits)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome transposed_unfold(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostWindows = 512;  // in a tile
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  for (const Axis& axis : geometry.axes) {
    if (axis.before > 0 || axis.start(axis.windows - 1) + axis.span() > axis.extent)
      return Declined{"a window has padding"};
  }
  const Axis& width = geometry.axes[2];
  const int64_t lanes = lanes_of(descriptor, context);
  if (width.dilation > 1 || width.kernel < lanes) return Declined{"a row of taps fills no vector"};
  if (!context.ignores_cost && width.stride <= 2 && width.windows >= lanes &&
      geometry.taps() < 1024)
    return Declined{"the stride is short"};
  if (!context.ignores_cost && context.streams_aligned && width.windows >= 256 &&
      width.stride <= 256)
    return Declined{"a tile program streams such long rows"};

  Extents extents = tap_extents(geometry);
  extents[kInner] = geometry.windows();
  Extents taps = tap_extents(geometry);
  const int64_t windows = even_part(extents[kInner], kMostWindows, lanes);
  Extents tile = contiguous_tile(taps, fair_share(descriptor, context, volume(extents)) / windows);
  tile[kInner] = windows;
  // Each tile holds a whole vector of taps.
  tile[kWidth] = round_up(tile[kWidth], lanes);
  while (Range{1, lanes}.contains(width.kernel % tile[kWidth])) tile[kWidth] += lanes;
  // The windows' starts, and a buffer with room for a vector of taps of each.
  const int64_t scratch = (windows + kBufferedLanes + (windows + 1) * lanes) * 8;
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {extents, tile, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
