// The general functions. poolfold/_functions.py documents them.
#include "poolfold/functions.hpp"

#include "conversion/call.hpp"
#include "core/resolve.hpp"
#include "module.hpp"

namespace poolfold::python {
namespace {

// Call it after naming the first input.
Window pooling_window(Call& call, Any kernel_size, Any stride, Any padding, Any dilation,
                      Any ceil_mode, Any channels_last) {
  Window window = pooling_window_from(call.checks(), kernel_size, stride, padding, dilation,
                                      ceil_mode, channels_last);
  if (!window.channels_last) call.keep_memory_order();
  return window;
}

nb::object call_max_pool(Any x, Any kernel_size, Any stride, Any padding, Any dilation,
                         Any ceil_mode, Any channels_last, Any return_indices, Any out) {
  Call call("max_pool");
  const ConstView& image = call.input("x", x);
  const Window window =
      pooling_window(call, kernel_size, stride, padding, dilation, ceil_mode, channels_last);
  const bool with_indices = call.argument("return_indices", return_indices).flag();
  const Shape shape = max_pool_shape(image.shape, window);
  const View& y = call.result(image.dtype, shape, out);
  if (!with_indices) return call.run([&] { max_pool(image, window, y); });
  const View& indices = call.result(DType::int64, shape);
  return call.run([&] { max_pool_with_indices(image, window, y, indices); });
}

nb::object call_max_pool_with_argmax(Any x, Any kernel_size, Any stride, Any padding, Any dilation,
                                     Any ceil_mode, Any channels_last) {
  Call call("max_pool_with_argmax");
  const ConstView& image = call.input("x", x);
  const Window window =
      pooling_window(call, kernel_size, stride, padding, dilation, ceil_mode, channels_last);
  const Geometry geometry = resolve_pooling(call.checks(), "x", image.shape, window);
  const Shape shape = geometry.pooled_shape();
  const View& y = call.result(image.dtype, shape);
  const View& argmax = call.result(geometry.argmax_dtype(), shape);
  return call.run([&] { max_pool_with_argmax(image, window, y, argmax); });
}

nb::object call_max_pool_grad(Any x, Any y, Any grad, Any kernel_size, Any stride, Any padding,
                              Any dilation, Any ceil_mode, Any channels_last, Any out) {
  Call call("max_pool_grad");
  const ConstView& image = call.input("x", x);
  const ConstView& maxima = call.input("y", y);
  const ConstView& upstream = call.input("grad", grad);
  const Window window =
      pooling_window(call, kernel_size, stride, padding, dilation, ceil_mode, channels_last);
  const Shape shape = max_pool_grad_shape(image.shape, maxima.shape, upstream.shape, window);
  const View& routed = call.result(image.dtype, shape, out);
  return call.run([&] { max_pool_grad(image, maxima, upstream, window, routed); });
}

nb::object call_max_pool_grad_from_argmax(Any grad, Any argmax, Any input_shape, Any kernel_size,
                                          Any stride, Any padding, Any dilation, Any ceil_mode,
                                          Any channels_last, Any out) {
  Call call("max_pool_grad_from_argmax");
  const ConstView& upstream = call.input("grad", grad);
  const ConstView& winners = call.input("argmax", argmax);
  const Shape image = call.argument("input_shape", input_shape).integers();
  const Window window =
      pooling_window(call, kernel_size, stride, padding, dilation, ceil_mode, channels_last);
  const Shape shape = max_pool_grad_from_argmax_shape(upstream.shape, winners.shape, image, window);
  const View& routed = call.result(upstream.dtype, shape, out);
  return call.run([&] { max_pool_grad_from_argmax(upstream, winners, image, window, routed); });
}

nb::object call_fold(Any cols, Any output_size, Any kernel_size, Any dilation, Any padding,
                     Any stride, Any reduce, Any out) {
  Call call("fold");
  const ConstView& columns = call.input("cols", cols);
  const PerAxis<int64_t> size = call.argument("output_size", output_size).per_axis();
  const Window window = window_from(call.checks(), kernel_size, stride, padding, dilation);
  const Reduce reduction = call.argument("reduce", reduce).reduce();
  const View& image = call.result(columns.dtype, fold_shape(columns.shape, size, window), out);
  return call.run([&] { fold(columns, size, window, image, reduction); });
}

nb::object call_unfold(Any x, Any kernel_size, Any dilation, Any padding, Any stride, Any out) {
  Call call("unfold");
  const ConstView& image = call.input("x", x);
  const Window window = window_from(call.checks(), kernel_size, stride, padding, dilation);
  const View& columns = call.result(image.dtype, unfold_shape(image.shape, window), out);
  return call.run([&] { unfold(image, window, columns); });
}

}  // namespace

void bind_functions(nb::module_& module) {
  define(module, "max_pool", call_max_pool);
  define(module, "max_pool_with_argmax", call_max_pool_with_argmax);
  define(module, "max_pool_grad", call_max_pool_grad);
  define(module, "max_pool_grad_from_argmax", call_max_pool_grad_from_argmax);
  define(module, "fold", call_fold);
  define(module, "unfold", call_unfold);
}

}  // namespace poolfold::python
