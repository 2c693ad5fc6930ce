#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/kernels.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

using average::Chain;
using average::Kernels;
using average::Place;

template <class T>
HWY_INLINE Memory<Stored<T>> memory_at(Place place) {
  return Memory<Stored<T>>(Array{place.data, place.end});
}

// Along a row that is long or runs into the next, and otherwise a few rows on.
template <class T>
HWY_INLINE int64_t distance_ahead(int64_t run, int64_t pitch) {
  constexpr int64_t kAlongRow = 2048 / sizeof(T);
  return pitch > 2 * run && run < 2 * kAlongRow ? 2 * pitch : kAlongRow;
}

// Idle lanes hold stale scratch, and a subnormal slows a division down.
template <class D, class Lanes>
HWY_INLINE hn::Vec<D> with_idle_ones(D d, hn::Vec<D> v, Lanes lanes) {
  if constexpr (std::is_same_v<Lanes, Whole>) return v;
  return hn::IfThenElse(hn::FirstN(d, count_of(d, lanes)), v, hn::Set(d, 1));
}

// Divides and writes what `sum(row, column, lanes)` gives for each vector of a chain.
template <class In, class Out, bool kMayDivide = true, class Sum>
HWY_INLINE void write_chain(const Chain& chain, Sum sum) {
  using D = typename Number<Out>::D;
  const D d;
  const auto [rows, planes] = chain.loops;
  const int64_t run = chain.run;
  const auto src = memory_at<In>(chain.src);
  auto* const dst = memory_at<Out>(chain.dst).data;
  const auto* const row_divisors = reinterpret_cast<const Wide<Out>*>(chain.divisors.rows);
  const auto* const lane_divisors = reinterpret_cast<const Wide<Out>*>(chain.divisors.lanes);
  const int64_t ahead = distance_ahead<Out>(run, rows.dst);
  const bool writes_tensor = chain.dst.is_tensor;
  const auto each_row = [&, rows = rows, planes = planes](auto divides) POOLFOLD_INLINE {
    for (int64_t plane = 0; plane < planes.count; ++plane) {
      auto from = src + plane * planes.src;
      auto* to = dst + plane * planes.dst;
      int64_t at = plane * planes.divisor;
      for (int64_t left = rows.count;; from = from + rows.src, to += rows.dst, at += rows.divisor) {
        const auto divisor = hn::Set(d, divides ? row_divisors[at] : 1);
        for_each_column(d, run, [&](int64_t x, auto lanes) POOLFOLD_INLINE {
          auto result = sum(from, x, lanes);
          if (divides || writes_tensor) prefetch(to + ahead, x);
          if (divides) {
            const auto by =
                lane_divisors ? divisor * with_idle_ones(d, hn::LoadU(d, lane_divisors + x), lanes)
                              : divisor;
            result = with_idle_ones(d, result, lanes) / by;
          }
          Number<Out>::write_sum(result, d, to + x, lanes);
        });
        if (--left == 0) break;
      }
    }
  };
  if constexpr (kMayDivide) {
    if (row_divisors) return each_row(std::true_type{});
  }
  each_row(std::false_type{});
}

template <class In, class Out, int64_t kTaps>
void add_taps(const Chain& chain) {
  const typename Number<In>::D d;
  const auto offsets = chain.offsets;
  const int64_t ahead =
      offsets[std::max<int64_t>(kTaps - 1, 0)] + distance_ahead<In>(chain.run, chain.loops[0].src);
  const bool prefetches = chain.src.is_tensor;
  // Where the taps are one stretch of a tensor and no later sum shares them, each brings new lines.
  const int64_t stretch = kTaps * chain.run;
  const bool reads_stretches = prefetches && kTaps > 1 && offsets[1] - offsets[0] == chain.run &&
                               chain.loops[0].src >= stretch;
  const int64_t past_stretch = std::max(kAlong<In> / 2, stretch);
  write_chain<In, Out>(chain, [&](auto row, int64_t x, auto lanes) POOLFOLD_INLINE {
    const auto terms = row + x;
    if (reads_stretches) {
      POOLFOLD_EACH_BELOW(t, kTaps) prefetch_near(terms.data + past_stretch, offsets[t]);
    } else if (prefetches) {
      prefetch(terms.data, ahead);
    }
    auto sum = hn::Zero(d);
    POOLFOLD_EACH_BELOW(t, kTaps) {
      const auto term = Number<In>::read(d, terms, offsets[t], lanes);
      sum = t == 0 ? term : sum + term;
    }
    return sum;
  });
}

