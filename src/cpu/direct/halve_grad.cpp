// The gradient of channels-first planes and volumes with stride 2. A strip is two vectors of
// pixels. Each row of windows completes two rows of it, and a 3x3 window leaves the sums of a
// third.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/halve_grad.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/halving.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using D = hn::ScalableTag<float>;
using DI = hn::RebindToSigned<D>;
constexpr int64_t kPixels = 2 * kLanes<D>;
static_assert(kLanes<D> < direct::Band::kMargin);

// Codes are compared as if their plane of pixels had this first code, which is beyond a byte's.
constexpr int64_t kFirstCode = 256;

// A row of a strip: the first and the second pixel of each pair.
struct Pairs {
  hn::Vec<D> of[2];
};

// Two adjacent windows reach a pair of pixels. The first pixel is tap `kPhase` of the left one.
template <class T, int64_t kKernel, int64_t kPhase>
class Strip {
 public:
  struct Windows {
    hn::Vec<D> terms[2];
    hn::Vec<DI> codes[2];
  };

  // A lane without a window looks for a negative code.
  HWY_INLINE Strip(int64_t left_window, int64_t windows) : taps_{} {
    POOLFOLD_EACH_BELOW(code, kKernel * kKernel) {
      const int64_t side = code % kKernel < kPhase;
      taps_[code] = in_register(hn::Or(hn::Set(DI(), static_cast<int32_t>(kFirstCode + code)),
                                       lanes_outside(DI(), left_window + side, windows)));
    }
  }

  static HWY_INLINE Windows read(Stored<T>* terms, uint8_t* codes, hn::Vec<DI> bias) {
    Windows windows{};
    POOLFOLD_EACH_BELOW(side, 2) {
      windows.terms[side] = Number<T>::read(D(), memory_of<T>(terms, 0), side, Whole{});
      windows.codes[side] =
          Number<uint8_t>::read(DI(), memory_of<uint8_t>(codes, 0), side, Whole{}) + bias;
    }
    return windows;
  }

  static HWY_INLINE Windows nothing() {
    return {{hn::Zero(D()), hn::Zero(D())}, {hn::Zero(DI()), hn::Zero(DI())}};
  }

  // Adds what one row of taps won to the sums, which without `kAdds` start anew.
  template <bool kAdds>
  HWY_INLINE void take(const Windows& windows, int64_t tap_row, Pairs& sums) const {
    const D d;
    POOLFOLD_EACH_BELOW(pixel, 2) {
      bool adds = kAdds;
      POOLFOLD_EACH_BELOW(side, 2) {
        const int64_t tap = kPhase + pixel - 2 * side;
        if (tap < 0 || tap >= kKernel) continue;
        const auto won = hn::RebindMask(d, windows.codes[side] == taps_[tap_row * kKernel + tap]);
        sums.of[pixel] = adds ? add_where(d, won, sums.of[pixel], windows.terms[side])
                              : hn::IfThenElseZero(won, windows.terms[side]);
        adds = true;
      }
    }
  }

 private:
  hn::Vec<DI> taps_[kKernel * kKernel];
};

// Where the next band lies in the tensors.
struct Ahead {
  int64_t src, dst;
};

