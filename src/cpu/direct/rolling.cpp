// Max pooling with stride 1 and a small kernel, in one pass.
//
// Four rows of windows roll along the width together. Each step reduces the depth and the height of
// one new column, and the width is a few stages of `max(v, an earlier v)`, held in registers.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/rolling.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/lines.hpp"
#include "cpu/direct/strips.hpp"
#include "cpu/direct/widths-inl.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Line;

// Four rows of windows, as offsets in a plane. The nearest real row stands in for padding, and the
// last row of windows for those past it.
struct Band {
  int64_t src[direct::kTallestRolling + 3];
  int64_t dst[4];
  bool is_first;  // Otherwise an earlier band looks for NaNs in all but the last four rows.
};

// The real planes under one plane of windows.
struct Planes {
  int64_t src, count, pitch, dst;
  bool only_last_is_new = false;  // An earlier plane of windows has read the other planes.
};

// Fetches memory in order, a band ahead, whichever way the band itself is gone through.
template <class T>
struct BandPrefetcher {
  const Stored<T>*src, *dst;
  bool is_on;

  HWY_INLINE void advance(int64_t elements, bool writes_through_cache) {
    if (!is_on) return;
    prefetch_next(src, elements);
    if (writes_through_cache) prefetch_next(dst, elements);
    src += elements;
    dst += elements;
  }
};

// The maxima of one vector in each of a band's four rows. `read(plane + row)` gives a vector.
template <int64_t kRows, class D, class Read>
HWY_INLINE void pool_column(const Band& band, int64_t first, const Planes& planes, Read read,
                            Poison<D>& poison, hn::Vec<D> (&best)[4]) {
  hn::Vec<D> rows[kRows + 3];
  POOLFOLD_EACH_BELOW(i, kRows + 3) rows[i] = read(first, band.src[i]);
  poison.add(rows);
  for (int64_t plane = 1; plane < planes.count; ++plane) {
    first += planes.pitch;
    hn::Vec<D> next[kRows + 3];
    POOLFOLD_EACH_BELOW(i, kRows + 3) next[i] = read(first, band.src[i]);
    poison.add(next);
    POOLFOLD_EACH_BELOW(i, kRows + 3) rows[i] = hn::Max(rows[i], next[i]);
  }
  Winner<D, false> winners[4]{};
  pool_quad(
      kRows + 3, [&](int64_t i) POOLFOLD_INLINE { return Winner<D, false>{rows[i]}; }, winners);
  POOLFOLD_EACH(i) best[i] = winners[i].value;
}

// `pool_column` in fewer registers. It looks for NaNs only in the last four rows of the last plane.
// Earlier bands and planes of windows cover the rest, as a NaN in any tile fails the whole call.
template <int64_t kRows, int64_t kPlanes, class D>
HWY_INLINE void pool_few_planes(const Band& band, const hn::TFromD<D>* const* planes,
                                Poison<D>& poison, hn::Vec<D> (&best)[4]) {
  Winner<D, false> winners[4]{};
  Poison<D> own{hn::Zero(D())};
  const auto fetch = [&](int64_t i) POOLFOLD_INLINE {
    auto row = in_register(hn::LoadU(D(), planes[kPlanes - 1] + band.src[i]));
    if (i >= kRows - 1) own.add(row);
    own.sum = in_register(own.sum);
    POOLFOLD_EACH_BELOW(plane, kPlanes - 1)
      row = hn::Max(row, hn::LoadU(D(), planes[plane] + band.src[i]));
    return Winner<D, false>{row};
  };
  pool_quad(kRows + 3, fetch, winners);
  poison.add(own.sum);
  POOLFOLD_EACH(i) best[i] = winners[i].value;
}

template <class T>
struct Rolling {
  using D = typename Number<T>::D;
  Memory<Stored<T>> x;
  Stored<T>* y;
  Axis width;
  int64_t channels;
  Range windows;  // of the width
  bool streams;
};

