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

constexpr int64_t kAhead = 1024;  // results, for prefetching

// A reducer has the `State` of one vector of windows, which it opens at the first tap, takes each
// other tap into, and closes into the results. This one has no codes, so its lanes can be narrow.
template <class T>
struct ValueReducer {
  using Key = SortKey<Max, T>;
  using D = typename Key::D;
  using Element = typename Key::Lane;
  using State = Winner<D, false>;
  Element* y;

  ValueReducer(const Call& /*call*/, const Pointers& tensors)
      : y(static_cast<Element*>(tensors[1])) {}

  template <class Lanes>
  HWY_INLINE State open(Memory<Element> x, int64_t at, int32_t /*code*/, int64_t /*dst*/,
                        Lanes lanes) const {
    return {Key::from_bits(load(D(), x, at, lanes))};
  }
  template <class Lanes>
  HWY_INLINE void take(State& best, Memory<Element> x, int64_t at, int32_t /*code*/,
                       Lanes lanes) const {
    best.value = combine<Max>(D(), best.value, Key::from_bits(load(D(), x, at, lanes)));
  }
  template <class Lanes>
  HWY_INLINE void close(State best, int64_t dst, int64_t /*index*/, Lanes lanes) const {
    prefetch_near(y, dst + kAhead);
    store(Key::to_bits(best.value), D(), y + dst, lanes);
  }
};

// `index` is what the window's start adds to a code.
template <class DI, class Lanes>
HWY_INLINE void close_codes(DI di, hn::Vec<DI> code, int64_t index, void* codes, int64_t code_bytes,
                            int64_t dst, Lanes lanes) {
  if (code_bytes == sizeof(int64_t))
    prefetch_next(static_cast<int64_t*>(codes) + dst + kAhead, kLanes<DI>);
  write_codes(di, code + hn::Set(di, static_cast<hn::TFromD<DI>>(index)), codes, code_bytes, dst,
              lanes);
}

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
  HWY_INLINE State open(Memory<Element> x, int64_t at, int32_t code, int64_t dst,
                        Lanes lanes) const {
    if (!kMatches) return candidate<true>(D(), Number<T>::read(D(), x, at, lanes), code);
    State best = candidate<true>(D(), Number<T>::read(D(), y, dst, lanes), -1);
    take(best, x, at, code, lanes);
    return best;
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
    prefetch_near(y.data, dst + kAhead);
    if (!kMatches) Number<T>::write(best.value, D(), y.data + dst, lanes);
    close_codes(DI(), best.code, index, codes, code_bytes, dst, lanes);
  }
};

// For integers of 8 or 16 bits, where the codes fit 15 bits. A vector then holds twice as many.
template <class T>
struct ShortCodeReducer {
  using D = hn::ScalableTag<int16_t>;
  using Element = T;
  using State = Winner<D, true>;
  T* y;
  void* codes;
  int64_t code_bytes;

  ShortCodeReducer(const Call& call, const Pointers& tensors)
      : y(static_cast<T*>(tensors[1])), codes(tensors[2]), code_bytes(call.code_bytes()) {}

  template <class Lanes>
  HWY_INLINE State open(Memory<T> x, int64_t at, int32_t code, int64_t /*dst*/, Lanes lanes) const {
    const auto stored = load(hn::Rebind<T, D>(), x, at, lanes);
    if constexpr (sizeof(T) == 1) {
      return candidate<true>(D(), hn::PromoteTo(D(), stored), code);
    } else {
      return candidate<true>(D(), flipped(hn::BitCast(D(), stored)), code);
    }
  }
  template <class Lanes>
  HWY_INLINE void take(State& best, Memory<T> x, int64_t at, int32_t code, Lanes lanes) const {
    best = first_max(best, open(x, at, code, 0, lanes));
  }
  template <class Lanes>
  HWY_INLINE void close(State best, int64_t dst, int64_t index, Lanes lanes) const {
    const hn::Rebind<T, D> stored;
    const hn::Half<D> half;
    const hn::ScalableTag<int32_t> di;
    prefetch_near(y, dst + kAhead);
    if constexpr (sizeof(T) == 1) {
      store(hn::DemoteTo(stored, best.value), stored, y + dst, lanes);
    } else {
      store(hn::BitCast(stored, flipped(best.value)), stored, y + dst, lanes);
    }
    const hn::Vec<decltype(half)> halves[] = {hn::LowerHalf(half, best.code),
                                              hn::UpperHalf(half, best.code)};
    for_first<2>(di, count_of(D(), lanes), [&](int64_t i, auto used) POOLFOLD_INLINE {
      close_codes(di, hn::PromoteTo(di, halves[i]), index, codes, code_bytes,
                  dst + i * kLanes<decltype(di)>, used);
    });
  }

  // Between unsigned bits and signed ones in the same order.
  static HWY_INLINE hn::Vec<D> flipped(hn::Vec<D> v) {
    return std::is_signed_v<T> ? v : hn::Xor(v, hn::SignBit(D()));
  }
};

