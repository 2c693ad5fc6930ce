// Averages of long windows in channels-last sequences of a few channels. A pixel is a few vectors,
// so a window's sums stay in registers while it is read in the order of memory.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/narrow.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// The last vector of a pixel moves back to be whole, unless it is the only one.
template <class T, int64_t kVectors, class D = typename Number<T>::D>
class NarrowPixels {
  using Sums = hn::Vec<D>[kVectors];

 public:
  static bool average(const Call& call, const Pointers& tensors, const Box& tile,
                      std::byte* /*scratch*/) {
    const Axis& width = call.geometry.axes[2];
    const NarrowPixels pixels(call.geometry.inner());
    const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
    auto* y = static_cast<Stored<T>*>(tensors[1]) + offset_of(corner_of(tile), call.y_pitches);
    for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
      for (int64_t w = tile[kWidth].begin; w < tile[kWidth].end; ++w, y += pixels.channels_) {
        const Range terms = width.elements_of(w);
        Sums sums;
        pixels.sum(x + offset_of({outer, 0, 0, terms.begin, 0}, call.x_pitches), terms.size(),
                   sums);
        const auto divisor =
            hn::Set(D(), divisor_of<Wide<T>>(call.divisor, call.geometry.axes, {0, 0, w}));
        with_lanes(D(), pixels.channels_, [&](auto lanes) POOLFOLD_INLINE {
          POOLFOLD_EACH_BELOW(v, kVectors)
            Number<T>::write_sum(sums[v] / divisor, D(), y + pixels.start_of(v), lanes);
        });
      }
    }
    return true;
  }

 private:
  explicit NarrowPixels(int64_t channels)
      : channels_(channels), last_(std::max<int64_t>(channels - kLanes<D>, 0)) {}

  HWY_INLINE int64_t start_of(int64_t v) const { return v + 1 < kVectors ? v * kLanes<D> : last_; }

  HWY_NOINLINE void sum(Memory<Stored<T>> first, int64_t count, Sums& out) const {
    if (count <= average::kTwoLevels) {
      // The lanes past a pixel hold the next one, which does no harm until the memory ends.
      if (kVectors > 1 || count * channels_ + kLanes<D> <= first.end - first.data)
        return sum_two_levels(first, count, Whole{}, out);
      return with_lanes(D(), channels_, [&](auto lanes) POOLFOLD_INLINE {
        sum_two_levels(first, count, lanes, out);
      });
    }
    const int64_t size = terms_per_addend(count);
    sum(first, size, out);
    for (int64_t done = size; done < count; done += size) {
      Sums addend;
      sum(first + done * channels_, std::min(size, count - done), addend);
      POOLFOLD_EACH_BELOW(v, kVectors) out[v] += addend[v];
    }
  }

  template <class Lanes>
  HWY_INLINE void sum_two_levels(Memory<Stored<T>> pixel, int64_t count, Lanes lanes,
                                 Sums& out) const {
    Sums total, chain;
    const auto read = [&](int64_t v) POOLFOLD_INLINE {
      return Number<T>::read(D(), pixel, start_of(v), lanes);
    };
    const auto add_next = [&]() POOLFOLD_INLINE {
      pixel = pixel + channels_;
      POOLFOLD_EACH_BELOW(v, kVectors) chain[v] += read(v);
    };
    POOLFOLD_EACH_BELOW(v, kVectors) total[v] = hn::Zero(D());
    for (; count > 0; count -= kRadix, pixel = pixel + channels_) {
      POOLFOLD_EACH_BELOW(v, kVectors) chain[v] = read(v);
      if (HWY_LIKELY(count >= kRadix)) {
        POOLFOLD_EACH_BELOW(i, kRadix - 1) add_next();
      } else {
        for (int64_t i = 1; i < count; ++i) add_next();
      }
      POOLFOLD_EACH_BELOW(v, kVectors) total[v] += chain[v];
    }
    POOLFOLD_EACH_BELOW(v, kVectors) out[v] = total[v];
  }

  int64_t channels_, last_;
};

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    constexpr direct::Kernel kByVectors[] = {
        NarrowPixels<T, 1>::average, NarrowPixels<T, 2>::average, NarrowPixels<T, 3>::average,
        NarrowPixels<T, 4>::average};
    // A wider vector would cross a cache line at most pixels.
    using Half = hn::CappedTag<Wide<T>, kCacheLine / 2 / sizeof(Wide<T>)>;
    if (descriptor.geometry.inner() <= kLanes<Half>) return NarrowPixels<T, 1, Half>::average;
    const size_t vectors = ceil_div(descriptor.geometry.inner(), kLanes<typename Number<T>::D>);
    return vectors <= std::size(kByVectors) ? kByVectors[vectors - 1] : nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {

Outcome narrow(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = direct::check_lanes(given, context)) return *declined;
  Descriptor descriptor = given;
  const Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() == 1 || !depth.is_identity() || !height.is_identity())
    return Declined{"the windows are not those of a channels-last sequence"};
  if (direct::has_gaps_or_padding(width)) return Declined{"a window has gaps or padding"};
  const direct::Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"the channels fill over four vectors"};
  const bool is_long =
      width.kernel > kRadix && width.kernel * std::max<int64_t>(geometry.inner(), 4) > 256;
  if (!context.ignores_cost && (!is_long || direct::visits_per_element(geometry) > 5))
    return Declined{"passes over whole rows cost less"};
  const Extents windows = pooled_extents(geometry);
  return direct::plan_tiles(descriptor, context, kernel,
                            {windows, direct::tile_of_whole_pixels(descriptor, context, windows)});
}

}  // namespace poolfold::cpu::average
#endif
