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

bool decode_tile(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  void* const indices = tensors[1];
  Decoder(call, tensors[0], tile).for_each([&](const Decoder::Winners& winners) POOLFOLD_INLINE {
    with_lanes(D(), winners.count, [&](auto lanes) POOLFOLD_INLINE {
      write_codes(D(), winners.pixel, indices, sizeof(int64_t), winners.at, lanes);
    });
  });
  return true;
}

// A run of codes of windows without padding that all start at one pixel. Only the last `kRank` axes
// have several taps. The last vector moves back to be whole.
template <class Code, size_t kRank>
HWY_NOINLINE void decode_run(const Geometry& geometry, int64_t start, Code* codes, int64_t* indices,
                             int64_t count) {
  const hn::RebindToFloat<D> df;
  const auto& [depth, height, width] = geometry.axes;
  const int64_t down = height.dilation * width.extent;
  const int64_t deeper = depth.dilation * height.extent * width.extent;
  const V first = Decoder::set(start), taps = Decoder::set(geometry.taps());
  // What each whole row and plane of taps before a code adds to its index, modulo 2^32.
  const V per_tap = Decoder::set(width.dilation);
  const V per_row = Decoder::set(down - width.kernel * width.dilation);
  const V per_plane = Decoder::set(deeper - height.kernel * down);
  const auto over_row = hn::Set(df, 1.0F / width.kernel);
  const auto over_plane = hn::Set(df, 1.0F / (width.kernel * height.kernel));
  for (int64_t next = 0; next < count; next += kLanes<D>) {
    const int64_t at = std::min(next, count - kLanes<D>);
    const V code = Number<Code>::read(D(), memory_of<Code>(codes, 0), at, Whole{});
    V index = first + code * per_tap;
    if (kRank > 1) index += Decoder::quotient(code, over_row) * per_row;
    if (kRank > 2) index += Decoder::quotient(code, over_plane) * per_plane;
    prefetch_near(indices, at + 256);
    write_codes(D(), hn::IfThenElse(code < taps, index, Decoder::set(-1)), indices, sizeof(int64_t),
                at, Whole{});
  }
}

// A window at a time, where it has enough channels to pay for that.
template <class Code>
bool decode_windows(const Call& call, const Pointers& tensors, const Box& tile,
                    std::byte* scratch) {
  const Range channels = tile[kInner];
  if (channels.size() < 8 * kLanes<D>) return decode_tile(call, tensors, tile, scratch);
  const Geometry& geometry = call.geometry;
  const Axis &depth = geometry.axes[0], &height = geometry.axes[1], &width = geometry.axes[2];
  const auto decode = depth.kernel > 1    ? decode_run<Code, 3>
                      : height.kernel > 1 ? decode_run<Code, 2>
                                          : decode_run<Code, 1>;
  const Range planes = direct::whole_windows(depth), rows = direct::whole_windows(height),
              columns = direct::whole_windows(width);
  Box firsts = tile;
  firsts[kInner].end = channels.begin + 1;
  for_each_index(firsts, [&](const Index& window) {
    if (!planes.contains(window[kDepth]) || !rows.contains(window[kHeight]) ||
        !columns.contains(window[kWidth])) {
      Box alone = tile;
      for (size_t dim = 0; dim < kInner; ++dim) alone[dim] = {window[dim], window[dim] + 1};
      decode_tile(call, tensors, alone, scratch);
      return;
    }
    const int64_t at = offset_of(window, call.y_pitches);
    const int64_t start =
        (depth.start(window[kDepth]) * height.extent + height.start(window[kHeight])) *
            width.extent +
        width.start(window[kWidth]);
    decode(geometry, start, static_cast<Code*>(tensors[0]) + at,
           static_cast<int64_t*>(tensors[1]) + at, channels.size());
  });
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
