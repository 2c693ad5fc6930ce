// Runs a checked call on the CPU, whatever the strides of its views. The general functions and the
// named operators both end here.
#pragma once

#include "cpu/backend.hpp"

namespace poolfold {

// `codes` is unused if `kind` is none.
void run_max_pool(const Geometry& geometry, cpu::Codes kind, const ConstView& x, const View& y,
                  const View& codes, const Executor& executor);

void run_max_pool_grad(const Geometry& geometry, const ConstView& x, const ConstView& y,
                       const ConstView& grad, const View& dx, const Executor& executor);

void run_max_pool_grad_from_argmax(const Geometry& geometry, const ConstView& grad,
                                   const ConstView& argmax, const View& dx,
                                   const Executor& executor);

void run_fold(const Geometry& geometry, Reduce reduce, const ConstView& cols, const View& image,
              const Executor& executor);

void run_unfold(const Geometry& geometry, const ConstView& image, const View& cols,
                const Executor& executor);

}  // namespace poolfold
