// What the kernels of averages share.
#if defined(POOLFOLD_AVERAGE_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_AVERAGE_ROWS_INL
#undef POOLFOLD_AVERAGE_ROWS_INL
#else
#define POOLFOLD_AVERAGE_ROWS_INL
#endif

#include "core/terms.hpp"
#include "cpu/average/average.hpp"
#include "cpu/direct/tensors-inl.hpp"
#include "cpu/direct/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// Calls `f(column, lanes)` for each vector of a row.
template <class D, class F>
HWY_INLINE void for_each_column(D /*d*/, int64_t count, F f) {
  const int64_t whole = count & -kLanes<D>;
  for (int64_t x = 0; x < whole; x += kLanes<D>) f(x, Whole{});
  if (kLanes < D >> 1 && whole < count) f(whole, Partial(count - whole));
}

// Calls `f(at)` for each vector of a run that fills at least one. The last moves back to be whole.
template <class D, class F>
HWY_INLINE void for_each_whole_vector(D /*d*/, int64_t count, F f) {
  const int64_t last = count - kLanes<D>;
  int64_t at = 0;
  for (; at + (kBlock - 1) * kLanes<D> <= last; at += kBlock * kLanes<D>)
    POOLFOLD_EACH(v) f(at + v * kLanes<D>);
  for (; at < count; at += kLanes<D>) f(std::min(at, last));
}

// Adjacent vectors of channels, whose order among the lanes does not matter. Two of bfloat16 are
// then the low and the high halves of one load, and need no shuffle either way.
template <class T, class D, int64_t kCount>
struct ChannelVectors {
  static constexpr bool kArePaired = std::is_same_v<T, BFloat16> && kCount % 2 == 0;
  using DU = hn::RebindToUnsigned<D>;
  using Halves = hn::Repartition<uint16_t, D>;
  hn::Vec<D> of[kCount];

  // Only a single vector may be partial.
  template <class Lanes>
  HWY_INLINE void read(Memory<Stored<T>> from, int64_t at, [[maybe_unused]] Lanes lanes) {
    if constexpr (kArePaired) {
      POOLFOLD_EACH_BELOW(i, kCount / 2) {
        const auto both =
            in_register(hn::BitCast(DU(), load(Halves(), from, at + i * kLanes<Halves>, Whole{})));
        of[2 * i] = hn::BitCast(D(), hn::ShiftLeft<16>(both));
        of[2 * i + 1] = hn::BitCast(D(), hn::And(both, hn::Set(DU(), 0xffff0000)));
      }
    } else {
      POOLFOLD_EACH_BELOW(v, kCount) of[v] = Number<T>::read(D(), from, at + v * kLanes<D>, lanes);
    }
  }

  HWY_INLINE void clear() {
    POOLFOLD_EACH_BELOW(v, kCount) of[v] = hn::Zero(D());
  }

  // The first terms of a sum take its place.
  HWY_INLINE void add(const ChannelVectors& terms, bool are_first = false) {
    POOLFOLD_EACH_BELOW(v, kCount) of[v] = are_first ? terms.of[v] : of[v] + terms.of[v];
  }

  template <class Lanes>
  HWY_INLINE void write_quotients(hn::Vec<D> divisor, Stored<T>* to, Lanes lanes) const {
    if constexpr (kArePaired) {
      POOLFOLD_EACH_BELOW(i, kCount / 2) {
        const auto bits = [&](int64_t v) POOLFOLD_INLINE {
          return hn::BitCast(DU(), Number<T>::rounded(of[v] / divisor, D()));
        };
        const auto both =
            hn::OrAnd(hn::ShiftRight<16>(bits(2 * i)), bits(2 * i + 1), hn::Set(DU(), 0xffff0000));
        store(hn::BitCast(Halves(), both), Halves(), to + i * kLanes<Halves>, lanes);
      }
    } else {
      POOLFOLD_EACH_BELOW(v, kCount)
        Number<T>::write_sum(of[v] / divisor, D(), to + v * kLanes<D>, lanes);
    }
  }
};

// How many elements ahead a run is fetched.
template <class T>
inline constexpr int64_t kAlong = 8192 / sizeof(T);

// For the vector at `at` of a run that is read in order, if it starts another line.
template <class T>
HWY_INLINE void prefetch_along(const T* run, int64_t at) {
  if (at * sizeof(T) % kCacheLine == 0) prefetch_near(run, at + kAlong<T>);
}

// Adds up to 512 terms in each lane, in the order of core/terms.hpp.
template <class D>
struct LaneSums {
  using V = hn::Vec<D>;
  V eight, sixty_four, total;

  // Braces would leave NEON's vectors as they are.
  HWY_INLINE LaneSums() : eight(hn::Zero(D())), sixty_four(eight), total(eight) {}

  // Vector `i` of the square has lane i's terms from `first` on, of `count` in all. `plus` takes
  // the sum so far, the next terms and their number.
  template <class Plus>
  HWY_INLINE void add(V (&square)[kLanes<D>], int64_t first, int64_t count, Plus plus) {
    transpose(D(), square);
    POOLFOLD_EACH_BELOW(i, kLanes<D>) {
      if (first + i >= count) return;
      eight = plus(eight, square[i], first + i);
      const int64_t earlier = kLanes<D> < kRadix ? first : 0;  // An eight may take several squares.
      if ((earlier + i + 1) % kRadix == 0) carry(eight, sixty_four);
    }
    if ((first + kLanes<D>) % (kRadix * kRadix) == 0) carry(sixty_four, total);
  }

