// Element types as lanes: conversions in registers, and selections that keep NaN.
#if defined(POOLFOLD_NUMBERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_NUMBERS_INL
#undef POOLFOLD_NUMBERS_INL
#else
#define POOLFOLD_NUMBERS_INL
#endif

#include <type_traits>

#include "cpu/simd/float16-inl.hpp"
#include "cpu/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// The type in which T is loaded and stored.
template <class T>
using Stored = std::conditional_t<kIsHalf<T>, uint16_t, T>;

// T as a number, in lanes of 32 or 64 bits that hold each of its values.
template <class T>
struct Number {
  using Lane = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int32_t, Wide<T>>;
  using D = hn::ScalableTag<Lane>;

  // `read` and `write` take a tag with any number of lanes.
  template <class DN, class Lanes>
  static HWY_INLINE hn::Vec<DN> read(DN d, Memory<Stored<T>> from, int64_t at, Lanes lanes) {
    const auto stored = load(hn::Rebind<Stored<T>, DN>(), from, at, lanes);
    if constexpr (std::is_same_v<T, Lane>) {
      return stored;
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<DN>(), stored)));
    } else if constexpr (std::is_integral_v<T>) {
      return hn::PromoteTo(d, stored);
    } else {
      return from_float16(d, stored);
    }
  }

  static HWY_INLINE Lane read_one(Memory<Stored<T>> from, int64_t at) {
    return hn::GetLane(read(hn::CappedTag<Lane, 1>(), from, at, Whole{}));
  }

  // For values that T holds exactly, and for the lanes' identities, which become those of T.
  template <class DN, class Lanes>
  static HWY_INLINE void write(hn::Vec<DN> v, DN /*d*/, Stored<T>* to, Lanes lanes) {
    const hn::Rebind<Stored<T>, DN> ds;
    if constexpr (std::is_same_v<T, Lane>) {
      store(v, ds, to, lanes);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      const auto bits = hn::BitCast(hn::RebindToUnsigned<DN>(), v);
      store(hn::TruncateTo(ds, hn::ShiftRight<16>(bits)), ds, to, lanes);
    } else if constexpr (std::is_integral_v<T>) {
      store(hn::DemoteTo(ds, v), ds, to, lanes);
    } else {
      store(to_float16(ds, v), ds, to, lanes);
    }
  }

  // Makes `write` round a sum of T to nearest even. Its NaN has no low bits set, so the carry can't
  // spoil it.
  template <class DN>
  static HWY_INLINE hn::Vec<DN> rounded(hn::Vec<DN> v, [[maybe_unused]] DN d) {
    if constexpr (std::is_same_v<T, BFloat16>) {
      const hn::RebindToUnsigned<DN> du;
      const auto bits = hn::BitCast(du, v);
      const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
      return hn::BitCast(d, bits + hn::Set(du, 0x7fff) + odd);
    }
    return v;
  }

  template <class DN, class Lanes>
  static HWY_INLINE void write_sum(hn::Vec<DN> v, DN d, Stored<T>* to, Lanes lanes) {
    write(rounded(v, d), d, to, lanes);
  }
};

// The vector form of a selection's policy. `pick` may give either operand if one is NaN.
template <class R>
struct VectorSelection;

template <>
struct VectorSelection<Max> {
  static constexpr int kSign = 1;

  template <class V>
  static HWY_INLINE V pick(V a, V b) {
    return hn::Max(a, b);
  }
  template <class V>
  static HWY_INLINE auto outranks(V a, V b) {
    return a > b;
  }
};

template <>
struct VectorSelection<Min> {
  static constexpr int kSign = -1;

  template <class V>
  static HWY_INLINE V pick(V a, V b) {
    return hn::Min(a, b);
  }
  template <class V>
  static HWY_INLINE auto outranks(V a, V b) {
    return a < b;
  }
};

// T in lanes of its own width that order as T does. A 16-bit float becomes an integer: negative
// values are mirrored, then all move until the identity of R is the integer's limit. That wraps the
// NaNs beside it around to the other end, where all NaNs then win.
template <class R, class T>
struct SortKey {
  using Lane = std::conditional_t<kIsHalf<T>, int16_t, T>;
  using D = hn::ScalableTag<Lane>;

  template <class V>
  static HWY_INLINE V from_bits(V bits) {
    if constexpr (kIsHalf<T>) return mirror(bits) - nan_count(hn::DFromV<V>());
    return bits;
  }

  template <class V>
  static HWY_INLINE V to_bits(V key) {
    if constexpr (kIsHalf<T>) return mirror(key + nan_count(hn::DFromV<V>()));
    return key;
  }

 private:
  template <class V>
  static HWY_INLINE V mirror(V v) {
    return hn::Xor(v, hn::And(hn::BroadcastSignBit(v), hn::Set(hn::DFromV<V>(), 0x7fff)));
  }
  template <class DN>
  static HWY_INLINE hn::Vec<DN> nan_count(DN d) {
    return hn::Set(d, VectorSelection<R>::kSign * (0x7fff - T::kInfinityBits));
  }
};

template <class R, class D>
HWY_INLINE hn::Vec<D> identity(D d) {
  return hn::Set(d, R::template kIdentity<hn::TFromD<D>>);
}

// The winner of the two, or NaN if either is.
template <class R, class D, class V = hn::Vec<D>>
HWY_INLINE V combine([[maybe_unused]] D d, V best, V next) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return VectorSelection<R>::pick(best, next);
  } else if constexpr (kIsa == Isa::avx512) {  // x86 picks the second operand if either is NaN
    const auto is_number = next == next;       // NOLINT(misc-redundant-expression)
    return hn::IfThenElse(is_number, VectorSelection<R>::pick(next, best), next);
  } else if constexpr (kIsa == Isa::avx2 || kIsa == Isa::ssse3) {
    return hn::Or(VectorSelection<R>::pick(next, best), hn::VecFromMask(d, hn::IsNaN(next)));
  } else {
    return hn::IfThenElse(hn::Or(VectorSelection<R>::outranks(next, best), hn::IsNaN(next)), next,
                          best);
  }
}

// The sum, with the term added in the lanes of the mask.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V add_where(D /*d*/, hn::Mask<D> mask, V sum, V term) {
  if constexpr (kIsa == Isa::avx512) return hn::IfThenElse(mask, sum + term, sum);  // one operation
  return sum + hn::IfThenElseZero(mask, term);
}

// Calls `f(selection, Type<T>{})`.
template <class F>
Kernel visit_pooled(Reduction reduction, DType dtype, F f) {
  return visit_selection(reduction, [&](auto selection) -> Kernel {
    return visit(dtype, [&](auto type) { return f(selection, type); });
  });
}

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
