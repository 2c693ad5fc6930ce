// The winner among a sweep's taps, without its code.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/selection.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/selection-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

// With `kSlack`, the source is scratch and may be read in whole vectors.
template <class R, class From, class To, int64_t kStride, bool kSlack = false>
bool sweep_selection(const Sweep& sweep, const KernelArgs& args) {
  using Lane = typename SortKey<R, From>::Lane;
  const typename SortKey<R, From>::D d;
  const Memory<Lane> src(args.src.values);
  const Memory<Lane> dst(args.dst.values);
  const Taps taps(sweep, args);

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const auto read = [&](Memory<Lane> first, int64_t at) POOLFOLD_INLINE {
      if constexpr (kSlack) return load_every<kStride>(d, first, at, Whole{});
      return SortKey<R, From>::from_bits(load_every<kStride>(d, first, at, lanes));
    };
    hn::Vec<typename SortKey<R, From>::D> best[kBlock];
    select_block<R, kStride>(d, src + from, taps, block, read, best);
    Lane* const out = (dst + to).data;
    POOLFOLD_EACH(v) best[v] = SortKey<R, To>::to_bits(in_order<kStride>(d, best[v]));
    with_stores(sweep, lanes, [&](auto how) POOLFOLD_INLINE {
      POOLFOLD_EACH(v) store(best[v], d, out + block.dst[v], how);
    });
  };
  for_each_block(d, sweep, args, body);
  return false;
}

template <class R, class From>
bool sweep_scan(const Sweep& sweep, const KernelArgs& args) {
  using Lane = typename SortKey<R, From>::Lane;
  const typename SortKey<R, From>::D d;
  const Memory<Lane> src(args.src.values);
  const Memory<Lane> dst(args.dst.values);
  const Taps taps(sweep, args);

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const Tap* tap = taps.first;
    const auto scan = [&](auto result) POOLFOLD_INLINE {
      hn::Vec<typename SortKey<R, From>::D> best[kBlock];
      POOLFOLD_EACH(v) best[v] = identity<R>(d);
      for (const int32_t number = tap->scan; tap != taps.last && tap->scan == number; ++tap) {
        const auto in = src + (from + tap->offset);
        const auto out = dst + (to + tap->dst);
        hn::Vec<typename SortKey<R, From>::D> results[kBlock];
        POOLFOLD_EACH(v) {
          best[v] =
              combine<R>(d, best[v], SortKey<R, From>::from_bits(load(d, in, block.src[v], lanes)));
          results[v] = result(best[v], out.data + block.dst[v]);
        }
        POOLFOLD_EACH(v) store(results[v], d, out.data + block.dst[v], lanes);
      }
    };
    while (tap != taps.last) {
      if (tap->scan % 2 == 0) {
        scan([](auto best, const Lane* /*out*/) POOLFOLD_INLINE { return best; });
      } else {
        scan([&](auto best, const Lane* out)
                 POOLFOLD_INLINE { return combine<R>(d, best, hn::LoadU(d, out)); });
      }
    }
  };
  for_each_block(d, sweep, args, body);
  return false;
}

Kernel choose_scan(Reduction reduction, DType dtype, Regions regions) {
  return visit_pooled(reduction, dtype, [&](auto selection, auto type) -> Kernel {
    using R = decltype(selection);
    using T = typename decltype(type)::type;
    return regions.reads_input() ? sweep_scan<R, T> : sweep_scan<R, typename SortKey<R, T>::Lane>;
  });
}

Kernel choose_kernel(Reduction reduction, DType dtype, Regions regions, int64_t lane_stride) {
  return visit_pooled(reduction, dtype, [&](auto selection, auto type) -> Kernel {
    using R = decltype(selection);
    using T = typename decltype(type)::type;
    using Lane = typename SortKey<R, T>::Lane;
    if constexpr (kIsa != Isa::portable) {
      if (regions.reads_input() && lane_stride > 1)
        return sweep_selection<R, T, T, kMaxInputStride>;
    }
    if (regions.reads_input())
      return regions.writes_output() ? sweep_selection<R, T, T, 1> : sweep_selection<R, T, Lane, 1>;
    if (!regions.writes_output()) return sweep_selection<R, Lane, Lane, 1>;
    return with_lane_stride(lane_stride, [](auto stride) -> Kernel {
      return sweep_selection<R, Lane, T, stride.value, (stride.value > 1)>;
    });
  });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu {

Kernel scan_kernel(Isa isa, Reduction reduction, DType dtype, Regions regions) {
  return POOLFOLD_DISPATCH(isa, choose_scan)(reduction, dtype, regions);
}

Kernel selection_kernel(Isa isa, Reduction reduction, DType dtype, Regions regions,
                        int64_t lane_stride) {
  return POOLFOLD_DISPATCH(isa, choose_kernel)(reduction, dtype, regions, lane_stride);
}

}  // namespace poolfold::cpu
#endif
