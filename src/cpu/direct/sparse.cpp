// Fold and unfold of windows that lie far apart, at a cost for each entry of the columns and next
// to none for the pixels between them. A fold sums in place, which 16 bits can't hold.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/sparse.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Calls `f(pixel, entry)` for this tap of each window in the box, with their offsets in the image
// and in the columns.
template <class F>
HWY_INLINE void for_each_entry(const Call& call, const Index& tap, Box windows, F f) {
  if (volume(extents_of(windows)) == 0) return;
  const Axes& axes = call.geometry.axes;
  const Pitches per_window = window_pitches(call.geometry);
  const int64_t first_entry = offset_of(tap, tap_pitches(call.geometry));
  const int64_t rows = windows[kHeight].size(), columns = windows[kWidth].size();
  for (const size_t dim : {kHeight, kWidth}) windows[dim].end = windows[dim].begin + 1;
  for_each_index(windows, [&](const Index& window) HWY_ATTR {
    // No store can change these copies, so they stay in registers.
    const F take = f;
    const int64_t stride = axes[2].stride, down = axes[1].stride * call.x_pitches[kHeight];
    const int64_t count = columns, row_pitch = per_window[kHeight];
    int64_t row_pixel = offset_of(pixel_at(axes, window, tap), call.x_pitches);
    int64_t row_entry = first_entry + offset_of(window, per_window);
    for (int64_t row = rows; row > 0; --row, row_pixel += down, row_entry += row_pitch) {
      int64_t pixel = row_pixel, entry = row_entry, left = count;
      for (; left >= kBlock; left -= kBlock, pixel += kBlock * stride, entry += kBlock)
        POOLFOLD_EACH(i) take(pixel + i * stride, entry + i);
      POOLFOLD_EACH_BELOW(i, kBlock - 1) {
        if (i < left) take(pixel + i * stride, entry + i);
      }
    }
  });
}

// Calls `f(tap)`, in the order of a fold's sums.
template <class F>
HWY_INLINE void for_each_tap(const Geometry& geometry, F f) {
  for_each_index(direct::spatial_box(tap_extents(geometry)), f);
}

// A tile is one stretch of the image. T is an integer where windows don't overlap, and copies.
template <class T>
bool fold_taps(const Call& call, const Pointers& tensors, const Box& tile, std::byte* /*scratch*/) {
  const auto* const columns = static_cast<const T*>(tensors[0]);
  auto* const image = static_cast<T*>(tensors[1]);
  fill_with_zeros(image + offset_of(corner_of(tile), call.x_pitches), volume(extents_of(tile)),
                  call.stays_in_core());
  for_each_tap(call.geometry, [&](const Index& tap) HWY_ATTR {
    Box windows = tile;
    for (size_t dim = kDepth; dim <= kWidth; ++dim)
      windows[dim] = call.geometry.axes[dim - 1].part(tile[dim]).real_windows(tap[dim]);
    for_each_entry(call, tap, windows, [=](int64_t pixel, int64_t entry) {
      image[pixel] = std::is_integral_v<T> ? columns[entry] : image[pixel] + columns[entry];
    });
  });
  return true;
}

// A tile has windows, whose pixels stay cached from tap to tap.
template <class Bits>
bool unfold_taps(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  const auto* const image = static_cast<const Bits*>(tensors[0]);
  auto* const columns = static_cast<Bits*>(tensors[1]);
  const Pitches per_tap = tap_pitches(call.geometry), per_window = window_pitches(call.geometry);
  const int64_t count = volume(extents_of(tile)), first = offset_of(corner_of(tile), per_window);
  for_each_tap(call.geometry, [&](const Index& tap) HWY_ATTR {
    Box real = tile;
    for (size_t dim = kDepth; dim <= kWidth; ++dim) {
      const Range all = call.geometry.axes[dim - 1].real_windows(tap[dim]);
      real[dim].begin = std::clamp(all.begin, tile[dim].begin, tile[dim].end);
      real[dim].end = std::clamp(all.end, real[dim].begin, tile[dim].end);
    }
    if (volume(extents_of(real)) < count) {
      Bits* const entries = columns + offset_of(tap, per_tap) + first;
      const int64_t planes = tile[kOuter].size();
      for (int64_t i = 0; i < planes; ++i)
        fill_with_zeros(entries + i * per_window[kOuter], count / planes);
    }
    for_each_entry(call, tap, real,
                   [=](int64_t pixel, int64_t entry) { columns[entry] = image[pixel]; });
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const bool folds = descriptor.kind == Kind::fold;
  if (folds && direct::windows_overlap(descriptor.geometry))
    return descriptor.dtype == DType::float32 ? fold_taps<float> : fold_taps<double>;
  return visit_bits(size_of(descriptor.dtype), [&](auto bits) -> direct::Kernel {
    using Bits = typename decltype(bits)::type;
    return folds ? fold_taps<Bits> : unfold_taps<Bits>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// The other kernels pay for each pixel. They shuffle strides up to 4, transpose longer rows of
// taps, and list the entries of short rows of windows.
bool is_sparse(const Descriptor& descriptor, int64_t lanes) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const double entries = 1.0 * geometry.taps() * geometry.windows() / geometry.pixels();
  const bool fills_rows = width.kernel <= 3 || width.windows >= 8;
  if (geometry.windows() < 8 && geometry.pixels() < 64) return false;  // A list serves all planes.
  if (width.kernel > 8 || geometry.taps() > 128) return false;  // Each tile sets each tap up.
  if (descriptor.kind == Kind::fold)
    return entries <= (width.stride >= 3 && fills_rows ? 0.36 : 0.1);
  const int64_t bytes = size_of(descriptor.dtype);
  if (width.stride <= 4) {
    // `row_unfold` takes shorter sequences, and `listed` short rows.
    const bool is_long_sequence =
        is_sequence(geometry) && width.windows > kMostUnfoldedGroups * lanes;
    const bool is_shuffled_slowly =
        width.kernel == 1 || (bytes == 2 ? width.windows > 12 : is_long_sequence);
    return width.stride >= 3 && width.kernel <= 3 && is_shuffled_slowly;
  }
  const int64_t transposed = bytes == 8 && !has_padded_windows(width) ? 4 : 8;
  return width.kernel < std::min(width.stride, transposed) && (fills_rows || entries <= 0.05);
}

}  // namespace

Outcome sparse(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kTileBytes = 256 << 10;
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const bool folds = descriptor.kind == Kind::fold;
  const int64_t bytes = size_of(descriptor.dtype);
  if (folds && windows_overlap(geometry) && (bytes == 2 || descriptor.reduction == Reduction::mean))
    return Declined{"the terms of a mean, or of a 16-bit sum, overlap"};
  if (!context.ignores_cost && !is_sparse(descriptor, lanes_of(descriptor, context)))
    return Declined{"the windows are close"};
  const Extents extents = folds ? image_extents(geometry) : pooled_extents(geometry);
  const double moved_by_each = 1.0 * bytes_moved(descriptor) / volume(extents);
  const int64_t most = std::min(fair_share(descriptor, context, volume(extents)),
                                64 + static_cast<int64_t>(kTileBytes / moved_by_each));
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {extents, contiguous_tile(extents, most)});
}

}  // namespace poolfold::cpu::direct
#endif
