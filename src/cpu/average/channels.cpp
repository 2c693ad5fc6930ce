// Averages of large channels-last windows, such as global ones, in one sweep. Eight rows are read
// side by side, and a column that is complete goes straight into its window's sum.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/channels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// The partial sums that a new term completes, in the order of core/terms.hpp.
template <class Lane>
struct Carries {
  const Lane* addends[5];  // two levels of rows, and three of columns
  int64_t count = 0;
  Lane* to = nullptr;  // stays null if the whole sum is complete

  // For that one of so many terms. The partial sums of the levels lie `apart`.
  HWY_INLINE void follow(uint64_t term, uint64_t terms, Lane* level, int64_t apart) {
    for (uint64_t last = terms - 1; last > 0; term /= kRadix, last /= kRadix, level += apart) {
      if (term % kRadix > 0) addends[count++] = level;
      if (term == last || term % kRadix == kRadix - 1) continue;
      to = level;
      return;
    }
  }
};

// Some channels of one window.
template <class T>
struct Patch {
  Memory<Stored<T>> corner;
  int64_t row_pitch, pixel_pitch;
  int64_t rows, columns, channels;
  Wide<T> divisor;
  Wide<T>* scratch;
  Stored<T>* out;
};

template <class T, int64_t kRows>
void add_rows(const Patch<T>& given, int64_t first_row) {
  using D = typename Number<T>::D;
  constexpr int64_t kN = kLanes<D>;
  const D d;
  const Patch<T> patch = given;  // No store can change a copy, so it stays in registers.
  const int64_t pitch = round_up(patch.channels, kN);
  Wide<T>* const lines = patch.scratch + average::kColumnLevels * pitch;
  // The hardware is quicker with the long runs of wide pixels.
  constexpr int64_t kAhead = 1024 / sizeof(T);
  const bool prefetches = patch.pixel_pitch < kAhead;
  auto pixel = patch.corner + first_row * patch.row_pitch;
  for (int64_t column = 0; column < patch.columns; ++column, pixel = pixel + patch.pixel_pitch) {
    Carries<Wide<T>> carries;
    carries.follow(first_row / kRadix, ceil_div(patch.rows, kRadix), lines + column * pitch,
                   patch.columns * pitch);
    if (!carries.to) carries.follow(column, patch.columns, patch.scratch, pitch);
    const auto add = [&](int64_t c, auto vectors, auto lanes) POOLFOLD_INLINE {
      constexpr int64_t kVectors = decltype(vectors)::value;
      auto terms = pixel + c;
      hn::Vec<D> sums[kVectors];
      POOLFOLD_EACH_BELOW(v, kVectors) sums[v] = Number<T>::read(d, terms, v * kN, lanes);
      if (prefetches) prefetch_next(terms.data + kAhead, kVectors * kN);
      POOLFOLD_EACH_BELOW(i, kRows - 1) {
        terms = terms + patch.row_pitch;
        if (prefetches) prefetch_next(terms.data + kAhead, kVectors * kN);
        POOLFOLD_EACH_BELOW(v, kVectors) sums[v] += Number<T>::read(d, terms, v * kN, lanes);
      }
      for (int64_t i = 0; i < carries.count; ++i)
        POOLFOLD_EACH_BELOW(v, kVectors) sums[v] += hn::Load(d, carries.addends[i] + c + v * kN);
      if (HWY_LIKELY(carries.to)) {
        POOLFOLD_EACH_BELOW(v, kVectors) hn::Store(sums[v], d, carries.to + c + v * kN);
        return;
      }
      const auto divisor = hn::Set(d, patch.divisor);
      POOLFOLD_EACH_BELOW(v, kVectors)
        Number<T>::write_sum(sums[v] / divisor, d, patch.out + c + v * kN, lanes);
    };
    int64_t c = 0;
    for (; c + 2 * kN <= patch.channels; c += 2 * kN)
      add(c, std::integral_constant<int64_t, 2>(), Whole{});
    for (; c < patch.channels; c += kN) {
      with_lanes(d, patch.channels - c, [&](auto lanes) POOLFOLD_INLINE {
        add(c, std::integral_constant<int64_t, 1>(), lanes);
      });
    }
  }
}