// Lanes hold channels, so an earlier column is an earlier vector.
template <class T, int64_t kKernel>
class ChannelRoller : Rolling<T> {
  using D = typename Number<T>::D;

 public:
  ChannelRoller(const Rolling<T>& rolling, std::byte* /*scratch*/) : Rolling<T>(rolling) {}

  HWY_NOINLINE bool pool(const Band& given, Planes planes, BandPrefetcher<T> prefetcher) const {
    const D d;
    const Band band = given;
    const Rolling<T> self = *this;  // No store can change a copy, so it stays in registers.
    const int64_t step = self.width.dilation * self.channels;
    const auto read = [&](int64_t column, int64_t row) POOLFOLD_INLINE {
      return Number<T>::read(d, self.x + column, row, Whole{});
    };
    Poison<D> poison{hn::Zero(d)};
    const int64_t phases = std::min(self.width.dilation, self.windows.size());
    for (int64_t first = self.windows.begin; first < self.windows.begin + phases; ++first) {
      const Line line(self.width, first, self.windows.end);
      for (int64_t lane = 0; lane < self.channels; lane += kLanes<D>) {
        const int64_t channel = std::min(lane, self.channels - kLanes<D>);
        int64_t src = planes.src + line.first_element * self.channels + channel;
        const int64_t last_src = src + (line.elements - 1) * step;
        Stored<T>* dst = self.y + planes.dst + first * self.channels + channel;
        hn::Vec<D> earlier[4][kKernel - 1];
        POOLFOLD_EACH(i)
          POOLFOLD_EACH_BELOW(j, kKernel - 1) earlier[i][j] = identity<Max>(d);
        for (int64_t window = line.lead - (kKernel - 1); window < line.windows; ++window) {
          hn::Vec<D> best[4];
          pool_column<kKernel>(band, src, planes, read, poison, best);
          src = std::min(src + step, last_src);
          // `earlier[i][j]` is the maximum of the j + 1 columns before this one.
          POOLFOLD_EACH(i) {
            const auto column = best[i];
            best[i] = hn::Max(column, earlier[i][kKernel - 2]);
            POOLFOLD_EACH_BELOW(j, kKernel - 2)
              earlier[i][kKernel - 2 - j] = hn::Max(column, earlier[i][kKernel - 3 - j]);
            earlier[i][0] = column;
          }
          if (window < 0) continue;
          prefetcher.advance(4 * kLanes<D>, !self.streams);
          if (self.streams) {
            POOLFOLD_EACH(i) Number<T>::write(best[3 - i], d, dst + band.dst[3 - i], Streamed{});
          } else {
            POOLFOLD_EACH(i) Number<T>::write(best[3 - i], d, dst + band.dst[3 - i], Whole{});
          }
          dst += step;
        }
      }
    }
    return !poison.is_nan();
  }
};

// Lanes hold adjacent elements of a row, so an earlier column is a shift away. `Width` is one of
// widths-inl.hpp.
template <class T, int64_t kRows, class Width>
class RowRoller : Rolling<T> {
  using D = typename Number<T>::D;

  struct Step {
    Clip<D> loaded, stored;
  };
  static_assert(sizeof(Step) <= direct::kRollingStepBytes);

 public:
  HWY_INLINE RowRoller(const Rolling<T>& rolling, std::byte* scratch)
      : Rolling<T>(rolling),
        width_(rolling.width, rolling.channels),
        steps_(reinterpret_cast<Step*>(scratch)) {
    const Axis& axis = rolling.width;
    const int64_t inner = rolling.channels;
    const int64_t first = rolling.windows.begin * inner, end = rolling.windows.end * inner;
    lag_ = (axis.span() - 1 - axis.before) * inner;
    first_column_ = std::max<int64_t>(0, first - axis.before * inner);
    // Only AVX-512 can store the upper lanes of a vector alone.
    if (kIsa != Isa::avx512)
      first_column_ = first + lag_ - round_up(first + lag_ - first_column_, kLanes<D>);
    for (int64_t column = first_column_; column - lag_ < end; column += kLanes<D>) {
      steps_[count_++] = {Clip<D>(column, axis.extent * inner),
                          Clip<D>(column - lag_ - first, end - first)};
    }
  }

