// Averages of channels-last windows with up to eight taps on each axis. Each axis is then one chain
// of additions, so a block of channels goes through a whole window in registers. The
// usual windows are unrolled, so that each load has one stride, which the hardware prefetches best.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/small_windows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"
#include "cpu/direct/batches.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Adjacent windows with the same real taps and divisor. `src` is the first window's first tap.
template <class T>
struct Run {
  int64_t taps[3];
  int64_t src, dst, windows;
  Wide<T> divisor;
};

// What all runs of a call share.
template <class T>
struct Sweeping {
  Sweeping(const Call& call, const Pointers& tensors, int64_t prefetches_per_window)
      : x(memory_of<T>(tensors[0], 0)),
        y(static_cast<Stored<T>*>(tensors[1])),
        channels(call.geometry.inner()),
        src_step(call.geometry.axes[2].stride * channels),
        pace(call, channels, prefetches_per_window),
        is_paced(pace.step > 0 && call.prefetches_beyond_core()),
        streams(call.streams_pixels()) {
    for (size_t i = 0; i < 3; ++i)
      tap_pitches[i] = call.geometry.axes[i].dilation * call.x_pitches[kDepth + i];
  }

  // Calls `sum(first_tap, sums, lanes, prefetch_line)` for each block of channels in each window.
  // The last block moves back to be whole, and only with masks may a pixel fill no vector.
  template <class D, int64_t kVectors, class Sum>
  HWY_INLINE void average(Run<T> run, Sum sum) const {
    constexpr int64_t kChannels = kVectors * kLanes<D>;
    const D d;
    const auto divisor = hn::Set(d, run.divisor);
    const int64_t last = std::max<int64_t>(0, channels - kChannels);
    const bool streams_blocks = streams && channels % kChannels == 0;
    const auto average_all = [&](auto lanes, auto waits_for_memory) POOLFOLD_INLINE {
      for (; run.windows > 0; --run.windows, run.src += src_step, run.dst += channels) {
        const auto* fetched = reinterpret_cast<const std::byte*>(x.data + pace.start_for(run.dst));
        for (int64_t channel = 0;; channel = std::min(channel + kChannels, last)) {
          ChannelVectors<T, D, kVectors> sums{};
          sum(x + (run.src + channel), sums, lanes, [&]() POOLFOLD_INLINE {
            if (waits_for_memory) prefetch_near(fetched += pace.step, 0);
          });
          if (waits_for_memory.value && streams_blocks) {
            sums.write_quotients(divisor, y + run.dst + channel, Streamed{});
          } else {
            if (waits_for_memory) prefetch_next(y + run.dst + channel + kAlong<T> / 4, kChannels);
            sums.write_quotients(divisor, y + run.dst + channel, lanes);
          }
          if (channel == last) break;
        }
      }
    };
    const auto in_lanes = [&](auto lanes) POOLFOLD_INLINE {
      is_paced ? average_all(lanes, std::true_type()) : average_all(lanes, std::false_type());
    };
    if constexpr (kIsa == Isa::avx512 && kVectors == 1) {
      with_lanes(d, channels, in_lanes);
    } else {
      in_lanes(Whole{});
    }
  }

  Memory<Stored<T>> x;
  Stored<T>* y;
  int64_t channels, src_step, tap_pitches[3];
  direct::PrefetchPace pace;
  bool is_paced, streams;
};

// One way to average a run.
template <class T>
struct Method {
  void (*average)(const Sweeping<T>& sweeping, const Run<T>& run) = nullptr;
  int64_t prefetches = 0;  // of a window with all its taps
  int64_t pixels = 0;      // that those cover
};

// The last `kAxes` axes are pooled.
template <class T, class D, size_t kAxes, int64_t kVectors>
struct AnyTaps {
  using Block = ChannelVectors<T, D, kVectors>;
  static constexpr int64_t kChannels = kVectors * kLanes<D>;
  static constexpr int64_t kLines = ceil_div(kChannels * sizeof(T), kCacheLine);

  static Method<T> method(const Geometry& geometry) {
    return {average, ceil_div(geometry.inner(), kChannels) * kLines * geometry.taps(),
            geometry.taps()};
  }

  static void average(const Sweeping<T>& given, const Run<T>& run) {
    const Sweeping<T> sweeping = given;  // No store can change a copy, so it stays in registers.
    const Run<T> own = run;
    sweeping.template average<D, kVectors>(
        own, [&](auto tap, Block& sums, auto lanes, auto prefetch_line)
                 POOLFOLD_INLINE { sum<2>(sweeping, own, tap, sums, lanes, prefetch_line); });
  }