template <class D, bool kWithCodes>
HWY_INLINE void keep(D d, const Winner<D, kWithCodes>& best, hn::TFromD<D>* lanes) {
  hn::Store(best.value, d, lanes);
  if constexpr (kWithCodes) hn::Store(hn::BitCast(d, best.code), d, lanes + kLanes<D>);
}

template <class D, bool kWithCodes>
HWY_INLINE void restore(D d, const hn::TFromD<D>* lanes, Winner<D, kWithCodes>& best) {
  best.value = hn::Load(d, lanes);
  if constexpr (kWithCodes)
    best.code = hn::BitCast(hn::RebindToSigned<D>(), hn::Load(d, lanes + kLanes<D>));
}

// Four vectors of a batch. In a wide one they are adjacent, so one address serves them all.
template <class D, bool kIsWide>
struct FourVectors {
  static constexpr int64_t kEntries = kIsWide ? 1 : kBlock;
  const Batch::Vector* entries;

  HWY_INLINE Batch::Vector operator[](int64_t v) const {
    if (!kIsWide) return entries[v];
    return {entries->src + v * kLanes<D>, entries->dst + v * kLanes<D>, entries->index};
  }
};

template <class Reducer, bool kIsWide>
void pool_batch(const Call& call, const Pointers& tensors, const Batch& batch) {
  using Element = typename Reducer::Element;
  using D = typename Reducer::D;
  using State = typename Reducer::State;
  using Vectors = FourVectors<D, kIsWide>;
  const Reducer reducer(call, tensors);
  const auto x = memory_of<Element>(tensors[0], volume(image_extents(call.geometry)));
  const direct::Columns columns = batch.columns;
  const int64_t ahead = batch.ahead;
  // From one run of taps to the next. As lanes, since States would have to be zeroed.
  HWY_ALIGN hn::TFromD<D> carried[Batch::kMost][sizeof(State) / sizeof(hn::TFromD<D>)];
  const auto pool = [&](auto lanes) POOLFOLD_INLINE {
    for (const Row *rows = batch.first_row, *rows_end{}; rows != batch.last_row; rows = rows_end) {
      rows_end = rows + std::min(batch.rows_in_run, batch.last_row - rows);
      for (int64_t column = 0; column < columns.count; column += batch.columns_in_run) {
        const int64_t run = std::min(batch.columns_in_run, columns.count - column);
        const bool opens = rows == batch.first_row && column == 0;
        const bool closes = rows_end == batch.last_row && column + run == columns.count;
        const int32_t first_code =
            columns.first_code + static_cast<int32_t>(column) * columns.code_step;
        for (int64_t first = 0, count = batch.count; first < count; first += Vectors::kEntries) {
          const Vectors vectors{batch.vectors + first};
          const int64_t kept = first / Vectors::kEntries * kBlock;
          const auto origin = x + (column * columns.step + (kIsWide ? vectors[0].src : 0));
          int64_t src[kBlock];
          POOLFOLD_EACH(v) src[v] = kIsWide ? v * kLanes<D> : vectors[v].src;
          const Row* row = rows;
          auto tap = origin + row->offset;
          int32_t code = row->code + first_code;
          const auto prefetch_later_taps = [&]() POOLFOLD_INLINE {
            POOLFOLD_EACH(v) {
              if (!kIsWide || v * kLanes<D> * sizeof(Element) % kCacheLine == 0)
                prefetch_near(tap.data + ahead, src[v]);
            }
          };
          // GCC would keep an array of these on the stack.
          State best0{}, best1{}, best2{}, best3{};
          const auto each = [&](auto f) POOLFOLD_INLINE {
            f(best0, 0), f(best1, 1), f(best2, 2), f(best3, 3);
          };
          const auto take = [&](State& best, int64_t v)
                                POOLFOLD_INLINE { reducer.take(best, tap, src[v], code, lanes); };
          prefetch_later_taps();
          if (HWY_LIKELY(opens)) {
            each([&](State& best, int64_t v) POOLFOLD_INLINE {
              best = reducer.open(tap, src[v], code, vectors[v].dst, lanes);
            });
          } else {
            each([&](State& best, int64_t v)
                     POOLFOLD_INLINE { restore(D(), carried[kept + v], best); });
            each(take);
          }
          for (int64_t left = run;;) {
            if (--left > 0) {
              tap = tap + columns.step;
              code += columns.code_step;
            } else if (++row != rows_end) {
              tap = origin + row->offset;
              code = row->code + first_code;
              left = run;
            } else {
              break;
            }
            prefetch_later_taps();
            each(take);
          }
          if (HWY_LIKELY(closes)) {
            const Batch::Vector own[] = {vectors[0], vectors[1], vectors[2], vectors[3]};
            each([&](const State& best, int64_t v)
                     POOLFOLD_INLINE { reducer.close(best, own[v].dst, own[v].index, lanes); });
          } else {
            each([&](const State& best, int64_t v)
                     POOLFOLD_INLINE { keep(D(), best, carried[kept + v]); });
          }
        }
      }
    }
  };
  if constexpr (kIsWide) {
    pool(Whole{});
  } else {
    with_lanes(D(), batch.lanes, pool);
  }
}