  HWY_INLINE bool pool(const Band& band, const Planes& planes, BandPrefetcher<T> prefetcher) const {
    const int64_t first = planes.src + first_column_;
    const int64_t end =
        first + (planes.count - 1) * planes.pitch + band.src[kRows + 2] + count_ * kLanes<D>;
    const bool in_tensor = first + band.src[0] >= 0 && end <= this->x.end - this->x.data;
    if (HWY_UNLIKELY(!in_tensor)) return roll<false, kAnyPlanes>(band, planes, prefetcher);
    if (!band.is_first && planes.count == 1) return roll<true, 1>(band, planes, prefetcher);
    if constexpr (kRows == 3) {
      if (!band.is_first && planes.count <= 3 && planes.only_last_is_new)
        return roll<true, 3>(band, planes, prefetcher);
    }
    return roll<true, kAnyPlanes>(band, planes, prefetcher);
  }

 private:
  static constexpr int64_t kAnyPlanes = 0;

  // Within the tensor, lanes past the end of a row are loaded like any others and dropped later.
  template <bool kInTensor, int64_t kPlanes>
  HWY_NOINLINE bool roll(const Band& band, const Planes& planes,
                         BandPrefetcher<T> prefetcher) const {
    const D d;
    const auto input = this->x;
    const auto lowest = identity<Max>(d);
    int64_t src = planes.src + first_column_;
    Stored<T>* dst = this->y + (planes.dst + first_column_ - lag_);
    Poison<D> poison{hn::Zero(d)};
    hn::Vec<D> earlier[4][Width::kStages];
    POOLFOLD_EACH(i)
      POOLFOLD_EACH_BELOW(stage, Width::kStages) earlier[i][stage] = lowest;
    [[maybe_unused]] const T* columns[kPlanes + 1];  // The last real plane stands in for padding.
    POOLFOLD_EACH_BELOW(i, kPlanes)
      columns[i] = input.data + src + std::min(i, planes.count - 1) * planes.pitch;
    for (const Step *step = steps_, *last = step + count_; step != last; ++step) {
      [[maybe_unused]] const auto read = [&](int64_t column, int64_t row) POOLFOLD_INLINE {
        if constexpr (kInTensor) return Number<T>::read(d, input + column, row, Whole{});
        return read_at_an_end(column + row, step->loaded);
      };
      hn::Vec<D> best[4];
      if constexpr (kPlanes == kAnyPlanes) {
        pool_column<kRows>(band, src, planes, read, poison, best);
      } else {
        pool_few_planes<kRows, kPlanes>(band, columns, poison, best);
        POOLFOLD_EACH_BELOW(i, kPlanes) {
          columns[i] += kLanes<D>;
          asm("" : "+r"(columns[i]));  // The planes share the rows' offsets.
        }
      }
      prefetcher.advance(4 * kLanes<D>, true);
      if (!step->loaded.is_whole) {
        POOLFOLD_EACH(i) best[i] = hn::IfThenElse(step->loaded.mask, best[i], lowest);
      }
      POOLFOLD_EACH_BELOW(stage, Width::kStages)
        POOLFOLD_EACH(i) best[i] = width_.widen(stage, earlier[i][stage], best[i]);
      with_lanes(d, step->stored, [&](auto lanes) POOLFOLD_INLINE {
        POOLFOLD_EACH(i) Number<T>::write(best[3 - i], d, dst + band.dst[3 - i], lanes);
      });
      src += kLanes<D>;
      dst += kLanes<D>;
    }
    return !poison.is_nan();
  }

