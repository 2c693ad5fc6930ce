// Averages of 2 taps at stride 2 on the width, and likewise or not at all on the other axes. Each
// element is in at most one window, so one sweep does all.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// A window lies in `kRows` rows of the image, which are in the order of their sums.
template <class T, int64_t kRows>
struct PairedRows {
  using D = typename Number<T>::D;
  using V = hn::Vec<D>;
  static constexpr int64_t kN = kLanes<D>;
  int64_t offsets[4];
  V divisor;

  template <class Lanes>
  HWY_INLINE V column_sums(Memory<Stored<T>> x, int64_t at, Lanes lanes) const {
    const auto row = [&](int64_t i) POOLFOLD_INLINE {
      return Number<T>::read(D(), x, at + offsets[i], lanes);
    };
    if constexpr (kRows == 1) return row(0);
    if constexpr (kRows == 2) return row(0) + row(1);
    return (row(0) + row(1)) + (row(2) + row(3));
  }

  template <class Lanes>
  HWY_INLINE void write_columns(V v, Stored<T>* x, Lanes lanes) const {
    POOLFOLD_EACH_BELOW(i, kRows) {
      Number<T>::write_sum(v, D(), x + offsets[i], lanes);
    }
  }

  // A vector of windows and two of each row, further along.
  HWY_INLINE void prefetch(const Stored<T>* x, const Stored<T>* y) const {
    prefetch_near(y, kAlong<T> / 4);
    POOLFOLD_EACH_BELOW(i, kRows) prefetch_next(x + offsets[i] + kAlong<T>, 2 * kN);
  }

  // One vector of windows, whose two columns are `left` and `right`.
  template <bool kAdjoint, class Lanes>
  HWY_INLINE void across(Memory<Stored<T>> x, Memory<Stored<T>> y, int64_t left, int64_t right,
                         int64_t window, Lanes lanes) const {
    if constexpr (kAdjoint) {
      const V share = Number<T>::read(D(), y, window, lanes) / divisor;
      write_columns(share, x.data + left, lanes);
      write_columns(share, x.data + right, lanes);
    } else {
      const V sum = column_sums(x, left, lanes) + column_sums(x, right, lanes);
      Number<T>::write_sum(sum / divisor, D(), y.data + window, lanes);
    }
  }

  // One vector of windows, whose columns alternate in `low` and `high`. The latter may be absent.
  template <bool kAdjoint, class Lanes, class Low, class High>
  HWY_INLINE void along(Memory<Stored<T>> x, Memory<Stored<T>> y, int64_t window, Lanes lanes,
                        Low low, [[maybe_unused]] High high) const {
    constexpr bool kHasHigh = !std::is_null_pointer_v<High>;
    V first, second;
    if constexpr (kAdjoint) {
      const V share = Number<T>::read(D(), y, window, lanes) / divisor;
      zip(D(), share, share, first, second);
      write_columns(first, x.data + 2 * window, low);
      if constexpr (kHasHigh) write_columns(second, x.data + 2 * window + kN, high);
    } else {
      first = second = column_sums(x, 2 * window, low);
      if constexpr (kHasHigh) second = column_sums(x, 2 * window + kN, high);
      const V sum = evens(D(), first, second) + odds(D(), first, second);
      Number<T>::write_sum(sum / divisor, D(), y.data + window, lanes);
    }
  }
};

// Calls `f(x, y)` for each row of a tile's windows.
template <class T, bool kAdjoint, class F>
HWY_INLINE void for_each_row(const Call& call, const Pointers& tensors, const Box& tile, F f) {
  const Geometry& geometry = call.geometry;
  const auto x = memory_of<T>(tensors[kAdjoint], volume(image_extents(geometry)));
  const auto y = memory_of<T>(tensors[!kAdjoint], volume(pooled_extents(geometry)));
  Pitches steps = call.x_pitches;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) steps[dim] *= geometry.axes[dim - kDepth].stride;
  const int64_t x_step = steps[kHeight], y_step = call.y_pitches[kHeight];
  for (Index at = corner_of(tile); at[kOuter] < tile[kOuter].end; ++at[kOuter]) {
    for (at[kDepth] = tile[kDepth].begin; at[kDepth] < tile[kDepth].end; ++at[kDepth]) {
      auto x_row = x + offset_of(at, steps), y_row = y + offset_of(at, call.y_pitches);
      for (int64_t left = tile[kHeight].size();; x_row = x_row + x_step, y_row = y_row + y_step) {
        f(x_row, y_row);
        if (--left == 0) break;
      }
    }
  }
}

