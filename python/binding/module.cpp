#include "module.hpp"

#include <nanobind/stl/string.h>

#include <exception>
#include <string>

#include "conversion/call.hpp"
#include "poolfold/runtime.hpp"

namespace poolfold::python {
namespace {

// nanobind makes every other std::invalid_argument a ValueError.
void translate_type_error(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
}

// For the array kinds that Python code unwraps.
void bind_refusals(nb::module_& module) {
  using Text = const std::string&;
  module.def("refuse", [](const char* function, Text argument, Text given, Text expected) {
    Checks(function).refuse(argument, given, expected);
  });
  module.def("refuse_type", [](const char* function, Text argument, Text given, Text expected) {
    Checks(function).refuse_type(argument, given, expected);
  });
  module.def("refuse_dtype", [](const char* function, Text argument, Text given) {
    refuse_dtype(Checks(function), argument, given);
  });
}

void set_threads(nb::handle n) {
  const Checks checks("set_num_threads");
  const int64_t count = Argument(checks, "n", n).integer();
  if (count != static_cast<int>(count)) checks.refuse("n", text(count), "a value that fits int32");
  set_num_threads(static_cast<int>(count));
}

nb::dict describe_runtime() {
  const Info runtime = info();
  nb::list isas;
  for (const std::string& isa : runtime.available_isas) isas.append(isa);
  nb::dict description;
  description["version"] = runtime.version;
  description["isa"] = runtime.isa;
  description["available_isas"] = isas;
  description["num_threads"] = runtime.num_threads;
  return description;
}

void bind(nb::module_& module) {
  import_numpy();
  nb::register_exception_translator(translate_type_error);
  // A daemon thread that is inside a call at exit still holds its function.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = POOLFOLD_VERSION;
  bind_refusals(module);
  bind_dlpack(module);
  bind_functions(module);
  bind_ops(module);
  bind_tiles(module.def_submodule("tiles"));
  bind_ascend(module);
  bind_floor(module);
  bind_descriptor(module);
  bind_eager(module);
  bind_call_key(module);
  bind_cpu(module);
  bind_torch_threads(module);
  bind_cuda(module.def_submodule("cuda"));
  define(module, "set_num_threads", set_threads);
  define(module, "get_num_threads", get_num_threads);
  define(module, "info", describe_runtime);
}

}  // namespace
}  // namespace poolfold::python

NB_MODULE(_core, module) { poolfold::python::bind(module); }