  HWY_NOINLINE hn::Vec<D> read_at_an_end(int64_t at, const Clip<D>& clip) const {
    return read_clipped_as_zeros<T>(D(), this->x, at, clip);
  }

  Width width_;
  Step* steps_;
  int64_t count_ = 0;
  int64_t first_column_;
  int64_t lag_;  // from the element of y to the last element of its window in x
};

// Reduces a deep window's planes for up to four planes of windows, which share most of them. The
// results are `pitch` apart. False on a NaN.
template <class T>
HWY_NOINLINE bool pool_depth(Memory<T> x, const direct::Quad& planes, int64_t count, T* to,
                             int64_t pitch) {
  using D = typename Number<T>::D;
  const D d;
  Poison<D> poison{hn::Zero(d)};
  constexpr int64_t kLine = kCacheLine / sizeof(T);
  const auto pool_vector = [&](int64_t at, auto lanes) POOLFOLD_INLINE {
    Poison<D> own{hn::Zero(d)};
    Winner<D, false> best[4]{};
    const auto from = x + at;
    const auto fetch = [&](int64_t i) POOLFOLD_INLINE {
      const auto value = in_register(load(d, from, planes.at[i], lanes));
      own.add(value);
      return Winner<D, false>{value};
    };
    pool_quad(planes.count, fetch, best);
    poison.add(own.sum);
    POOLFOLD_EACH(i) hn::Store(best[i].value, d, to + i * pitch + at);
  };
  int64_t at = 0;
  for (; at + kLine <= count; at += kLine) {
    POOLFOLD_EACH_BELOW(v, kLine / kLanes<D>) pool_vector(at + v * kLanes<D>, Whole{});
  }
  for (; at < count; at += kLanes<D>)
    with_lanes(d, count - at, [&](auto lanes) POOLFOLD_INLINE { pool_vector(at, lanes); });
  // A roller loads past the end of a row, and must find no NaN there.
  POOLFOLD_EACH(i) std::fill(to + i * pitch + count, to + (i + 1) * pitch, T{0});
  return !poison.is_nan();
}

template <class T, class Roller>
HWY_NOINLINE bool roll_plane(const Call& call, const Roller& roller, const Band* first,
                             const Band* last, const Planes& planes, BandPrefetcher<T> prefetcher) {
  for (const Band* band = first; band != last; ++band) {
    if (!roller.pool(*band, planes, prefetcher)) return false;
    prefetcher.src += 4 * call.x_pitches[kHeight];
    prefetcher.dst += 4 * call.y_pitches[kHeight];
  }
  return true;
}

