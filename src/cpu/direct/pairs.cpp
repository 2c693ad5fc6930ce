// Max pooling of channels-first rows with stride 2. The even and the odd elements of two vectors
// are the first two taps of one vector of windows. Three vectors serve stride 3 alike.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/rows.hpp"
#include "cpu/direct/runs-inl.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Where a vector of windows loads from, counted from its first column. At stride 2, the last two
// are for the third tap.
template <class D, int64_t kStride>
constexpr int64_t kLoads[] = {0, kLanes<D>, kStride == 3 ? 2 * kLanes<D> : 1, kLanes<D> + 1};

// Every third element of three vectors, from `kTap` on. No two of them share a lane.
template <int64_t kTap, class D, int64_t... kLane>
HWY_INLINE hn::Vec<D> thirds(D d, const hn::Vec<D>* v, std::integer_sequence<int64_t, kLane...>) {
  using Index = hwy::MakeSigned<hn::TFromD<D>>;
  static constexpr Index kSecond[] = {-((kLanes<D> + kLane) % 3 == kTap)...};
  static constexpr Index kThird[] = {-((2 * kLanes<D> + kLane) % 3 == kTap)...};
  static constexpr Index kOrder[] = {(3 * kLane + kTap) % kLanes<D>...};
  const auto mask = [&](const Index* lanes) POOLFOLD_INLINE {
    return hn::RebindMask(d, hn::MaskFromVec(hn::LoadU(hn::RebindToSigned<D>(), lanes)));
  };
  const auto mixed = hn::IfThenElse(mask(kThird), v[2], hn::IfThenElse(mask(kSecond), v[1], v[0]));
  return hn::TableLookupLanes(mixed, hn::SetTableIndices(d, kOrder));
}

template <int64_t kStride, int64_t kTap, class D>
HWY_INLINE hn::Vec<D> tap_of(D d, const hn::Vec<D>* loads) {
  if constexpr (kStride == 3) {
    return thirds<kTap>(d, loads, std::make_integer_sequence<int64_t, kLanes<D>>());
  } else if constexpr (kTap == 0) {
    return evens(d, loads[0], loads[1]);
  } else {
    return odds(d, loads[2 * kTap - 2], loads[2 * kTap - 1]);
  }
}

// One vector of windows in every row of a tile.
template <class D>
struct Column {
  Clip<D> clips[4];
  hn::Vec<hn::RebindToSigned<D>> first_real_tap;
  bool is_inside;
};

