// Fold with a long stride. A square of stride phases by steps is summed in registers, with the
// steps along the lanes as the columns hold them, and then transposed into runs of pixels.
//
// Pixel `step * stride + phase - before` has the terms of tap `phase + m * stride` of window
// `step - m`, for m from 0 on.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/transposed_fold.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tensors-inl.hpp"
#include "cpu/direct/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T>
class SquareFolder {
  using D = typename Number<T>::D;
  using V = hn::Vec<D>;
  static constexpr int64_t kSide = kLanes<D>;

 public:
  SquareFolder(const Call& call, const Pointers& tensors)
      : width_(call.geometry.axes[2]),
        tap_pitch_(call.geometry.windows()),
        mean_(call.reduction == Reduction::mean),
        prefetches_(call.prefetches),
        cols_(memory_of<T>(tensors[0], call.geometry.outer() * tap_pitches(call.geometry)[kOuter])),
        image_(static_cast<Stored<T>*>(tensors[1])) {}

  // `rows` has the offset in the columns of each row of terms, in the order of the sums.
  HWY_NOINLINE void fold(const int64_t* rows, int64_t row_count, int64_t image_row, Range phases,
                         Range steps) const {
    const SquareFolder self = *this;  // No store can change a copy, so it stays in registers.
    for (int64_t phase = phases.begin; phase < phases.end; phase += kSide) {
      const int64_t count = std::min(kSide, phases.end - phase);
      for (int64_t step = steps.begin; step < steps.end; step += kSide) {
        V sums[kSide];
        POOLFOLD_EACH_BELOW(i, kSide) sums[i] = hn::Zero(D());
        for (int64_t row = 0; row < row_count; ++row) self.add_row(rows[row], phase, step, sums);
        if (HWY_UNLIKELY(self.mean_)) self.divide(row_count, phase, step, sums);
        transpose(D(), sums);
        self.write(sums, image_row, step * self.width_.stride + phase - self.width_.before, count,
                   steps.end - step);
      }
    }
  }

 private:
  HWY_INLINE void add_row(int64_t row, int64_t phase, int64_t step, V (&sums)[kSide]) const {
    const D d;
    const int64_t first = std::max<int64_t>(0, step - width_.windows + 1);
    for (int64_t window = step - first, tap = phase + first * width_.stride;
         tap < width_.kernel && window > -kSide; --window, tap += width_.stride) {
      const Clip<D> clip(window, width_.windows);
      const int64_t last = width_.kernel - 1 - tap;
      int64_t at = row + tap * tap_pitch_ + window;
      POOLFOLD_EACH_BELOW(i, kSide) {
        if (i > last) break;
        if (prefetches_) prefetch(cols_.data, at + 3 * kSide);
        sums[i] = add_where(d, clip.mask, sums[i], read_clipped<T>(d, cols_, at, clip));
        at += tap_pitch_;
      }
    }
  }

  HWY_INLINE void divide(int64_t rows, int64_t phase, int64_t step, V (&sums)[kSide]) const {
    const D d;
    HWY_ALIGN typename Number<T>::Lane terms[kSide][kSide];
    for (int64_t i = 0; i < kSide; ++i) {
      const int64_t taps = ceil_div(width_.kernel - phase - i, width_.stride);
      for (int64_t j = 0; j < kSide; ++j) {
        const Range windows = Range{step + j + 1 - taps, step + j + 1}.within(width_.windows);
        terms[i][j] = std::max<int64_t>(1, rows * windows.size());
      }
    }
    POOLFOLD_EACH_BELOW(i, kSide) sums[i] /= hn::Load(d, terms[i]);
  }

  // Each step has a run of `count` pixels.
  HWY_INLINE void write(const V (&runs)[kSide], int64_t row, int64_t column, int64_t count,
                        int64_t steps) const {
    const D d;
    POOLFOLD_EACH_BELOW(i, kSide) {
      if (i >= steps) break;
      const int64_t first = column + i * width_.stride;
      if (prefetches_) prefetch(image_, row + first + 2 * kSide);
      if (HWY_LIKELY(first >= 0 && count == kSide && first + kSide <= width_.extent)) {
        Number<T>::write_sum(runs[i], d, image_ + row + first, Whole{});
      } else {
        write_lanes(runs[i], row + first, Range{-first, width_.extent - first}.within(count));
      }
    }
  }