template <class T>
bool average_channels(const Call& call, const Pointers& tensors, const Box& tile,
                      std::byte* scratch) {
  constexpr void (*kByRows[kRadix])(const Patch<T>&, int64_t) = {
      add_rows<T, 1>, add_rows<T, 2>, add_rows<T, 3>, add_rows<T, 4>,
      add_rows<T, 5>, add_rows<T, 6>, add_rows<T, 7>, add_rows<T, 8>};
  const Axes& axes = call.geometry.axes;
  const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
  const int64_t channel = tile[kInner].begin;
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    for (int64_t h = tile[kHeight].begin; h < tile[kHeight].end; ++h) {
      for (int64_t w = tile[kWidth].begin; w < tile[kWidth].end; ++w) {
        const Patch<T> patch{
            x + offset_of({outer, 0, axes[1].start(h), axes[2].start(w), channel}, call.x_pitches),
            call.x_pitches[kHeight],
            call.x_pitches[kWidth],
            axes[1].real_taps(h).size(),
            axes[2].real_taps(w).size(),
            tile[kInner].size(),
            divisor_of<Wide<T>>(call.divisor, axes, {0, h, w}),
            reinterpret_cast<Wide<T>*>(scratch),
            static_cast<Stored<T>*>(tensors[1]) +
                offset_of({outer, 0, h, w, channel}, call.y_pitches)};
        for (int64_t row = 0; row < patch.rows; row += kRadix)
          kByRows[std::min(kRadix, patch.rows - row) - 1](patch, row);
      }
    }
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return average_channels<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {

Outcome channels(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kMostLineBytes = 256 << 10, kStripUnit = 2 * kMostLanes;
  const auto check =
      given.geometry.is_evenly_spaced() ? direct::check_vectors : direct::check_lanes;
  if (const auto declined = check(given, context)) return *declined;
  Descriptor descriptor = given;
  Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  auto& [depth, height, width] = geometry.axes;
  if (height.is_identity()) std::swap(height, width);  // A sequence is rows of one pixel.
  const int64_t inner = geometry.inner();
  if (inner == 1) return Declined{"the channels are not innermost"};
  if (!depth.is_identity()) return Declined{"the depth is pooled"};
  for (const Axis& axis : {height, width}) {
    if (axis.kernel > kThreeLevels) return Declined{"a window has over 512 rows or columns"};
    if (axis.dilation > 1 || direct::has_padded_windows(axis))
      return Declined{"a window has gaps or padding"};
  }
  if (!context.ignores_cost) {
    const bool gains = width.is_identity() ? inner >= 256 && height.kernel > kRadix &&
                                                 height.stride >= height.kernel
                                           : height.kernel > 1;
    if (!gains || inner < 2 * direct::lanes_of(descriptor, context))
      return Declined{"passes over whole rows cost less"};
    if (direct::visits_per_element(geometry) > 2.5) return Declined{"the windows overlap too far"};
  }
  const Extents windows = pooled_extents(geometry);
  const int64_t count = volume(windows) / inner;
  Extents tile =
      direct::contiguous_tile(windows, inner * direct::fair_share(descriptor, context, count));
  // Strips of channels defeat the prefetchers, so they are as wide as threads and scratch allow.
  const int64_t lane_bytes = number_lane_bytes(descriptor.dtype);
  const int64_t lines = height.kernel <= kRadix ? 0 : height.kernel <= kRadix * kRadix ? 1 : 2;
  const int64_t pixels = kColumnLevels + lines * width.kernel;
  const int64_t widest = std::min(ceil_div(inner, ceil_div(context.threads, count)),
                                  kMostLineBytes / (pixels * lane_bytes));
  tile[kInner] = std::min(inner, direct::even_part(inner, widest, kStripUnit));
  const int64_t scratch = pixels * round_up(tile[kInner], kMostLanes) * lane_bytes;
  return direct::plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                            {windows, tile, scratch});
}

}  // namespace poolfold::cpu::average
#endif
