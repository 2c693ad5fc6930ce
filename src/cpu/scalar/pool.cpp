// Max pooling, one window at a time.
#include "cpu/scalar/scalar.hpp"
#include "cpu/scalar/window.hpp"

namespace poolfold::cpu::scalar {
namespace {

auto window_pooler(DType dtype) {
  return visit(dtype, [](auto type) { return &pool_window<typename decltype(type)::type>; });
}

}  // namespace

int64_t affordable_reads(const Geometry& geometry) {
  constexpr int64_t kReadsPerElement = 256;
  const Checked elements =
      checked_add(volume(image_extents(geometry)), volume(pooled_extents(geometry)));
  return checked_mul(elements, kReadsPerElement).value_or(kInt64Max);
}

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor) {
  const Geometry& geometry = pooling.geometry;
  const int64_t taps = most_real_taps(geometry);
  const Checked reads = checked_mul(volume(pooled_extents(geometry)), taps);
  if (reads.value_or(kInt64Max) > affordable_reads(geometry)) {
    return max_pool_separably(pooling, x, y, codes, executor);
  }
  const auto pool = window_pooler(pooling.dtype);
  share_boxes(executor, pooled_extents(geometry), taps + 1, 0, [&](const Box& box, std::byte*) {
    for_each_index(box, [&](const Index& window) { pool(pooling, {x, y, codes}, window); });
  });
}

int64_t finish_codes(const Pooling& pooling, const Box& windows, const void* x, void* y,
                     void* codes, int64_t most_reads) {
  const auto pool = window_pooler(pooling.dtype);
  const int64_t bytes = pooling.code_bytes();
  int64_t reads = 0;
  for_each_index(windows, [&](const Index& window) {
    if (reads > most_reads) return;
    if (read_code(codes, bytes, offset_of(window, pooling.y_pitches)) != kNone) return;
    reads += pool(pooling, {x, y, codes}, window);
  });
  return reads;
}

}  // namespace poolfold::cpu::scalar
