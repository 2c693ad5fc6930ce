// What the kernels of averages share.
#if defined(POOLFOLD_AVERAGE_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_AVERAGE_ROWS_INL
#undef POOLFOLD_AVERAGE_ROWS_INL
#else
#define POOLFOLD_AVERAGE_ROWS_INL
#endif

#include "core/terms.hpp"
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

// For the vector at `at` of a run that is read in order, if it starts another line.
template <class T>
HWY_INLINE void prefetch_along(const T* run, int64_t at) {
  if (at * sizeof(T) % kCacheLine == 0) prefetch_near(run, at + 4096 / sizeof(T));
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
