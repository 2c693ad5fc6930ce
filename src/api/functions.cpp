// The general functions: each checks its arguments, then runs.
#include "poolfold/functions.hpp"

#include "api/run.hpp"
#include "core/calls.hpp"

namespace poolfold {

using namespace calls;

Shape max_pool_shape(const Shape& x, const Window& window) {
  return pooling_geometry(kMaxPool, "x", x, window).pooled_shape();
}

void max_pool(const ConstView& x, const Window& window, const View& out, const Executor& executor) {
  run_max_pool(check_max_pool(x, window, out), cpu::Codes::none, x, out, {}, executor);
}

void max_pool_with_indices(const ConstView& x, const Window& window, const View& out,
                           const View& indices, const Executor& executor) {
  const Geometry geometry = check_max_pool_with_indices(x, window, out, indices);
  run_max_pool(geometry, cpu::Codes::indices, x, out, indices, executor);
}

DType argmax_dtype(const Shape& x, const Window& window) {
  return pooling_geometry(kWithArgmax, "x", x, window).argmax_dtype();
}

void max_pool_with_argmax(const ConstView& x, const Window& window, const View& out,
                          const View& argmax, const Executor& executor) {
  const Geometry geometry = check_max_pool_with_argmax(x, window, out, argmax);
  run_max_pool(geometry, cpu::Codes::argmax, x, out, argmax, executor);
}

Shape max_pool_grad_shape(const Shape& x, const Shape& y, const Shape& grad, const Window& window) {
  return grad_geometry(x, y, grad, window).image_shape();
}

void max_pool_grad(const ConstView& x, const ConstView& y, const ConstView& grad,
                   const Window& window, const View& out, const Executor& executor) {
  run_max_pool_grad(check_max_pool_grad(x, y, grad, window, out), x, y, grad, out, executor);
}

Shape max_pool_grad_from_argmax_shape(const Shape& grad, const Shape& argmax,
                                      const Shape& input_shape, const Window& window) {
  return from_argmax_geometry(grad, argmax, input_shape, window).image_shape();
}

void max_pool_grad_from_argmax(const ConstView& grad, const ConstView& argmax,
                               const Shape& input_shape, const Window& window, const View& out,
                               const Executor& executor) {
  const Geometry geometry = check_max_pool_grad_from_argmax(grad, argmax, input_shape, window, out);
  run_max_pool_grad_from_argmax(geometry, grad, argmax, out, executor);
}

Shape fold_shape(const Shape& cols, const PerAxis<int64_t>& output_size, const Window& window) {
  return fold_geometry(cols, output_size, window).image_shape();
}

void fold(const ConstView& cols, const PerAxis<int64_t>& output_size, const Window& window,
          const View& out, Reduce reduce, const Executor& executor) {
  run_fold(check_fold(cols, output_size, window, out), reduce, cols, out, executor);
}

Shape unfold_shape(const Shape& x, const Window& window) {
  return unfold_geometry(x, window).columns_shape();
}

void unfold(const ConstView& x, const Window& window, const View& out, const Executor& executor) {
  run_unfold(check_unfold(x, window, out), x, out, executor);
}

}  // namespace poolfold
