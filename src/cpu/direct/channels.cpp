// Max pooling with the channels along the lanes. Four vectors, of one window or of several, go
// through their taps together, so that their comparisons overlap.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/channels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/batches.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Batch;
using direct::Row;

// A reducer has the `State` of one vector of windows, which it opens at the first tap, takes each
// tap into, and closes into the results. This one has no codes, so its lanes can be narrow.
template <class T>
struct ValueReducer {
  using Key = SortKey<Max, T>;
  using D = typename Key::D;
  using Element = typename Key::Lane;
  using State = hn::Vec<D>;
  Element* y;

  ValueReducer(const Call& /*call*/, const Pointers& tensors)
      : y(static_cast<Element*>(tensors[1])) {}

  template <class Lanes>
  HWY_INLINE State open(int64_t /*dst*/, int32_t /*code*/, Lanes /*lanes*/) const {
    return identity<Max>(D());
  }
  template <class Lanes>
  HWY_INLINE void take(State& best, Memory<Element> x, int64_t at, int32_t /*code*/,
                       Lanes lanes) const {
    best = combine<Max>(D(), best, Key::from_bits(load(D(), x, at, lanes)));
  }
  template <class Lanes>
  HWY_INLINE void close(State best, int64_t dst, int64_t /*index*/, Lanes lanes) const {
    store(Key::to_bits(best), D(), y + dst, lanes);
  }
};

// With `kMatches`, the winner is the first element that equals the given y.
template <class T, bool kMatches>
struct CodeReducer {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Element = Stored<T>;
  using State = Winner<D, true>;
  Memory<Element> y;
  void* codes;
  int64_t code_bytes;

  CodeReducer(const Call& call, const Pointers& tensors)
      : y(memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)))),
        codes(tensors[2]),
        code_bytes(call.code_bytes()) {}

  template <class Lanes>
  HWY_INLINE State open(int64_t dst, int32_t code, Lanes lanes) const {
    if (kMatches) return candidate<true>(D(), Number<T>::read(D(), y, dst, lanes), -1);
    return candidate<true>(D(), identity<Max>(D()), code);
  }
  template <class Lanes>
  HWY_INLINE void take(State& best, Memory<Element> x, int64_t at, int32_t code,
                       Lanes lanes) const {
    const State next = candidate<true>(D(), Number<T>::read(D(), x, at, lanes), code);
    if constexpr (kMatches) {
      const auto is_equal = hn::RebindMask(DI(), next.value == best.value);
      best.code =
          hn::IfThenElse(hn::And(is_equal, best.code < hn::Zero(DI())), next.code, best.code);
    } else {
      best = first_max_or_last_nan(best, next);
    }
  }
  template <class Lanes>
  HWY_INLINE void close(State best, int64_t dst, int64_t index, Lanes lanes) const {
    if (!kMatches) Number<T>::write(best.value, D(), y.data + dst, lanes);
    const auto code = best.code + hn::Set(DI(), static_cast<hn::TFromD<DI>>(index));
    write_codes(DI(), code, codes, code_bytes, dst, lanes);
  }
};

