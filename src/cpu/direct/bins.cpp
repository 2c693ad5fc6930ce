// Max pooling over short adaptive windows of channels-first planes, with a window in each lane. One
// vector of a row holds a group of windows, and each of their taps is a permutation of it.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/bins.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// The windows that lie within one vector of a row. A shorter one repeats its last element.
template <class D>
struct Group {
  using Code = hn::TFromD<hn::RebindToSigned<D>>;
  HWY_ALIGN Code taps[direct::kMostBinTaps][kLanes<D>];
  Range columns;
  int64_t windows;

  // Of at most `most` windows. The walk goes on past those that it takes.
  void take(direct::AdaptiveWalk& walk, int64_t most) {
    for (windows = 0; windows < std::min(most, kLanes<D>); ++windows) {
      direct::AdaptiveWalk further = walk;
      const Range own = further.next();
      if (windows == 0) columns = own;
      if (own.end - columns.begin > kLanes<D>) break;
      walk = further;
      columns.end = own.end;
      for (int64_t tap = 0; tap < direct::kMostBinTaps; ++tap)
        taps[tap][windows] =
            static_cast<Code>(std::min(own.begin + tap, own.end - 1) - columns.begin);
    }
    for (Code* tap : taps) std::fill(tap + windows, tap + kLanes<D>, 0);
  }
};

template <class T, bool kWithCodes>
bool pool_bins(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Best = Winner<D, kWithCodes>;
  static_assert(sizeof(Group<D>) <= direct::kBinGroupBytes);
  const D d;
  const Axis &depth = call.geometry.axes[0], &height = call.geometry.axes[1];
  const Axis width = call.geometry.axes[2];
  const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
  auto* const groups = reinterpret_cast<Group<D>*>(scratch);
  Group<D>* last = groups;
  direct::AdaptiveWalk walk(width.extent, width.windows, tile[kWidth].begin);
  for (int64_t left = tile[kWidth].size(); left > 0; left -= last++->windows)
    last->take(walk, left);

  Box rows_of_windows = tile;
  rows_of_windows[kWidth].end = tile[kWidth].begin + 1;
  for_each_index(rows_of_windows, [&](const Index& first) HWY_ATTR {
    const Range slices = depth.elements_of(first[kDepth]),
                rows = height.elements_of(first[kHeight]);
    const auto plane = x + first[kOuter] * call.x_pitches[kOuter];
    const int64_t slice_pitch = call.x_pitches[kDepth];
    int64_t dst = offset_of(first, call.y_pitches);
    const int64_t row_end = dst + tile[kWidth].size();
    for (const Group<D>* group = groups; group != last; dst += group++->windows) {
      const Clip<D> clip(0, group->columns.size());
      Best best = candidate<kWithCodes>(
          d, identity<Max>(d),
          slices.begin * slice_pitch + rows.begin * width.extent + group->columns.begin);
      if constexpr (kWithCodes) best.code += hn::Load(DI(), group->taps[0]);
      for (int64_t z = slices.begin; z < slices.end; ++z) {
        for (int64_t h = rows.begin; h < rows.end; ++h) {
          const int64_t index = z * slice_pitch + h * width.extent + group->columns.begin;
          const auto row = read_clipped<T>(d, plane, index, clip);
          for (int64_t tap = 0; tap < width.kernel; ++tap) {
            const auto columns = hn::Load(DI(), group->taps[tap]);
            Best next = candidate<kWithCodes>(
                d, hn::TableLookupLanes(row, hn::IndicesFromVec(d, columns)), index);
            if constexpr (kWithCodes) next.code += columns;
            best = first_max_or_last_nan(best, next);
          }
        }
      }
      // A later group overwrites the idle lanes.
      with_lanes(d, row_end - dst, [&](auto lanes) POOLFOLD_INLINE {
        Number<T>::write(best.value, d, static_cast<Stored<T>*>(tensors[1]) + dst, lanes);
        if constexpr (kWithCodes)
          write_codes(DI(), best.code, tensors[2], sizeof(int64_t), dst, lanes);
      });
    }
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    return descriptor.codes == Codes::none ? pool_bins<T, false> : pool_bins<T, true>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome bins(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostColumns = 256;
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  if (width.spacing != Spacing::adaptive || geometry.inner() > 1)
    return Declined{"the windows of a row are evenly spaced, or not adjacent"};
  if (const auto declined = check_adaptive_pooling(descriptor, context)) return *declined;
  const int64_t lanes = lanes_of(descriptor, context);
  if (width.kernel > std::min(lanes, kMostBinTaps)) return Declined{"a window is too wide"};
  // `adaptive` has a plane in each lane, and here a window takes the lanes of its columns.
  const double columns = std::max(1.0, 1.0 * width.extent / width.windows);
  // Beyond the cache, one plane at a time is also read and written in order.
  const bool needs_order = context.residence == Residence::memory && columns < 1.5;
  if (!context.ignores_cost && !needs_order && 1.15 * columns * geometry.outer() > lanes)
    return Declined{"planes fill the lanes better"};
  const double widest = descriptor.codes != Codes::none ? 2 + lanes / 6.0
                        : is_sequence(geometry)         ? 2
                                                        : 1.5 + lanes / 8.0;
  if (!context.ignores_cost && geometry.outer() == 1 && columns > widest)
    return Declined{"one window's taps fill the lanes better"};
  const Extents windows = pooled_extents(geometry);
  Extents tile = windows;
  tile[kWidth] = even_part(windows[kWidth], kMostColumns);
  const Extents unit = {1, 1, 1, 1, 1};
  tile = shrink_tile(tile, fair_share(descriptor, context, volume(windows)),
                     {1, 1, 1, tile[kWidth], 1}, unit);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {windows, tile, tile[kWidth] * kBinGroupBytes, 3});
}

}  // namespace poolfold::cpu::direct
#endif
