// The loops that all kernels share.
#if defined(POOLFOLD_SWEEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_SWEEP_INL
#undef POOLFOLD_SWEEP_INL
#else
#define POOLFOLD_SWEEP_INL
#endif

#include <algorithm>

#include "cpu/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// Calls `row(src, dst)` at the start of each run.
template <class Row>
HWY_INLINE void for_each_run(const Sweep& sweep, Row row) {
  const Loop inner = sweep.loops[0];
  const Loop& middle = sweep.loops[1];
  const Loop& outer = sweep.loops[2];
  for (int64_t i = 0; i < outer.count; ++i) {
    for (int64_t j = 0; j < middle.count; ++j) {
      int64_t src = sweep.src + i * outer.src + j * middle.src;
      int64_t dst = sweep.dst + i * outer.dst + j * middle.dst;
      for (int64_t left = inner.count; left > 0; --left, src += inner.src, dst += inner.dst) {
        row(src, dst);
      }
    }
  }
}

// Calls `body(src, dst, lanes)` for each vector of the sweep. A run's last vector overlaps the one
// before it, so only a run shorter than one vector needs a Part.
template <class D, class Body>
HWY_INLINE void for_each_vector(D /*d*/, const Sweep& sweep, int64_t src_step, int64_t dst_step,
                                Body body) {
  const int64_t last = sweep.run.count - kLanes<D>;
  if (kLanes<D> == 1 || last >= 0) {
    for_each_run(sweep, [&](int64_t src, int64_t dst) POOLFOLD_INLINE {
      for (int64_t i = 0;; i = std::min(i + kLanes<D>, last)) {
        body(src + i * src_step, dst + i * dst_step, Whole{});
        if (i == last) break;
      }
    });
  } else if constexpr (kLanes<D> > 1) {
    const Part part{static_cast<size_t>(sweep.run.count)};
    for_each_run(sweep, [&](int64_t src, int64_t dst) POOLFOLD_INLINE { body(src, dst, part); });
  }
}

// A sweep's taps. With a count known at compile time they stay in registers.
template <size_t kCount>
struct FixedTaps {
  Tap taps[kCount];

  explicit FixedTaps(const Tap* first) { std::copy_n(first, kCount, taps); }
  static constexpr size_t size() { return kCount; }
  const Tap& operator[](size_t i) const { return taps[i]; }
};

struct AnyTaps {
  const Tap* taps;
  size_t count;

  size_t size() const { return count; }
  const Tap& operator[](size_t i) const { return taps[i]; }
};

// Calls `f(taps)`, with FixedTaps if the count is one of those listed. Each is another copy of
// the kernel to compile, so only its common types and strides get them.
template <bool kCommon, size_t... kCounts, class F>
HWY_INLINE void with_taps(const Sweep& sweep, const Frame& frame, F f) {
  const Tap* first = frame.taps + sweep.first_tap;
  if constexpr (kCommon && HWY_TARGET != HWY_SCALAR) {
    if (((sweep.tap_count == kCounts && (f(FixedTaps<kCounts>(first)), true)) || ...)) return;
  }
  f(AnyTaps{first, sweep.tap_count});
}

// Calls `f(std::integral_constant)` for a lane stride. One lane never has one.
template <class F>
Kernel with_lane_stride(int64_t stride, F f) {
  static_assert(kMaxLaneStride == 4);
  if constexpr (HWY_TARGET != HWY_SCALAR) {
    if (stride == 2) return f(std::integral_constant<int64_t, 2>{});
    if (stride == 3) return f(std::integral_constant<int64_t, 3>{});
    if (stride == 4) return f(std::integral_constant<int64_t, 4>{});
  }
  return f(std::integral_constant<int64_t, 1>{});
}

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
