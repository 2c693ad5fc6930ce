// The gradient of few windows over many pixels: zeros, and one addition for each window.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/unpool.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/decoder-inl.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// The numbers of the mask's lanes come first. Without AVX-512, GCC would copy the table of
// Highway's Compress on each call.
HWY_INLINE Decoder::V lanes_in(hn::Mask<Decoder::D> mask) {
  const Decoder::D d;
#if HWY_TARGET == HWY_AVX3
  return hn::Compress(hn::Iota(d, 0), mask);
#else
  static constexpr auto kTable = [] {
    std::array<std::array<uint8_t, kLanes<Decoder::D>>, 1 << kLanes<Decoder::D>> table{};
    for (size_t bits = 0; bits < table.size(); ++bits) {
      for (uint8_t lane = 0, count = 0; bits >> lane != 0; ++lane) {
        if ((bits >> lane & 1) != 0) table[bits][count++] = lane;
      }
    }
    return table;
  }();
  const hn::Rebind<uint8_t, Decoder::D> bytes;
  return hn::PromoteTo(d, hn::LoadU(bytes, kTable[bits_of(d, mask)].data()));
#endif
}

// Calls `f(place, at)` for each window whose winner lies in the tile, in order. The place is
// counted from the tile's start. Such windows are listed first, as a branch on each would be a
// guess.
template <class F>
HWY_INLINE void for_each_term(const Call& call, const void* codes, const Box& tile, F f) {
  constexpr int64_t kListed = 256, kN = kLanes<Decoder::D>;
  const Decoder::D d;
  Box windows = tile;
  for (size_t dim = kDepth; dim <= kWidth; ++dim)
    windows[dim] = call.geometry.axes[dim - 1].windows_over(tile[dim]);
  if (volume(extents_of(windows)) == 0) return;
  const int64_t first = offset_of(corner_of(tile), call.x_pitches), entry = call.x_pitches[kOuter];
  const int64_t first_at = offset_of(corner_of(windows), call.y_pitches);
  const auto inner = Decoder::set(call.geometry.inner());
  const auto last = Decoder::set(volume(extents_of(tile)) - 1);
  int32_t places[kListed + kN], ats[kListed + kN];
  int64_t count = 0;
  const auto take_listed = [&]() POOLFOLD_INLINE {
    for (int64_t i = 0; i < count; ++i) f(places[i], first_at + ats[i]);
    count = 0;
  };
  Decoder(call, codes, windows).for_each([&](const Decoder::Winners& winners) POOLFOLD_INLINE {
    const auto lane = hn::Iota(d, 0);
    const auto place =
        winners.pixel * inner + winners.channel + Decoder::set(winners.outer * entry - first);
    const auto outside = hn::Or(hn::Or(place, last - place),
                                hn::Or(winners.pixel, Decoder::set(winners.count - 1) - lane));
    const auto is_term = outside > Decoder::set(-1);
    const auto terms = lanes_in(is_term);
    hn::StoreU(hn::TableLookupLanes(place, hn::IndicesFromVec(d, terms)), d, places + count);
    hn::StoreU(terms + Decoder::set(winners.at - first_at), d, ats + count);
    count += static_cast<int64_t>(hn::CountTrue(d, is_term));
    if (count >= kListed) take_listed();
  });
  take_listed();
}

// A tile is one stretch of the image. It is summed in scratch to be rounded or to be streamed.
template <class T>
bool unpool_pixels(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using Lane = typename Number<T>::Lane;
  const auto grad = memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)));
  const int64_t size = volume(extents_of(tile));
  Stored<T>* const out =
      static_cast<Stored<T>*>(tensors[2]) + offset_of(corner_of(tile), call.x_pitches);
  if constexpr (kIsHalf<T>) {
    const bool overlap = direct::windows_overlap(call.geometry);
    if (!overlap || has_sparse_terms(call.geometry)) {
      auto* const sums = reinterpret_cast<Lane*>(scratch);
      fill_with_zeros(out, size, call.stays_in_core());
      for_each_term(call, tensors[1], tile, [&](int32_t place, int64_t at) POOLFOLD_INLINE {
        if (overlap)
          return add_sparse_term<T>(Number<T>::read_one(grad, at), sums[place], out[place]);
        out[place] = grad.data[at];
      });
      return true;
    }
  }
  const bool in_scratch = kIsHalf<T> || call.streams;
  auto* const sums = reinterpret_cast<Lane*>(in_scratch ? static_cast<void*>(scratch) : out);
  fill_with_zeros(sums, size, in_scratch || call.stays_in_core());
  for_each_term(call, tensors[1], tile, [&](int32_t place, int64_t at) POOLFOLD_INLINE {
    sums[place] += Number<T>::read_one(grad, at);
  });
  if (in_scratch) write_run<T>(sums, out, size, call.streams);
  return true;
}