// The last element of an odd extent is in no window, so its gradient is zero. A tile clears those
// that lie behind it.
template <class T>
void clear_left_overs(const Call& call, Stored<T>* gradient, const Box& tile) {
  const Axes& axes = call.geometry.axes;
  const Pitches& pitches = call.x_pitches;
  Box pixels = tile;
  pixels[kInner] = {0, 1};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const int64_t kernel = axes[dim - kDepth].kernel;
    pixels[dim] = {tile[dim].begin * kernel, tile[dim].end * kernel};
  }
  for (size_t dim = kWidth; dim >= kDepth; --dim) {
    const Axis& axis = axes[dim - kDepth];
    if (tile[dim].end < axis.windows || pixels[dim].end == axis.extent) continue;
    Box slab = pixels;
    slab[dim] = {pixels[dim].end, axis.extent};
    pixels[dim].end = axis.extent;
    const int64_t rows = slab[kHeight].size(), count = slab[kWidth].size() * pitches[kWidth];
    const int64_t row_pitch = pitches[kHeight];
    slab[kHeight].end = slab[kHeight].begin + 1;
    slab[kWidth].end = slab[kWidth].begin + 1;
    for_each_index(slab, [&](const Index& at) HWY_ATTR {
      Stored<T>* const first = gradient + offset_of(at, pitches);
      for (int64_t row = 0; row < rows; ++row) {
        if (count == 1) {
          first[row * row_pitch] = 0;
        } else {
          fill_with_zeros(first + row * row_pitch, count);
        }
      }
    });
  }
}

template <class T, int64_t kRows, bool kAdjoint>
bool average_pairs(const Call& call, const Pointers& tensors, const Box& tile,
                   std::byte* /*scratch*/) {
  using D = typename Number<T>::D;
  constexpr int64_t kN = kLanes<D>;
  const Axes& axes = call.geometry.axes;
  const int64_t depth = call.x_pitches[kDepth], height = call.x_pitches[kHeight];
  const PairedRows<T, kRows> rows{{0, axes[0].kernel == 2 ? depth : height, height, depth + height},
                                  hn::Set(D(), divisor_of<Wide<T>>(call.divisor, axes, {}))};
  const int64_t inner = call.geometry.inner();
  const int64_t windows = tile[kWidth].size(), whole = windows & -kN, rest = windows - whole;
  const auto each_row = [&](auto f)
                            POOLFOLD_INLINE { for_each_row<T, kAdjoint>(call, tensors, tile, f); };
  const bool prefetches = call.prefetches_beyond_core();
  const auto along_rows = [&](auto finish) POOLFOLD_INLINE {
    each_row([&](auto x, auto y) POOLFOLD_INLINE {
      for (int64_t i = 0; i < whole; i += kN) {
        if (prefetches) rows.prefetch(x.data + 2 * i, y.data + i);
        rows.template along<kAdjoint>(x, y, i, Whole{}, Whole{}, Whole{});
      }
      if (prefetches && rest > 0) rows.prefetch(x.data + 2 * whole, y.data + whole);
      finish(x, y);
    });
  };
  const auto across_channels = [&](auto fetches) POOLFOLD_INLINE {
    each_row([&](auto x, auto y) POOLFOLD_INLINE {
      for (int64_t at = 0; at < windows * inner; at += inner) {
        for_each_column(D(), inner, [&](int64_t c, auto lanes) POOLFOLD_INLINE {
          if (fetches) rows.prefetch(x.data + 2 * (at + c), y.data + at + c);
          rows.template across<kAdjoint>(x, y, 2 * at + c, 2 * at + inner + c, at + c, lanes);
        });
      }
    });
  };
  // The hardware keeps up with a few rows of wide pixels, unless all must be read from memory.
  const bool is_followed = kRows > 1 && call.pixel_bytes() >= 2 * kCacheLine &&
                           (kAdjoint || call.residence != Residence::memory);
  if (inner > 1 && prefetches && !is_followed) {
    across_channels(std::true_type());
  } else if (inner > 1) {
    across_channels(std::false_type());
  } else if (2 * rest > kN) {
    along_rows([&](auto x, auto y) POOLFOLD_INLINE {
      rows.template along<kAdjoint>(x, y, whole, Partial(rest), Whole{}, Partial(2 * rest - kN));
    });
  } else {
    along_rows([&](auto x, auto y) POOLFOLD_INLINE {
      if (rest == 0) return;
      with_lanes(D(), 2 * rest, [&](auto low) POOLFOLD_INLINE {
        rows.template along<kAdjoint>(x, y, whole, Partial(rest), low, nullptr);
      });
    });
  }
  if (kAdjoint) clear_left_overs<T>(call, static_cast<Stored<T>*>(tensors[1]), tile);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    constexpr direct::Kernel kKernels[3][2] = {
        {average_pairs<T, 1, false>, average_pairs<T, 1, true>},
        {average_pairs<T, 2, false>, average_pairs<T, 2, true>},
        {average_pairs<T, 4, false>, average_pairs<T, 4, true>}};
    return kKernels[descriptor.geometry.taps() / 4][descriptor.writes_image()];
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {

Outcome pairs(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = direct::check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  for (const Axis& axis : geometry.axes) {
    if (axis.kernel > 2 || geometry.axes[2].kernel != 2 || axis.stride != axis.kernel ||
        axis.dilation > 1)
      return Declined{"the windows are not pairs"};
    if (axis.before > 0 || axis.windows * axis.kernel > axis.extent)
      return Declined{"a window has padding"};
  }
  const Extents windows = pooled_extents(geometry);
  int64_t share = direct::fair_share(descriptor, context, volume(windows));
  // A tile should still be in the cache when it clears its left-overs.
  if (descriptor.writes_image() && geometry.windows() * geometry.taps() < geometry.pixels())
    share = std::min<int64_t>(share, 16 << 10);
  return direct::plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {windows, direct::contiguous_tile(windows, std::max(share, geometry.inner()))});
}

}  // namespace poolfold::cpu::average
#endif
