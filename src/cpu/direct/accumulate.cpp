// Any fold: one tap after another is added to a tile of sums, so the columns are read in their own
// order. Where a tap has few entries in a tile, one window after another is added instead.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/accumulate.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T>
class Accumulator {
  using D = typename Number<T>::D;
  using Lane = typename Number<T>::Lane;

 public:
  Accumulator(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch)
      : call_(call),
        tile_(tile),
        per_tap_(tap_pitches(call.geometry)),
        per_window_(window_pitches(call.geometry)),
        cols_(memory_of<T>(tensors[0], call.geometry.outer() * per_tap_[kOuter])),
        image_(static_cast<Stored<T>*>(tensors[1])),
        axes_{call.geometry.axes[0].part(tile[kDepth]), call.geometry.axes[1].part(tile[kHeight]),
              call.geometry.axes[2].part(tile[kWidth])},
        row_(axes_[2], kLanes<D>),
        pixels_(reinterpret_cast<Lane*>(scratch)),
        sums_(pixels_ + row_.pitch),
        covers_(
            reinterpret_cast<int64_t*>(sums_ + axes_[0].extent * axes_[1].extent * row_.pitch)) {
    if (call.reduction == Reduction::mean) direct::count_covers(axes_[2], covers_);
  }

  void fold(int64_t outer) const {
    const auto& [depth, height, width] = axes_;
    std::fill_n(sums_, depth.extent * height.extent * row_.pitch, Lane{0});
    const Range planes = depth.taps_over_all(), rows = height.taps_over_all();
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      const Range ds = depth.real_windows(plane);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const Range hs = height.real_windows(row);
        if (hs.empty()) continue;
        for (int64_t d = ds.begin; d < ds.end; ++d) {
          const int64_t sums_row = (depth.start(d) + plane * depth.dilation) * height.extent +
                                   height.start(hs.begin) + row * height.dilation;
          const int64_t entry = offset_of({outer, plane, row, 0, 0}, per_tap_) +
                                offset_of({0, d, hs.begin, 0, 0}, per_window_);
          Lane* const sums = sums_ + sums_row * row_.pitch;
          row_.by_windows ? add_by_windows(entry, sums, hs.size())
                          : add_by_taps(entry, sums, hs.size());
        }
      }
    }
    for (int64_t d = 0; d < depth.extent; ++d) {
      for (int64_t h = 0; h < height.extent; ++h) write_row(outer, d, h);
    }
  }

 private:
  // Adds each tap of the width, for `count` rows of windows.
  HWY_NOINLINE void add_by_taps(int64_t first_entry, Lane* first_row, int64_t count) const {
    const D d;
    const auto cols = cols_;
    const Axis width = axes_[2];
    const int64_t row_pitch = axes_[1].stride * row_.pitch, tap_pitch = per_tap_[kWidth];
    const int64_t steps = ceil_div(width.extent, width.stride);
    const Range taps = width.taps_over_all();
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      // Window w adds to step w + shift of one phase.
      const int64_t column = tap * width.dilation - width.before;
      const int64_t shift = width.stride == 1 ? column : floor_div(column, width.stride);
      const int64_t phase = column - shift * width.stride;
      const Range real = Range{shift, shift + width.windows}.within(steps);
      if (phase >= width.extent || real.empty()) continue;
      // The sums take aligned vectors, which a later tap can load straight from their stores.
      const int64_t head = real.begin & -kLanes<D>, tail = (real.end - 1) & -kLanes<D>;
      const Clip<D> head_clip(head - real.begin, real.size()),
          tail_clip(tail - real.begin, real.size());
      int64_t entry = first_entry + tap * tap_pitch - shift;
      Lane* sums = first_row + phase * row_.phase_pitch;
      const auto add_clipped = [&](int64_t step, const Clip<D>& clip) POOLFOLD_INLINE {
        prefetch(cols.data, entry + step + tap_pitch);
        const auto terms = read_clipped<T>(d, cols, entry + step, clip);
        hn::Store(add_where(d, clip.mask, hn::Load(d, sums + step), terms), d, sums + step);
      };
      for (int64_t row = 0; row < count; ++row, entry += width.windows, sums += row_pitch) {
        add_clipped(head, head_clip);
        for (int64_t step = head + kLanes<D>; step < tail; step += kLanes<D>) {
          prefetch(cols.data, entry + step + tap_pitch);
          const auto terms = Number<T>::read(d, cols, entry + step, Whole{});
          hn::Store(hn::Load(d, sums + step) + terms, d, sums + step);
        }
        if (tail > head) add_clipped(tail, tail_clip);
      }
    }
  }

  // The same, an entry at a time. A later window has a pixel's earlier tap.
  HWY_NOINLINE void add_by_windows(int64_t entry, Lane* sums, int64_t count) const {
    const auto cols = cols_;
    const Axis width = axes_[2];
    const int64_t row_pitch = axes_[1].stride * row_.pitch, tap_pitch = per_tap_[kWidth];
    const Range windows = width.windows_over({0, width.extent});
    for (int64_t row = 0; row < count; ++row, entry += width.windows, sums += row_pitch) {
      for (int64_t window = windows.end; window-- > windows.begin;) {
        const Range taps = width.real_taps(window);
        const int64_t start = width.start(window);
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
          sums[start + tap * width.dilation] +=
              Number<T>::read_one(cols, entry + window + tap * tap_pitch);
        }
      }
    }
  }

  HWY_NOINLINE void write_row(int64_t outer, int64_t plane, int64_t row) const {
    const D d;
    const auto& [depth, height, width] = axes_;
    Lane* pixels = sums_ + (plane * height.extent + row) * row_.pitch;
    if (row_.phases > 1) {
      for (int64_t phase = 0; phase < std::min(row_.phases, width.extent); ++phase) {
        const Lane* sum = pixels + phase * row_.phase_pitch;
        for (int64_t w = phase; w < width.extent; w += row_.phases) pixels_[w] = *sum++;
      }
      pixels = pixels_;
    }
    if (call_.reduction == Reduction::mean) {
      const int64_t rows = direct::cover_count(depth, plane) * direct::cover_count(height, row);
      for (int64_t w = 0; w < width.extent; ++w)
        pixels[w] = Mean::finish(pixels[w], rows * covers_[w]);
    }
    const Index first = {outer, tile_[kDepth].begin + plane, tile_[kHeight].begin + row,
                         tile_[kWidth].begin, 0};
    Stored<T>* const out = image_ + offset_of(first, call_.x_pitches);
    for (int64_t w = 0; w < width.extent; w += kLanes<D>) {
      with_lanes(d, width.extent - w, [&](auto lanes) POOLFOLD_INLINE {
        Number<T>::write_sum(hn::Load(d, pixels + w), d, out + w, lanes);
      });
    }
  }

  const Call& call_;
  const Box& tile_;
  Pitches per_tap_, per_window_;
  Memory<Stored<T>> cols_;
  Stored<T>* image_;
  Axes axes_;  // with the tile as their image
  direct::RowOfSums row_;
  Lane* pixels_;  // one row
  Lane* sums_;
  int64_t* covers_;  // of each column, for the mean
};

