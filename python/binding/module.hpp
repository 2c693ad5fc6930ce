// The parts of the extension module poolfold._core.
#pragma once

#include <nanobind/nanobind.h>

#include <type_traits>

namespace poolfold::python {

namespace nb = nanobind;

using Any = nb::handle;

void bind_ascend(nb::module_& module);
void bind_call_key(nb::module_& module);
void bind_cpu(nb::module_& module);
void bind_cuda(nb::module_ module);
void bind_descriptor(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_eager(nb::module_& module);
void bind_floor(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_tiles(nb::module_ module);
void bind_torch_threads(nb::module_& module);

// Binds a function whose positional parameters take any object, None too, so that the refusal of a
// wrong one is poolfold's own. Names and defaults are in the Python function that calls it.
template <class Return, class... Parameters>
void define(nb::module_& module, const char* name, Return (*function)(Parameters...)) {
  module.def(name, function, std::conditional_t<true, nb::arg, Parameters>().none()...);
}

}  // namespace poolfold::python
