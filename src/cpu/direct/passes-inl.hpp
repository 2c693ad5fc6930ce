// The passes of `axiswise`. Each finds the first maximum of a few runs, element by element.
//
// A step is four vectors of floats, whose codes fill one vector of bytes. The winner's place among
// the taps is the count of running maxima that are below the last, so no code is blended in 32
// bits.
#if defined(POOLFOLD_PASSES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_PASSES_INL
#undef POOLFOLD_PASSES_INL
#else
#define POOLFOLD_PASSES_INL
#endif

#include "cpu/direct/axiswise.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE::passes {

#if HWY_TARGET != HWY_SCALAR

using Floats = hn::ScalableTag<float>;
using Counts = hn::ScalableTag<int32_t>;
using Bytes = hn::ScalableTag<uint8_t>;

inline constexpr int64_t kStep = kLanes<Bytes>, kVectors = kStep / kLanes<Floats>;
inline constexpr int64_t kAhead = 2048;  // elements, for prefetching

HWY_INLINE hn::Vec<Bytes> set(int64_t code) { return hn::Set(Bytes(), static_cast<uint8_t>(code)); }

// For counts that fit a signed byte.
HWY_INLINE hn::Vec<Bytes> narrowed(const hn::Vec<Counts> (&counts)[kVectors]) {
#if HWY_TARGET == HWY_AVX2  // Highway would restore the order of the lanes after each pack.
  const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(counts[0].raw, counts[1].raw),
                                            _mm256_packs_epi32(counts[2].raw, counts[3].raw));
  return {_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  const hn::ScalableTag<uint16_t> words;
  const auto pair = [&](size_t first) POOLFOLD_INLINE {
    return hn::BitCast(Bytes(), evens(words, hn::BitCast(words, counts[first]),
                                      hn::BitCast(words, counts[first + 1])));
  };
  return evens(Bytes(), pair(0), pair(2));
#endif
}

// Turns the taps into their running maxima. Returns the place of the first maximum, negated.
template <bool kWithCodes, size_t kTaps>
HWY_INLINE hn::Vec<Counts> run_maxima(hn::Vec<Floats> (&taps)[kTaps]) {
  constexpr int64_t kLast = kTaps - 1;
  POOLFOLD_EACH_BELOW(i, kLast) taps[i + 1] = hn::Max(taps[i], taps[i + 1]);
  auto place = hn::Zero(Counts());
  if (!kWithCodes) return place;
  POOLFOLD_EACH_BELOW(i, kLast)
    place += hn::BitCast(Counts(), hn::VecFromMask(Floats(), taps[i] < taps[kLast]));
  return in_register(place);
}

// The last step moves back to be whole.
template <class F>
HWY_INLINE void for_each_step(int64_t count, F f) {
  const int64_t last = count - kStep;
  for (int64_t next = 0; next < count; next += kStep) f(std::min(next, last));
}

