// The gradient of channels-last averages whose windows overlap a little, written in the order of
// memory. Scratch holds the shares of the latest rows of windows, and a pixel adds up a few.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/shares.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"
#include "cpu/direct/covers.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using average::kMostShares;

// In scratch a pixel is whole vectors, of which the last has moved back as it does in a tensor.
template <class T>
class ShareRows {
  using D = typename Number<T>::D;
  static constexpr int64_t kN = kLanes<D>;

 public:
  static bool gradient(const Call& call, const Pointers& tensors, const Box& tile,
                       std::byte* scratch) {
    constexpr void (ShareRows::*kByRows[])(const Wide<T>* const*, Stored<T>*) const = {
        &ShareRows::add_up<0>, &ShareRows::add_up<1>, &ShareRows::add_up<2>, &ShareRows::add_up<3>};
    const Axes& axes = call.geometry.axes;
    const ShareRows self(call, tile[kWidth]);
    const auto grad = memory_of<T>(tensors[0], 0);
    int64_t held[kMostShares] = {-1, -1, -1};  // by their offsets in the gradient
    Box rows = tile;
    rows[kWidth].end = rows[kWidth].begin + 1;
    rows[kInner] = {0, 1};
    for_each_index(rows, [&](const Index& at) HWY_ATTR {
      const Range d = axes[0].windows_over({at[kDepth], at[kDepth] + 1});
      const Range h = d.empty() ? Range{} : axes[1].windows_over({at[kHeight], at[kHeight] + 1});
      const Wide<T>* shares[kMostShares];
      int64_t count = 0;
      for (int64_t row = h.begin; row < h.end; ++row) {
        const int64_t src = offset_of({at[kOuter], d.begin, row, 0, 0}, call.y_pitches);
        auto* const slot = reinterpret_cast<Wide<T>*>(scratch) +
                           row % kMostShares * self.windows_.size() * self.pitch_;
        if (std::exchange(held[row % kMostShares], src) != src)
          self.divide(call, d.begin, row, grad + src, slot);
        shares[count++] = slot;
      }
      (self.*kByRows[count])(shares,
                             static_cast<Stored<T>*>(tensors[1]) + offset_of(at, call.x_pitches));
    });
    return true;
  }

 private:
  ShareRows(const Call& call, Range columns)
      : first_column_(call.geometry.axes[2], columns.begin),
        windows_(call.geometry.axes[2].windows_over(columns)),
        columns_(columns.size()),
        channels_(call.geometry.inner()),
        pitch_(round_up(channels_, kN)),
        streams_(call.streams_pixels()),
        prefetches_(call.prefetches_beyond_core()) {}

  // Calls `f(channel, at)` for each vector of a pixel, with its place in scratch.
  template <class F>
  HWY_INLINE void for_each_vector(F f) const {
    const int64_t last = pitch_ - kN;
    for (int64_t at = 0; at < last; at += kN) f(at, at);
    f(channels_ - kN, last);
  }

  HWY_NOINLINE void divide(const Call& call, int64_t d, int64_t h, Memory<Stored<T>> grad,
                           Wide<T>* shares) const {
    const ShareRows self = *this;  // No store can change a copy, so it stays in registers.
    const Axes& axes = call.geometry.axes;
    const Range whole = direct::whole_windows(axes[2]);
    auto divisor = hn::Zero(D());
    for (int64_t w = self.windows_.begin; w < self.windows_.end; ++w, shares += self.pitch_) {
      if (w == self.windows_.begin || w <= whole.begin || w >= whole.end)
        divisor = hn::Set(D(), divisor_of<Wide<T>>(call.divisor, axes, {d, h, w}));
      const auto window = grad + w * self.channels_;
      self.for_each_vector([&](int64_t channel, int64_t at) POOLFOLD_INLINE {
        if (self.prefetches_) prefetch_near(window.data + kAlong<T>, channel);
        hn::Store(Number<T>::read(D(), window, channel, Whole{}) / divisor, D(), shares + at);
      });
    }
  }