template <class Reducer>
void pool_batch(const Call& call, const Pointers& tensors, const Batch& batch) {
  using Element = typename Reducer::Element;
  const Reducer reducer(call, tensors);
  const auto x = memory_of<Element>(tensors[0], volume(image_extents(call.geometry)));
  const direct::Columns columns = batch.columns;
  const int64_t ahead = batch.ahead;
  // From one run of taps to the next. As bytes, since States would have to be zeroed.
  constexpr size_t kBytes = sizeof(typename Reducer::State);
  HWY_ALIGN std::byte carried[Batch::kMost][kBytes];
  with_lanes(typename Reducer::D(), batch.lanes, [&](auto lanes) POOLFOLD_INLINE {
    for (const Row* rows = batch.first_row; rows != batch.last_row; rows += batch.rows_in_run) {
      const Row* const rows_end = rows + batch.rows_in_run;
      for (int64_t column = 0; column < columns.count; column += batch.columns_in_run) {
        const int64_t run = std::min(batch.columns_in_run, columns.count - column);
        const bool opens = rows == batch.first_row && column == 0;
        const bool closes = rows_end == batch.last_row && column + run == columns.count;
        const int32_t first_code =
            columns.first_code + static_cast<int32_t>(column) * columns.code_step;
        for (int64_t first = 0; first < batch.count; first += kBlock) {
          const Batch::Vector* const vectors = batch.vectors + first;
          typename Reducer::State best[kBlock]{};
          int64_t src[kBlock];
          POOLFOLD_EACH(v) {
            if (HWY_LIKELY(opens)) {
              best[v] = reducer.open(vectors[v].dst, rows->code + first_code, lanes);
            } else {
              hwy::CopyBytes<kBytes>(carried[first + v], &best[v]);
            }
            src[v] = vectors[v].src;
          }
          for (const Row* row = rows; row != rows_end; ++row) {
            auto tap = x + (row->offset + column * columns.step);
            int32_t code = row->code + first_code;
            for (int64_t left = run;; code += columns.code_step) {
              POOLFOLD_EACH(v) {
                prefetch(tap.data + ahead, src[v]);
                reducer.take(best[v], tap, src[v], code, lanes);
              }
              if (--left == 0) break;
              tap = tap + columns.step;
            }
          }
          if (HWY_LIKELY(closes)) {
            POOLFOLD_EACH(v) reducer.close(best[v], vectors[v].dst, vectors[v].index, lanes);
          } else {
            POOLFOLD_EACH(v) hwy::CopyBytes<kBytes>(&best[v], carried[first + v]);
          }
        }
      }
    }
  });
}

template <class Reducer>
bool pool_channels(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  static_assert(Batch::kUnit == kBlock);
  for_each_batch(call, tensors, tile, kLanes<typename Reducer::D>, scratch, pool_batch<Reducer>);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Codes codes = descriptor.codes;
  if (codes == Codes::match) {
    return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
      return pool_channels<CodeReducer<typename decltype(type)::type, true>>;
    });
  }
  return visit(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if (codes == Codes::none) return pool_channels<ValueReducer<T>>;
    return pool_channels<CodeReducer<T, false>>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// Tile programs pay extra for indices, for the codes of long windows, and for a global window's
// wide pixels.
bool beats_tile_programs(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  if (descriptor.codes == Codes::none)
    return geometry.windows() == 1 && geometry.inner() * size_of(descriptor.dtype) >= 256;
  return descriptor.codes == Codes::indices ||
         (geometry.taps() > 9 && geometry.inner() >= lanes_of(descriptor, context));
}

}  // namespace

Outcome channels(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = check_adaptive_pooling(given, context)) return *declined;
  const bool is_even = given.geometry.is_evenly_spaced();
  const Descriptor descriptor =
      given.depth_outermost || !is_even ? given : with_whole_rows_merged(given);
  const Geometry& geometry = descriptor.geometry;
  if (const auto declined = Rows::check(geometry)) return *declined;
  if (const auto declined = check_channel_cost(descriptor, context)) return *declined;
  if (!context.ignores_cost && geometry.inner() == 1)
    return Declined{"the channels are not innermost"};
  if (!context.ignores_cost && is_even) {
    if (visits_per_element(geometry) > (descriptor.codes == Codes::indices ? 12 : 4))
      return Declined{"the windows overlap too far"};
    if (!beats_tile_programs(descriptor, context)) return Declined{"a tile program costs less"};
  }
  const Extents windows = pooled_extents(geometry);
  const int64_t share = fair_share(descriptor, context, volume(windows));
  const int64_t block = Batch::kUnit * kCacheLine;
  Extents tile = contiguous_tile(windows, std::max({share, block, windows[kInner]}));
  tile[kInner] = round_up(std::min(share, tile[kInner]), block);
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  return plan_tiles(descriptor, context, kernel, {windows, tile, Rows::scratch_bytes(geometry), 2});
}

}  // namespace poolfold::cpu::direct
#endif