template <class T, class Roller>
bool roll(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const Geometry& geometry = call.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const auto x = memory_of<T>(tensors[0], volume(image_extents(geometry)));
  // A deep window rolls over the maxima of its planes, which scratch holds for the tile's rows.
  const bool is_deep = direct::is_deep(geometry);
  const Range held = height.elements_under(tile[kHeight]);
  const int64_t held_size = held.size() * call.x_pitches[kHeight];
  const int64_t held_pitch = direct::held_plane_pitch(held_size);
  constexpr int64_t kMargin = kCacheLine / sizeof(T);  // A roller may start before its row.
  const auto maxima = memory_of<T>(scratch + direct::kMostRollingSteps * direct::kRollingStepBytes,
                                   kMargin + 4 * held_pitch);
  if (is_deep) std::fill_n(maxima.data, kMargin, T{0});
  // Rows are written in turn, and parts of a cache line would each go to memory alone.
  const bool streams = kIsa == Isa::avx512 && call.streams_pixels();
  const Rolling<T> rolling{is_deep ? maxima : x,
                           static_cast<Stored<T>*>(tensors[1]),
                           width,
                           geometry.inner(),
                           tile[kWidth],
                           streams};
  const Roller roller(rolling, scratch);

  Band bands[direct::kMostRollingRows / 4 + direct::kMostRollingDilation];
  Band* last = bands;
  const int64_t src_row = call.x_pitches[kHeight], dst_row = call.y_pitches[kHeight];
  const Range rows = tile[kHeight];
  for (int64_t group = rows.begin; group < rows.end; group += 4 * height.dilation) {
    for (int64_t first = group; first < std::min(group + height.dilation, rows.end); ++first) {
      const Line line(height, first, std::min(rows.end, group + 4 * height.dilation));
      for (int64_t i = 0; i < height.kernel + 3; ++i)
        last->src[i] = (line.first_element + line.nearest(i) * height.dilation) * src_row;
      POOLFOLD_EACH(i)
        last->dst[i] = (first + std::min(i, line.windows - 1) * height.dilation) * dst_row;
      last->is_first = first < height.dilation;
      ++last;
    }
  }

  constexpr int64_t kLeastDistance = 2048 / sizeof(T);
  const int64_t src_ahead = is_deep ? height.before * src_row
                                    : (height.span() - 1) * src_row +
                                          std::max(4 * height.dilation * src_row, kLeastDistance);
  const int64_t dst_ahead = std::max(4 * height.dilation * dst_row, kLeastDistance);
  const int64_t left = tile[kWidth].begin * geometry.inner();
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    for (int64_t d = tile[kDepth].begin; d < tile[kDepth].end; ++d) {
      const int64_t entry = outer * call.x_pitches[kOuter], turn = (d - tile[kDepth].begin) % 4;
      const int64_t dst = outer * call.y_pitches[kOuter] + d * call.y_pitches[kDepth];
      if (is_deep && turn == 0) {
        const Line line(depth, d, std::min(d + 4, tile[kDepth].end));
        const direct::Quad quad(line, 0, [&](int64_t plane) {
          return (line.first_element + plane) * call.x_pitches[kDepth];
        });
        if (!pool_depth(x + (entry + held.begin * src_row), quad, held_size, maxima.data + kMargin,
                        held_pitch))
          return false;
      }
      const Range taps = depth.real_taps(d);
      const int64_t pitch = depth.dilation * call.x_pitches[kDepth];
      const int64_t src = entry + depth.start(d) * call.x_pitches[kDepth] + taps.begin * pitch;
      const Planes planes =
          is_deep ? Planes{kMargin + turn * held_pitch - held.begin * src_row, 1, 0, dst}
                  : Planes{src, taps.size(), pitch, dst, d >= depth.dilation};
      // The next plane, or with a deep window one of the next four, is new to the cache.
      const int64_t newest =
          entry + (depth.start(d) + depth.span() + (is_deep ? 3 : -1)) * call.x_pitches[kDepth];
      const BandPrefetcher<T> prefetcher{
          x.data + (newest + (rows.begin - height.before) * src_row + src_ahead + left),
          rolling.y + (dst + rows.begin * dst_row + dst_ahead + left), call.prefetches};
      if (!roll_plane(call, roller, bands, last, planes, prefetcher)) return false;
    }
  }
  return true;
}

