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
