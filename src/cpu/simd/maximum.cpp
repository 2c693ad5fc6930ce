// The largest of a sweep's taps.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/maximum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/maxima-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

// With `kSlack`, the source is scratch and may be read in whole vectors.
template <class From, class To, int64_t kStride, bool kSlack = false>
bool sweep_maximum(const Sweep& sweep, const Frame& frame) {
  using Lane = typename Ordered<From>::Lane;
  const typename Ordered<From>::D d;
  const Memory<Lane> src(frame.src.values);
  const Memory<Lane> dst(frame.dst.values);
  const Taps taps(sweep, frame);

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const auto read = [&](Memory<Lane> first, int64_t at) POOLFOLD_INLINE {
      if constexpr (kSlack) return load_every<kStride>(d, first, at, Whole{});
      return Ordered<From>::from_bits(load_every<kStride>(d, first, at, lanes));
    };
    typename Ordered<From>::V best[kBlock];
    block_maxima<kStride>(d, src + from, taps, block, read, best);
    Lane* const out = (dst + to).data;
    POOLFOLD_EACH(v) best[v] = Ordered<To>::to_bits(in_order<kStride>(d, best[v]));
    with_stores(sweep, lanes, [&](auto how) POOLFOLD_INLINE {
      POOLFOLD_EACH(v) store(best[v], d, out + block.dst[v], how);
    });
  };
  for_each_block(d, sweep, frame, body);
  return false;
}

template <class From>
bool sweep_scan(const Sweep& sweep, const Frame& frame) {
  using Lane = typename Ordered<From>::Lane;
  const typename Ordered<From>::D d;
  const Memory<Lane> src(frame.src.values);
  const Memory<Lane> dst(frame.dst.values);
  const Taps taps(sweep, frame);

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const Tap* tap = taps.first;
    const auto scan = [&](auto result) POOLFOLD_INLINE {
      typename Ordered<From>::V best[kBlock];
      POOLFOLD_EACH(v) best[v] = hn::Set(d, lowest<Lane>());
      for (const int32_t part = tap->part; tap != taps.last && tap->part == part; ++tap) {
        const auto in = src + (from + tap->offset);
        const auto out = dst + (to + tap->code);
        typename Ordered<From>::V results[kBlock];
        POOLFOLD_EACH(v) {
          best[v] = maximum(d, best[v], Ordered<From>::from_bits(load(d, in, block.src[v], lanes)));
          results[v] = result(best[v], out.data + block.dst[v]);
        }
        POOLFOLD_EACH(v) store(results[v], d, out.data + block.dst[v], lanes);
      }
    };
    while (tap != taps.last) {
      if (tap->part % 2 == 0) {
        scan([](auto best, const Lane* /*out*/) POOLFOLD_INLINE { return best; });
      } else {
        scan([&](auto best, const Lane* out)
                 POOLFOLD_INLINE { return maximum(d, best, hn::LoadU(d, out)); });
      }
    }
  };
  for_each_block(d, sweep, frame, body);
  return false;
}

Kernel select_scan(DType dtype, bool from_caller) {
  return visit_pooled(dtype, [&](auto type) -> Kernel {
    using T = typename decltype(type)::type;
    return from_caller ? sweep_scan<T> : sweep_scan<typename Ordered<T>::Lane>;
  });
}

Kernel select(DType dtype, Ends ends, int64_t lane_stride) {
  return visit_pooled(dtype, [&](auto type) -> Kernel {
    using T = typename decltype(type)::type;
    using Lane = typename Ordered<T>::Lane;
    if constexpr (kIsa != Isa::portable) {
      if (ends.from_caller && lane_stride > 1) return sweep_maximum<T, T, kMaxCallerStride>;
    }
    if (ends.from_caller)
      return ends.to_caller ? sweep_maximum<T, T, 1> : sweep_maximum<T, Lane, 1>;
    if (!ends.to_caller) return sweep_maximum<Lane, Lane, 1>;
    return with_lane_stride(lane_stride, [](auto stride) -> Kernel {
      return sweep_maximum<Lane, T, stride.value, (stride.value > 1)>;
    });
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

Kernel scan_kernel(Isa isa, DType dtype, bool from_caller) {
  return POOLFOLD_DISPATCH(isa, select_scan)(dtype, from_caller);
}

Kernel maximum_kernel(Isa isa, DType dtype, Ends ends, int64_t lane_stride) {
  return POOLFOLD_DISPATCH(isa, select)(dtype, ends, lane_stride);
}

}  // namespace poolfold::cpu
#endif