  // Over that axis and those before it.
  template <size_t kAxis, class Lanes, class Prefetch>
  static HWY_INLINE void sum(const Sweeping<T>& sweeping, const Run<T>& run, Memory<Stored<T>> tap,
                             Block& sums, Lanes lanes, Prefetch prefetch_line) {
    sums.clear();
    int64_t left = run.taps[kAxis];
    do {
      Block terms{};
      if constexpr (kAxis + kAxes > 3) {
        sum<kAxis - 1>(sweeping, run, tap, terms, lanes, prefetch_line);
      } else {
        POOLFOLD_EACH_BELOW(line, kLines) prefetch_line();
        terms.read(tap, 0, lanes);
      }
      sums.add(terms);
      tap = tap + sweeping.tap_pitches[kAxis];
    } while (--left > 0);
  }
};

// Whole windows with `kSide` taps on each of the last `kAxes` axes.
template <class T, class D, int64_t kVectors, size_t kAxes, int64_t kSide>
struct UnrolledTaps {
  using Block = ChannelVectors<T, D, kVectors>;
  static constexpr int64_t kChannels = kVectors * kLanes<D>;
  static constexpr int64_t kRows = kAxes > 1 ? kSide : 1, kPlanes = kAxes > 2 ? kSide : 1;

  // An odd side is taken to overlap the next window by a tap.
  static constexpr int64_t kNewTaps =
      kAxes == 1 ? kSide : kSide / 2 * 2 * (kSide / 2 * 2) * (kAxes - 1);
  static constexpr int64_t kLines = ceil_div(kNewTaps * kChannels * sizeof(T), kCacheLine);

  static Method<T> method(const Geometry& geometry) {
    return {average, ceil_div(geometry.inner(), kChannels) * kLines, kNewTaps};
  }

  static void average(const Sweeping<T>& given, const Run<T>& run) {
    const Sweeping<T> sweeping = given;  // No store can change a copy, so it stays in registers.
    const int64_t* const pitches = sweeping.tap_pitches;
    sweeping.template average<D, kVectors>(
        run, [&](auto first, Block& total, auto lanes, auto prefetch_line) POOLFOLD_INLINE {
          POOLFOLD_EACH_BELOW(line, kLines) prefetch_line();
          Block columns[kSide]{};
          POOLFOLD_EACH_BELOW(h, kRows) {
            Block depths[kSide]{};
            POOLFOLD_EACH_BELOW(z, kPlanes) {
              const auto row = (first + z * pitches[0]) + h * pitches[1];
              POOLFOLD_EACH_BELOW(w, kSide) {
                Block terms{};
                terms.read(row, w * pitches[2], lanes);
                depths[w].add(terms, z == 0);
              }
            }
            POOLFOLD_EACH_BELOW(w, kSide) columns[w].add(depths[w], h == 0);
          }
          total.clear();
          POOLFOLD_EACH_BELOW(w, kSide) total.add(columns[w]);
        });
  }
};

template <class T, class D, int64_t kVectors>
Method<T> any_taps(const Geometry& geometry) {
  if (!geometry.axes[0].is_identity()) return AnyTaps<T, D, 3, kVectors>::method(geometry);
  return geometry.axes[1].is_identity() ? AnyTaps<T, D, 1, kVectors>::method(geometry)
                                        : AnyTaps<T, D, 2, kVectors>::method(geometry);
}

template <class T, class D, int64_t kVectors = 1>
Method<T> unrolled_taps(const Geometry& geometry) {
  using Choice = Method<T> (*)(const Geometry&);
  constexpr Choice kRows[] = {UnrolledTaps<T, D, kVectors, 1, 2>::method,
                              UnrolledTaps<T, D, kVectors, 1, 3>::method,
                              UnrolledTaps<T, D, kVectors, 1, 4>::method};
  constexpr Choice kSquares[] = {
      UnrolledTaps<T, D, kVectors, 2, 2>::method, UnrolledTaps<T, D, kVectors, 2, 3>::method,
      UnrolledTaps<T, D, kVectors, 2, 4>::method, UnrolledTaps<T, D, kVectors, 2, 5>::method};
  const auto& [depth, height, width] = geometry.axes;
  if (!average::has_fixed_taps(geometry)) return {};
  if (depth.kernel > 1) return UnrolledTaps<T, D, kVectors, 3, 3>::method(geometry);
  return (height.kernel == 1 ? kRows : kSquares)[width.kernel - 2](geometry);
}

// For windows with padding, and for those without.
template <class T>
std::pair<Method<T>, Method<T>> methods_for(const Call& call) {
  const Geometry& geometry = call.geometry;
  using D = typename Number<T>::D;
  const int64_t channels = geometry.inner();
  const auto with = [&](Method<T> any, Method<T> unrolled) {
    const bool falls_behind = call.prefetches_beyond_core() && unrolled.pixels < any.pixels &&
                              unrolled.pixels < direct::pixels_per_stride(geometry);
    return std::pair{any, unrolled.average && !falls_behind ? unrolled : any};
  };
  if constexpr (sizeof(hn::Vec<D>) > 16) {
    using Half = hn::Half<D>;
    if (suits_half_vectors(D(), channels))
      return with(any_taps<T, Half, 1>(geometry), unrolled_taps<T, Half>(geometry));
  }
  const auto any = direct::is_wide(channels, kLanes<D>) ? any_taps<T, D, 4>
                   : channels >= 2 * kLanes<D>          ? any_taps<T, D, 2>
                                                        : any_taps<T, D, 1>;
  if constexpr (ChannelVectors<T, D, 2>::kArePaired) {
    if (channels >= 2 * kLanes<D>) return with(any(geometry), unrolled_taps<T, D, 2>(geometry));
  }
  return with(any(geometry), unrolled_taps<T, D>(geometry));
}

