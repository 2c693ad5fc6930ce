// Short adaptive windows, each with its own terms: the averages of sequences and of channels-last
// images, and their gradients.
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

// Writes a pixel's sums of `runs` runs, each of `count` terms that lie `pitch` apart. The lanes
// hold channels, or D has only one.
template <class T, class Source, class D, class RunAt, class Finish>
HWY_INLINE void write_sums(D d, int64_t channels, int64_t runs, RunAt run_at, int64_t count,
                           int64_t pitch, Finish finish, Stored<T>* out) {
  const auto write = [&](int64_t c, auto vectors, auto lanes) POOLFOLD_INLINE {
    constexpr int64_t kVectors = decltype(vectors)::value;
    hn::Vec<D> sums[kVectors], run[kVectors];
    POOLFOLD_EACH_BELOW(v, kVectors) sums[v] = hn::Zero(d);
    for (int64_t i = 0; i < runs; ++i) {
      auto terms = run_at(i) + c;
      POOLFOLD_EACH_BELOW(v, kVectors)
        run[v] = Number<Source>::read(d, terms, v * kLanes<D>, lanes);
      for (int64_t left = count; --left > 0;) {
        terms = terms + pitch;
        POOLFOLD_EACH_BELOW(v, kVectors)
          run[v] += Number<Source>::read(d, terms, v * kLanes<D>, lanes);
      }
      POOLFOLD_EACH_BELOW(v, kVectors) sums[v] += run[v];
    }
    POOLFOLD_EACH_BELOW(v, kVectors)
      Number<T>::write_sum(finish(sums[v]), d, out + c + v * kLanes<D>, lanes);
  };
  if constexpr (kLanes<D> == 1) return write(0, std::integral_constant<int64_t, 1>(), Whole{});
  int64_t c = 0;
  for (; c + kBlock * kLanes<D> <= channels; c += kBlock * kLanes<D>)
    write(c, std::integral_constant<int64_t, kBlock>(), Whole{});
  for_each_column(d, channels - c, [&](int64_t rest, auto lanes) POOLFOLD_INLINE {
    write(c + rest, std::integral_constant<int64_t, 1>(), lanes);
  });
}

// Calls `f(divide)`. A product costs less, and by a power of two it is the quotient.
template <class D, class F>
HWY_INLINE void with_divisor(D d, int64_t count, F f) {
  const auto divisor = hn::Set(d, static_cast<hn::TFromD<D>>(count));
  if (kLanes<D> == 1 || (count & (count - 1)) != 0)
    return f([&](hn::Vec<D> sum) POOLFOLD_INLINE { return sum / divisor; });
  const auto scale = hn::Set(d, 1) / divisor;
  f([&](hn::Vec<D> sum) POOLFOLD_INLINE { return sum * scale; });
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
        const int64_t count = columns.end - columns.begin;
        const auto column = [&](int64_t i) { return top + (columns.begin + i) * inner; };
        with_divisor(d, rows * count, [&](auto divide) POOLFOLD_INLINE {
          if (kHasRows)
            return write_sums<T, T>(d, channels, count, column, rows, pitch, divide, out);
          write_sums<T, T>(d, channels, 1, column, count, inner, divide, out);
        });
      }
    }
  }
  return true;
}

