// poolfold._core.Descriptor: what a call on PyTorch tensors needs. Python allocates the outputs of
// a fake call and of one on the GPU, and hands the latter to cuda.cpp.
#include "tensors/describe.hpp"

#include "conversion/request.hpp"
#include "core/resolve.hpp"
#include "tensors/view.hpp"

namespace poolfold::python {
namespace {

std::array<View, 3> outlines_of(const Operator& op, const nb::tuple& inputs) {
  std::array<View, 3> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    views.at(i) = outline_of(op.checks, op.signature().names.at(i), inputs[i]);
  }
  return views;
}

Descriptor describe_general(const char* name, const nb::tuple& inputs, const nb::tuple& window,
                            const nb::dict& options) {
  const Request request(find_operator(name), window, options);
  const auto views = outlines_of(request.op, inputs);
  return describe(request.op, {views.begin(), views.end()}, request.window, request.size);
}

template <class T>
void widen(PerAxis<T>& values) {
  if (values.is_list() && values.list().size() == 1) values = PerAxis<T>(values[0]);
}

// In PyTorch a list of one serves every axis, and an empty stride is the kernel size. `function`
// must outlive the descriptor.
Request torch_request(const char* name, const char* function, const nb::tuple& fields,
                      const nb::dict& options) {
  Request request(find_operator(name).named(Checks(function)), fields, options);
  Window& window = request.window;
  if (window.stride.is_list() && window.stride.list().empty()) window.stride = window.kernel_size;
  widen(window.kernel_size);
  widen(window.stride);
  widen<Pad>(window.padding);
  widen(window.dilation);
  return request;
}

Descriptor describe_torch(const char* name, const char* function, const nb::tuple& inputs,
                          const nb::tuple& window, const nb::dict& options) {
  const auto views = outlines_of(find_operator(name).named(Checks(function)), inputs);
  return describe_for_torch(name, function, {views.begin(), views.end()}, window, options);
}

nb::list output_dtypes(const Descriptor& descriptor) {
  const Signature signature = descriptor.signature();
  nb::list dtypes;
  for (size_t i = 0; i < signature.count - signature.inputs; ++i) {
    dtypes.append(torch_dtype(descriptor.output_dtype(i)));
  }
  return dtypes;
}

// For symbolic extents: the outputs' types, and each axis as (kernel, stride, count_shift,
// dilation, pad before). The last is 0 for "same", where it depends on the extent.
nb::tuple describe_window(const char* name, const char* function, Any dtype, size_t rank,
                          const nb::tuple& window, const nb::dict& options) {
  const Request request = torch_request(name, function, window, options);
  const Shape unknown(rank + 2, kUnknownExtent);
  const Geometry geometry = resolve_pooling(request.op.checks, "input", unknown, request.window);
  nb::list axes;
  for (size_t i = 3 - geometry.rank; i < 3; ++i) {
    const Axis& axis = geometry.axes[i];
    axes.append(to_tuple(
        {axis.kernel, axis.stride, count_shift(axis, request.window), axis.dilation, axis.before}));
  }
  const DType type = dtype_from(request.op.checks, "input", dtype);
  return nb::make_tuple(output_dtypes({request.op, type, geometry}), axes);
}

}  // namespace

Descriptor describe_for_torch(const char* name, const char* function, const Tensors& inputs,
                              const nb::tuple& window, const nb::dict& options) {
  try {
    const Request request = torch_request(name, function, window, options);
    return describe(request.op, inputs, request.window, request.size);
  } catch (const Error& error) {
    const bool pools_x = error.argument() == "the shape of x" && find_operator(name).is_pooling();
    if (!pools_x && error.argument() != "the shape of cols") throw;
    Checks(function).refuse("the shape of input", error.given(), error.expected());
  }
}

void bind_descriptor(nb::module_& module) {
  nb::class_<Descriptor>(module, "Descriptor")
      .def_prop_ro("output_shape", [](const Descriptor& d) { return to_tuple(d.output_shape()); })
      .def_prop_ro("output_dtypes", output_dtypes)
      .def("gradient", gradient_after)
      .def("indices", indices_after);
  module.def("input_names", [](const char* name) {
    const auto [inputs, count, names] = find_operator(name).signature();
    nb::list list;
    for (size_t i = 0; i < inputs; ++i) list.append(names[i]);
    return list;
  });
  module.def("describe", describe_general);
  module.def("describe_for_torch", describe_torch);
  module.def("describe_window", describe_window);
}

}  // namespace poolfold::python