  HWY_NOINLINE void write_lanes(V run, int64_t at, Range lanes) const {
    const D d;
    if (lanes.empty()) return;
    typename Number<T>::Lane twice[2 * kSide];
    hn::StoreU(run, d, twice);
    hn::StoreU(run, d, twice + kSide);
    with_lanes(d, lanes.size(), [&](auto used) POOLFOLD_INLINE {
      const V moved = lanes.begin == 0 ? run : hn::LoadU(d, twice + lanes.begin);
      Number<T>::write_sum(moved, d, image_ + at + lanes.begin, used);
    });
  }

  Axis width_;
  int64_t tap_pitch_;
  bool mean_, prefetches_;
  Memory<Stored<T>> cols_;
  Stored<T>* image_;
};

// A tile has steps for its width, and phases for its innermost dimension.
template <class T>
bool fold_squares(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const SquareFolder<T> folder(call, tensors);
  const Geometry& geometry = call.geometry;
  const Pitches per_tap = tap_pitches(geometry), per_window = window_pitches(geometry);
  auto* const rows = reinterpret_cast<int64_t*>(scratch);
  Box image_rows = tile;
  image_rows[kWidth] = image_rows[kInner] = {0, 1};
  for_each_index(image_rows, [&](const Index& pixel) HWY_ATTR {
    int64_t count = 0;
    direct::for_each_cover(geometry.axes[0], pixel[kDepth], [&](int64_t d, int64_t plane) {
      direct::for_each_cover(geometry.axes[1], pixel[kHeight], [&](int64_t h, int64_t row) {
        rows[count++] = offset_of({pixel[kOuter], plane, row, 0, 0}, per_tap) +
                        offset_of({0, d, h, 0, 0}, per_window);
      });
    });
    folder.fold(rows, count, offset_of(pixel, call.x_pitches), tile[kInner], tile[kWidth]);
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return fold_squares<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome transposed_fold(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kTilePixels = 32 << 10;
  constexpr int64_t kMostRows = 1 << 16;
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (width.dilation > 1) return Declined{"the width is dilated"};
  const int64_t rows =
      std::min(depth.kernel, depth.windows) * std::min(height.kernel, height.windows);
  if (rows > kMostRows) return Declined{"too many rows cover a pixel"};
  const int64_t lanes = lanes_of(descriptor, context);
  if (!context.ignores_cost) {
    // Few windows fill few lanes, which pays only where a tile program would have many phases.
    const int64_t shortest = width.kernel >= 2048 ? 8 : width.windows >= 16 ? 32 : 512;
    if (width.stride < shortest) return Declined{"the stride is short"};
    if (context.residence == Residence::memory && width.windows >= 512 && width.stride < 512)
      return Declined{"a tile program reads long rows from memory faster"};
    if (width.windows == 1) return Declined{"a row has one window"};
    if (width.before > width.extent) return Declined{"most squares would be padding"};
  }

  Extents extents = image_extents(geometry);
  extents[kWidth] = ceil_div(width.extent + width.before, width.stride);
  extents[kInner] = std::min(width.stride, width.extent + width.before);
  const int64_t pixels = std::min(kTilePixels, fair_share(descriptor, context, volume(extents)));
  Extents tile = contiguous_tile(extents, pixels);
  if (tile[kWidth] < extents[kWidth] || tile[kInner] < extents[kInner]) {
    tile[kWidth] = std::min(round_up(std::max(tile[kWidth], 4 * lanes), lanes), extents[kWidth]);
    tile[kInner] = round_up(std::max(pixels / tile[kWidth], 16 * lanes), lanes);
  }
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  return plan_tiles(descriptor, context, kernel,
                    {extents, tile, rows * int64_t{sizeof(int64_t)}, 2});
}

}  // namespace poolfold::cpu::direct
#endif
