// Maxima along a row of floats, for a kernel that goes from one vector to the next.
//
// Each stage widens the window, which ends at its own lane. It remembers the last vector in a
// state, which starts as -inf.
#if defined(POOLFOLD_WIDTHS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_WIDTHS_INL
#undef POOLFOLD_WIDTHS_INL
#else
#define POOLFOLD_WIDTHS_INL
#endif

#include <algorithm>

#include "core/geometry.hpp"
#include "cpu/direct/shift-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// A stage at most doubles the window.
template <int64_t kDoublings>
class AnyWidth {
  using D = hn::ScalableTag<float>;
  using V = hn::Vec<D>;

 public:
  static constexpr int64_t kStages = kDoublings;

  HWY_INLINE AnyWidth(const Axis& width, int64_t channels) {
    for (int64_t stage = 0, covered = 1; stage < kStages; ++stage) {
      const int64_t taps = std::min(covered, width.kernel - covered);
      delays_[stage].set(kLanes<D> - taps * width.dilation * channels);
      covered += taps;
    }
  }

  HWY_INLINE V widen(int64_t stage, V& state, V v) const {
    return hn::Max(v, delays_[stage].after(state, v));
  }

 private:
  Shift<D> delays_[kStages];
};

#if HWY_TARGET == HWY_AVX2

// Up to nine taps that are `kPitch` lanes apart. A stage at most triples the window, and constant
// shifts take no registers, of which AVX2 has too few for `AnyWidth`.
template <int64_t kTaps, int64_t kPitch>
class FixedWidth {
  using D = hn::ScalableTag<float>;
  using V = hn::Vec<D>;

 public:
  static constexpr int64_t kStages = kTaps > 3 ? 2 : 1;

  FixedWidth(const Axis& /*width*/, int64_t /*channels*/) {}

  static HWY_INLINE V widen(int64_t stage, V& state, V v) {
    const V last = state;
    state = v;
    return stage == 0 ? widen<1, 2>(last, v) : widen<(kTaps > 7 ? 3 : 2), kTaps - 3>(last, v);
  }

 private:
  template <int64_t kNear, int64_t kFar>
  static HWY_INLINE V widen(V last, V v) {
    const V near = hn::Max(v, earlier<kNear * kPitch>(last, v));
    if constexpr (kFar > kNear) return hn::Max(near, earlier<kFar * kPitch>(last, v));
    return near;
  }

  // The vector that starts `kShift` lanes before `v`, which follows `last`.
  template <int64_t kShift>
  static HWY_INLINE V earlier(V last, V v) {
    const V middle = hn::ConcatLowerUpper(D(), v, last);
    if constexpr (kShift < 4) return hn::CombineShiftRightBytes<16 - 4 * kShift>(D(), v, middle);
    if constexpr (kShift > 4) return hn::CombineShiftRightBytes<32 - 4 * kShift>(D(), middle, last);
    return middle;
  }
};

#endif

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
