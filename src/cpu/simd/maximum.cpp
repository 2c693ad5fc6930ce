// The largest of a sweep's taps.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/maximum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/maxima-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

template <class From, class To, int64_t kStride>
bool sweep_maximum(const Sweep& sweep, const Frame& frame) {
  using Lane = typename Ordered<From>::Lane;
  const typename Ordered<From>::D d;
  const Memory<Lane> src(frame.src.values);
  const Memory<Lane> dst(frame.dst.values);
  const Taps taps(sweep, frame);

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const auto read = [&](Memory<Lane> first, int64_t at) POOLFOLD_INLINE {
      return Ordered<From>::from_bits(load_every<kStride>(d, first, at, lanes));
    };
    typename Ordered<From>::V best[kBlock];
    block_maxima<kStride>(d, src + from, taps, block, read, best);
    Lane* const out = (dst + to).data;
    POOLFOLD_EACH(v) store(Ordered<To>::to_bits(best[v]), d, out + block.dst[v], lanes);
  };
  for_each_block(d, sweep, frame, body);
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
