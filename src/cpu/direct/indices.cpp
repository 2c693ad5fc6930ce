// From an argmax to flat indices.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/indices.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "cpu/direct/decoder-inl.hpp"
#include "cpu/direct/direct.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using D = Decoder::D;
using V = Decoder::V;

constexpr int64_t kAhead = 256;  // indices, for prefetching

bool decode_tile(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  auto* const indices = static_cast<int64_t*>(tensors[1]);
  Decoder(call, tensors[0], tile).for_each([&](const Decoder::Winners& winners) POOLFOLD_INLINE {
    prefetch_next(indices + winners.at + kAhead, kLanes<D>);
    with_lanes(D(), winners.count, [&](auto lanes) POOLFOLD_INLINE {
      write_codes(D(), winners.pixel, indices, sizeof(int64_t), winners.at, lanes);
    });
  });
  return true;
}

// Windows without padding, one at a time. Their channels fill a vector, and the last moves back to
// be whole. Only the last `kRank` axes have several taps.
template <class Code, size_t kRank>
void decode_inside(const Call& call, const Pointers& tensors, const Box& windows) {
  const hn::RebindToFloat<D> df;
  const Axis depth = call.geometry.axes[0], height = call.geometry.axes[1],
             width = call.geometry.axes[2];
  const int64_t down = height.dilation * width.extent;
  const int64_t deeper = depth.dilation * height.extent * width.extent;
  const V taps = Decoder::set(call.geometry.taps());
  // What each whole row and plane of taps before a code adds to its index, modulo 2^32.
  const V per_tap = Decoder::set(width.dilation);
  const V per_row = Decoder::set(down - width.kernel * width.dilation);
  const V per_plane = Decoder::set(deeper - height.kernel * down);
  const auto over_row = hn::Set(df, 1.0F / width.kernel);
  const auto over_plane = hn::Set(df, 1.0F / (width.kernel * height.kernel));
  const auto codes = memory_of<Code>(tensors[0], 0);
  auto* const indices = static_cast<int64_t*>(tensors[1]);
  const int64_t pitch = call.geometry.inner(), last = windows[kInner].size() - kLanes<D>;
  const Range columns = windows[kWidth];
  const bool is_even = width.spacing == Spacing::even;
  const direct::AdaptiveWalk first_column(width.extent, width.windows, is_even ? 0 : columns.begin);
  const auto decode_row = [&](int64_t row, int64_t pixel) POOLFOLD_INLINE {
    direct::AdaptiveWalk walk = first_column;
    for (int64_t window = columns.begin; window < columns.end; ++window, pixel += pitch) {
      const V start = Decoder::set(row + (is_even ? width.start(window) : walk.next().begin));
      for (int64_t channel = 0;; channel = std::min(channel + kLanes<D>, last)) {
        const int64_t at = pixel + channel;
        const V code = Number<Code>::read(D(), codes, at, Whole{});
        V index = start + code * per_tap;
        if (kRank > 1) index += Decoder::quotient(code, over_row) * per_row;
        if (kRank > 2) index += Decoder::quotient(code, over_plane) * per_plane;
        prefetch_next(indices + at + kAhead, kLanes<D>);
        write_codes(D(), hn::IfThenElse(code < taps, index, Decoder::set(-1)), indices,
                    sizeof(int64_t), at, Whole{});
        if (channel == last) break;
      }
    }
  };
  for (Index at = corner_of(windows); at[kOuter] < windows[kOuter].end; ++at[kOuter]) {
    for (at[kDepth] = windows[kDepth].begin; at[kDepth] < windows[kDepth].end; ++at[kDepth]) {
      const int64_t plane = depth.start(at[kDepth]) * height.extent;
      for (at[kHeight] = windows[kHeight].begin; at[kHeight] < windows[kHeight].end; ++at[kHeight])
        decode_row((plane + height.start(at[kHeight])) * width.extent,
                   offset_of(at, call.y_pitches));
    }
  }
}

// The windows with padding are peeled off, an axis at a time.
template <class Code>
bool decode_windows(const Call& call, const Pointers& tensors, const Box& tile,
                    std::byte* scratch) {
  if (tile[kInner].size() < kLanes<D>) return decode_tile(call, tensors, tile, scratch);
  const Axes& axes = call.geometry.axes;
  Box inside = tile;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    if (!direct::has_padded_windows(axes[dim - 1])) continue;
    const Range all = tile[dim], whole = direct::whole_windows(axes[dim - 1]);
    const Range kept{std::max(all.begin, whole.begin), std::min(all.end, whole.end)};
    if (kept.empty()) return decode_tile(call, tensors, inside, scratch);
    for (const Range edge : {Range{all.begin, kept.begin}, Range{kept.end, all.end}}) {
      inside[dim] = edge;
      if (!edge.empty()) decode_tile(call, tensors, inside, scratch);
    }
    inside[dim] = kept;
  }
  (axes[0].kernel > 1   ? decode_inside<Code, 3>
   : axes[1].kernel > 1 ? decode_inside<Code, 2>
                        : decode_inside<Code, 1>)(call, tensors, inside);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return descriptor.geometry.argmax_dtype() == DType::uint8 ? decode_windows<uint8_t>
                                                            : decode_windows<uint16_t>;
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome indices(const Descriptor& given, const PlanContext& context) {
  Descriptor descriptor = given;
  Geometry& geometry = descriptor.geometry;
  if (geometry.windows() == 1) {  // All codes are then one run, as if they were channels.
    geometry.channels *= std::exchange(geometry.batch, 1);
    geometry.channels_last = true;
  }
  if (const auto declined = check_decoding(descriptor, context)) return *declined;
  const Extents windows = pooled_extents(geometry);
  const Extents tile = contiguous_tile(windows, fair_share(descriptor, context, volume(windows)));
  // The indices are most of the traffic.
  const int64_t cost = 1 + 8 * geometry.windows() / geometry.pixels();
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {windows, tile, 0, cost});
}

}  // namespace poolfold::cpu::direct
#endif