// The window is the image, so a code is a pixel and no two terms meet. A tile's width is a range of
// all the image's pixels, with all their channels.
template <class Bits, class Code>
bool unpool_planes(const Call& call, const Pointers& tensors, const Box& tile,
                   std::byte* /*scratch*/) {
  const auto* const grad = static_cast<const Bits*>(tensors[0]);
  const auto* const codes = static_cast<const Code*>(tensors[1]);
  auto* const image = static_cast<Bits*>(tensors[2]);
  const int64_t inner = call.geometry.inner(), entry = call.x_pitches[kOuter];
  const Range pixels = tile[kWidth];
  fill_with_zeros(image + tile[kOuter].begin * entry + pixels.begin * inner,
                  volume(extents_of(tile)), call.stays_in_core());
  const auto unpool = [&](int64_t at, int64_t first) {
    const int64_t pixel = codes[at];
    if (pixels.contains(pixel)) image[first + pixel * inner] = grad[at];
  };
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    if (inner == 1) {
      unpool(outer, outer * entry);
      continue;
    }
    for (int64_t c = 0; c < inner; ++c) unpool(outer * inner + c, outer * entry + c);
  }
  return true;
}

// Windows too large for the decoder, which lie apart. They are so few that each can divide.
template <class Bits>
bool unpool_huge_windows(const Call& call, const Pointers& tensors, const Box& tile,
                         std::byte* /*scratch*/) {
  const Axes& axes = call.geometry.axes;
  auto* const image = static_cast<Bits*>(tensors[2]);
  fill_with_zeros(image + offset_of(corner_of(tile), call.x_pitches), volume(extents_of(tile)),
                  call.stays_in_core());
  Box windows = tile;
  for (size_t i = 0; i < 3; ++i) windows[kDepth + i] = axes[i].windows_over(tile[kDepth + i]);
  for_each_index(windows, [&](Index place) {
    const int64_t at = offset_of(place, call.y_pitches);
    int64_t code = static_cast<const uint32_t*>(tensors[1])[at];
    for (size_t i = 3; i-- > 0; code /= axes[i].kernel) {
      place[kDepth + i] =
          axes[i].start(place[kDepth + i]) + code % axes[i].kernel * axes[i].dilation;
      if (!tile[kDepth + i].contains(place[kDepth + i])) return;
    }
    if (code == 0)
      image[offset_of(place, call.x_pitches)] = static_cast<const Bits*>(tensors[0])[at];
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if (!descriptor.geometry.is_global()) {
      return direct::has_huge_windows_apart(descriptor.geometry) ? unpool_huge_windows<Stored<T>>
                                                                 : unpool_pixels<T>;
    }
    return visit_bits(size_of(descriptor.geometry.argmax_dtype()), [](auto code) -> direct::Kernel {
      return unpool_planes<Stored<T>, typename decltype(code)::type>;
    });
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

constexpr int64_t kMostElements = 128 << 10;

// About how many cycles an element of such a tile spends on the windows that reach into it.
double cost_of_windows(const Geometry& geometry, const Extents& tile) {
  constexpr double kPerWindow = 3, kPerRow = 50;
  Extents windows = tile;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const Axis& axis = geometry.axes[dim - 1];
    const int64_t reach = tile[dim] + axis.span() - 1;
    const bool is_even = axis.spacing == Spacing::even;
    windows[dim] = std::min(axis.windows, is_even ? ceil_div(reach, axis.stride)
                                                  : axis.windows_over({0, tile[dim]}).end + 1);
  }
  const double rows = 1.0 * windows[kOuter] * windows[kDepth] * windows[kHeight];
  return rows * (kPerRow + kPerWindow * windows[kWidth] * windows[kInner]) / volume(tile);
}

// A larger tile leaves the first level of the cache, but looks at a window less often.
double cost_of(const Geometry& geometry, const Extents& tile) {
  return cost_of_windows(geometry, tile) + (volume(tile) > 2 * kCachedElements ? 0.05 : 0);
}

Extents cheapest_tile(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const Extents pixels = image_extents(geometry);
  const int64_t share = fair_share(descriptor, context, volume(pixels));
  const auto tile_of = [&](int64_t elements) {
    return contiguous_tile(pixels, std::max(std::min(elements, share), geometry.inner()));
  };
  Extents tile = tile_of(kCachedElements);
  for (int64_t elements = 2 * kCachedElements; elements <= kMostElements; elements *= 2) {
    if (cost_of(geometry, tile_of(elements)) < cost_of(geometry, tile) - 0.02)
      tile = tile_of(elements);
  }
  return tile;
}

// In the same unit. A gather is at its best on channels that fill its lanes and on short windows at
// stride 2, and `scatter` on small planes.
double cost_of_others(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  if (geometry.inner() > 1) {
    if (geometry.argmax_dtype() != DType::uint8) return 4;  // No gather takes such codes.
    return geometry.inner() < (has_gaps(geometry) ? 16 : 8) ? 1 : 0.25;
  }
  const auto halves = [](const Axis& axis) { return axis.stride == 2 && axis.span() <= 3; };
  if (descriptor.dtype != DType::float64 &&
      std::all_of(geometry.axes.begin(), geometry.axes.end(), halves))
    return 0.3;
  return geometry.pixels() < 4096 ? 0.45 : 0.8;
}

// Each tile reads the codes of all windows over it, so it has many pixels.
int64_t share_of_few_windows(const Descriptor& descriptor, const PlanContext& context) {
  const Extents pixels = image_extents(descriptor.geometry);
  return std::max(fair_share(descriptor, context, volume(pixels)), 64 * pixels[kInner]);
}

Outcome plan_planes(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  if (geometry.taps() > kInt32Max) return Declined{"a code needs over 31 bits"};
  const Extents pixels = {geometry.outer(), 1, 1, geometry.pixels(), geometry.inner()};
  const int64_t share = share_of_few_windows(descriptor, context);
  const int64_t cached = std::max(kCachedElements, pixels[kWidth] * pixels[kInner]);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {pixels, contiguous_tile(pixels, std::min(share, cached))});
}

}  // namespace

