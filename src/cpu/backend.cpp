#include "cpu/backend.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "cpu/plan/builder.hpp"
#include "cpu/plan/cache.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/scalar/scalar.hpp"

namespace poolfold::cpu {
namespace {

// For a call that touches the image and, for each of its windows, this many elements.
Machine machine_for(const Geometry& geometry, DType dtype, int64_t per_window,
                    const Executor& executor) {
  const int64_t elements =
      volume(image_extents(geometry)) + per_window * volume(pooled_extents(geometry));
  return {active_isa(), std::max(1, executor.num_threads()),
          residence_of(elements * size_of(dtype))};
}

Machine writing_to(const void* output, Machine machine) {
  machine.aligned = machine.residence == Residence::memory &&
                    reinterpret_cast<std::uintptr_t>(output) % kCacheLine == 0;
  return machine;
}

template <class Enum>
int64_t number(Enum value) {
  return static_cast<int64_t>(value);
}

// The kernels give each index from the start of its window.
void add_window_starts(const Pooling& pooling, Box tile, int64_t* indices) {
  const Axes& axes = pooling.geometry.axes;
  const Range width = std::exchange(tile[kWidth], {0, 1});
  const Range inner = std::exchange(tile[kInner], {0, 1});
  const int64_t pitch = pooling.y_pitches[kWidth];
  const int64_t stride = axes[2].stride;
  const auto add = [](int64_t& index, int64_t start) {
    index += start & ~(index >> 63);
  };  // -1 stays
  for_each_index(tile, [&, pitch, stride, width, inner](const Index& row) {
    const int64_t line = axes[0].start(row[kDepth]) * axes[1].extent + axes[1].start(row[kHeight]);
    const int64_t start = line * axes[2].extent + axes[2].start(0);
    int64_t* const at = indices + offset_of(row, pooling.y_pitches);
    if (pitch == 1) {
      for (int64_t w = width.begin; w < width.end; ++w) add(at[w], start + w * stride);
      return;
    }
    for (int64_t w = width.begin; w < width.end; ++w) {
      for (int64_t c = inner.begin; c < inner.end; ++c) add(at[w * pitch + c], start + w * stride);
    }
  });
}

void pool(const Pooling& pooling, const void* x, void* y, void* codes, Machine machine,
          const Executor& executor) {
  if (volume(pooled_extents(pooling.geometry)) == 0) return;
  const Pitches& from = pooling.x_pitches;
  const Pitches& to = pooling.y_pitches;
  const PlanKey key = plan_key(Algorithm::pooling, pooling.geometry, machine,
                               {number(pooling.dtype), number(pooling.codes), from[0], from[1],
                                from[2], from[3], to[0], to[1], to[2], to[3]});
  const auto plan = cached_plan(key, [&] { return plan_pooling(pooling, machine); });
  if (!plan) return scalar::max_pool(pooling, x, y, codes, executor);
  const Tensors tensors{x, nullptr, y, codes};
  if (pooling.codes == Codes::none) return run(*plan, tensors, executor);
  std::atomic<int64_t> reads_left = scalar::affordable_reads(pooling.geometry);
  run(*plan, tensors, executor, [&](const Box& tile, bool unresolved) {
    if (pooling.codes == Codes::indices)
      add_window_starts(pooling, tile, static_cast<int64_t*>(codes));
    if (unresolved) reads_left -= scalar::finish_codes(pooling, tile, x, y, codes, reads_left);
  });
  // Many long windows hold a NaN.
  if (reads_left < 0) scalar::max_pool_separably(pooling, x, y, codes, executor);
}

Plan plan_gradient(const Geometry& geometry, DType dtype, Machine machine) {
  const int64_t lanes = lane_count(machine.isa, number_lane_bytes(dtype));
  try {
    Plan plan = plan_gather(geometry, dtype, machine);
    if (plan.steps <= scatter_steps(geometry, lanes)) return plan;
  } catch (const Declined&) {
    // The other way may still do.
  }
  return plan_scatter(geometry, dtype, machine);
}

void route(const Geometry& geometry, DType dtype, const void* grad, const void* argmax, void* dx,
           Machine machine, const Executor& executor) {
  machine = writing_to(dx, machine);
  const PlanKey key = plan_key(Algorithm::gradient, geometry, machine, {number(dtype)});
  const auto plan = cached_plan(key, [&] { return plan_gradient(geometry, dtype, machine); });
  if (!plan) return scalar::max_pool_grad_from_argmax(geometry, dtype, grad, argmax, dx, executor);
  run(*plan, {grad, argmax, dx}, executor);
}

}  // namespace

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor) {
  const Machine machine = machine_for(pooling.geometry, pooling.dtype, 1, executor);
  pool(pooling, x, y, codes, writing_to(y, machine), executor);
}

