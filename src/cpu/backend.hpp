// The CPU back end. Its functions trust their arguments: the geometry is resolved, memory is
// aligned to its type and laid out as the geometry says, and no output overlaps an input.
//
// Each plans the call as sweeps of a vector kernel (plan/, simd/). A planner may decline an odd
// geometry, and the loops in scalar/ then take it; they never decline.
#pragma once

#include "core/geometry.hpp"
#include "cpu/box.hpp"
#include "poolfold/functions.hpp"

namespace poolfold::cpu {

// What pooling records about each window's winner. "None" is a code with all bits set.
enum class Codes : std::uint8_t {
  none,
  argmax,   // its tap number in `Geometry::argmax_dtype()`; in uint64, its index
  indices,  // its flat spatial index in int64
  match,    // as argmax, but for the first element that equals a given y, which is only read
};

// A pooling without its memory.
struct Pooling {
  Geometry geometry;
  DType dtype;
  Codes codes;
  Pitches x_pitches = dense_pitches(image_extents(geometry));
  Pitches y_pitches = dense_pitches(pooled_extents(geometry));  // also those of the codes

  int64_t code_bytes() const {
    if (codes == Codes::none) return 0;
    return codes == Codes::indices ? 8 : size_of(geometry.argmax_dtype());
  }
};

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor);

void max_pool_grad(const Geometry& geometry, DType dtype, const void* x, const void* y,
                   const void* grad, void* dx, const Executor& executor);

void max_pool_grad_from_argmax(const Geometry& geometry, DType dtype, const void* grad,
                               const void* argmax, void* dx, const Executor& executor);

void fold(const Geometry& geometry, DType dtype, Reduce reduce, const void* cols, void* image,
          const Executor& executor);

void unfold(const Geometry& geometry, DType dtype, const void* image, void* cols,
            const Executor& executor);

}  // namespace poolfold::cpu
