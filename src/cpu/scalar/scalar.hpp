// Plain loops for the types and geometries that no vector kernel takes. Their time and memory
// follow the real elements, however large the kernel or the padding.
#pragma once

#include "cpu/backend.hpp"

namespace poolfold::cpu::scalar {

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor);

// Pools again those of the windows whose code is "none".
void finish_codes(const Pooling& pooling, const Box& windows, const void* x, void* y, void* codes);

void max_pool_grad_from_argmax(const Geometry& geometry, DType dtype, const void* grad,
                               const void* argmax, void* dx, const Executor& executor);

void fold(const Geometry& geometry, DType dtype, Reduce reduce, const void* cols, void* image,
          const Executor& executor);

void unfold(const Geometry& geometry, DType dtype, const void* image, void* cols,
            const Executor& executor);

}  // namespace poolfold::cpu::scalar
