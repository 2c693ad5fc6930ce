// The gradient of small images with wide pixels, summed in place. A table turns a code into a
// pixel, and all channels of a window share it.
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
template <class T, class Code, class IsReal>
HWY_INLINE void add_window(const T* grad, const Code* codes, int64_t channels,
                           const ListedTap* taps, int64_t tap_count, T* image, int64_t start,
                           IsReal is_real) {
  const auto add = [&](int64_t c) POOLFOLD_INLINE {
    if (HWY_LIKELY(codes[c] < tap_count && is_real(taps[codes[c]])))
      image[start + taps[codes[c]].offset + c] += grad[c];
  };
  for (; channels >= kBlock; channels -= kBlock, grad += kBlock, codes += kBlock, start += kBlock)
    POOLFOLD_EACH(c) add(c);
  for (int64_t c = 0; c < channels; ++c) add(c);
}

// A tile has a strip of the channels of whole images.
template <class T, class Code>
bool scatter_channels(const Call& call, const Pointers& tensors, const Box& tile,
                      std::byte* scratch) {
  const Geometry& geometry = call.geometry;
  const Axes axes = geometry.axes;
  const int64_t inner = geometry.inner(), channels = tile[kInner].size();
  auto* const taps = reinterpret_cast<ListedTap*>(scratch);
  const int64_t tap_count = direct::list_taps(geometry, taps) - taps;
  const Box windows = direct::spatial_box(pooled_extents(geometry));
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    T* const image =
        static_cast<T*>(tensors[2]) + outer * call.x_pitches[kOuter] + tile[kInner].begin;
    for (int64_t pixel = 0; pixel < geometry.pixels(); ++pixel)
      fill_with_zeros(image + pixel * inner, channels);
    int64_t src = outer * call.y_pitches[kOuter] + tile[kInner].begin;
    for_each_index(windows, [&](const Index& window) HWY_ATTR {
      Range real[3];
      int64_t start = 0, real_count = 1;
      for (size_t i = 0; i < 3; ++i) {
        real[i] = axes[i].real_taps(window[kDepth + i]);
        real_count *= real[i].size();
        start += axes[i].start(window[kDepth + i]) * call.x_pitches[kDepth + i];
      }
      const auto add = [&](auto is_real) POOLFOLD_INLINE {
        add_window(static_cast<const T*>(tensors[0]) + src,
                   static_cast<const Code*>(tensors[1]) + src, channels, taps, tap_count, image,
                   start, is_real);
      };
      if (real_count == tap_count) {
        add([](const ListedTap& /*tap*/) { return true; });
      } else {
        add([&](const ListedTap& tap) {
          return real[0].contains(tap.of[0]) && real[1].contains(tap.of[1]) &&
                 real[2].contains(tap.of[2]);
        });
      }
      src += inner;
    });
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
  constexpr int64_t kMostTaps = 4096, kCachedBytes = 512 << 10, kShortestRunBytes = 1 << 10;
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
  const int64_t narrowest = kShortestRunBytes / bytes;
  const int64_t widest = std::min(ceil_div(inner, ceil_div(context.threads, geometry.outer())),
                                  kCachedBytes / (geometry.pixels() * bytes));
  const Extents strips = {geometry.outer(), 1, 1, 1, inner};
  const int64_t strip = std::min(inner, even_part(inner, std::max(widest, narrowest), kCacheLine));
  const Extents tile = {strip < inner ? 1 : fair_share(descriptor, context, geometry.outer()), 1, 1,
                        1, strip};
  if (!context.ignores_cost && geometry.pixels() * strip * bytes > 4 * kCachedBytes)
    return Declined{"the images are large"};
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {strips, tile, geometry.taps() * int64_t{sizeof(ListedTap)}, 2});
}

}  // namespace poolfold::cpu::direct
#endif
