// The largest of a sweep's taps.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/maximum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/numbers-inl.hpp"
#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

template <class From, class To, int64_t kStride>
bool sweep_maximum(const Sweep& sweep, const Frame& frame) {
  using Lane = typename Ordered<From>::Lane;
  const typename Ordered<From>::D d;
  const Memory<Lane> src(frame.src.values);
  Lane* const dst = Memory<Lane>(frame.dst.values).data;

  with_taps<kStride <= 2 && sizeof(Lane) <= 4, 2, 3, 4>(
      sweep, frame, [&](const auto taps) POOLFOLD_INLINE {
        for_each_vector(d, sweep, kStride, 1,
                        [&](int64_t from, int64_t to, auto lanes) POOLFOLD_INLINE {
                          const auto tap = [&](size_t i) POOLFOLD_INLINE {
                            return Ordered<From>::from_bits(
                                load_every<kStride>(d, src, from + taps[i].offset, lanes));
                          };
                          auto best = taps.size() > 0 ? tap(0) : hn::Set(d, lowest<Lane>());
                          for (size_t i = 1; i < taps.size(); ++i) best = maximum(d, best, tap(i));
                          store(Ordered<To>::to_bits(best), d, dst + to, lanes);
                        });
      });
  return false;
}

Kernel select(DType dtype, Ends ends, int64_t lane_stride) {
  return visit_pooled(dtype, [&](auto type) -> Kernel {
    using T = typename decltype(type)::type;
    using Lane = typename Ordered<T>::Lane;
    if (ends.from_caller)
      return ends.to_caller ? sweep_maximum<T, T, 1> : sweep_maximum<T, Lane, 1>;
    if (!ends.to_caller) return sweep_maximum<Lane, Lane, 1>;
    return with_lane_stride(
        lane_stride, [](auto stride) -> Kernel { return sweep_maximum<Lane, T, stride.value>; });
  });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu {

bool has_pooling_kernels(DType dtype) {
  return visit(dtype, [](auto type) {
    using T = typename decltype(type)::type;
    return !std::is_integral_v<T> || sizeof(T) == 1 || std::is_same_v<T, int16_t>;
  });
}

Kernel maximum_kernel(Isa isa, DType dtype, Ends ends, int64_t lane_stride) {
  return POOLFOLD_DISPATCH(isa, select)(dtype, ends, lane_stride);
}

}  // namespace poolfold::cpu
#endif