template <class T, int64_t kPrefixTaps>
void add_taps_with_prefix(const Chain& chain) {
  const hn::ScalableTag<T> d;
  const auto offsets = chain.offsets;
  const int64_t prefix = chain.prefix;
  write_chain<T, T, false>(chain, [&](auto row, int64_t x, auto lanes) POOLFOLD_INLINE {
    const auto terms = row + x;
    auto sum = load(d, terms, offsets[0], lanes), first_taps = sum;
    POOLFOLD_EACH_BELOW(t, kRadix - 1) {
      sum += load(d, terms, offsets[t + 1], lanes);
      if (t + 2 == kPrefixTaps) first_taps = sum;
    }
    store(first_taps, d, terms.data + prefix, lanes);
    return sum;
  });
}

#if HWY_TARGET != HWY_SCALAR

template <class Out, int64_t kStride>
void add_strided_taps(const Chain& chain) {
  const typename Number<Out>::D d;
  const int64_t taps = chain.taps;
  write_chain<Wide<Out>, Out>(chain, [&](auto row, int64_t x, auto /*lanes*/) POOLFOLD_INLINE {
    const auto terms = row + x * kStride;
    auto sum = hn::Zero(d);
    for (int64_t t = 0; t < taps; ++t) {
      if constexpr (kStride == 0) {
        sum += hn::Set(d, terms.data[chain.offsets[t]]);
      } else {
        sum += load_every<kStride>(d, terms, chain.offsets[t], Whole{});
      }
    }
    return in_order<kStride>(d, sum);
  });
}

template <class In>
void transpose_rows(Place src, Place dst, average::Loop rows, int64_t columns) {
  using D = typename Number<In>::D;
  const D d;
  for (int64_t first = 0; first < rows.count; first += kLanes<D>) {
    const auto from = memory_at<In>(src) + first * rows.src;
    auto* const to = memory_at<Wide<In>>(dst).data + first;
    const int64_t height = rows.count - first;
    for (int64_t x = 0; x < columns; x += kLanes<D>) {
      hn::Vec<D> square[kLanes<D>];
      with_lanes(d, columns - x, [&](auto lanes) POOLFOLD_INLINE {
        POOLFOLD_EACH_BELOW(i, kLanes<D>) {
          square[i] = i < height ? Number<In>::read(d, from, i * rows.src + x, lanes) : hn::Zero(d);
        }
      });
      transpose(d, square);
      POOLFOLD_EACH_BELOW(i, kLanes<D>) {
        if (x + i < columns) hn::StoreU(square[i], d, to + (x + i) * rows.dst);
      }
    }
  }
}

// The sum of some of a window's terms, of which term 0 is at `first`.
template <class In>
Wide<In> sum_adjacent(Memory<Stored<In>> row, int64_t first, Range terms, Range real) {
  using D = typename Number<In>::D;
  constexpr int64_t kGroup = kRadix * kRadix, kStep = kRadix * kLanes<D>;
  const D d;
  if (terms.size() > kRadix * kGroup) {
    return chain_sum<Wide<In>>(
        terms, real, [&](Range some) HWY_ATTR { return sum_adjacent<In>(row, first, some, real); });
  }
  const int64_t begin = std::max(real.begin, terms.begin), end = std::min(real.end, terms.end);
  const int64_t groups = ceil_div(end - terms.begin, kGroup);
  HWY_ALIGN Wide<In> eights[kGroup];
  for (int64_t done = 0; done < groups * kGroup; done += kStep) {
    const int64_t at = terms.begin + done;
    hn::Vec<D> v[kRadix];
    if (begin <= at && at + kStep <= end) {
      POOLFOLD_EACH_BELOW(i, kRadix) {
        v[i] = Number<In>::read(d, row, first + at + i * kLanes<D>, Whole{});
        prefetch_along(row.data + first + at, i * kLanes<D>);
      }
    } else {
      POOLFOLD_EACH_BELOW(i, kRadix) {
        const int64_t term = at + i * kLanes<D>;
        v[i] = term >= end ? hn::Zero(d)
                           : read_clipped_as_zeros<In>(d, row, first + term,
                                                       Clip<D>(term - begin, end - begin));
      }
    }
    hn::Store(sums_of_eights(d, v), d, eights + done / kRadix);
  }
  Wide<In> sum = 0;
  for (int64_t group = 0; group < groups; ++group) {
    Wide<In> part = eights[group * kRadix];
    POOLFOLD_EACH_BELOW(i, kRadix - 1) part += eights[group * kRadix + i + 1];
    sum += part;
  }
  return sum;
}

