// The parts of the extension module poolfold._core.
#pragma once

#include <nanobind/nanobind.h>

#include <utility>

namespace poolfold::python {

namespace nb = nanobind;

using Any = nb::handle;

void bind_ascend(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_cuda_launches(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_floor(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_torch(nb::module_& module);

namespace detail {

template <class Function, size_t... Index>
void define(nb::module_& module, const char* name, Function function,
            std::index_sequence<Index...> /*parameters*/) {
  module.def(name, function, (static_cast<void>(Index), nb::arg().none())...);
}

}  // namespace detail

// Binds a function whose positional parameters take any object, None too, so that the refusal of a
// wrong one is poolfold's own. Names and defaults are in the Python function that calls it.
template <class Return, class... Parameters>
void define(nb::module_& module, const char* name, Return (*function)(Parameters...)) {
  detail::define(module, name, function, std::index_sequence_for<Parameters...>{});
}

}  // namespace poolfold::python
