// The gradient of averages whose windows lie far apart, which is mostly zeros. A tile is cleared in
// one go, and each window then writes its shares to its own pixels.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/spaced.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// A tile is one stretch of whole pixels, and a pixel fills a vector of D.
template <class T, class D>
bool share_apart(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  const D d;
  const Axes axes = call.geometry.axes;
  const Pitches pitches = call.x_pitches;
  const int64_t channels = call.geometry.inner();
  const auto grad = memory_of<T>(tensors[0], 0);
  auto* const image = static_cast<Stored<T>*>(tensors[1]);
  fill_with_zeros(image + offset_of(corner_of(tile), pitches), volume(extents_of(tile)),
                  call.stays_in_core());
  const auto pixels_of = [&](size_t i, int64_t window) POOLFOLD_INLINE {
    const int64_t start = window * axes[i].stride - axes[i].before;
    return Range{std::max(start, tile[kDepth + i].begin),
                 std::min(start + axes[i].kernel, tile[kDepth + i].end)};
  };
  const bool has_one_factor = is_constant(call.divisor, axes, 2);
  Box rows = tile;
  for (size_t i = 0; i < 3; ++i) rows[kDepth + i] = axes[i].windows_over(tile[kDepth + i]);
  const Range windows = std::exchange(rows[kWidth], {0, 1});
  rows[kInner] = {0, 1};
  for_each_index(rows, [&](const Index& at) HWY_ATTR {
    const Range planes = pixels_of(0, at[kDepth]), lines = pixels_of(1, at[kHeight]);
    const auto terms = grad + offset_of(at, call.y_pitches);
    auto divisor = hn::Zero(d);
    for (int64_t w = windows.begin; w < windows.end; ++w) {
      if (w == windows.begin || !has_one_factor)
        divisor = hn::Set(d, divisor_of<Wide<T>>(call.divisor, axes, {at[kDepth], at[kHeight], w}));
      const Range columns = pixels_of(2, w);
      for_each_whole_vector(d, channels, [&](int64_t c) POOLFOLD_INLINE {
        const auto share =
            Number<T>::rounded(Number<T>::read(d, terms, w * channels + c, Whole{}) / divisor, d);
        for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
          for (int64_t line = lines.begin; line < lines.end; ++line) {
            Stored<T>* const row = image + offset_of({at[kOuter], plane, line, 0, 0}, pitches) + c;
            for (int64_t column = columns.begin; column < columns.end; ++column)
              Number<T>::write(share, d, row + column * channels, Whole{});
          }
        }
      });
    }
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    using D = typename Number<T>::D;
    const int64_t channels = descriptor.geometry.inner();
    if (channels >= kLanes<D>) return share_apart<T, D>;
    if (channels >= 4) return share_apart<T, hn::CappedTag<Wide<T>, 4>>;
    return share_apart<T, hn::CappedTag<Wide<T>, 1>>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

// With under four channels, each takes its own store. On wide pixels `disjoint` writes only once.
double most_visits(const Descriptor& descriptor) {
  const int64_t inner = descriptor.geometry.inner();
  if (inner == 1) return 0.03;
  return inner >= 4 && descriptor.pixel_bytes() <= 192 ? 0.3 : 0.1;
}

}  // namespace

Outcome spaced(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kTileBytes = 128 << 10;
  if (const auto declined = direct::check_vectors(given, context)) return *declined;
  Descriptor descriptor = given;
  const Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  if (const auto declined = check_disjoint(geometry)) return *declined;
  if (!context.ignores_cost && direct::visits_per_element(geometry) > most_visits(descriptor))
    return Declined{"the windows are close"};
  const Extents pixels = image_extents(geometry);
  const int64_t most = std::min(direct::fair_share(descriptor, context, volume(pixels)),
                                kTileBytes / size_of(descriptor.dtype));
  return direct::plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {pixels, direct::contiguous_tile(pixels, std::max(most, geometry.inner()))});
}

}  // namespace poolfold::cpu::average
#endif
