// The average of whole planes that are small, and the gradient for whole planes of any size,
// unless their pixels are wide enough for `disjoint`.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/global.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T, bool kHasDepth, bool kIsLarge>
bool average_planes(const Call& call, const Pointers& tensors, const Box& tile,
                    std::byte* /*scratch*/) {
  using Planes = SmallPlanes<T, kHasDepth, kIsLarge>;
  constexpr int64_t kN = Planes::kN;
  const typename Planes::D d;
  const Axes& axes = call.geometry.axes;
  const int64_t pixels = call.geometry.pixels();
  const Planes planes{kHasDepth ? axes[0].extent : 1, axes[1].extent, axes[2].extent, pixels};
  const auto x = memory_of<T>(tensors[0], call.geometry.outer() * pixels);
  const auto divisor = hn::Set(d, divisor_of<Wide<T>>(call.divisor, axes, {}));
  for (int64_t first = tile[kOuter].begin; first < tile[kOuter].end; first += kN) {
    const int64_t count = std::min(kN, tile[kOuter].end - first);
    const auto sums = planes.sums(x + first * pixels, count, x.data + (first + 2 * kN) * pixels);
    with_lanes(d, count, [&](auto lanes) POOLFOLD_INLINE {
      Number<T>::write_sum(sums / divisor, d, static_cast<Stored<T>*>(tensors[1]) + first, lanes);
    });
  }
  return true;
}

// A vector of planes is as many vectors as a plane has pixels, each a shuffle of the planes'
// shares.
template <class T>
bool fill_small_planes(const Call& call, const Pointers& tensors, const Box& tile,
                       std::byte* scratch) {
  using D = typename Number<T>::D;
  constexpr int64_t kN = kLanes<D>;
  const D d;
  const int64_t pixels = call.geometry.pixels();
  auto* const planes_of = reinterpret_cast<hwy::MakeSigned<Wide<T>>*>(scratch);
  for (int64_t i = 0; i < kN; ++i) std::fill_n(planes_of + i * pixels, pixels, i);
  const auto grad = memory_of<T>(tensors[0], call.geometry.outer());
  const auto divisor = hn::Set(d, divisor_of<Wide<T>>(call.divisor, call.geometry.axes, {}));
  for (int64_t first = tile[kOuter].begin; first < tile[kOuter].end; first += kN) {
    const int64_t planes = std::min(kN, tile[kOuter].end - first);
    Stored<T>* const out = static_cast<Stored<T>*>(tensors[1]) + first * pixels;
    auto shares = divisor;
    with_lanes(d, planes, [&](auto lanes) POOLFOLD_INLINE {
      shares = Number<T>::read(d, grad, first, lanes) / divisor;
    });
    for_each_column(d, planes * pixels, [&](int64_t x, auto lanes) POOLFOLD_INLINE {
      Number<T>::write_sum(hn::TableLookupLanes(shares, hn::SetTableIndices(d, planes_of + x)), d,
                           out + x, lanes);
    });
  }
  return true;
}

// The tile's width counts all pixels of a plane.
template <class T>
bool fill_planes(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  using D = typename Number<T>::D;
  const D d;
  const Geometry& geometry = call.geometry;
  const int64_t inner = geometry.inner(), plane = geometry.pixels() * inner;
  const int64_t pixels = tile[kWidth].size(), channels = tile[kInner].size();
  const auto grad = memory_of<T>(tensors[0], geometry.outer() * inner);
  const auto divisor = divisor_of<Wide<T>>(call.divisor, geometry.axes, {});
  auto* out = static_cast<Stored<T>*>(tensors[1]) + tile[kWidth].begin * inner + tile[kInner].begin;
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    if (inner == 1) {
      const auto share =
          hn::Set(d, static_cast<Wide<T>>(static_cast<const T*>(tensors[0])[outer]) / divisor);
      for_each_column(d, pixels, [&](int64_t x, auto lanes) POOLFOLD_INLINE {
        Number<T>::write_sum(share, d, out + outer * plane + x, lanes);
      });
      continue;
    }
    Stored<T>* const first = out + outer * plane;
    for_each_column(d, channels, [&](int64_t c, auto lanes) POOLFOLD_INLINE {
      const auto share = Number<T>::read(d, grad, outer * inner + tile[kInner].begin + c, lanes) /
                         hn::Set(d, divisor);
      Number<T>::write_sum(share, d, first + c, lanes);
    });
    // Whole pixels are copied in stretches that double, while their source fits the cache.
    for (int64_t done = 1, count = 1; done < pixels; done += count) {
      if (channels == inner && done * inner <= 1024) count = done;
      count = std::min(count, pixels - done);
      std::memcpy(first + done * inner, first, count * channels * sizeof(T));
    }
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    const Geometry& geometry = descriptor.geometry;
    if (descriptor.writes_image())
      return average::has_small_planes(geometry) ? fill_small_planes<T> : fill_planes<T>;
    const auto& [depth, height, width] = geometry.axes;
    const bool is_large = std::max(height.extent, width.extent) > kRadix;
    if (is_large) return average_planes<T, false, true>;
    return depth.extent > 1 ? average_planes<T, true, false> : average_planes<T, false, false>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

// `disjoint` pays for each row and each pixel, which shows while the result stays cached.
bool gains_from_stretches(const Descriptor& descriptor, const PlanContext& context) {
  const int64_t widest = descriptor.geometry.pixels() <= 128 ? 512 : 192;
  return descriptor.pixel_bytes() <= widest && context.residence != Residence::memory;
}

}  // namespace

Outcome global(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = direct::check_lanes(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (!geometry.is_global()) return Declined{"a window is not the whole plane"};
  const auto& [depth, height, width] = geometry.axes;
  const int64_t lanes = direct::lanes_of(descriptor, context);
  const bool adjoint = descriptor.writes_image();
  if (adjoint && !context.ignores_cost && !gains_from_stretches(descriptor, context) &&
      copies_pixels_quickly(descriptor, context) && !check_vector_geometry(descriptor))
    return Declined{"`disjoint` writes such pixels faster"};
  if (!adjoint) {
    if (geometry.inner() > 1 || depth.extent > kRadix ||
        std::max(height.extent, width.extent) > (depth.extent > 1 ? kRadix : kTwoLevels)) {
      return Declined{"a plane is not a few short rows"};
    }
    const bool widens_short_rows =
        size_of(descriptor.dtype) == 2 && width.extent < lanes && lanes <= kRadix;
    const int64_t most_pixels = widens_short_rows || depth.extent > 1 ? 512 : 256;
    if (!context.ignores_cost && geometry.pixels() > most_pixels)
      return Declined{"a plane is large"};
  }
  const bool by_vectors = !adjoint || has_small_planes(geometry);  // of planes
  const Extents extents = {geometry.outer(), 1, 1, by_vectors ? 1 : geometry.pixels(),
                           geometry.inner()};
  Extents tile =
      direct::contiguous_tile(extents, direct::fair_share(descriptor, context, volume(extents)));
  if (by_vectors) tile[kOuter] = round_up(tile[kOuter], lanes);
  return direct::plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {extents, tile, adjoint && by_vectors ? geometry.pixels() * kCacheLine : 0});
}

}  // namespace poolfold::cpu::average
#endif