template <class Reducer>
bool pool_channels(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  static_assert(Batch::kUnit == kBlock);
  for_each_batch(call, tensors, tile, kLanes<typename Reducer::D>, scratch,
                 pool_batch<Reducer, false>, pool_batch<Reducer, true>);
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
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
      if (direct::has_short_codes(descriptor, kLanes<typename Number<T>::D>))
        return pool_channels<ShortCodeReducer<T>>;
    }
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
// wide pixels. They are better at waiting for memory.
bool beats_tile_programs(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t lanes = descriptor.codes == Codes::none
                            ? lane_count(context.isa, size_of(descriptor.dtype))
                            : lanes_of(descriptor, context);
  if (context.residence != Residence::memory && visits_per_element(geometry) <= 2.5 &&
      is_wide(geometry.inner(), lanes)) {
    return true;
  }
  const int64_t pixel_bytes = descriptor.pixel_bytes();
  if (pixel_bytes > 2 << 10 && geometry.taps() > 9 && !windows_overlap(geometry)) return true;
  if (has_gaps(geometry) && geometry.taps() >= 25 && geometry.inner() >= lanes) return true;
  if (descriptor.codes == Codes::none) {
    const bool is_cached = context.residence != Residence::memory && geometry.inner() >= lanes;
    const bool is_widest = size_of(descriptor.dtype) == 8 && pixel_bytes >= 512;
    const int64_t long_run = is_cached || is_widest ? 8 : 49;
    const bool has_long_runs = geometry.taps() >= long_run && !windows_overlap(geometry);
    if (has_long_runs) return geometry.inner() >= (context.isa == Isa::avx512 ? lanes / 2 : lanes);
    if (geometry.taps() > 49 && pixel_bytes >= 512 && context.residence != Residence::memory)
      return true;
    return geometry.windows() == 1 && pixel_bytes >= 256;
  }
  const int64_t fewest_vectors = context.isa == Isa::avx512 && geometry.taps() <= 64 ? 3 : 1;
  return descriptor.codes == Codes::indices ||
         (geometry.taps() > 9 && geometry.inner() >= fewest_vectors * lanes);
}

// How many times fewer operations the windows take an axis at a time. A result costs two taps.
double gain_of_separating(const Geometry& geometry) {
  double results = geometry.pixels(), cost = 0;
  for (const Axis& axis : geometry.axes) {
    results *= 1.0 * axis.windows / axis.extent;
    if (axis.kernel > 1) cost += results * (axis.kernel + 2);
  }
  return results * (geometry.taps() + 2) / std::max(cost, 1.0);
}

// A tile program takes a large window an axis at a time, but has its codes in 32 bits or more.
double most_visits(const Descriptor& descriptor, const Geometry& given,
                   const PlanContext& context) {
  const int64_t lanes = lanes_of(descriptor, context);
  const bool is_short = has_short_codes(descriptor, lanes);
  if (given.taps() <= 49) {
    if (descriptor.codes != Codes::indices) return 4;
    return is_short ? 32 : given.inner() > lanes ? 25 : 10;
  }
  if (given.taps() == given.axes[2].kernel) return 4;
  if (descriptor.codes == Codes::none)
    return given.inner() * size_of(descriptor.dtype) >= 512 ? 3 : 2;
  return is_short ? 8 : 4;
}

// `given` is the geometry before its rows were merged.
std::optional<Declined> check_cost(const Descriptor& descriptor, const Geometry& given,
                                   const PlanContext& context) {
  if (given.inner() == 1) return Declined{"the channels are not innermost"};
  // A tile program takes so long a row in parts, which costs more than idle lanes.
  if (given.windows() == 1 && given.axes[2].kernel >= 1024) return std::nullopt;
  // With masks, idle lanes cost no more here than in `adaptive`.
  if (context.isa == Isa::avx512 && !given.is_evenly_spaced()) return std::nullopt;
  if (const auto declined = check_channel_cost(descriptor, context)) return declined;
  if (!given.is_evenly_spaced()) return std::nullopt;
  // A tile program looks at a window with a NaN twice.
  if (context.expects_nan && descriptor.codes != Codes::none && descriptor.codes != Codes::match &&
      given.taps() >= 9 && visits_per_element(given) <= 48 && gain_of_separating(given) < 2.25)
    return std::nullopt;
  if (visits_per_element(descriptor.geometry) > most_visits(descriptor, given, context))
    return Declined{"the windows overlap too far"};
  if (!beats_tile_programs(descriptor, context)) return Declined{"a tile program costs less"};
  return std::nullopt;
}

}  // namespace

Outcome channels(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = check_adaptive_pooling(given, context, /*gives_argmax=*/true))
    return *declined;
  const Descriptor descriptor = given.depth_outermost ? given : with_whole_rows_merged(given);
  const Geometry& geometry = descriptor.geometry;
  if (const auto declined = Rows::check(geometry)) return *declined;
  if (!context.ignores_cost) {
    if (const auto declined = check_cost(descriptor, given.geometry, context)) return *declined;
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
