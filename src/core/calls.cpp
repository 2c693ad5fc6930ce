#include "core/calls.hpp"

#include "core/operands.hpp"
#include "core/resolve.hpp"

namespace poolfold::calls {
namespace {

void check_with_codes(const Checks& checks, const Geometry& geometry, const ConstView& x,
                      const View& out, const char* name, const View& codes, DType code_type) {
  check_output(checks, "out", out, x.dtype, geometry.pooled_shape());
  check_output(checks, name, codes, code_type, out.shape);
  check_memory(checks, {{"x", x}}, {{"out", out}, {name, codes}});
}

}  // namespace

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

Geometry check_max_pool(const ConstView& x, const Window& window, const View& out) {
  const Geometry geometry = pooling_geometry(kMaxPool, "x", x.shape, window);
  check_output(kMaxPool, "out", out, x.dtype, geometry.pooled_shape());
  check_memory(kMaxPool, {{"x", x}}, {{"out", out}});
  return geometry;
}

Geometry check_max_pool_with_indices(const ConstView& x, const Window& window, const View& out,
                                     const View& indices) {
  const Geometry geometry = pooling_geometry(kMaxPool, "x", x.shape, window);
  check_with_codes(kMaxPool, geometry, x, out, "indices", indices, DType::int64);
  return geometry;
}

Geometry check_max_pool_with_argmax(const ConstView& x, const Window& window, const View& out,
                                    const View& argmax) {
  const Geometry geometry = pooling_geometry(kWithArgmax, "x", x.shape, window);
  check_with_codes(kWithArgmax, geometry, x, out, "argmax", argmax, geometry.argmax_dtype());
  return geometry;
}

Geometry check_max_pool_grad(const ConstView& x, const ConstView& y, const ConstView& grad,
                             const Window& window, const View& out) {
  kGrad.float_dtype("x", x.dtype);
  kGrad.same_dtype("y", y.dtype, x.dtype, "that of x");
  kGrad.same_dtype("grad", grad.dtype, x.dtype, "that of x");
  const Geometry geometry = grad_geometry(x.shape, y.shape, grad.shape, window);
  check_output(kGrad, "out", out, x.dtype, x.shape);
  check_memory(kGrad, {{"x", x}, {"y", y}, {"grad", grad}}, {{"out", out}});
  return geometry;
}

Geometry check_max_pool_grad_from_argmax(const ConstView& grad, const ConstView& argmax,
                                         const Shape& input_shape, const Window& window,
                                         const View& out) {
  kFromArgmax.float_dtype("grad", grad.dtype);
  const Geometry geometry = from_argmax_geometry(grad.shape, argmax.shape, input_shape, window);
  kFromArgmax.same_dtype("argmax", argmax.dtype, geometry.argmax_dtype(),
                         "which max_pool_with_argmax gives for this window");
  check_output(kFromArgmax, "out", out, grad.dtype, input_shape);
  check_memory(kFromArgmax, {{"grad", grad}, {"argmax", argmax}}, {{"out", out}});
  return geometry;
}

Geometry check_fold(const ConstView& cols, const PerAxis<int64_t>& output_size,
                    const Window& window, const View& out) {
  kFold.float_dtype("cols", cols.dtype);
  const Geometry geometry = fold_geometry(cols.shape, output_size, window);
  check_output(kFold, "out", out, cols.dtype, geometry.image_shape());
  check_memory(kFold, {{"cols", cols}}, {{"out", out}});
  return geometry;
}

Geometry check_unfold(const ConstView& x, const Window& window, const View& out) {
  const Geometry geometry = unfold_geometry(x.shape, window);
  check_output(kUnfold, "out", out, x.dtype, geometry.columns_shape());
  check_memory(kUnfold, {{"x", x}}, {{"out", out}});
  return geometry;
}

}  // namespace poolfold::calls
