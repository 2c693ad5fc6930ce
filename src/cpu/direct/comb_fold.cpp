// Fold of many patches at a long stride. It reads the columns in long stretches: a vector's worth
// of adjacent taps, with all their windows. Each window's taps are transposed into one vector and
// added to the sums of a comb.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/comb_fold.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "cpu/direct/combs.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"
#include "cpu/direct/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T>
class CombFolder {
  using Lane = typename Number<T>::Lane;
  using D = hn::CappedTag<Lane, 32 / sizeof(Lane)>;
  using Block = hn::Full128<Lane>;
  static constexpr int64_t kTaps = kLanes<D>, kWindows = kLanes<Block>;
  static_assert(direct::kMostCombLanes % kTaps == 0 && kWindows <= direct::kMostWindowsInStep);

 public:
  HWY_INLINE CombFolder(const Call& call, const Pointers& tensors, std::byte* scratch)
      : call_(call),
        combs_(call),
        windows_(call.geometry.windows()),
        per_tap_(tap_pitches(call.geometry)),
        per_step_(dense_pitches(combs_.steps)),
        cols_(memory_of<T>(tensors[0], 0)),
        image_(static_cast<Stored<T>*>(tensors[1])),
        sums_(reinterpret_cast<Lane*>(scratch)),
        zeros_(reinterpret_cast<Stored<T>*>(sums_ + combs_.sums())),
        places_(reinterpret_cast<int32_t*>(sums_ + combs_.sums() + windows_)) {
    fill_with_zeros(sums_, combs_.sums() + windows_);
    int32_t* place = places_;
    Extents windows = pooled_extents(call.geometry);
    windows[kOuter] = 1;
    for_each_index(tile_at({}, windows, windows), [&](const Index& window) {
      *place++ = static_cast<int32_t>(offset_of(window, per_step_) * combs_.tooth);
    });
  }

  void fold(int64_t number) {
    const Index phase = phase_of(number);
    const Axis& width = combs_.axes[2];
    const int64_t phases = std::min(combs_.tooth, width.stride - phase[kWidth]);
    Box shifts = {Range{0, 1}, {}, {}, {}, {0, ceil_div(phases, kTaps)}};
    for (size_t dim = kDepth; dim <= kWidth; ++dim) {
      const Axis& axis = combs_.axes[dim - 1];
      shifts[dim] = {0, ceil_div(axis.kernel - phase[dim], axis.stride)};
    }
    // Each stretch waits for the next to be known, which it prefetches.
    Stretch waiting{};
    for_each_index(shifts, [&](Index shift) HWY_ATTR {
      const int64_t lane = std::exchange(shift[kInner], 0) * kTaps;
      Index tap = phase;
      for (size_t dim = kDepth; dim <= kWidth; ++dim)
        tap[dim] += shift[dim] * combs_.axes[dim - 1].stride;
      tap[kWidth] += lane;
      const Stretch next{offset_of(tap, per_tap_),
                         std::min({kTaps, phases - lane, width.kernel - tap[kWidth]}),
                         sums_ + offset_of(shift, per_step_) * combs_.tooth + lane};
      if (next.taps > 0) add(std::exchange(waiting, next), next.first);
    });
    add(waiting, offset_of(phase_of(number + 1), per_tap_));
    write(phase, phases);
  }

 private:
  struct Stretch {
    int64_t first, taps;
    Lane* sums;  // of window 0
  };

  Index phase_of(int64_t number) const {
    Index phase = index_at(number, combs_.counts);
    phase[kWidth] *= combs_.tooth;
    return phase;
  }

  HWY_NOINLINE void add(Stretch stretch, int64_t later) const {
    if (stretch.taps == 0) return;
    const D d;
    const int64_t windows = windows_;
    const int32_t* const places = places_;
    Stored<T>* rows[kTaps];
    POOLFOLD_EACH_BELOW(i, kTaps) {
      rows[i] = i < stretch.taps ? cols_.data + stretch.first + i * windows : zeros_;
      asm("" : "+r"(rows[i]));  // One index serves all rows.
    }
    // Skips the first few of the windows.
    const auto add_windows = [&](int64_t first, int64_t done) POOLFOLD_INLINE {
      hn::Vec<D> square[kWindows];
      POOLFOLD_EACH_BELOW(i, kWindows) square[i] = read_blocks(d, rows + i, first);
      transpose_blocks(d, square);
      POOLFOLD_EACH_BELOW(i, kWindows) {
        if (i < done) continue;
        Lane* const sum = stretch.sums + places[first + i];
        hn::Store(hn::Load(d, sum) + square[i], d, sum);
      }
    };
    const Stored<T>* fetched = cols_.data + later;
    int64_t window = 0;
    for (; window + kWindows <= windows; window += kWindows, fetched += kWindows * kTaps) {
      prefetch_next(fetched, kWindows * kTaps);
      add_windows(window, 0);
    }
    if (window == windows) return;
    prefetch_next(fetched, kWindows * kTaps);
    add_windows(windows - kWindows, window + kWindows - windows);
  }

