// Between adjacent elements and their phases, for strides up to 4.
#if defined(POOLFOLD_PHASES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_PHASES_INL
#undef POOLFOLD_PHASES_INL
#else
#define POOLFOLD_PHASES_INL
#endif

#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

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

// The two phases of two vectors of 32-bit lanes, in an order that costs one shuffle each. On AVX2
// that stays within each half of a vector, so the middle quarters have changed places.
struct ShuffledPhases {
#if HWY_TARGET == HWY_AVX2
  using V = hn::Vec256<float>;

  static HWY_INLINE V even(hn::Full256<float> /*d*/, V low, V high) {
    return {_mm256_shuffle_ps(low.raw, high.raw, _MM_SHUFFLE(2, 0, 2, 0))};
  }
  static HWY_INLINE V odd(hn::Full256<float> /*d*/, V low, V high) {
    return {_mm256_shuffle_ps(low.raw, high.raw, _MM_SHUFFLE(3, 1, 3, 1))};
  }
  template <class D>
  static HWY_INLINE hn::Vec<D> in_order(D d, hn::Vec<D> v) {
    const __m256d quarters = hn::BitCast(hn::Full256<double>(), v).raw;
    return hn::BitCast(
        d, hn::Vec256<double>{_mm256_permute4x64_pd(quarters, _MM_SHUFFLE(3, 1, 2, 0))});
  }
#else
  template <class D, class V>
  static HWY_INLINE V even(D d, V low, V high) {
    return evens(d, low, high);
  }
  template <class D, class V>
  static HWY_INLINE V odd(D d, V low, V high) {
    return odds(d, low, high);
  }
  template <class D>
  static HWY_INLINE hn::Vec<D> in_order(D /*d*/, hn::Vec<D> v) {
    return v;
  }
#endif

  // Which element each lane of `even` is. The change of order is its own inverse.
  template <class DI>
  static HWY_INLINE hn::Vec<DI> starts(DI di) {
    return in_order(di, hn::Iota(di, 0) + hn::Iota(di, 0));
  }
};

// One tap of a vector of windows. For a tap beyond the stride, further `loads` start one later.
template <int64_t kStride, int64_t kTap, class D>
HWY_INLINE hn::Vec<D> tap_of(D d, const hn::Vec<D>* loads) {
  if constexpr (kStride == 1) {
    return loads[kTap];
  } else if constexpr (kStride == 3) {
    return thirds<kTap>(d, loads, std::make_integer_sequence<int64_t, kLanes<D>>());
  } else if constexpr (kStride == 4) {
    const hn::Vec<D> halves[] = {tap_of<2, kTap % 2>(d, loads), tap_of<2, kTap % 2>(d, loads + 2)};
    return tap_of<2, kTap / 2>(d, halves);
  } else if constexpr (kTap == 0) {
    return evens(d, loads[0], loads[1]);
  } else {
    return odds(d, loads[2 * kTap - 2], loads[2 * kTap - 1]);
  }
}

template <int64_t kPhase = 0, class D, int64_t kStride>
HWY_INLINE void deinterleave(D d, const hn::Vec<D> (&loads)[kStride],
                             hn::Vec<D> (&phases)[kStride]) {
  phases[kPhase] = tap_of<kStride, kPhase>(d, loads);
  if constexpr (kPhase + 1 < kStride) deinterleave<kPhase + 1>(d, loads, phases);
}

template <class D, int64_t kStride>
HWY_INLINE void store_interleaved(D d, const hn::Vec<D> (&v)[kStride], hn::TFromD<D>* to) {
  if constexpr (kStride == 1) {
    hn::StoreU(v[0], d, to);
  } else if constexpr (kStride == 3) {
    hn::StoreInterleaved3(v[0], v[1], v[2], d, to);
  } else {
    hn::Vec<D> zipped[2][kStride / 2];
    POOLFOLD_EACH_BELOW(i, kStride / 2)
      zip(d, v[i], v[i + kStride / 2], zipped[0][i], zipped[1][i]);
    POOLFOLD_EACH_BELOW(i, 2) store_interleaved(d, zipped[i], to + i * kStride / 2 * kLanes<D>);
  }
}

#endif

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
