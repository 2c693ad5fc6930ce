// Plain loops for the types and geometries that no vector kernel takes. Their time and memory
// follow the real elements, however large the kernel or the padding.
#pragma once

#include "cpu/backend.hpp"

namespace poolfold::cpu::scalar {

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor);

// What `max_pool` does where a window at a time would take more than `affordable_reads`. A thread
// takes a whole plane, which may not be empty, and scratch in proportion to it.
void max_pool_separably(const Pooling& pooling, const void* x, void* y, void* codes,
                        const Executor& executor);
int64_t affordable_reads(const Geometry& geometry);

// Looks again at those of the windows that have no code. Returns how many elements it read, and
// gives up once that is over `most_reads`.
int64_t finish_codes(const Pooling& pooling, const Box& windows, const void* x, void* y,
                     void* codes, int64_t most_reads);

void max_pool_grad_from_argmax(const Geometry& geometry, DType dtype, const void* grad,
                               const void* argmax, void* dx, const Executor& executor);

void fold(const Geometry& geometry, DType dtype, Reduce reduce, const void* cols, void* image,
          const Executor& executor);

void unfold(const Geometry& geometry, DType dtype, const void* image, void* cols,
            const Executor& executor);

}  // namespace poolfold::cpu::scalar
