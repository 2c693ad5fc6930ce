// Max pooling, one window at a time.
#include <cmath>

#include "cpu/scalar/boxes.hpp"
#include "cpu/scalar/scalar.hpp"

namespace poolfold::cpu::scalar {
namespace {

// Calls `f(tap, pixel)` for the real taps of a window, in row-major order.
template <class F>
void for_each_real_tap(const Axes& axes, const Index& window, F f) {
  Box taps = {Range{0, 1}, {}, {}, {}, Range{0, 1}};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) taps[dim] = axes[dim - 1].real_taps(window[dim]);
  for_each_index(taps, [&](const Index& tap) { f(tap, pixel_at(axes, window, tap)); });
}

int64_t code_of(const Pooling& pooling, const Index& tap, const Index& pixel) {
  const Axis& height = pooling.geometry.axes[1];
  const Axis& width = pooling.geometry.axes[2];
  if (pooling.code_bytes() == 8) {
    return (pixel[kDepth] * height.extent + pixel[kHeight]) * width.extent + pixel[kWidth];
  }
  return (tap[kDepth] * height.kernel + tap[kHeight]) * width.kernel + tap[kWidth];
}

template <class T>
void pool_window(const Pooling& pooling, const Index& window, const void* x, void* y, void* codes) {
  const int64_t at = offset_of(window, pooling.y_pitches);
  T& result = static_cast<T*>(y)[at];
  const bool match = pooling.codes == Codes::match;
  Wide<T> best = match ? static_cast<Wide<T>>(result) : lowest<T>();
  bool found = false;
  Index best_tap{};
  Index best_pixel{};
  for_each_real_tap(pooling.geometry.axes, window, [&](const Index& tap, const Index& pixel) {
    const auto value =
        static_cast<Wide<T>>(static_cast<const T*>(x)[offset_of(pixel, pooling.x_pitches)]);
    const bool nan = std::isnan(value);
    if (match ? !found && value == best : !found || value > best || nan) {
      found = true;
      best = value;
      best_tap = tap;
      best_pixel = pixel;
    }
  });
  if (!match) result = static_cast<T>(best);
  if (pooling.codes == Codes::none) return;
  write_code(found ? code_of(pooling, best_tap, best_pixel) : kNone, codes, pooling.code_bytes(),
             at);
}

auto window_pooler(DType dtype) {
  return visit(dtype, [](auto type) { return &pool_window<typename decltype(type)::type>; });
}

}  // namespace

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor) {
  const Geometry& geometry = pooling.geometry;
  const auto pool = window_pooler(pooling.dtype);
  const int64_t steps = std::min(geometry.taps(), geometry.pixels() + 1);
  share_boxes(executor, pooled_extents(geometry), steps, 0, [&](const Box& box, std::byte*) {
    for_each_index(box, [&](const Index& window) { pool(pooling, window, x, y, codes); });
  });
}

void finish_codes(const Pooling& pooling, const Box& windows, const void* x, void* y, void* codes) {
  const auto pool = window_pooler(pooling.dtype);
  const int64_t bytes = pooling.code_bytes();
  for_each_index(windows, [&](const Index& window) {
    if (read_code(codes, bytes, offset_of(window, pooling.y_pitches)) != kNone) return;
    pool(pooling, window, x, y, codes);
  });
}

}  // namespace poolfold::cpu::scalar
