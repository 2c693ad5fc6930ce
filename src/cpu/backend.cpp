#include "cpu/backend.hpp"

#include <algorithm>

#include "cpu/runtime/parallel.hpp"
#include "cpu/scalar/scalar.hpp"

namespace poolfold::cpu {

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor) {
  if (volume(pooled_extents(pooling.geometry)) == 0) return;
  scalar::max_pool(pooling, x, y, codes, executor);
}

// Finds the matches of a slab of `outer` entries, then routes its gradient while they are cached.
void max_pool_grad(const Geometry& geometry, DType dtype, const void* x, const void* y,
                   const void* grad, void* dx, const Executor& executor) {
  constexpr int64_t kCodeBytesPerThread = 512 << 10;
  if (volume(image_extents(geometry)) == 0) return;
  const int64_t pixels = geometry.pixels() * geometry.inner();
  const int64_t windows = geometry.windows() * geometry.inner();
  const int64_t code_bytes = windows * size_of(geometry.argmax_dtype());
  const int64_t room = kCodeBytesPerThread * std::max(1, executor.num_threads());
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
    max_pool({slab, dtype, Codes::match}, slab_of(x, pixels), slab_of(y, windows), codes.data(),
             executor);
    max_pool_grad_from_argmax(slab, dtype, slab_of(grad, windows), codes.data(),
                              slab_of(dx, pixels), executor);
  }
}

void max_pool_grad_from_argmax(const Geometry& geometry, DType dtype, const void* grad,
                               const void* argmax, void* dx, const Executor& executor) {
  if (volume(image_extents(geometry)) == 0) return;
  scalar::max_pool_grad_from_argmax(geometry, dtype, grad, argmax, dx, executor);
}

void fold(const Geometry& geometry, DType dtype, Reduce reduce, const void* cols, void* image,
          const Executor& executor) {
  if (volume(image_extents(geometry)) == 0) return;
  scalar::fold(geometry, dtype, reduce, cols, image, executor);
}

void unfold(const Geometry& geometry, DType dtype, const void* image, void* cols,
            const Executor& executor) {
  if (geometry.outer() == 0) return;
  scalar::unfold(geometry, dtype, image, cols, executor);
}

}  // namespace poolfold::cpu