  HWY_INLINE void add(V (&square)[kLanes<D>], int64_t first, int64_t count) {
    add(square, first, count,
        [](V sum, V terms, int64_t /*number*/) POOLFOLD_INLINE { return sum + terms; });
  }

  HWY_INLINE V sum() const { return total + (sixty_four + eight); }

  static HWY_INLINE void carry(V& from, V& to) {
    to += from;
    from = hn::Zero(D());
  }
};

// Sums small planes, one in each lane: transposed, their column sums are a vector's terms. Only
// with `kHasDepth` may a plane have slices, up to eight, and only with `kIsLarge` over eight rows
// or columns: up to `kTwoLevels` rows and `kThreeLevels` columns.
template <class T, bool kHasDepth, bool kIsLarge>
struct SmallPlanes {
  // A wider vector would hold no more of a short row, and cross more cache lines.
  using D = hn::CappedTag<Wide<T>, kIsLarge ? average::kMostLanes : kRadix>;
  using V = hn::Vec<D>;
  static constexpr int64_t kN = kLanes<D>;

  int64_t depth, height, width;
  int64_t pitch;  // from one plane to the next

  // Of `count` planes. Meanwhile it fetches as many elements from `later` on, since the hardware
  // follows none of these short rows.
  template <class Later>
  HWY_INLINE V sums(Memory<Stored<T>> planes, int64_t count, const Later* later) const {
    const D d;
    LaneSums<D> all;
    for (int64_t column = 0; column < width; column += kN) {
      V eights[kN], earlier[kN];  // the sums of the latest eight rows, and of those before
      const int64_t share = kN * std::min(kN, width - column);  // of one row of each plane
      const auto sum_columns = [&](auto lanes) POOLFOLD_INLINE {
        POOLFOLD_EACH_BELOW(i, kN) eights[i] = hn::Zero(d);
        if (kIsLarge)
          POOLFOLD_EACH_BELOW(i, kN) earlier[i] = hn::Zero(d);
        for (int64_t h = 0; h < height; ++h, later += share * depth) {
          auto row = planes + (h * width + column);
          if (kIsLarge && h % kRadix == 0 && h > 0)
            POOLFOLD_EACH_BELOW(i, kN) LaneSums<D>::carry(eights[i], earlier[i]);
          V terms[kN];
          const auto take_slice = [&](int64_t z) POOLFOLD_INLINE {
            auto from = row;
            POOLFOLD_EACH_BELOW(i, kN) {
              const int64_t line = i * kCacheLine / sizeof(Later);
              if (line < share) prefetch_near(later + line, z * share);
              const V term = Number<T>::read(d, from, 0, lanes);
              terms[i] = z == 0 ? term : terms[i] + term;
              if (std::is_same_v<decltype(lanes), Whole> || i + 1 < count) from = from + pitch;
            }
            row = row + height * width;
          };
          take_slice(0);
          for (int64_t z = 1; kHasDepth && z < depth; ++z) take_slice(z);
          POOLFOLD_EACH_BELOW(i, kN) eights[i] += terms[i];
        }
        if (kIsLarge)
          POOLFOLD_EACH_BELOW(i, kN) eights[i] += earlier[i];
      };
      // The lanes past a row hold the next one, which does no harm until the memory ends.
      if (HWY_LIKELY(kN * pitch + kN <= planes.end - planes.data)) {
        sum_columns(Whole{});
      } else {
        sum_columns(Partial(std::min(kN, width - column)));
      }
      all.add(eights, column, kIsLarge ? width : std::min(width, kRadix));
    }
    return all.sum();
  }
};

// From eight vectors of adjacent terms to the sums of each eight.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V sums_of_eights(D d, V (&terms)[kRadix]) {
  V sum = hn::Zero(d);
  if constexpr (kLanes<D> <= kRadix) {
    constexpr int64_t kParts = kRadix / kLanes<D>;
    POOLFOLD_EACH_BELOW(part, kParts) {
      V square[kLanes<D>];
      POOLFOLD_EACH_BELOW(i, kLanes<D>) square[i] = terms[i * kParts + part];
      transpose(d, square);
      POOLFOLD_EACH_BELOW(i, kLanes<D>) sum += square[i];
    }
  } else {
    // A vector's blocks hold the first and the last four terms of an eight in turn.
    transpose_blocks(d, terms);
    V last[kRadix / 2];
    POOLFOLD_EACH_BELOW(i, kRadix / 2) {
      sum += even_blocks(terms[i], terms[i + kRadix / 2]);
      last[i] = odd_blocks(terms[i], terms[i + kRadix / 2]);
    }
    POOLFOLD_EACH_BELOW(i, kRadix / 2) sum += last[i];
    static constexpr int32_t kOrder[] = {0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15};
    sum = hn::TableLookupLanes(sum, hn::SetTableIndices(d, kOrder));
  }
  return sum;
}

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