// Finds the matches of a slab of `outer` entries, then routes its gradient while they are cached.
void max_pool_grad(const Geometry& geometry, DType dtype, const void* x, const void* y,
                   const void* grad, void* dx, const Executor& executor) {
  constexpr int64_t kCodeBytesPerThread = 512 << 10;
  if (volume(image_extents(geometry)) == 0) return;
  const Machine machine = machine_for(geometry, dtype, 3, executor);
  const int64_t pixels = geometry.pixels() * geometry.inner();
  const int64_t windows = geometry.windows() * geometry.inner();
  const int64_t code_bytes = windows * size_of(geometry.argmax_dtype());
  const int64_t room = kCodeBytesPerThread * machine.threads;
  const int64_t slabs = ceil_div(geometry.outer(), std::max<int64_t>(1, room / (code_bytes + 1)));
  const int64_t entries = ceil_div(geometry.outer(), slabs);
  const Buffer codes(entries * code_bytes);

  Geometry slab = geometry;
  if (!slab.channels_last) slab.channels = 1;
  for (int64_t first = 0; first < geometry.outer(); first += entries) {
    slab.batch = std::min(entries, geometry.outer() - first);
    const auto slab_of = [&](const void* tensor, int64_t elements) {
      return static_cast<std::byte*>(const_cast<void*>(tensor)) + first * elements * size_of(dtype);
    };
    pool({slab, dtype, Codes::match}, slab_of(x, pixels), slab_of(y, windows), codes.data(),
         machine, executor);
    route(slab, dtype, slab_of(grad, windows), codes.data(), slab_of(dx, pixels), machine,
          executor);
  }
}

void max_pool_grad_from_argmax(const Geometry& geometry, DType dtype, const void* grad,
                               const void* argmax, void* dx, const Executor& executor) {
  if (volume(image_extents(geometry)) == 0) return;
  route(geometry, dtype, grad, argmax, dx, machine_for(geometry, dtype, 1, executor), executor);
}

void fold(const Geometry& geometry, DType dtype, Reduce reduce, const void* cols, void* image,
          const Executor& executor) {
  if (volume(image_extents(geometry)) == 0) return;
  const Machine machine =
      writing_to(image, machine_for(geometry, dtype, geometry.taps(), executor));
  const PlanKey key = plan_key(Algorithm::fold, geometry, machine, {number(dtype), number(reduce)});
  const auto plan = cached_plan(key, [&] { return plan_fold(geometry, dtype, reduce, machine); });
  if (!plan) return scalar::fold(geometry, dtype, reduce, cols, image, executor);
  run(*plan, {cols, nullptr, image}, executor);
}

void unfold(const Geometry& geometry, DType dtype, const void* image, void* cols,
            const Executor& executor) {
  if (geometry.outer() == 0) return;
  const Machine machine = writing_to(cols, machine_for(geometry, dtype, geometry.taps(), executor));
  const int64_t bytes = size_of(dtype);
  const PlanKey key = plan_key(Algorithm::unfold, geometry, machine, {bytes});
  const auto plan = cached_plan(key, [&] { return plan_unfold(geometry, bytes, machine); });
  if (!plan) return scalar::unfold(geometry, dtype, image, cols, executor);
  run(*plan, {image, nullptr, cols}, executor);
}

}  // namespace poolfold::cpu
