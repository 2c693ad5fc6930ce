// Max pooling that keeps the size of small images, whose rows would fill few lanes.
//
// A block of images is one flat run, in which a tap is a fixed distance away. Each axis is one pass
// over the block, and drops a tap in the lanes where it would leave that axis.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/flat.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// `positions` has each element's position on the axis. Meanwhile a run `later` is prefetched.
template <class Lane>
HWY_NOINLINE void pool_axis(const Axis& given, int64_t pitch,
                            const hwy::MakeSigned<Lane>* positions, const Lane* from, Lane* to,
                            int64_t count, const Lane* later) {
  const hn::ScalableTag<Lane> d;
  const hn::RebindToSigned<decltype(d)> di;
  constexpr int64_t kCount = kLanes<decltype(d)>;
  const Axis axis = given;
  const Range taps = axis.taps_over_all();
  const int64_t first = taps.begin * axis.dilation - axis.before;
  const int64_t end = taps.end * axis.dilation - axis.before;
  for (int64_t at = 0; at < count; at += kBlock * kCount) {
    prefetch_next(later + at, kBlock * kCount);
    hn::Vec<decltype(d)> best[kBlock];
    hn::Vec<decltype(di)> position[kBlock];
    POOLFOLD_EACH(v) {
      best[v] = identity<Max>(d);
      position[v] = hn::Load(di, positions + at + v * kCount);
    }
    for (int64_t distance = first; distance < end; distance += axis.dilation) {
      const Lane* const tap = from + at + distance * pitch;
      const auto take = [&](auto is_real) POOLFOLD_INLINE {
        POOLFOLD_EACH(v) {
          const auto larger = hn::Max(best[v], hn::LoadU(d, tap + v * kCount));
          best[v] = hn::IfThenElse(hn::RebindMask(d, is_real(position[v])), larger, best[v]);
        }
      };
      const auto limit = hn::Set(di, distance < 0 ? -distance - 1 : axis.extent - distance);
      if (distance < 0) {
        take([&](auto lanes) POOLFOLD_INLINE { return lanes > limit; });
      } else {
        take([&](auto lanes) POOLFOLD_INLINE { return lanes < limit; });
      }
    }
    POOLFOLD_EACH(v) hn::Store(best[v], d, to + at + v * kCount);
  }
}

// Scratch has three arrays of positions and two of values, and room for a tap beyond the last.
template <class T>
bool pool_flat(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using Key = SortKey<Max, T>;
  using D = typename Key::D;
  using Lane = typename Key::Lane;
  const D d;
  const Axes& axes = call.geometry.axes;
  const int64_t image = call.x_pitches[kOuter];
  const int64_t images =
      std::min(direct::images_in_flat_block(image * sizeof(T)), tile[kOuter].size());
  static_assert(direct::kFlatStepBytes % (kBlock * sizeof(hn::Vec<D>)) == 0);
  const int64_t block = images * image, padded = round_up(block, kBlock * kLanes<D>);
  auto* const positions = reinterpret_cast<hwy::MakeSigned<Lane>*>(scratch);
  for (size_t i = 0; i < 3; ++i) {
    if (axes[i].kernel > 1)
      direct::list_positions(axes[i].extent, call.x_pitches[kDepth + i], positions + i * padded,
                             padded);
  }
  const auto x = memory_of<Lane>(tensors[0], volume(image_extents(call.geometry)));
  auto* const y = static_cast<Lane*>(tensors[1]);
  const int64_t end = tile[kOuter].end * image;
  for (int64_t first = tile[kOuter].begin * image; first < end; first += block) {
    const int64_t count = std::min(block, end - first);
    Lane* values = reinterpret_cast<Lane*>(scratch) + 3 * padded;
    Lane* other = values + padded;
    Poison<D> poison{hn::Zero(d)};
    for (int64_t at = 0; at < count; at += kLanes<D>) {
      with_lanes(d, count - at, [&](auto lanes) POOLFOLD_INLINE {
        const auto keys = Key::from_bits(load(d, x, first + at, lanes));
        poison.add(keys);
        hn::Store(keys, d, values + at);
      });
    }
    if (poison.is_nan()) return false;
    const Lane* later = x.data + first + block;
    for (size_t i = 0; i < 3; ++i) {
      if (axes[i].kernel == 1) continue;
      pool_axis(axes[i], call.x_pitches[kDepth + i], positions + i * padded, values, other, count,
                later);
      later = y + first + block;
      std::swap(values, other);
    }
    for (int64_t at = 0; at < count; at += kLanes<D>) {
      with_lanes(d, count - at, [&](auto lanes) POOLFOLD_INLINE {
        store(Key::to_bits(hn::Load(d, values + at)), d, y + first + at, lanes);
      });
    }
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit(descriptor.dtype, [](auto type) -> direct::Kernel {
    return pool_flat<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome flat(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostImageBytes = 32 << 10, kLongestAxis = 127;  // A position fits any lane.
  if (const auto declined = check_pooling(descriptor, context)) return *declined;
  if (context.expects_nan) return Declined{"x holds a NaN"};
  if (descriptor.codes != Codes::none) return Declined{"the call has codes"};
  const Geometry& geometry = descriptor.geometry;
  const int64_t bytes = size_of(descriptor.dtype);
  const int64_t image_bytes = geometry.pixels() * geometry.inner() * bytes;
  if (descriptor.depth_outermost || image_bytes > kMostImageBytes)
    return Declined{"the images are not small"};
  int64_t taps = 0;
  for (const Axis& axis : geometry.axes) {
    if (!axis.keeps_size()) return Declined{"y has another size than x"};
    if (axis.kernel > 1 && axis.extent > kLongestAxis) return Declined{"an axis is long"};
    taps += axis.kernel;
  }
  if (!context.ignores_cost) {
    if (taps > 27) return Declined{"the window is long"};
    const int64_t row_bytes = geometry.axes[2].extent * geometry.inner() * bytes;
    const int64_t longest = context.isa == Isa::avx512 ? 48 : context.isa == Isa::avx2 ? 31 : 16;
    if (row_bytes > longest) return Declined{"a row fills its lanes"};
    if (image_bytes >= 4 << 10 && geometry.outer() < 8)
      return Declined{"too few images would share the masks"};
  }
  const Extents images = {geometry.outer(), 1, 1, 1, 1};
  const int64_t block = images_in_flat_block(image_bytes);
  const Extents tile = {round_up(fair_share(descriptor, context, geometry.outer()), block), 1, 1, 1,
                        1};
  const int64_t padded_bytes = round_up(block * image_bytes, kFlatStepBytes);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {images, tile, 6 * padded_bytes, 3});
}

}  // namespace poolfold::cpu::direct
#endif