template <int64_t kRows>
direct::Kernel row_roller([[maybe_unused]] const Axis& width, [[maybe_unused]] int64_t channels) {
#if HWY_TARGET == HWY_AVX2
  const int64_t pitch = width.dilation * channels;
  if (width.kernel == kRows && pitch == 1)
    return roll<float, RowRoller<float, kRows, FixedWidth<kRows, 1>>>;
  if (kRows == 3 && width.kernel == 3 && pitch == 2)
    return roll<float, RowRoller<float, 3, FixedWidth<3, 2>>>;
#endif
  return roll<float, RowRoller<float, kRows, AnyWidth<direct::doublings(kRows)>>>;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const int64_t channels = descriptor.geometry.inner();
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    constexpr int64_t kCount = kLanes<typename Number<T>::D>;
    const Axis& rows = descriptor.geometry.axes[1];
    const Axis& columns = descriptor.geometry.axes[2];
    if constexpr (std::is_same_v<T, float>) {
      const int64_t stages = direct::doublings(columns.kernel);
      const int64_t longest_delay = (columns.kernel + 1) / 2 * columns.dilation * channels;
      if (channels >= kCount && rows.kernel == columns.kernel) {
        if (rows.kernel == 3) return roll<T, ChannelRoller<T, 3>>;
        if (rows.kernel == 5) return roll<T, ChannelRoller<T, 5>>;
      } else if (longest_delay <= kCount && stages <= direct::doublings(rows.kernel)) {
        if (rows.kernel == 3) return row_roller<3>(columns, channels);
        if (rows.kernel == 5) return row_roller<5>(columns, channels);
        if (rows.kernel == 7) return row_roller<7>(columns, channels);
        if (rows.kernel == 9) return row_roller<9>(columns, channels);
      }
    }
    return nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome rolling(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  if (descriptor.codes != Codes::none) return Declined{"the call has codes"};
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (height.stride > 1 || width.stride > 1 || depth.stride > 1)
    return Declined{"a stride is above 1"};
  const bool deep = is_deep(geometry);
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr || (depth.kernel > 5 && !deep) || height.dilation > kMostRollingDilation)
    return Declined{"no kernel has this window and type"};
  if (const auto declined = check_sliding_cost(descriptor, context)) return *declined;
  if (!context.ignores_cost && crowds_cache_sets(descriptor))
    return Declined{"a row's vectors would share a set of the cache"};
  const int64_t lanes = lanes_of(descriptor, context);
  const bool has_registers =
      context.isa == Isa::avx512 || (context.isa == Isa::avx2 && has_plain_squares(descriptor));
  if (!context.ignores_cost && !has_registers && !deep && geometry.inner() == 1 &&
      width.kernel > (width.windows < 2 * lanes ? 5 : 7))
    return Declined{"the stages of the width outgrow the registers"};
  if (!context.ignores_cost && depth.kernel > 1 && geometry.inner() >= lanes && height.windows < 6)
    return Declined{"a band would have idle rows"};

  const Extents windows = pooled_extents(geometry);
  Extents tile = windows;
  const int64_t band = 4 * height.dilation;
  const int64_t row_bytes = windows[kWidth] * windows[kInner] * size_of(descriptor.dtype);
  // The planes of a window should stay in the cache until the next plane of windows reads them.
  // A deep one has the planes of four, those of the next four and their maxima.
  const int64_t bytes = deep ? (384 << 10) / (depth.kernel + 11) : (256 << 10) / depth.span();
  const int64_t rows = depth.kernel == 1 ? kMostRollingRows : bytes / row_bytes;
  tile[kHeight] =
      even_part(windows[kHeight], std::clamp(rows, 2 * band, kMostRollingRows - band), band);
  // A RowRoller lists its steps, of which the windows' reach takes a few.
  if (geometry.inner() <= lanes)
    tile[kWidth] = even_part(windows[kWidth], (kMostRollingSteps - 8) * lanes / geometry.inner());
  const Extents least = {1, 4 * depth.span() - 3, band,
                         deep ? windows[kWidth] : 16 * std::max(width.span(), lanes),
                         windows[kInner]};
  tile = shrink_tile(tile, fair_share(descriptor, context, volume(windows)), least,
                     {1, deep ? 4 : 1, band, 1, 1});
  int64_t scratch = kMostRollingSteps * kRollingStepBytes;
  if (deep) {
    const int64_t held = std::min(tile[kHeight] + height.span() - 1, height.extent) * width.extent *
                         geometry.inner();
    scratch += kCacheLine + 4 * held_plane_pitch(held) * size_of(descriptor.dtype);
  }
  return plan_tiles(descriptor, context, kernel, {windows, tile, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