template <class T>
bool accumulate(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const Accumulator<T> accumulator(call, tensors, tile, scratch);
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer)
    accumulator.fold(outer);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return accumulate<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

bool accumulate_costs_less(const Descriptor& descriptor, const PlanContext& context) {
  if (check_vectors(descriptor, context)) return false;
  const Axes& axes = descriptor.geometry.axes;
  const Axis& width = axes[2];
  // Their set-up, unless a tile program can join the rows.
  const bool taps_pay =
      width.stride < 8 && descriptor.geometry.windows() >= 32 && !width.is_identity();
  return adds_by_windows(width) || std::any_of(axes.begin(), axes.end(), [&](const Axis& axis) {
           return axis.stride > kLongStride || (taps_pay && axis.kernel >= 8 * axis.stride);
         });
}

Outcome accumulate(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kTileBytes = 24 << 10;
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const int64_t lanes = lanes_of(descriptor, context);
  const int64_t lane_bytes = number_lane_bytes(descriptor.dtype);
  const Extents pixels = image_extents(geometry);
  const int64_t share = fair_share(descriptor, context, volume(pixels));
  const Extents tile = contiguous_tile(pixels, std::min(share, kTileBytes / lane_bytes));
  const int64_t row = RowOfSums(width.part({0, tile[kWidth]}), lanes).pitch;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  const int64_t scratch = (1 + tile[kDepth] * tile[kHeight]) * row * lane_bytes +
                          tile[kWidth] * int64_t{sizeof(int64_t)};
  return plan_tiles(descriptor, context, kernel, {pixels, tile, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