// The first pass, over taps of x that are `pitch` apart and numbered from `first_tap` on. With
// `kMasks` the run is whole rows, and `edges` tells the padding of all taps but the middle one.
// Returns false if that tap, or without masks the first and the last, gave a `Poison` of NaN.
template <class T, int64_t kTaps, bool kMasks, bool kWithCodes>
bool pool_width(Stored<T>* first, int64_t pitch, int64_t first_tap, const direct::RowEdges& given,
                direct::Winners<float> to, int64_t count) {
  const Floats d;
  constexpr int64_t kMiddle = direct::middle_tap(kTaps);
  const direct::RowEdges edges = given;
  const auto x = memory_of<T>(first, 0);
  [[maybe_unused]] const auto all_limits = memory_of<float>(edges.limits, 0);
  Poison<Floats> poison{hn::Zero(d)};
  [[maybe_unused]] int64_t period_start = 0;
  for_each_step(count, [&](int64_t at) POOLFOLD_INLINE {
    if (kMasks && at - period_start >= edges.period) period_start += edges.period;
    [[maybe_unused]] const int64_t phase = at - period_start;
    prefetch_next(first + (kTaps - 1) * pitch + at + kAhead, kStep);
    hn::Vec<Counts> places[kVectors];
    Stored<T>* from[kTaps];
    [[maybe_unused]] const float* limits[kTaps];
    POOLFOLD_EACH_BELOW(i, kTaps) {
      from[i] = (x + (at + i * pitch)).data;
      if (kMasks && i != kMiddle) limits[i] = (all_limits + (i * edges.length + phase)).data;
    }
    POOLFOLD_EACH_BELOW(v, kVectors) {
      const int64_t lane = v * kLanes<Floats>;
      hn::Vec<Floats> taps[kTaps];
      POOLFOLD_EACH_BELOW(i, kTaps)
        taps[i] = Number<T>::read(d, memory_of<T>(from[i], 0), lane, Whole{});
      poison.add(kMasks ? taps[kMiddle] : taps[0] + taps[kTaps - 1]);
      poison.sum = in_register(poison.sum);
      POOLFOLD_EACH_BELOW(i, kTaps) {
        if (kMasks && i != kMiddle) taps[i] = hn::Min(taps[i], hn::LoadU(d, limits[i] + lane));
      }
      places[v] = run_maxima<kWithCodes>(taps);
      hn::StoreU(taps[kTaps - 1], d, to.values + at + lane);
    }
    if (!kWithCodes) return;
    auto codes = set(first_tap) - narrowed(places);
    if constexpr (kMasks) codes = hn::Max(codes, hn::LoadU(Bytes(), edges.first_taps + phase));
    hn::StoreU(codes, Bytes(), to.codes + at);
  });
  return !poison.is_nan();
}

// A later pass. With `matches` it leaves the values of `to` as they are, and returns whether they
// are the maxima.
template <class T, int64_t kTaps, bool kWithCodes>
bool merge(const direct::MergedTaps& given, direct::Winners<Stored<T>> to, bool matches,
           int64_t count) {
  const Floats d;
  const direct::MergedTaps from = given;  // No store can change a copy, so it stays in registers.
  const auto y = memory_of<T>(to.values, 0);
  hn::Vec<Bytes> tap_codes[kTaps];
  POOLFOLD_EACH_BELOW(i, kTaps) tap_codes[i] = set((from.first_tap + i) * from.code_pitch);
  auto agrees = hn::FirstN(d, kLanes<Floats>);
  for_each_step(count, [&](int64_t at) POOLFOLD_INLINE {
    prefetch_next(to.values + at + kAhead, kStep);
    if (kWithCodes) prefetch_near(to.codes, at + kAhead);
    hn::Vec<Counts> places[kVectors];
    POOLFOLD_EACH_BELOW(v, kVectors) {
      const int64_t lane = at + v * kLanes<Floats>;
      hn::Vec<Floats> taps[kTaps];
      POOLFOLD_EACH_BELOW(i, kTaps) taps[i] = hn::LoadU(d, from.runs[i].values + lane);
      places[v] = run_maxima<kWithCodes>(taps);
      if (kWithCodes && matches) {
        agrees = hn::And(agrees, taps[kTaps - 1] == Number<T>::read(d, y, lane, Whole{}));
      } else {
        Number<T>::write(taps[kTaps - 1], d, to.values + lane, Whole{});
      }
    }
    if (!kWithCodes) return;
    const auto place = narrowed(places);
    auto codes = hn::Zero(Bytes());
    POOLFOLD_EACH_BELOW(i, kTaps) {
      const auto own = hn::LoadU(Bytes(), from.runs[i].codes + at) + tap_codes[i];
      codes = i == 0 ? own : hn::IfThenElse(place == set(-i), own, codes);
    }
    hn::StoreU(codes, Bytes(), to.codes + at);
  });
  return hn::AllTrue(d, agrees);
}

#endif

}  // namespace poolfold::cpu::HWY_NAMESPACE::passes
HWY_AFTER_NAMESPACE();

#endif