// Scratch takes the share of each window over a row of the tile's pixels, in a ring of rows.
template <class T, class D, bool kHasRows>
bool spread(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using Sum = Wide<T>;
  const D d;
  const Axis &height = call.geometry.axes[1], &width = call.geometry.axes[2];
  const int64_t inner = call.geometry.inner(), channels = tile[kInner].size();
  const int64_t pitch = round_up(channels, kLanes<D>);
  const auto grad = memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)));
  const Range pixels = tile[kWidth], windows = width.windows_over(pixels);
  const int64_t line = windows.size() * pitch;
  const int64_t ring = kHasRows ? AxisSum(height, true).most_terms() : 1;
  const auto shares = memory_of<Sum>(scratch, ring * line);
  const AdaptiveWalk first_window(width.extent, width.windows, windows.begin);
  const AdaptiveWalk first_pixel(width.windows, width.extent, pixels.begin);
  const auto share_row = [&](int64_t outer, int64_t row) POOLFOLD_INLINE {
    const int64_t rows = kHasRows ? height.real_taps(row).size() : 1;
    auto terms =
        grad + offset_of({outer, 0, row, windows.begin, tile[kInner].begin}, call.y_pitches);
    Sum* to = shares.data + row % ring * line;
    AdaptiveWalk walk = first_window;
    for (int64_t left = windows.size(); left > 0; --left, terms = terms + inner, to += pitch) {
      with_divisor(d, rows * walk.next().size(), [&](auto divide) POOLFOLD_INLINE {
        for_each_column(d, channels, [&](int64_t c, auto lanes) POOLFOLD_INLINE {
          hn::StoreU(divide(Number<T>::read(d, terms, c, lanes)), d, to + c);
        });
      });
    }
  };
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    for (int64_t h = tile[kHeight].begin, shared = 0; h < tile[kHeight].end; ++h) {
      const Range rows = kHasRows ? height.windows_over({h, h + 1}) : Range{0, 1};
      for (shared = std::max(shared, rows.begin); shared < rows.end; ++shared)
        share_row(outer, shared);
      const int64_t count = rows.size();
      int64_t lines[kRadix] = {};
      for (int64_t i = 0; i < count; ++i) lines[i] = (rows.begin + i) % ring * line;
      Stored<T>* out = static_cast<Stored<T>*>(tensors[1]) +
                       offset_of({outer, 0, h, pixels.begin, tile[kInner].begin}, call.x_pitches);
      AdaptiveWalk walk = first_pixel;
      for (int64_t left = pixels.size(); left > 0; --left, out += inner) {
        const Range covers = walk.next();
        const auto first = shares + (covers.begin - windows.begin) * pitch;
        write_sums<T, Sum>(
            d, channels, count, [&](int64_t i) { return first + lines[i]; },
            covers.end - covers.begin, pitch, [](hn::Vec<D> sum) POOLFOLD_INLINE { return sum; },
            out);
      }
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
    const bool adjoint = descriptor.writes_image();
    if (!direct::is_sequence(descriptor.geometry))
      return adjoint ? spread<T, D, true> : average_windows<T, D, true>;
    if (adjoint) return has_channels ? spread<T, D, false> : spread<T, One, false>;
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
  const Axis& width = descriptor.geometry.axes[2];
  if (descriptor.writes_image()) return AxisSum(width, true).period().outputs > 4096 ? 10 : 3;
  // A pass over narrow vectors gains nothing on windows of three or four terms.
  if (Range{3, 5}.contains(width.kernel) && lane_count(context.isa, size_of(descriptor.dtype)) <= 8)
    return kInt64Max;
  const bool is_long = width.windows > 4096;
  if (context.isa == Isa::avx512) return is_long || descriptor.dtype == DType::float64 ? 16 : 8;
  return is_long ? 256 : direct::lanes_of(descriptor, context) / 2;
}

}  // namespace

Outcome uneven(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kTileElements = 2048, kTileRows = 32;
  if (const auto declined = direct::check_lanes(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (width.spacing != Spacing::adaptive || depth.extent > 1 || depth.windows > 1)
    return Declined{"the windows are not uneven ones of a sequence or an image"};
  const bool adjoint = descriptor.writes_image(), has_rows = !direct::is_sequence(geometry);
  if (has_rows && (geometry.inner() == 1 || std::max(height.kernel, width.kernel) > kRadix))
    return Declined{"of images, only short channels-last windows have a kernel"};
  const AxisSum sum(width, adjoint);
  const int64_t rows = AxisSum(height, adjoint).most_terms();
  if (std::max(rows, sum.most_terms()) > kRadix) return Declined{"a sum has over eight terms"};
  const int64_t lanes = direct::lanes_of(descriptor, context);
  if (!context.ignores_cost) {
    if (geometry.inner() == 1 && geometry.outer() > most_rows(descriptor, context))
      return Declined{"there are rows enough to share a pass"};
    const int64_t most_taps = adjoint || geometry.inner() >= 256 ? 36 : 64;
    if (has_rows && (geometry.taps() > most_taps || geometry.inner() < lanes))
      return Declined{"passes over whole rows cost less"};
    if (has_rows && !adjoint && geometry.taps() > 9 && geometry.inner() >= 384)
      return Declined{"`channels` goes along such wide pixels in the order of memory"};
    if (width.kernel > kRadix) return Declined{"long stretches of pixels have the same terms"};
  }
  const Extents outputs = adjoint ? image_extents(geometry) : pooled_extents(geometry);
  Extents tile = direct::contiguous_tile(outputs, kTileElements);
  // Each tile divides the windows over its first row anew.
  if (adjoint && has_rows)
    tile[kHeight] = std::max(tile[kHeight], direct::even_part(height.extent, kTileRows));
  const int64_t shares =
      adjoint ? rows * sum.most_sources(tile[kWidth]) * round_up(tile[kInner], lanes) : 0;
  return direct::plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                            {outputs, tile, shares * int64_t{sizeof(double)}, 3});
}

}  // namespace poolfold::cpu::average
#endif