  // 16 bytes of lanes from every `kWindows`-th row.
  template <class DN>
  static HWY_INLINE hn::Vec<DN> read_blocks(DN d, Stored<T>* const* rows, int64_t at) {
    if constexpr (kLanes<DN> == kWindows) {
      return Number<T>::read(d, memory_of<T>(*rows, 0), at, Whole{});
    } else {
      const hn::Half<DN> half;
      return hn::Combine(d, read_blocks(half, rows + kWindows, at), read_blocks(half, rows, at));
    }
  }

  // Leaves zeros for the next comb.
  HWY_INLINE void write(const Index& phase, int64_t phases) const {
    const auto& [depth, height, width] = combs_.axes;
    const int64_t left = phase[kWidth] - width.before, row_sums = per_step_[kHeight] * combs_.tooth;
    const bool streams =
        call_.streams &&
        (width.extent | width.stride | left | phases) * sizeof(T) % kCacheLine == 0;
    Lane* sums = sums_;
    for (int64_t d = 0; d < combs_.steps[kDepth]; ++d) {
      for (int64_t h = 0; h < combs_.steps[kHeight]; ++h, sums += row_sums) {
        const Index pixel = {phase[kOuter], d * depth.stride - depth.before + phase[kDepth],
                             h * height.stride - height.before + phase[kHeight], 0, 0};
        if (!Range{0, depth.extent}.contains(pixel[kDepth]) ||
            !Range{0, height.extent}.contains(pixel[kHeight])) {
          fill_with_zeros(sums, row_sums);
          continue;
        }
        Stored<T>* const row = image_ + offset_of(pixel, call_.x_pitches);
        streams ? write_row(sums, row, left, phases, Streamed{})
                : write_row(sums, row, left, phases, Whole{});
      }
    }
  }

  template <class Lanes>
  HWY_INLINE void write_row(Lane* sums, Stored<T>* row, int64_t first, int64_t phases,
                            Lanes whole) const {
    const D d;
    const int64_t tooth = combs_.tooth, stride = combs_.axes[2].stride,
                  extent = combs_.axes[2].extent;
    for (int64_t left = combs_.steps[kWidth]; left > 0; --left, first += stride, sums += tooth) {
      if (std::is_same_v<Lanes, Whole>) prefetch_next(row + first + 8 * stride, tooth);
      if (HWY_LIKELY(phases == tooth && first >= 0 && first + tooth <= extent)) {
        for (int64_t at = 0; at < tooth; at += kTaps) {
          Number<T>::write_sum(hn::Load(d, sums + at), d, row + first + at, whole);
          hn::Store(hn::Zero(d), d, sums + at);
        }
        continue;
      }
      const Range real = Range{-first, extent - first}.within(phases);
      if (!real.empty())
        write_run<T>(sums + real.begin, row + first + real.begin, real.size(), false);
      fill_with_zeros(sums, tooth);
    }
  }

  const Call& call_;
  direct::Combs combs_;
  int64_t windows_;
  Pitches per_tap_, per_step_;
  Memory<Stored<T>> cols_;
  Stored<T>* image_;
  Lane* sums_;
  Stored<T>* zeros_;  // for the taps that a vector lacks
  int32_t* places_;
};

// A tile's outer dimension numbers the combs.
template <class T>
bool fold_combs(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  CombFolder<T> folder(call, tensors, scratch);
  for (int64_t number = tile[kOuter].begin; number < tile[kOuter].end; ++number)
    folder.fold(number);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return fold_combs<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// Each term is transposed, in narrow vectors. That pays where the other kernels would wait for the
// columns, which they read in many short pieces at a time.
bool reads_faster(const Descriptor& descriptor, const PlanContext& context) {
  const Axis& width = descriptor.geometry.axes[2];
  if (size_of(descriptor.dtype) < 4) return false;
  if (context.isa != Isa::avx512 && width.windows >= 20 && width.stride >= 128) return true;
  if (descriptor.geometry.windows() < (size_of(descriptor.dtype) == 8 ? 64 : 100)) return false;
  if (context.isa == Isa::avx512 && context.residence != Residence::memory) return false;
  return width.windows > 1 && width.stride >= (width.kernel > width.stride ? 16 : 32);
}

}  // namespace

Outcome comb_fold(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostSteps = 8 << 10;
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  if (descriptor.reduction == Reduction::mean) return Declined{"the reduction is a mean"};
  const Geometry& geometry = descriptor.geometry;
  if (has_gaps(geometry)) return Declined{"the window is dilated"};
  if (geometry.windows() < kMostWindowsInStep) return Declined{"the windows fill no 16 bytes"};
  const Combs combs(descriptor);
  if (checked_volume(combs.steps).value_or(kInt64Max) > kMostSteps)
    return Declined{"a comb outgrows the cache"};
  if (checked_volume(combs.counts).value_or(kInt64Max) > kInt32Max)
    return Declined{"there are too many combs"};
  if (!context.ignores_cost && !reads_faster(descriptor, context))
    return Declined{"summing the terms before they are transposed costs less"};
  const int64_t count = volume(combs.counts);
  const int64_t scratch =
      combs.scratch_bytes(geometry.windows(), number_lane_bytes(descriptor.dtype));
  return plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {{count, 1, 1, 1, 1}, {fair_share(descriptor, context, count), 1, 1, 1, 1}, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
