// The winners of a vector of windows, found with the plain maximum instruction.
//
// That instruction drops NaNs. So each input is also added to a Poison, whose sum stays a number
// unless a NaN, or both infinities, went in.
#if defined(POOLFOLD_WINNER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_WINNER_INL
#undef POOLFOLD_WINNER_INL
#else
#define POOLFOLD_WINNER_INL
#endif

#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// Declare one with braces: GCC compiles the implicit constructor without the target's features.
template <class D, bool kWithCodes>
struct Winner {
  hn::Vec<D> value;
};

template <class D>
struct Winner<D, true> {
  hn::Vec<D> value;
  hn::Vec<hn::RebindToSigned<D>> code;
};

template <bool kWithCodes, class D>
HWY_INLINE Winner<D, kWithCodes> candidate(D /*d*/, hn::Vec<D> value,
                                           [[maybe_unused]] int64_t code) {
  if constexpr (kWithCodes) {
    const hn::RebindToSigned<D> di;
    return {value, hn::Set(di, static_cast<hn::TFromD<decltype(di)>>(code))};
  } else {
    return {value};
  }
}

// The earlier one wins a tie.
template <class D, bool kWithCodes>
HWY_INLINE Winner<D, kWithCodes> first_max(Winner<D, kWithCodes> earlier,
                                           Winner<D, kWithCodes> later) {
  if constexpr (kWithCodes) {
    const auto wins = later.value > earlier.value;
    earlier.code =
        hn::IfThenElse(hn::RebindMask(hn::RebindToSigned<D>(), wins), later.code, earlier.code);
  }
  earlier.value = hn::Max(earlier.value, later.value);
  return earlier;
}

// The whole rule: a later NaN wins too.
template <class D, bool kWithCodes>
HWY_INLINE Winner<D, kWithCodes> first_max_or_last_nan(Winner<D, kWithCodes> earlier,
                                                       Winner<D, kWithCodes> later) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return first_max(earlier, later);
  } else {
    const auto wins = hn::Or(later.value > earlier.value, hn::IsNaN(later.value));
    if constexpr (kWithCodes) {
      const hn::RebindToSigned<D> di;
      earlier.code = hn::IfThenElse(hn::RebindMask(di, wins), later.code, earlier.code);
    }
    earlier.value = hn::IfThenElse(wins, later.value, earlier.value);
    return earlier;
  }
}

// Four windows that are one element apart. `fetch(i)` gives one of their `count` elements: three at
// the head, three at the tail, and between them those that all four share.
template <class W, class Fetch>
HWY_INLINE void pool_quad(int64_t count, Fetch fetch, W (&out)[4]) {
  const int64_t tail = count - 3;
  const W one_more = fetch(tail);
  const W two_more = first_max(one_more, fetch(tail + 1));
  out[3] = first_max(two_more, fetch(tail + 2));
  out[2] = fetch(2);
  if (tail > 3) {
    W shared = fetch(3);
    for (int64_t i = 4; i < tail; ++i) shared = first_max(shared, fetch(i));
    out[2] = first_max(out[2], shared);
    out[3] = first_max(shared, out[3]);
  }
  out[1] = first_max(fetch(1), out[2]);
  out[0] = first_max(fetch(0), out[1]);
  out[1] = first_max(out[1], one_more);
  out[2] = first_max(out[2], two_more);
}

template <class D>
struct Poison {
  static constexpr bool kHasNan = std::is_floating_point_v<hn::TFromD<D>>;
  hn::Vec<D> sum;

  HWY_INLINE void add([[maybe_unused]] hn::Vec<D> input) {
    if constexpr (kHasNan) sum += input;
  }

  // AVX-512 checks two inputs with one comparison. Products would too, but tiny values underflow,
  // which is slow on Intel's processors.
  template <size_t kCount>
  HWY_INLINE void add([[maybe_unused]] const hn::Vec<D> (&inputs)[kCount]) {
#if HWY_TARGET == HWY_AVX3
    if constexpr (std::is_same_v<hn::Vec<D>, hn::Vec512<float>>) {
      __mmask16 numbers = 0xFFFF;
      POOLFOLD_EACH_BELOW(i, int64_t{kCount + 1} / 2) {
        numbers =
            _mm512_mask_cmp_ps_mask(numbers, inputs[i].raw, inputs[kCount - 1 - i].raw, _CMP_ORD_Q);
      }
      sum = hn::IfThenElse(hn::Mask<D>{numbers}, sum, hn::NaN(D()));
      return;
    }
#endif
    if constexpr (kHasNan) {
      auto own = inputs[0];
      POOLFOLD_EACH_BELOW(i, int64_t{kCount} - 1) own += inputs[i + 1];
      sum += own;
    }
  }

  // In any of these lanes.
  template <class Lanes = Whole>
  HWY_INLINE bool is_nan([[maybe_unused]] Lanes lanes = {}) const {
    if constexpr (kHasNan) return !hn::AllFalse(D(), in_use(D(), hn::IsNaN(sum), lanes));
    return false;
  }
};

#if HWY_TARGET != HWY_SCALAR

// With `Codes::match`, a y that is not the winner goes to the poison as a NaN. Clang 14 may
// misalign `best` on the stack if it is passed by value.
template <class T, class D, bool kWithCodes, class Lanes>
HWY_INLINE void write_winner(const Winner<D, kWithCodes>& best, Memory<Stored<T>> y,
                             [[maybe_unused]] void* codes, [[maybe_unused]] Codes coding,
                             [[maybe_unused]] int64_t code_bytes, int64_t at, Lanes lanes,
                             [[maybe_unused]] Poison<D>& poison) {
  const D d;
  if constexpr (kWithCodes) {
    write_codes(hn::RebindToSigned<D>(), best.code, codes, code_bytes, at, lanes);
    if (coding == Codes::match) {
      const auto differs = hn::Not(best.value == Number<T>::read(d, y, at, lanes));
      poison.sum = hn::Or(poison.sum, hn::VecFromMask(d, in_use(d, differs, lanes)));
      return;
    }
  }
  Number<T>::write(best.value, d, y.data + at, lanes);
}

#endif

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