bool has_few_terms(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  if (geometry.inner() == 1 || geometry.inner() > kMostElements) return false;
  // A gather streams its result better, which outweighs all but a dilation.
  if (context.residence == Residence::memory && !has_gaps(geometry)) return false;
  const double cost = cost_of(geometry, cheapest_tile(descriptor, context));
  return cost <= 0.05 + 0.02 * size_of(descriptor.dtype);
}

Outcome unpool(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_any_spacing(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (geometry.is_global()) return plan_planes(descriptor, context);
  const Extents pixels = image_extents(geometry);
  if (has_huge_windows_apart(geometry)) {
    return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                      {pixels, contiguous_tile(pixels, share_of_few_windows(descriptor, context))});
  }
  if (const auto declined = check_decoding(descriptor, context)) return *declined;
  if (geometry.pixels() * geometry.inner() > kInt32Max / 2)
    return Declined{"a place needs over 30 bits"};
  if (geometry.inner() > kMostElements) return Declined{"a pixel outgrows a tile"};
  const Extents tile = cheapest_tile(descriptor, context);
  const bool windows_are_large =
      !windows_overlap(geometry) &&
      geometry.pixels() >= (geometry.inner() > 1 ? 48 : 64) * geometry.windows();
  if (tile[kOuter] * geometry.windows() * geometry.inner() > kInt32Max)
    return Declined{"a tile has too many windows"};
  const bool has_rivals = !context.ignores_cost && geometry.is_evenly_spaced();
  if (has_rivals && !windows_are_large && !has_few_terms(descriptor, context) &&
      cost_of(geometry, tile) > cost_of_others(descriptor))
    return Declined{"there are many windows"};
  const int64_t scratch = (volume(tile) + kCacheLine) * number_lane_bytes(descriptor.dtype);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {pixels, tile, scratch});
}

}  // namespace poolfold::cpu::direct
#endif
