// The gradient of few windows over wide pixels, summed in place. A table turns a code into a pixel,
// and all channels of a window share it. A thread takes a band of pixels, a strip of channels at a
// time.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/channel_scatter.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::ListedTap;

// `is_real(tap)` fails only for an argmax that no pooling gave, so its branches predict well.
// `sum_at(place, channel)` finds an element of the image.
template <class T, class Code, class IsReal, class SumAt>
HWY_INLINE void add_window(const T* grad, const Code* codes, int64_t channels,
                           const ListedTap* taps, int64_t tap_count, int64_t start, IsReal is_real,
                           SumAt sum_at) {
  const auto add = [&](int64_t c) POOLFOLD_INLINE {
    if (HWY_LIKELY(codes[c] < tap_count && is_real(taps[codes[c]])))
      *sum_at(start + taps[codes[c]].offset + c, c) += grad[c];
  };
  for (; channels >= kBlock; channels -= kBlock, grad += kBlock, codes += kBlock, start += kBlock)
    POOLFOLD_EACH(c) add(c);
  for (int64_t c = 0; c < channels; ++c) add(c);
}

// The channels of a band of one image: a stretch of its pixels, which is whole on the inner axes.
template <class T, class Code>
void scatter_strip(const Call& call, const Pointers& tensors, const Box& band,
                   const ListedTap* taps) {
  const Geometry& geometry = call.geometry;
  const Axes axes = geometry.axes;
  const int64_t inner = geometry.inner(), channels = band[kInner].size();
  const int64_t tap_count = geometry.taps(), size = volume(extents_of(band)) / channels * inner;
  const int64_t first = offset_of(corner_of(band), call.x_pitches);
  T* const image = static_cast<T*>(tensors[2]) + first;
  for (int64_t at = 0; at < size; at += inner) fill_with_zeros(image + at, channels);
  Box windows = band;
  windows[kInner].end = band[kInner].begin + 1;
  for (size_t i = 0; i < 3; ++i) windows[kDepth + i] = axes[i].windows_over(band[kDepth + i]);
  T spare[kBlock] = {};  // for the terms of other bands, as a branch on each would be a guess
  T* const homes[] = {spare, image};
  for_each_index(windows, [&](const Index& window) HWY_ATTR {
    Index corner = window;
    Range real[3];
    int64_t real_count = 1;
    bool is_inside = true;
    for (size_t i = 0; i < 3; ++i) {
      const int64_t own = window[kDepth + i];
      const Range under = axes[i].elements_under({own, own + 1});
      real[i] = axes[i].real_taps(own);
      real_count *= real[i].size();
      corner[kDepth + i] = axes[i].start(own);
      is_inside &= band[kDepth + i].begin <= under.begin && under.end <= band[kDepth + i].end;
    }
    const int64_t src = offset_of(window, call.y_pitches);
    const auto add = [&](auto is_real, auto sum_at) POOLFOLD_INLINE {
      add_window(static_cast<const T*>(tensors[0]) + src,
                 static_cast<const Code*>(tensors[1]) + src, channels, taps, tap_count,
                 offset_of(corner, call.x_pitches) - first, is_real, sum_at);
    };
    const auto add_real = [&](auto sum_at) POOLFOLD_INLINE {
      if (real_count == tap_count)
        return add([](const ListedTap& /*tap*/) { return true; }, sum_at);
      const auto is_real = [&](const ListedTap& tap) {
        return real[0].contains(tap.of[0]) && real[1].contains(tap.of[1]) &&
               real[2].contains(tap.of[2]);
      };
      add(is_real, sum_at);
    };
    if (is_inside) return add_real([=](int64_t place, int64_t /*c*/) { return image + place; });
    add_real([&homes, size](int64_t place, int64_t c) {
      const bool is_own = static_cast<uint64_t>(place) < static_cast<uint64_t>(size);
      return homes[is_own] + (c + is_own * (place - c));
    });
  });
}

// A thread owns whole pixels. Where two threads wrote strips of one image, their prefetchers would
// take each other's lines, which costs several times the work.
template <class T, class Code>
bool scatter_channels(const Call& call, const Pointers& tensors, const Box& tile,
                      std::byte* scratch) {
  auto* const taps = reinterpret_cast<ListedTap*>(scratch);
  direct::list_taps(call.geometry, taps);
  const int64_t strip = direct::scattered_strip(call, extents_of(tile));
  Box band = tile;
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    band[kOuter] = {outer, outer + 1};
    for (int64_t channel = 0; channel < tile[kInner].end; channel += strip) {
      band[kInner] = {channel, std::min(channel + strip, tile[kInner].end)};
      scatter_strip<T, Code>(call, tensors, band, taps);
    }
  }
  return true;
}

template <class T>
direct::Kernel kernel_for(const Geometry& geometry) {
  return geometry.argmax_dtype() == DType::uint8 ? scatter_channels<T, uint8_t>
                                                 : scatter_channels<T, uint16_t>;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return (descriptor.dtype == DType::float32 ? kernel_for<float>
                                             : kernel_for<double>)(descriptor.geometry);
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome channel_scatter(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostTaps = 4096;
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const int64_t inner = geometry.inner(), bytes = size_of(descriptor.dtype);
  if (inner == 1 || bytes == 2) return Declined{"the channels are not innermost, or have 16 bits"};
  if (geometry.taps() > kMostTaps) return Declined{"a window has over 4,096 taps"};
  // `scatter` pays less for a term but more for a pixel, and `unpool` looks at a window in each
  // tile that it reaches.
  const double most_terms = inner * bytes >= 4 << 10 ? 0.25 : 0.125;
  if (!context.ignores_cost && (inner * bytes < 256 || !windows_overlap(geometry) ||
                                terms_per_element(geometry) > most_terms))
    return Declined{"the terms are many, or the windows apart"};
  const bool suits_unpool = inner * bytes <= 512 || is_sequence(geometry);
  const bool meets_few_twice =
      suits_unpool && terms_per_element(geometry) <= 0.02 && visits_per_element(geometry) <= 4.5;
  if (!context.ignores_cost && (meets_few_twice || has_few_terms(descriptor, context)))
    return Declined{"`unpool` meets few windows twice"};
  // An image has as few bands as keep the threads busy, since each looks at the windows over it.
  const Extents pixels = image_extents(geometry);
  const int64_t bands = ceil_div(context.threads, geometry.outer());
  Extents tile = pixels;
  tile[kOuter] = bands > 1 ? 1 : fair_share(descriptor, context, geometry.outer());
  const size_t dim = pixels[kDepth] > 1 ? kDepth : pixels[kHeight] > 1 ? kHeight : kWidth;
  tile[dim] = ceil_div(pixels[dim], bands);
  const int64_t strip_bytes =
      tile[kDepth] * tile[kHeight] * tile[kWidth] * scattered_strip(descriptor, tile) * bytes;
  if (!context.ignores_cost && strip_bytes > 4 * kScatteredStripBytes)
    return Declined{"the images are large"};
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {pixels, tile, geometry.taps() * int64_t{sizeof(ListedTap)}, 2});
}

}  // namespace poolfold::cpu::direct
#endif
