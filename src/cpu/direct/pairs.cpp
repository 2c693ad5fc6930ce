// Max pooling of channels-first rows with stride 2. The even and the odd elements of two vectors
// are the first two taps of one vector of windows. Strides 3 and 4 take that many vectors, and at
// stride 1 each tap is a load.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/phases-inl.hpp"
#include "cpu/direct/rows.hpp"
#include "cpu/direct/runs-inl.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// A vector of windows that reaches out of the rows of a tile.
template <class D>
struct Edge {
  Clip<D> clips[4];
  hn::Vec<hn::RebindToSigned<D>> first_real_tap;
};

template <class T, int64_t kKernel, int64_t kStride, bool kWithCodes>
bool pool_pairs(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Code = hn::TFromD<DI>;
  using W = Winner<D, kWithCodes>;
  constexpr int64_t kLoadCount = kStride * (kKernel - kStride + 1);
  const D d;
  const DI di;
  const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
  const auto y = memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)));
  void* const codes = tensors[2];
  const Codes coding = call.codes;
  const int64_t code_bytes = call.code_bytes();
  const Axis& width = call.geometry.axes[2];
  // Where a vector of windows loads from, counted from its first column. Taps beyond the stride are
  // loaded again from further on.
  const auto column_of = [dilation = width.dilation](int64_t load) {
    return load % kStride * kLanes<D> + load / kStride * (kStride == 1 ? dilation : 1);
  };
  const Range windows = tile[kWidth];
  const int64_t left = width.start(windows.begin), count = windows.size();
  constexpr int64_t kPrefetches = ceil_div(kStride * kLanes<D> * sizeof(T), kCacheLine);
  const direct::PrefetchPace pace(
      call, count, ceil_div(count, kLanes<D>) * kPrefetches * call.geometry.taps() / kKernel);
  auto starts = hn::Iota(di, 0);
  POOLFOLD_EACH_BELOW(i, kStride - 1) starts += hn::Iota(di, 0);

  // The first windows of the vectors that lie within a row.
  const Range whole = direct::whole_windows(width);
  const Range inside{whole.begin - windows.begin,
                     std::min(whole.end, windows.end) - windows.begin - kLanes<D> + 1};
  auto* const edges = reinterpret_cast<Edge<D>*>(scratch);
  for (int64_t window = 0, i = 0; window < count; window += kLanes<D>) {
    if (inside.contains(window)) window = round_up(inside.end, kLanes<D>);
    if (window >= count) break;
    const int64_t first = left + kStride * window;
    Edge<D>& edge = edges[i++];
    POOLFOLD_EACH(load) edge.clips[load] = Clip<D>(first + column_of(load), width.extent);
    edge.first_real_tap = hn::Max(hn::Set(di, static_cast<Code>(-first)) - starts, hn::Zero(di));
  }

  Poison<D> poison{hn::Zero(d)};
  scratch += direct::kMostPairEdges * direct::kPairEdgeBytes;
  // As in a tile program, results stay cached if they are a small part of the traffic. More
  // shuffles, or 16 bits, keep the core too busy to gain.
  const bool streams = (kKernel == 2 || kStride == 1) && !kIsHalf<T> && call.streams &&
                       coding != Codes::match &&
                       5 * call.y_pitches[kOuter] >= call.x_pitches[kOuter];
  RunBuffer<T> buffer(reinterpret_cast<hn::TFromD<D>*>(scratch), y.data, true);
  direct::Rows rows(call, tile, scratch + direct::kPairBufferBytes);
  do {
    const Edge<D>* edge = edges;
    const direct::Row* const first_row = rows.begin();
    const direct::Row* const last_row = rows.end();
    const int64_t src = rows.src + left, dst = rows.dst + windows.begin, index = rows.index + left;
    hn::TFromD<D>* values = nullptr;
    const std::byte* fetched = nullptr;
    const auto pool_row = [&](int64_t window, direct::Row row, auto read) POOLFOLD_INLINE {
      const int64_t at = src + kStride * window + row.offset;
      hn::Vec<D> loads[kLoadCount];
      POOLFOLD_EACH_BELOW(i, kLoadCount) loads[i] = read(at + column_of(i), i);
      if (pace.step > 0) {
        POOLFOLD_EACH_BELOW(i, kPrefetches) prefetch_near(fetched += pace.step, 0);
      } else {
        prefetch_next(x.data + (at + pace.distance), kStride * kLanes<D>);
      }
      W best = candidate<kWithCodes>(d, tap_of<kStride, 0>(d, loads), 0);
      auto sum = best.value;
      const auto take = [&](hn::Vec<D> tap, int64_t code) POOLFOLD_INLINE {
        best = first_max(best, candidate<kWithCodes>(d, tap, code));
        sum += tap;
      };
      take(tap_of<kStride, 1>(d, loads), 1);
      if constexpr (kKernel > 2) take(tap_of<kStride, 2>(d, loads), 2);
      if constexpr (kKernel > 3) take(tap_of<kStride, 3>(d, loads), 3);
      poison.add(sum);
      if constexpr (kWithCodes) best.code += hn::Set(di, row.code);
      return best;
    };
    const direct::Row top = *first_row;
    const auto pool_rows = [&](int64_t window, auto read) POOLFOLD_INLINE {
      W best = pool_row(window, top, read);
      for (const direct::Row* row = first_row + 1; row != last_row; ++row)
        best = first_max(best, pool_row(window, *row, read));
      return best;
    };
    const auto write = [&](int64_t window, W best, auto lanes) POOLFOLD_INLINE {
      if constexpr (kWithCodes) {
        if (coding == Codes::indices)
          best.code += starts + hn::Set(di, static_cast<Code>(index + kStride * window));
      }
      if (!streams) {
        prefetch_near(y.data, dst + window + 256);
        return write_winner<T>(best, y, codes, coding, code_bytes, dst + window, lanes, poison);
      }
      hn::StoreU(best.value, d, values);
      values += kLanes<D>;
      if constexpr (kWithCodes) write_codes(di, best.code, codes, code_bytes, dst + window, lanes);
    };
    const auto read_whole = [&](int64_t at, int64_t /*load*/)
                                POOLFOLD_INLINE { return Number<T>::read(d, x, at, Whole{}); };
    for (int64_t window = 0; window < count;) {
      const int64_t first = window;
      const int64_t end = std::min(inside.end, first + direct::kPairRun * kLanes<D>);
      fetched = reinterpret_cast<const std::byte*>(x.data + pace.start_for(dst + first));
      if (streams) values = buffer.open(dst + first);
      if (!inside.contains(window)) {
        W best = pool_rows(window, [&](int64_t at, int64_t load) POOLFOLD_INLINE {
          return read_clipped<T>(d, x, at, edge->clips[load], identity<Max>(d));
        });
        // Padding wins only a window that is all -inf, which its first real element should.
        if constexpr (kWithCodes)
          best.code = hn::Max(best.code, edge->first_real_tap + hn::Set(di, top.code));
        with_lanes(d, count - window,
                   [&](auto lanes) POOLFOLD_INLINE { write(window, best, lanes); });
        ++edge;
        window += kLanes<D>;
      } else if (!kWithCodes && first_row + 1 == last_row) {
        for (; window < end; window += kLanes<D>)
          write(window, pool_row(window, top, read_whole), Whole{});
      } else {
        for (; window < end; window += kLanes<D>)
          write(window, pool_rows(window, read_whole), Whole{});
      }
      if (streams) buffer.close(std::min(window, count) - first);
      if (window - first == direct::kPairRun * kLanes<D> && poison.is_nan()) return false;
    }
  } while (rows.advance() && !poison.is_nan());
  if (streams) buffer.finish();
  return !poison.is_nan();
}