template <class T, int64_t kKernel, int64_t kStride, bool kWithCodes>
bool pool_pairs(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Code = hn::TFromD<DI>;
  using W = Winner<D, kWithCodes>;
  constexpr int64_t kLoadCount = kStride == 3 ? 3 : 2 * (kKernel - 1);
  constexpr auto& kAt = kLoads<D, kStride>;
  const D d;
  const DI di;
  const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
  const auto y = memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)));
  void* const codes = tensors[2];
  const Codes coding = call.codes;
  const int64_t code_bytes = call.code_bytes();
  const Axis& width = call.geometry.axes[2];
  const Range windows = tile[kWidth];
  const int64_t left = width.start(windows.begin);
  const int64_t ahead = direct::prefetch_distance(call);
  auto starts = hn::Iota(di, 0);
  POOLFOLD_EACH_BELOW(i, kStride - 1) starts += hn::Iota(di, 0);

  auto* const columns = reinterpret_cast<Column<D>*>(scratch);
  for (int64_t i = 0; i * kLanes<D> < windows.size(); ++i) {
    const int64_t first = left + kStride * i * kLanes<D>;
    POOLFOLD_EACH(load) columns[i].clips[load] = Clip<D>(first + kAt[load], width.extent);
    columns[i].first_real_tap =
        hn::Max(hn::Set(di, static_cast<Code>(-first)) - starts, hn::Zero(di));
    columns[i].is_inside =
        first >= 0 && first + kStride * (kLanes<D> - 1) + kKernel <= width.extent;
  }

  Poison<D> poison{hn::Zero(d)};
  scratch += direct::kMostPairColumns * direct::kPairColumnBytes;
  // As in a tile program, results stay cached if they are a small part of the traffic. Three taps,
  // or 16 bits, keep the core too busy to gain.
  const bool streams = kKernel == 2 && !kIsHalf<T> && call.streams && coding != Codes::match &&
                       5 * call.y_pitches[kOuter] >= call.x_pitches[kOuter];
  RunBuffer<T> buffer(reinterpret_cast<hn::TFromD<D>*>(scratch), y.data, true);
  direct::Rows rows(call, tile, scratch + direct::kPairBufferBytes);
  do {
    const Column<D>* column = columns;
    const direct::Row* const first_row = rows.begin();
    const direct::Row* const last_row = rows.end();
    const int64_t src = rows.src + left, dst = rows.dst + windows.begin, index = rows.index + left;
    auto* const values = streams ? buffer.open(dst) : nullptr;
    for (int64_t window = 0; window < windows.size(); window += kLanes<D>, ++column) {
      const auto pool_rows = [&](auto read) POOLFOLD_INLINE {
        const auto pool_row = [&](const direct::Row& row) POOLFOLD_INLINE {
          const int64_t at = src + kStride * window + row.offset;
          hn::Vec<D> loads[kLoadCount];
          POOLFOLD_EACH_BELOW(i, kLoadCount) loads[i] = read(at + kAt[i], i);
          POOLFOLD_EACH_BELOW(i, kStride) prefetch(x.data, at + ahead + kAt[i]);
          const auto first = candidate<kWithCodes>(d, tap_of<kStride, 0>(d, loads), 0);
          const auto second = candidate<kWithCodes>(d, tap_of<kStride, 1>(d, loads), 1);
          W best = first_max(first, second);
          auto sum = first.value + second.value;
          if constexpr (kKernel == 3) {
            const auto third = candidate<kWithCodes>(d, tap_of<kStride, 2>(d, loads), 2);
            best = first_max(best, third);
            sum += third.value;
          }
          poison.add(sum);
          if constexpr (kWithCodes) best.code += hn::Set(di, row.code);
          return best;
        };
        W best = pool_row(*first_row);
        for (const direct::Row* row = first_row + 1; row != last_row; ++row)
          best = first_max(best, pool_row(*row));
        return best;
      };
      W best{};
      if (column->is_inside) {
        best = pool_rows([&](int64_t at, int64_t /*load*/)
                             POOLFOLD_INLINE { return Number<T>::read(d, x, at, Whole{}); });
      } else {
        best = pool_rows([&](int64_t at, int64_t load) POOLFOLD_INLINE {
          return read_clipped<T>(d, x, at, column->clips[load], identity<Max>(d));
        });
        // Padding wins only a window that is all -inf, which its first real element should.
        if constexpr (kWithCodes)
          best.code = hn::Max(best.code, column->first_real_tap + hn::Set(di, first_row->code));
      }
      if constexpr (kWithCodes) {
        if (coding == Codes::indices)
          best.code += starts + hn::Set(di, static_cast<Code>(index + kStride * window));
      }
      with_lanes(d, windows.size() - window, [&](auto lanes) POOLFOLD_INLINE {
        if (!streams) {
          prefetch(y.data, dst + window + 256);
          return write_winner<T>(best, y, codes, coding, code_bytes, dst + window, lanes, poison);
        }
        hn::StoreU(best.value, d, values + window);
        if constexpr (kWithCodes)
          write_codes(di, best.code, codes, code_bytes, dst + window, lanes);
      });
    }
    if (streams) buffer.close(windows.size());
  } while (rows.advance() && !poison.is_nan());
  if (streams) buffer.finish();
  return !poison.is_nan();
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Axis& width = descriptor.geometry.axes[2];
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    const bool plain = descriptor.codes == Codes::none;
    if (width.stride == 3) return plain ? pool_pairs<T, 3, 3, false> : pool_pairs<T, 3, 3, true>;
    if (width.kernel == 3) return plain ? pool_pairs<T, 3, 2, false> : pool_pairs<T, 3, 2, true>;
    return plain ? pool_pairs<T, 2, 2, false> : pool_pairs<T, 2, 2, true>;
  });
}

static_assert(sizeof(Column<hn::ScalableTag<float>>) <= direct::kPairColumnBytes);

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// The ends of a row cost extra, most without masked loads, and a tile program joins short rows.
// It also takes 16-bit values without widening them, but pays extra for indices.
bool beats_tile_programs(const Descriptor& descriptor, const PlanContext& context) {
  const Axis& width = descriptor.geometry.axes[2];
  const bool overlaps_values = descriptor.codes == Codes::none && width.kernel == 3;
  const bool has_rows = descriptor.geometry.taps() > width.kernel;
  if (descriptor.codes == Codes::none && size_of(descriptor.dtype) == 2 &&
      (overlaps_values || has_rows))
    return false;
  if (width.stride == 3) return width.windows >= (size_of(descriptor.dtype) == 2 ? 24 : 14);
  int64_t fewest = overlaps_values ? 48 : width.kernel == 3 ? 24 : 12;
  const bool waits_for_rows =
      has_rows && width.kernel == 3 && context.residence == Residence::memory;
  if (context.isa != Isa::avx512) fewest = waits_for_rows ? 48 : 3 * fewest;
  if (descriptor.codes == Codes::indices) fewest /= 3;
  return width.windows >= fewest;
}

}  // namespace

Outcome pairs(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() > 1) return Declined{"the taps of a row are not adjacent"};
  if (width.stride < 2 || width.dilation > 1 || width.kernel < width.stride || width.kernel > 3)
    return Declined{"the width is not 2 or 3 taps at a stride of 2, or 3 at a stride of 3"};
  if (depth.kernel * height.kernel > 16) return Declined{"a window has many rows"};
  if (!context.ignores_cost && !beats_tile_programs(descriptor, context))
    return Declined{"a tile program costs less"};
  const Extents windows = pooled_extents(geometry);
  Extents tile = contiguous_tile(windows, fair_share(descriptor, context, volume(windows)));
  const int64_t lanes = lanes_of(descriptor, context);
  tile[kWidth] = std::min(round_up(tile[kWidth], lanes), kMostPairColumns * lanes);
  const int64_t scratch =
      kMostPairColumns * kPairColumnBytes + kPairBufferBytes + Rows::scratch_bytes(geometry);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {windows, tile, scratch, descriptor.codes == Codes::none ? 1 : 2});
}

}  // namespace poolfold::cpu::direct
#endif
