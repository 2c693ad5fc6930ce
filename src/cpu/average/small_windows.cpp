// Averages of channels-last windows with up to eight taps on each axis. Each axis is then one chain
// of additions, so a block of channels goes through a whole window in registers.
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

// The last `kAxes` axes are pooled.
template <class T, size_t kAxes, int64_t kVectors>
class SmallWindows {
  using D = typename Number<T>::D;
  using Block = hn::Vec<D>[kVectors];
  static constexpr int64_t kChannels = kVectors * kLanes<D>;
  static constexpr int64_t kLines = ceil_div(kChannels * sizeof(T), kCacheLine);

  // Adjacent windows with the same real taps and divisor. `src` is the first window's first tap.
  struct Run {
    int64_t taps[3];
    int64_t src, dst, windows;
    Wide<T> divisor;
  };

 public:
  static bool average(const Call& call, const Pointers& tensors, const Box& tile,
                      std::byte* /*scratch*/) {
    const Axes& axes = call.geometry.axes;
    const SmallWindows windows(call, tensors);
    const Range columns = tile[kWidth], inside = direct::whole_windows(axes[2]);
    Box rows = tile;
    rows[kWidth] = rows[kInner] = {0, 1};
    for_each_index(rows, [&](Index at) HWY_ATTR {
      Run run{};
      for (at[kWidth] = columns.begin; at[kWidth] < columns.end; at[kWidth] += run.windows) {
        run.src = at[kOuter] * call.x_pitches[kOuter];
        for (size_t i = 3 - kAxes; i < 3; ++i) {
          const Range real = axes[i].real_taps(at[kDepth + i]);
          run.taps[i] = real.size();
          run.src += (axes[i].start(at[kDepth + i]) + real.begin * axes[i].dilation) *
                     call.x_pitches[kDepth + i];
        }
        run.dst = offset_of(at, call.y_pitches);
        run.windows =
            inside.contains(at[kWidth]) ? std::min(inside.end, columns.end) - at[kWidth] : 1;
        run.divisor =
            divisor_of<Wide<T>>(call.divisor, axes, {at[kDepth], at[kHeight], at[kWidth]});
        windows.average_run(run);
      }
    });
    return true;
  }

 private:
  SmallWindows(const Call& call, const Pointers& tensors)
      : x_(memory_of<T>(tensors[0], 0)),
        y_(static_cast<Stored<T>*>(tensors[1])),
        channels_(call.geometry.inner()),
        src_step_(call.geometry.axes[2].stride * channels_),
        streams_(call.streams && kChannels * sizeof(T) % kCacheLine == 0 &&
                 channels_ % kChannels == 0),
        pace_(call, channels_,
              ceil_div(channels_, kChannels) * kLines * call.geometry.axes[2].kernel),
        prefetches_(pace_.step > 0 && call.residence == Residence::memory) {
    for (size_t i = 0; i < 3; ++i)
      tap_pitches_[i] = call.geometry.axes[i].dilation * call.x_pitches[kDepth + i];
  }

  // The last block of channels moves back to be whole.
  HWY_NOINLINE void average_run(Run run) const {
    const D d;
    const SmallWindows self = *this;  // No store can change a copy, so it stays in registers.
    const auto divisor = hn::Set(d, run.divisor);
    const int64_t last = self.channels_ - kChannels;
    const auto average_all = [&](auto is_paced) POOLFOLD_INLINE {
      for (; run.windows > 0; --run.windows, run.src += self.src_step_, run.dst += self.channels_) {
        const auto* fetched =
            reinterpret_cast<const std::byte*>(self.x_.data + self.pace_.start_for(run.dst));
        for (int64_t channel = 0;; channel = std::min(channel + kChannels, last)) {
          Block sums;
          self.template sum<2>(run, self.x_ + (run.src + channel), sums, [&]() POOLFOLD_INLINE {
            if (is_paced) prefetch_near(fetched += self.pace_.step, 0);
          });
          const auto write = [&](auto lanes) POOLFOLD_INLINE {
            POOLFOLD_EACH_BELOW(v, kVectors)
              Number<T>::write_sum(sums[v] / divisor, d,
                                   self.y_ + run.dst + channel + v * kLanes<D>, lanes);
          };
          self.streams_ ? write(Streamed{}) : write(Whole{});
          if (channel == last) break;
        }
      }
    };
    self.prefetches_ ? average_all(std::true_type()) : average_all(std::false_type());
  }