  template <int64_t kRows>
  HWY_NOINLINE void add_up(const Wide<T>* const* given, Stored<T>* pixel) const {
    const ShareRows self = *this;  // No store can change a copy, so it stays in registers.
    const Wide<T>* rows[kMostShares] = {};
    std::copy_n(given, kRows, rows);
    direct::CoverWalk walk = self.first_column_;
    const auto add_all = [&](auto stores) POOLFOLD_INLINE {
      for (int64_t left = self.columns_; left > 0; --left, pixel += self.channels_) {
        const direct::Covers covers = walk.next();
        const int64_t first = (covers.window - self.windows_.begin) * self.pitch_;
        const auto add = [&](int64_t windows) POOLFOLD_INLINE {
          self.for_each_vector([&](int64_t channel, int64_t at) POOLFOLD_INLINE {
            auto total = hn::Zero(D());
            POOLFOLD_EACH_BELOW(h, kRows) {
              if (windows == 0) break;
              auto sum = hn::Load(D(), rows[h] + first + at);
              POOLFOLD_EACH_BELOW(w, windows - 1)
                sum += hn::Load(D(), rows[h] + first + (w + 1) * self.pitch_ + at);
              total += sum;
            }
            if (std::is_same_v<decltype(stores), Whole> && self.prefetches_)
              prefetch_near(pixel + kAlong<T> / 2, channel);
            Number<T>::write_sum(total, D(), pixel + channel, stores);
          });
        };
        // Each count is a constant, whose loops unroll.
        if (kRows == 0 || covers.count <= 0) {
          add(0);
        } else if (covers.count == 1) {
          add(1);
        } else if (covers.count == 2) {
          add(2);
        } else {
          add(kMostShares);
        }
      }
    };
    self.streams_ ? add_all(Streamed{}) : add_all(Whole{});
  }

  direct::CoverWalk first_column_;
  Range windows_;
  int64_t columns_, channels_, pitch_;
  bool streams_, prefetches_;
};

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return ShareRows<typename decltype(type)::type>::gradient;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {

namespace {

// The passes share sums between pixels, and pay less for each row and each pixel.
bool beats_passes(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const bool has_avx512 = context.isa == Isa::avx512;
  const int64_t row_bytes = geometry.axes[2].extent * geometry.inner() * size_of(descriptor.dtype);
  if (!direct::windows_overlap(geometry) || row_bytes < 2 << 10) return false;
  const int64_t pixel_bytes = geometry.inner() * number_lane_bytes(descriptor.dtype);
  const bool has_few_terms = direct::visits_per_element(geometry) < (has_avx512 ? 5 : 2.4);
  return pixel_bytes >= (!has_few_terms ? 256 : has_avx512 ? 128 : 96);
}

}  // namespace

Outcome shares(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kRowBytes = 16 << 10, kMostChannels = 16 << 10;
  if (const auto declined = direct::check_vectors(given, context)) return *declined;
  Descriptor descriptor = given;
  const Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  const auto& [depth, height, width] = geometry.axes;
  if (direct::has_gaps(geometry) || depth.kernel > depth.stride ||
      height.kernel > kMostShares * height.stride || width.kernel > kMostShares * width.stride)
    return Declined{"the windows have gaps, or overlap far or in depth"};
  const int64_t inner = geometry.inner(), lanes = direct::lanes_of(descriptor, context);
  if (inner < lanes || inner > kMostChannels)
    return Declined{"a pixel fills no vector, or outgrows the cache"};
  if (!context.ignores_cost && !beats_passes(descriptor, context))
    return Declined{"passes over whole rows cost less"};
  const int64_t pixel_bytes = round_up(inner, lanes) * number_lane_bytes(descriptor.dtype);
  const Extents pixels = image_extents(geometry);
  Extents tile = direct::tile_of_whole_pixels(descriptor, context, pixels);
  tile[kWidth] =
      direct::even_part(tile[kWidth], std::max<int64_t>(8, kRowBytes / pixel_bytes) * width.stride);
  const int64_t windows = ceil_div(tile[kWidth], width.stride) + kMostShares;
  return direct::plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                            {pixels, tile, kMostShares * windows * pixel_bytes});
}

}  // namespace poolfold::cpu::average
#endif
