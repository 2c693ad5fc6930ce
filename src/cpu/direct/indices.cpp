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

bool decode_tile(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  const Decoder::D d;
  void* const indices = tensors[1];
  Decoder(call, tensors[0], tile).for_each([&](const Decoder::Winners& winners) POOLFOLD_INLINE {
    with_lanes(d, winners.count, [&](auto lanes) POOLFOLD_INLINE {
      write_codes(d, winners.pixel, indices, sizeof(int64_t), winners.at, lanes);
    });
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& /*descriptor*/) { return decode_tile; }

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