  // Over that axis and those before it.
  template <size_t kAxis, class Prefetch>
  HWY_INLINE void sum(const Run& run, Memory<Stored<T>> tap, Block& sums,
                      Prefetch prefetch_line) const {
    POOLFOLD_EACH_BELOW(v, kVectors) sums[v] = hn::Zero(D());
    int64_t left = run.taps[kAxis];
    do {
      Block terms;
      if constexpr (kAxis + kAxes > 3) {
        sum<kAxis - 1>(run, tap, terms, prefetch_line);
      } else {
        POOLFOLD_EACH_BELOW(line, kLines) prefetch_line();
        POOLFOLD_EACH_BELOW(v, kVectors)
          terms[v] = Number<T>::read(D(), tap, v * kLanes<D>, Whole{});
      }
      POOLFOLD_EACH_BELOW(v, kVectors) sums[v] += terms[v];
      tap = tap + tap_pitches_[kAxis];
    } while (--left > 0);
  }

  Memory<Stored<T>> x_;
  Stored<T>* y_;
  int64_t channels_, src_step_, tap_pitches_[3];
  bool streams_;
  direct::PrefetchPace pace_;
  bool prefetches_;
};

template <class T, int64_t kVectors>
direct::Kernel kernel_for(const Axes& axes) {
  if (!axes[0].is_identity()) return SmallWindows<T, 3, kVectors>::average;
  return axes[1].is_identity() ? SmallWindows<T, 1, kVectors>::average
                               : SmallWindows<T, 2, kVectors>::average;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    constexpr int64_t kCount = kLanes<typename Number<T>::D>;
    if (direct::is_wide(geometry.inner(), kCount)) return kernel_for<T, 4>(geometry.axes);
    return geometry.inner() >= 2 * kCount ? kernel_for<T, 2>(geometry.axes) : nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

// The passes share sums between windows, and widen each 16-bit element once. Many taps of wide
// pixels would share a set of the cache.
bool beats_passes(const Descriptor& descriptor, bool is_in_memory) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t bytes = size_of(descriptor.dtype), pixel_bytes = geometry.inner() * bytes;
  if (bytes == 2 || direct::visits_per_element(geometry) >= (is_in_memory ? 10 : 5)) return false;
  const bool suits_channels =
      !direct::windows_overlap(geometry) &&
      std::none_of(geometry.axes.begin(), geometry.axes.end(), direct::has_gaps_or_padding);
  if (geometry.taps() >= 64 && suits_channels && geometry.taps() * pixel_bytes >= 32 << 10)
    return false;
  if (geometry.taps() > 32) return geometry.axes[0].kernel > 1 && pixel_bytes < 2 << 10;
  if (geometry.axes[0].kernel == 1 && geometry.taps() > kRadix && pixel_bytes >= 4 << 10 &&
      !direct::windows_overlap(geometry))
    return false;  // `channels` goes along such pixels in the order of memory.
  return (is_in_memory || geometry.axes[2].windows * pixel_bytes >= 2 << 10) &&
         (geometry.taps() <= 16 || pixel_bytes < 2 << 10);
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
  if (kernel == nullptr) return Declined{"the channels fill no two vectors"};
  const bool is_in_memory = context.residence == Residence::memory;
  if (!context.ignores_cost && !beats_passes(descriptor, is_in_memory))
    return Declined{"passes over whole rows cost less"};
  if (!context.ignores_cost && is_in_memory && !direct::is_prefetched_in_order({descriptor}))
    return Declined{"the windows skip rows, or span too many bytes to prefetch in order"};
  const Extents windows = pooled_extents(geometry);
  return direct::plan_tiles(descriptor, context, kernel,
                            {windows, direct::tile_of_whole_pixels(descriptor, context, windows)});
}

}  // namespace poolfold::cpu::average
#endif