template <class T, int64_t kKernel, int64_t kPhase, bool kIsWhole>
HWY_NOINLINE void gather_strip(const Call& call, const Pointers& tensors, const direct::Band& given,
                               int64_t column, Ahead& next) {
  const D d;
  const direct::Band band = given;  // No store can change a copy, so it stays in registers.
  const Axis height = call.geometry.axes[1], width = call.geometry.axes[2];
  const int64_t left = (column + width.before - kPhase) / 2;
  const Strip<T, kKernel, kPhase> strip(left, width.windows);
  const bool prefetches = call.prefetches;
  auto* const terms = static_cast<Stored<T>*>(band.inputs[0]);
  auto* const codes = static_cast<uint8_t*>(band.inputs[1]);
  auto* const dx = static_cast<Stored<T>*>(tensors[2]);
  const auto* const terms_ahead = static_cast<const Stored<T>*>(tensors[0]);
  const auto* const codes_ahead = static_cast<const uint8_t*>(tensors[1]);
  const int64_t dst_plane = height.extent * width.extent;
  const int64_t src_row = width.windows, src_plane = height.windows * src_row;
  const int64_t plane_step = call.geometry.axes[0].stride * kKernel * kKernel;
  const bool has_above = kKernel == 3 && Range{0, height.windows}.contains(band.rows.begin - 1);
  const Pairs zeros{{hn::Zero(d), hn::Zero(d)}};
  Ahead ahead = next;
  for (int64_t plane = band.planes.begin; plane < band.planes.end; ++plane) {
    const direct::Sources sources = band.sources[plane - band.planes.begin];
    const int64_t bias = sources.count > 0 ? kFirstCode - sources.code : 0;
    const auto read = [&](int64_t source, int64_t at) POOLFOLD_INLINE {
      at += source * src_plane;
      return strip.read(terms + at, codes + at,
                        hn::Set(DI(), static_cast<int32_t>(bias + source * plane_step)));
    };
    int64_t src = sources.first + band.rows.begin * src_row + left - band.origin;
    int64_t at = height.start(band.rows.begin) * width.extent;
    Stored<T>* const first = dx + plane * dst_plane + column;
    const auto write = [&](const Pairs& sums) POOLFOLD_INLINE {
      if (HWY_LIKELY(static_cast<uint64_t>(at) < static_cast<uint64_t>(dst_plane))) {
        hn::Vec<D> pixels[2];
        zip(d, sums.of[0], sums.of[1], pixels[0], pixels[1]);
        for_first<2>(d, kIsWhole ? kPixels : width.extent,
                     [&](int64_t v, auto lanes) POOLFOLD_INLINE {
                       Number<T>::write_sum(pixels[v], d, first + at + v * kLanes<D>, lanes);
                     });
      }
      at += width.extent;
    };
    // All terms of the first source come before those of a second, whose row above so has to wait.
    const auto gather = [&](auto has_second) POOLFOLD_INLINE {
      Pairs sums = zeros;
      auto above = strip.nothing();
      if (has_above) {
        strip.template take<false>(read(0, src - src_row), kKernel - 1, sums);
        if (has_second) above = read(1, src - src_row);
      }
      int64_t row = band.rows.begin;
      for (; row < std::min(band.rows.end, height.windows); ++row, src += src_row) {
        if (prefetches) {
          prefetch_near(terms_ahead, ahead.src);
          prefetch_near(codes_ahead, ahead.src);
          prefetch_next(dx + ahead.dst, 2 * kPixels);
          ahead = {ahead.src + kLanes<D>, ahead.dst + 2 * kPixels};
        }
        const auto windows = read(0, src);
        strip.template take<kKernel == 3>(windows, 0, sums);
        if (has_second) {
          strip.template take<true>(above, kKernel - 1, sums);
          above = read(1, src);
          strip.template take<true>(above, 0, sums);
        }
        write(sums);
        strip.template take<false>(windows, 1, sums);
        if (has_second) strip.template take<true>(above, 1, sums);
        write(sums);
        if constexpr (kKernel == 3) strip.template take<false>(windows, 2, sums);
      }
      if constexpr (kKernel == 2) sums = zeros;
      if (has_second) strip.template take<true>(above, kKernel - 1, sums);
      for (row *= 2; row < 2 * band.rows.end; ++row, sums = zeros) write(sums);
    };
    if (kKernel == 3 && sources.count == 2) {
      gather(std::true_type());
    } else {
      gather(std::false_type());
    }
  }
  next = ahead;
}

// The last strip moves back to be whole.
template <class T, int64_t kKernel>
bool gather_band(const Call& call, const Pointers& tensors, const direct::Band& band) {
  const Axis &height = call.geometry.axes[1], &width = call.geometry.axes[2];
  const int64_t plane = band.planes.end - 1, rows = band.rows.end;
  Ahead ahead{band.ahead,
              (plane * height.extent + std::min(height.start(rows), height.extent)) * width.extent};
  const auto gather = [&](int64_t column, auto is_whole) POOLFOLD_INLINE {
    if ((column + width.before) % 2 == 1)
      return gather_strip<T, kKernel, 1, is_whole>(call, tensors, band, column, ahead);
    gather_strip<T, kKernel, 2, is_whole>(call, tensors, band, column, ahead);
  };
  if (width.extent < kPixels) {
    gather(0, std::false_type());
  } else {
    for (int64_t next = 0; next < width.extent; next += kPixels)
      gather(std::min(next, width.extent - kPixels), std::true_type());
  }
  return true;
}

template <class T, int64_t kKernel>
bool halve_grad(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  return for_each_band(call, tensors, tile, scratch, kIsa, gather_band<T, kKernel>);
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if constexpr (!std::is_same_v<T, double>)
      return descriptor.geometry.axes[2].kernel == 3 ? halve_grad<T, 3> : halve_grad<T, 2>;
    return nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome halve_grad(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  if (const auto declined = check_halving(descriptor, context)) return *declined;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"no kernel has this type"};
  return plan_halving(descriptor, context, kernel);
}

}  // namespace poolfold::cpu::direct
#endif