// `src` is at the first real term.
template <class In>
void sum_window(Place src, Place dst, average::Loop rows, int64_t count, Range real) {
  for (int64_t row = 0; row < rows.count; ++row) {
    const auto terms = memory_at<In>(src) + row * rows.src;
    Wide<In> sum = 0;
    if (count <= kRadix) {
      for (int64_t i = 0; i < real.size(); ++i)
        sum += static_cast<Wide<In>>(bit_cast<In>(terms.data[i]));
    } else if (!real.empty()) {
      sum = sum_adjacent<In>(terms, -real.begin, {0, count}, real);
    }
    memory_at<Wide<In>>(dst).data[row * rows.dst] = sum;
  }
}

template <class T>
void spread_rows(Place src, Place dst, average::Loop rows, int64_t columns,
                 const average::Spread& table) {
  using D = hn::ScalableTag<T>;
  using Int = hwy::MakeSigned<T>;
  const D d;
  const hn::RebindToSigned<D> di;
  const auto* const places = reinterpret_cast<const Int*>(table.places);
  const auto* const counts = reinterpret_cast<const Int*>(table.counts);
  const int64_t most_terms = table.most_terms;
  for (int64_t x = 0; x < columns; x += kLanes<D>) {
    const auto place = hn::SetTableIndices(d, places + x);
    const auto count = hn::LoadU(di, counts + x);
    const T* const from = memory_at<T>(src).data + table.starts[x / kLanes<D>];
    T* const to = memory_at<T>(dst).data + x;
    with_lanes(d, columns - x, [&](auto lanes) POOLFOLD_INLINE {
      for (int64_t row = 0; row < rows.count; ++row) {
        auto sum = hn::Zero(d);
        for (Int t = 0; t < most_terms; ++t) {
          const auto term = hn::TableLookupLanes(hn::LoadU(d, from + row * rows.src + t), place);
          sum = add_where(d, hn::RebindMask(d, hn::Set(di, t) < count), sum, term);
        }
        store(sum, d, to + row * rows.dst, lanes);
      }
    });
  }
}

#endif

template <class In, class Out, int64_t... kTaps>
constexpr void list_chains(Kernels::ChainKernel (&list)[kRadix + 1],
                           std::integer_sequence<int64_t, kTaps...> /*counts*/) {
  (..., (list[kTaps] = add_taps<std::conditional_t<kTaps == 0, Wide<In>, In>, Out, kTaps>));
}

template <class T, int64_t... kTaps>
constexpr void list_prefixes(Kernels& kernels,
                             std::integer_sequence<int64_t, kTaps...> /*counts*/) {
  (..., (kernels.with_prefix[kTaps + 1] = add_taps_with_prefix<T, kTaps + 1>));
}

// Those that read or write `U`, which is T in a tensor and the type of its sums in scratch.
template <class T, bool kTensor, class U = std::conditional_t<kTensor, T, Wide<T>>>
constexpr void list_kernels(Kernels& kernels) {
  constexpr auto kCounts = std::make_integer_sequence<int64_t, kRadix + 1>();
  list_chains<U, Wide<T>>(kernels.chain[kTensor][0], kCounts);
  list_chains<U, T>(kernels.chain[kTensor][1], kCounts);
#if HWY_TARGET != HWY_SCALAR
  kernels.strided[kTensor][0] = add_strided_taps<U, 0>;
  kernels.strided[kTensor][2] = add_strided_taps<U, 2>;
  kernels.strided[kTensor][3] = add_strided_taps<U, 3>;
  kernels.strided[kTensor][4] = add_strided_taps<U, 4>;
  kernels.transpose[kTensor] = transpose_rows<U>;
  kernels.window[kTensor] = sum_window<U>;
  kernels.spread = spread_rows<Wide<T>>;
#endif
}

template <class T>
constexpr Kernels all_kernels() {
  Kernels kernels{};
  list_kernels<T, false>(kernels);
  list_kernels<T, true>(kernels);
  list_prefixes<Wide<T>>(kernels, std::make_integer_sequence<int64_t, kRadix - 1>());
  return kernels;
}

template <class T>
constexpr Kernels kKernels = all_kernels<T>();

const Kernels* choose_kernels(DType dtype) {
  return visit_float(dtype, [](auto type) { return &kKernels<typename decltype(type)::type>; });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {

const Kernels& kernels_for(Isa isa, DType dtype) {
  return *POOLFOLD_DISPATCH(isa, choose_kernels)(dtype);
}

}  // namespace poolfold::cpu::average
#endif
