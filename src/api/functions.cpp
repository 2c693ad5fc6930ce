// The general functions: each checks its arguments, then runs.
#include "poolfold/functions.hpp"

#include "api/run.hpp"
#include "core/operands.hpp"
#include "core/resolve.hpp"

namespace poolfold {
namespace {

constexpr Checks kMaxPool("max_pool");
constexpr Checks kWithArgmax("max_pool_with_argmax");
constexpr Checks kGrad("max_pool_grad");
constexpr Checks kFromArgmax("max_pool_grad_from_argmax");
constexpr Checks kFold("fold");
constexpr Checks kUnfold("unfold");

// Only the named operators take unknown extents.
Geometry pooling_geometry(const Checks& checks, const char* argument, const Shape& image,
                          const Window& window) {
  checks.shape(argument, image);
  return resolve_pooling(checks, argument, image, window);
}

Geometry grad_geometry(const Shape& x, const Shape& y, const Shape& grad, const Window& window) {
  const Geometry geometry = pooling_geometry(kGrad, "x", x, window);
  kGrad.same_shape("y", y, geometry.pooled_shape(), "from x and the window");
  kGrad.same_shape("grad", grad, y, "that of y");
  return geometry;
}

Geometry from_argmax_geometry(const Shape& grad, const Shape& argmax, const Shape& input_shape,
                              const Window& window) {
  const Geometry geometry = pooling_geometry(kFromArgmax, "the input", input_shape, window);
  kFromArgmax.same_shape("grad", grad, geometry.pooled_shape(), "from input_shape and the window");
  kFromArgmax.same_shape("argmax", argmax, grad, "that of grad");
  return geometry;
}

Geometry fold_geometry(const Shape& cols, const PerAxis<int64_t>& output_size,
                       const Window& window) {
  kFold.shape("cols", cols);
  return resolve_fold(kFold, "cols", cols, output_size, window);
}

Geometry unfold_geometry(const Shape& x, const Window& window) {
  kUnfold.shape("x", x);
  return resolve_unfold(kUnfold, x, window);
}

void pool_with_codes(const Checks& checks, cpu::Codes kind, const ConstView& x,
                     const Window& window, const View& out, const View& codes,
                     const Executor& executor) {
  const Geometry geometry = pooling_geometry(checks, "x", x.shape, window);
  const bool indices = kind == cpu::Codes::indices;
  const char* name = indices ? "indices" : "argmax";
  check_output(checks, "out", out, x.dtype, geometry.pooled_shape());
  check_output(checks, name, codes, indices ? DType::int64 : geometry.argmax_dtype(), out.shape);
  check_memory(checks, {{"x", x}}, {{"out", out}, {name, codes}});
  run_max_pool(geometry, kind, x, out, codes, executor);
}

}  // namespace

Shape max_pool_shape(const Shape& x, const Window& window) {
  return pooling_geometry(kMaxPool, "x", x, window).pooled_shape();
}

void max_pool(const ConstView& x, const Window& window, const View& out, const Executor& executor) {
  const Geometry geometry = pooling_geometry(kMaxPool, "x", x.shape, window);
  check_output(kMaxPool, "out", out, x.dtype, geometry.pooled_shape());
  check_memory(kMaxPool, {{"x", x}}, {{"out", out}});
  run_max_pool(geometry, cpu::Codes::none, x, out, {}, executor);
}

void max_pool_with_indices(const ConstView& x, const Window& window, const View& out,
                           const View& indices, const Executor& executor) {
  pool_with_codes(kMaxPool, cpu::Codes::indices, x, window, out, indices, executor);
}

DType argmax_dtype(const Shape& x, const Window& window) {
  return pooling_geometry(kWithArgmax, "x", x, window).argmax_dtype();
}

void max_pool_with_argmax(const ConstView& x, const Window& window, const View& out,
                          const View& argmax, const Executor& executor) {
  pool_with_codes(kWithArgmax, cpu::Codes::argmax, x, window, out, argmax, executor);
}

Shape max_pool_grad_shape(const Shape& x, const Shape& y, const Shape& grad, const Window& window) {
  return grad_geometry(x, y, grad, window).image_shape();
}

void max_pool_grad(const ConstView& x, const ConstView& y, const ConstView& grad,
                   const Window& window, const View& out, const Executor& executor) {
  kGrad.float_dtype("x", x.dtype);
  kGrad.same_dtype("y", y.dtype, x.dtype, "that of x");
  kGrad.same_dtype("grad", grad.dtype, x.dtype, "that of x");
  const Geometry geometry = grad_geometry(x.shape, y.shape, grad.shape, window);
  check_output(kGrad, "out", out, x.dtype, x.shape);
  check_memory(kGrad, {{"x", x}, {"y", y}, {"grad", grad}}, {{"out", out}});
  run_max_pool_grad(geometry, x, y, grad, out, executor);
}

Shape max_pool_grad_from_argmax_shape(const Shape& grad, const Shape& argmax,
                                      const Shape& input_shape, const Window& window) {
  return from_argmax_geometry(grad, argmax, input_shape, window).image_shape();
}

void max_pool_grad_from_argmax(const ConstView& grad, const ConstView& argmax,
                               const Shape& input_shape, const Window& window, const View& out,
                               const Executor& executor) {
  kFromArgmax.float_dtype("grad", grad.dtype);
  const Geometry geometry = from_argmax_geometry(grad.shape, argmax.shape, input_shape, window);
  kFromArgmax.same_dtype("argmax", argmax.dtype, geometry.argmax_dtype(),
                         "which max_pool_with_argmax gives for this window");
  check_output(kFromArgmax, "out", out, grad.dtype, input_shape);
  check_memory(kFromArgmax, {{"grad", grad}, {"argmax", argmax}}, {{"out", out}});
  run_max_pool_grad_from_argmax(geometry, grad, argmax, out, executor);
}

Shape fold_shape(const Shape& cols, const PerAxis<int64_t>& output_size, const Window& window) {
  return fold_geometry(cols, output_size, window).image_shape();
}

void fold(const ConstView& cols, const PerAxis<int64_t>& output_size, const Window& window,
          const View& out, Reduce reduce, const Executor& executor) {
  kFold.float_dtype("cols", cols.dtype);
  const Geometry geometry = fold_geometry(cols.shape, output_size, window);
  check_output(kFold, "out", out, cols.dtype, geometry.image_shape());
  check_memory(kFold, {{"cols", cols}}, {{"out", out}});
  run_fold(geometry, reduce, cols, out, executor);
}

Shape unfold_shape(const Shape& x, const Window& window) {
  return unfold_geometry(x, window).columns_shape();
}

void unfold(const ConstView& x, const Window& window, const View& out, const Executor& executor) {
  const Geometry geometry = unfold_geometry(x.shape, window);
  check_output(kUnfold, "out", out, x.dtype, geometry.columns_shape());
  check_memory(kUnfold, {{"x", x}}, {{"out", out}});
  run_unfold(geometry, x, out, executor);
}

}  // namespace poolfold
