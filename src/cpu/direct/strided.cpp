// Max pooling of sequences with a few taps at any stride and dilation. Each lane loads the taps of
// its own window, which costs less than shuffling whole vectors where few lanes would be kept.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/strided.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// A gather instruction is slower on most processors.
template <class D, class T, int64_t... kLane>
HWY_INLINE hn::Vec<D> load_apart(D d, Memory<T> from, int64_t stride,
                                 std::integer_sequence<int64_t, kLane...> lanes) {
  if constexpr (kLanes<D> == sizeof...(kLane)) {
    return hn::Vec<D>{decltype(hn::Vec<D>::raw){from.data[kLane * stride]...}};
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_apart(half, from + kLanes<D> / 2 * stride, stride, lanes),
                       load_apart(half, from, stride, lanes));
  }
}

template <class T>
bool pool_strided(const Call& call, const Pointers& tensors, const Box& tile,
                  std::byte* /*scratch*/) {
  using D = hn::CappedTag<T, 32 / sizeof(T)>;
  const D d;
  const Axis width = call.geometry.axes[2];
  const Range windows = tile[kWidth], whole = direct::whole_windows(width);
  Range inside{std::max(windows.begin, whole.begin), std::min(windows.end, whole.end)};
  if (inside.size() < kLanes<D>) inside = {windows.end, windows.end};
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    const auto x = memory_of<T>(tensors[0], 0) + outer * width.extent;
    T* const y = static_cast<T*>(tensors[1]) + outer * width.windows;
    const auto pool_alone = [&](int64_t window) POOLFOLD_INLINE {
      const hn::CappedTag<T, 1> one;
      auto best = identity<Max>(one);
      for (int64_t at = window * width.stride - width.before, left = width.kernel; left > 0;
           --left, at += width.dilation) {
        if (Range{0, width.extent}.contains(at))
          best = combine<Max>(one, best, hn::LoadU(one, x.data + at));
      }
      y[window] = hn::GetLane(best);
    };
    for (int64_t window = windows.begin; window < inside.begin; ++window) pool_alone(window);
    // The last vector moves back to be whole.
    for (int64_t next = inside.begin; next < inside.end; next += kLanes<D>) {
      const int64_t window = std::min(next, inside.end - kLanes<D>);
      auto tap = x + (window * width.stride - width.before);
      const auto read = [&]() POOLFOLD_INLINE {
        return load_apart(d, tap, width.stride,
                          std::make_integer_sequence<int64_t, 16 / sizeof(T)>());
      };
      auto best = read();
      for (int64_t left = width.kernel; --left > 0;) {
        tap = tap + width.dilation;
        best = combine<Max>(d, best, read());
      }
      hn::StoreU(best, d, y + window);
    }
    for (int64_t window = inside.end; window < windows.end; ++window) pool_alone(window);
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return descriptor.dtype == DType::float32 ? pool_strided<float> : pool_strided<double>;
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// A window costs a load for each tap here. `taps` does better on one that fills most of a vector
// or several, and a tile program at short strides.
bool beats_shuffles(const Descriptor& descriptor, const PlanContext& context) {
  const Axis& width = descriptor.geometry.axes[2];
  const int64_t bytes = size_of(descriptor.dtype), whole = whole_windows(width).size();
  if (whole * bytes < 32 || 4 * whole < 3 * width.windows) return false;
  if (width.stride < (bytes == 8 ? 2 : 3) || width.kernel > 4 * width.stride) return false;
  if (has_gaps(width)) return width.kernel <= 8 * width.dilation;
  return width.kernel <= (is_short(width, lanes_of(descriptor, context)) ? 5 : 20);
}

}  // namespace

Outcome strided(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_pooling(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (descriptor.codes != Codes::none || !is_float(descriptor.dtype) ||
      size_of(descriptor.dtype) == 2)
    return Declined{"the call has codes, or its type is no wide float"};
  if (geometry.inner() > 1 || !depth.is_identity() || !height.is_identity())
    return Declined{"the image is no sequence"};
  if (!context.ignores_cost && !beats_shuffles(descriptor, context))
    return Declined{"shuffles cost less"};
  const Extents windows = {geometry.outer() * depth.extent * height.extent, 1, 1, width.windows, 1};
  return plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {windows, contiguous_tile(windows, fair_share(descriptor, context, volume(windows))), 0, 2});
}

}  // namespace poolfold::cpu::direct
#endif