template <class T>
bool average_windows(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* /*scratch*/) {
  const Axes& axes = call.geometry.axes;
  const auto methods = methods_for<T>(call);
  const Sweeping<T> at_edges(call, tensors, methods.first.prefetches),
      within(call, tensors, methods.second.prefetches);
  const Range columns = tile[kWidth], inside = direct::whole_windows(axes[2]);
  const int64_t all_taps = call.geometry.taps();
  Box rows = tile;
  rows[kWidth] = rows[kInner] = {0, 1};
  for_each_index(rows, [&](Index at) HWY_ATTR {
    Run<T> run{};
    const auto first_real_tap = [&](size_t i) {
      const Range real = axes[i].real_taps(at[kDepth + i]);
      run.taps[i] = real.size();
      return (axes[i].start(at[kDepth + i]) + real.begin * axes[i].dilation) *
             call.x_pitches[kDepth + i];
    };
    const int64_t row = at[kOuter] * call.x_pitches[kOuter] + first_real_tap(0) + first_real_tap(1);
    for (at[kWidth] = columns.begin; at[kWidth] < columns.end; at[kWidth] += run.windows) {
      run.src = row + first_real_tap(2);
      run.dst = offset_of(at, call.y_pitches);
      run.windows =
          inside.contains(at[kWidth]) ? std::min(inside.end, columns.end) - at[kWidth] : 1;
      run.divisor = divisor_of<Wide<T>>(call.divisor, axes, {at[kDepth], at[kHeight], at[kWidth]});
      if (run.taps[0] * run.taps[1] * run.taps[2] == all_taps) {
        methods.second.average(within, run);
      } else {
        methods.first.average(at_edges, run);
      }
    }
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    return fills_vectors(typename Number<T>::D(), descriptor.geometry.inner()) ? average_windows<T>
                                                                               : nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

// The passes share sums between windows, and widen each 16-bit element once. Here each row of
// windows has a fixed cost, and many taps of wide pixels would share a set of the cache.
bool beats_passes(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const bool has_avx512 = context.isa == Isa::avx512;
  const bool is_in_memory = context.residence == Residence::memory;
  const int64_t bytes = size_of(descriptor.dtype), pixel_bytes = geometry.inner() * bytes;
  const int64_t vectors =
      width.windows * ceil_div(geometry.inner(), direct::lanes_of(descriptor, context));
  const int64_t fewest = (has_avx512 ? 16 : 28) * (direct::has_padded_windows(width) ? 2 : 1);
  if (vectors < fewest && !is_in_memory) return false;
  const double visits = direct::visits_per_element(geometry);
  if (has_fixed_taps(geometry)) {
    const bool rereads_quickly = pixel_bytes >= 128 && descriptor.dtype != DType::float16;
    return visits < (rereads_quickly ? 10 : 2.4) && pixel_bytes >= (has_avx512 ? 32 : 8) &&
           (geometry.taps() <= 16 || pixel_bytes < 2 << 10);
  }
  const double most_visits = is_in_memory && bytes > 2 ? 10
                             : pixel_bytes >= 512      ? (has_avx512 ? 8 : 5.1)
                                                       : (has_avx512 ? 5 : 3.1);
  if (pixel_bytes < 64 || visits >= most_visits) return false;
  if (geometry.taps() > 16)
    return pixel_bytes < (geometry.axes[0].kernel > 1 ? 2048 : has_avx512 ? 1024 : 512);
  // `channels` goes along wider pixels in the order of memory.
  return geometry.taps() <= kRadix || pixel_bytes < 4 << 10 || direct::windows_overlap(geometry);
}

}  // namespace

Outcome small_windows(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = direct::check_vectors(given, context)) return *declined;
  Descriptor descriptor = given;
  const Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  for (const Axis& axis : geometry.axes) {
    if (axis.kernel > kRadix) return Declined{"a window has over eight taps on an axis"};
    if (axis.may_have_empty_windows()) return Declined{"a window may be all padding"};
  }
  const direct::Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"the channels fill no vector"};
  if (!context.ignores_cost && !beats_passes(descriptor, context))
    return Declined{"passes over whole rows cost less"};
  if (!context.ignores_cost && context.residence == Residence::memory && geometry.taps() > 1 &&
      !direct::is_prefetched_in_order({descriptor}) && direct::visits_per_element(geometry) < 2)
    return direct::kNotInOrder;
  const Extents windows = pooled_extents(geometry);
  return direct::plan_tiles(descriptor, context, kernel,
                            {windows, direct::tile_of_whole_pixels(descriptor, context, windows)});
}

}  // namespace poolfold::cpu::average
#endif
