// The gradient of channels-last averages whose windows don't overlap, written in the order of
// memory. Each pixel is a copy of its window's shares, or zeros.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/disjoint.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T>
HWY_INLINE void divide(Memory<Stored<T>> grad, Wide<T> divisor, Stored<T>* shares,
                       int64_t channels) {
  const typename Number<T>::D d;
  const auto divisors = hn::Set(d, divisor);
  for_each_whole_vector(d, channels, [&](int64_t c) POOLFOLD_INLINE {
    Number<T>::write_sum(Number<T>::read(d, grad, c, Whole{}) / divisors, d, shares + c, Whole{});
  });
}

// Copies a window's shares to `pixels` adjacent ones.
template <class Element, class Lanes>
HWY_INLINE void share_out(const Element* shares, Element* pixel, int64_t pixels, int64_t channels,
                          Lanes lanes) {
  const hn::ScalableTag<Element> bits;
  for (; pixels > 0; --pixels, pixel += channels) {
    for_each_whole_vector(bits, channels, [&](int64_t c) POOLFOLD_INLINE {
      store(hn::LoadU(bits, shares + c), bits, pixel + c, lanes);
    });
  }
}

template <class T>
bool share_gradient(const Call& call, const Pointers& tensors, const Box& tile,
                    std::byte* scratch) {
  const Axes& axes = call.geometry.axes;
  const Axis width = axes[2];
  const int64_t channels = call.geometry.inner();
  const bool streams = call.streams_pixels();
  const bool has_one_factor = is_constant(call.divisor, axes, 2);
  const Range columns = tile[kWidth], windows = width.windows_over(columns);
  auto* const shares = reinterpret_cast<Stored<T>*>(scratch);
  int64_t window_in_shares = -1;  // A global window serves row after row.
  Box rows = tile;
  rows[kWidth] = rows[kInner] = {0, 1};
  for_each_index(rows, [&](const Index& at) HWY_ATTR {
    Stored<T>* const row = static_cast<Stored<T>*>(tensors[1]) + offset_of(at, call.x_pitches);
    const Range d = axes[0].windows_over({at[kDepth], at[kDepth] + 1});
    const Range h = axes[1].windows_over({at[kHeight], at[kHeight] + 1});
    int64_t done = columns.begin;
    const auto clear_up_to = [&](int64_t column) POOLFOLD_INLINE {
      if (column > done)
        fill_with_zeros(row + done * channels, (column - done) * channels, !streams);
    };
    Wide<T> divisor = 0;
    for (int64_t w = windows.begin; w < windows.end && !d.empty() && !h.empty(); ++w) {
      if (w == windows.begin || !has_one_factor)
        divisor = divisor_of<Wide<T>>(call.divisor, axes, {d.begin, h.begin, w});
      const int64_t start = w * width.stride - width.before, first = std::max(start, done);
      clear_up_to(first);
      done = std::min(start + width.kernel, columns.end);
      const int64_t window = offset_of({at[kOuter], d.begin, h.begin, w, 0}, call.y_pitches);
      if (std::exchange(window_in_shares, window) != window)
        divide<T>(memory_of<T>(tensors[0], 0) + window, divisor, shares, channels);
      const auto write = [&](auto lanes) POOLFOLD_INLINE {
        share_out(shares, row + first * channels, done - first, channels, lanes);
      };
      streams ? write(Streamed{}) : write(Whole{});
    }
    clear_up_to(columns.end);
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return share_gradient<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {

constexpr int64_t kMostDisjointChannels = 64 << 10;

bool copies_pixels_quickly(const Descriptor& descriptor, const PlanContext& context) {
  const int64_t inner = descriptor.geometry.inner(), bytes = size_of(descriptor.dtype);
  const bool streams = context.streams_aligned && direct::has_pixels_of_whole_lines(descriptor);
  return inner <= kMostDisjointChannels && (streams || inner >= 4 * lane_count(context.isa, bytes));
}

Outcome disjoint(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = direct::check_vectors(given, context)) return *declined;
  Descriptor descriptor = given;
  const Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  if (const auto declined = check_disjoint(geometry)) return *declined;
  const int64_t inner = geometry.inner(), bytes = size_of(descriptor.dtype);
  if (inner < lane_count(context.isa, bytes) || inner > kMostDisjointChannels)
    return Declined{"a pixel fills no vector, or outgrows the cache"};
  if (!context.ignores_cost && !copies_pixels_quickly(descriptor, context))
    return Declined{"passes over whole rows cost less"};
  const Extents pixels = image_extents(geometry);
  return direct::plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {pixels, direct::tile_of_whole_pixels(descriptor, context, pixels), inner * bytes});
}

}  // namespace poolfold::cpu::average
#endif