template <class T, bool kWithCodes>
direct::Kernel kernel_for(const Axis& width) {
  const bool has_two = width.kernel == 2;
  switch (width.stride) {
    case 1:
      return has_two ? pool_pairs<T, 2, 1, kWithCodes> : pool_pairs<T, 3, 1, kWithCodes>;
    case 2:
      return has_two ? pool_pairs<T, 2, 2, kWithCodes> : pool_pairs<T, 3, 2, kWithCodes>;
    case 3:
      return pool_pairs<T, 3, 3, kWithCodes>;
    default:
      return pool_pairs<T, 4, 4, kWithCodes>;
  }
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Axis& width = descriptor.geometry.axes[2];
  return visit_float(descriptor.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    return descriptor.codes == Codes::none ? kernel_for<T, false>(width)
                                           : kernel_for<T, true>(width);
  });
}

static_assert(sizeof(Edge<hn::ScalableTag<float>>) <= direct::kPairEdgeBytes);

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
  if (width.stride == 1 && descriptor.codes == Codes::indices) return width.windows >= 12;
  if (width.stride == 1) return !has_rows && width.windows >= 48;
  if (descriptor.codes == Codes::none && size_of(descriptor.dtype) == 2 &&
      (overlaps_values || has_rows))
    return false;
  if (width.stride == 4 && has_rows && descriptor.codes == Codes::none &&
      (context.isa != Isa::avx512 || context.residence == Residence::memory))
    return false;
  if (width.stride >= 3) return width.windows >= (size_of(descriptor.dtype) == 2 ? 24 : 14);
  int64_t fewest = overlaps_values ? 48 : width.kernel == 3 ? 24 : 12;
  const bool waits_for_rows =
      has_rows && width.kernel == 3 && context.residence == Residence::memory;
  const bool searches_whole_vectors = has_rows && width.kernel == 2 &&
                                      descriptor.codes != Codes::none &&
                                      width.windows % lanes_of(descriptor, context) == 0;
  if (context.isa != Isa::avx512 && !searches_whole_vectors)
    fewest = !waits_for_rows ? 3 * fewest : overlaps_values ? 32 : 48;
  if (descriptor.codes == Codes::indices) fewest /= 3;
  return width.windows >= fewest;
}

}  // namespace

Outcome pairs(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() > 1) return Declined{"the taps of a row are not adjacent"};
  if (width.dilation > 1 && (width.stride > 1 || descriptor.codes != Codes::none))
    return Declined{"a dilated width has a stride or codes"};
  if (width.kernel < std::max<int64_t>(2, width.stride) ||
      width.kernel > (width.stride == 4 ? 4 : 3)) {
    return Declined{"the width is not 2 or 3 taps that leave no gap, or 4 at a stride of 4"};
  }
  if (depth.kernel * height.kernel > 16) return Declined{"a window has many rows"};
  if (!context.ignores_cost && !beats_tile_programs(descriptor, context))
    return Declined{"a tile program costs less"};
  const Extents windows = pooled_extents(geometry);
  Extents tile = contiguous_tile(windows, fair_share(descriptor, context, volume(windows)));
  const int64_t lanes = lanes_of(descriptor, context);
  tile[kWidth] = round_up(tile[kWidth], lanes);
  // Each end of a row has a vector or two more than its windows with padding fill.
  const int64_t edges = (width.windows - whole_windows(width).size()) / lanes + 4;
  if (edges > kMostPairEdges) return Declined{"the padding is long"};
  const int64_t scratch =
      kMostPairEdges * kPairEdgeBytes + kPairBufferBytes + Rows::scratch_bytes(geometry);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {windows, tile, scratch, descriptor.codes == Codes::none ? 1 : 2});
}

}  // namespace poolfold::cpu::direct
#endif
