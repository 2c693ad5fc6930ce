// Short adaptive windows, each with its own terms: the averages of sequences and their gradient,
// and the averages of channels-last images.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/uneven.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::AdaptiveWalk;

// The lanes hold channels, or D has only one.
template <class T, class D, class Lanes>
HWY_INLINE hn::Vec<D> sum_of(D d, Memory<Stored<T>> source, Range terms, int64_t pitch,
                             Lanes lanes) {
  auto sum = hn::Zero(d);
  for (int64_t i = terms.begin; i < terms.end; ++i)
    sum += Number<T>::read(d, source, i * pitch, lanes);
  return sum;
}

// Only with `kHasRows` may a window have several rows.
template <class T, class D, bool kHasRows>
bool average_windows(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* /*scratch*/) {
  const D d;
  const Axis &height = call.geometry.axes[1], &width = call.geometry.axes[2];
  const int64_t inner = call.geometry.inner(), channels = tile[kInner].size();
  const int64_t pitch = call.x_pitches[kHeight];
  const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
  const Range windows = tile[kWidth];
  const AdaptiveWalk start(width.extent, width.windows, windows.begin);
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    for (int64_t h = tile[kHeight].begin; h < tile[kHeight].end; ++h) {
      const int64_t rows = kHasRows ? height.real_taps(h).size() : 1;
      const auto top =
          x + offset_of({outer, 0, kHasRows ? height.start(h) : 0, 0, tile[kInner].begin},
                        call.x_pitches);
      Stored<T>* out = static_cast<Stored<T>*>(tensors[1]) +
                       offset_of({outer, 0, h, windows.begin, tile[kInner].begin}, call.y_pitches);
      AdaptiveWalk walk = start;
      for (int64_t left = windows.size(); left > 0; --left, out += inner) {
        const Range columns = walk.next();
        const auto divisor = hn::Set(d, static_cast<Wide<T>>(rows * (columns.end - columns.begin)));
        for_each_column(d, channels, [&](int64_t c, auto lanes) POOLFOLD_INLINE {
          auto sum = hn::Zero(d);
          if constexpr (kHasRows) {
            for (int64_t i = columns.begin; i < columns.end; ++i)
              sum += sum_of<T>(d, top + (c + i * inner), {0, rows}, pitch, lanes);
          } else {
            sum = sum_of<T>(d, top + c, columns, inner, lanes);
          }
          Number<T>::write_sum(sum / divisor, d, out + c, lanes);
        });
      }
    }
  }
  return true;
}

// Scratch takes the share of each window over the tile's pixels.
template <class T, class D>
bool spread(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using Sum = Wide<T>;
  const D d;
  const Axis& axis = call.geometry.axes[2];
  const int64_t inner = call.geometry.inner(), channels = tile[kInner].size();
  const int64_t pitch = round_up(channels, kLanes<D>);
  const auto grad = memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)));
  const Range pixels = tile[kWidth], windows = axis.windows_over(pixels);
  const auto shares = memory_of<Sum>(scratch, windows.size() * pitch);
  const AdaptiveWalk first_window(axis.extent, axis.windows, windows.begin);
  const AdaptiveWalk first_pixel(axis.windows, axis.extent, pixels.begin);
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    const int64_t src = offset_of({outer, 0, 0, windows.begin, tile[kInner].begin}, call.y_pitches);
    AdaptiveWalk walk = first_window;
    for (int64_t i = 0; i < windows.size(); ++i) {
      const auto divisor = hn::Set(d, static_cast<Sum>(walk.next().size()));
      for_each_column(d, channels, [&](int64_t c, auto lanes) POOLFOLD_INLINE {
        const auto share = Number<T>::read(d, grad, src + i * inner + c, lanes) / divisor;
        hn::StoreU(share, d, shares.data + i * pitch + c);
      });
    }
    Stored<T>* out = static_cast<Stored<T>*>(tensors[1]) +
                     offset_of({outer, 0, 0, pixels.begin, tile[kInner].begin}, call.x_pitches);
    walk = first_pixel;
    for (int64_t left = pixels.size(); left > 0; --left, out += inner) {
      const Range covers = walk.next();
      const Range terms{covers.begin - windows.begin, covers.end - windows.begin};
      for_each_column(d, channels, [&](int64_t c, auto lanes) POOLFOLD_INLINE {
        Number<T>::write_sum(sum_of<Sum>(d, shares + c, terms, pitch, Whole{}), d, out + c, lanes);
      });
    }
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    using D = typename Number<T>::D;
    using One = hn::CappedTag<Wide<T>, 1>;
    const bool has_channels = descriptor.geometry.inner() > 1;
    if (descriptor.writes_image()) return has_channels ? spread<T, D> : spread<T, One>;
    if (!average::is_sequence(descriptor.geometry)) return average_windows<T, D, true>;
    return has_channels ? average_windows<T, D, false> : average_windows<T, One, false>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

// With more rows the passes cost less. They list the windows of a long row anew for each tile.
int64_t most_rows(const Descriptor& descriptor, const PlanContext& context) {
  if (descriptor.writes_image()) return 3;
  const Axis& width = descriptor.geometry.axes[2];
  // A pass over narrow vectors gains nothing on windows of three or four terms.
  if (Range{3, 5}.contains(width.kernel) && lane_count(context.isa, size_of(descriptor.dtype)) <= 8)
    return kInt64Max;
  const bool is_long = width.windows > 4096;
  if (context.isa == Isa::avx512) return is_long || descriptor.dtype == DType::float64 ? 16 : 8;
  return is_long ? 256 : direct::lanes_of(descriptor, context) / 2;
}

}  // namespace

Outcome uneven(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kTileElements = 2048;
  if (const auto declined = direct::check_lanes(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (width.spacing != Spacing::adaptive || depth.extent > 1 || depth.windows > 1)
    return Declined{"the windows are not uneven ones of a sequence or an image"};
  const bool adjoint = descriptor.writes_image(), has_rows = !is_sequence(geometry);
  if (has_rows && (adjoint || geometry.inner() == 1 || height.kernel > kRadix))
    return Declined{"of images, only short channels-last averages have a kernel"};
  const AxisSum sum(width, adjoint);
  if (sum.most_terms() > kRadix) return Declined{"a sum has over eight terms"};
  const int64_t lanes = direct::lanes_of(descriptor, context);
  if (!context.ignores_cost) {
    if (geometry.inner() == 1 && geometry.outer() > most_rows(descriptor, context))
      return Declined{"there are rows enough to share a pass"};
    if (has_rows && (geometry.taps() > 9 || geometry.inner() < lanes))
      return Declined{"passes over whole rows cost less"};
    if (width.kernel > kRadix) return Declined{"long stretches of pixels have the same terms"};
  }
  const Extents outputs = adjoint ? image_extents(geometry) : pooled_extents(geometry);
  const Extents tile = direct::contiguous_tile(outputs, kTileElements);
  const int64_t shares =
      adjoint ? sum.most_sources(tile[kWidth]) * round_up(tile[kInner], lanes) : 0;
  return direct::plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                            {outputs, tile, shares * int64_t{sizeof(double)}, 3});
}

}  // namespace poolfold::cpu::average
#endif
