#include "tensors/eager.hpp"

#include "tensors/view.hpp"

namespace poolfold::python {
namespace {

// What poolfold.torch._eager hands over. Never released, as they must outlive every call.
struct {
  nb::handle plain_types;
  nb::handle observers;  // functions, of which a true one makes every call extraordinary
  nb::handle under_dispatch_mode, has_torch_function, is_traced_before_dispatch;
  nb::handle is_grad_enabled, is_inference_mode_enabled;
} host;

void use_torch_state(const nb::tuple& plain_types, const nb::tuple& observers,
                     Any under_dispatch_mode, Any has_torch_function, Any is_traced_before_dispatch,
                     Any is_grad_enabled, Any is_inference_mode_enabled) {
  host = {plain_types.inc_ref(),
          observers.inc_ref(),
          under_dispatch_mode.inc_ref(),
          has_torch_function.inc_ref(),
          is_traced_before_dispatch.inc_ref(),
          is_grad_enabled.inc_ref(),
          is_inference_mode_enabled.inc_ref()};
}

bool holds(const nb::object& answer) { return static_cast<bool>(nb::bool_(answer)); }

template <class Predicate>
bool any_in(nb::handle tuple, Predicate predicate) {
  for (const nb::handle item : nb::borrow<nb::tuple>(tuple)) {
    if (predicate(item)) return true;
  }
  return false;
}

// Whether `x` has values of its own, and no tracer needs to see the call.
bool is_in_memory(Any x) {
  if (!any_in(host.plain_types, [&](Any type) { return x.type().is(type); })) return false;
  if (holds(host.under_dispatch_mode())) return false;
  if (holds(host.has_torch_function(x)) && holds(host.is_traced_before_dispatch())) return false;
  return has_storage(x);
}

bool is_ordinary(Any x) { return ordinary_device(x) != Device::none; }

// Whether nothing follows the eager backward pass that was handed `grad`.
bool is_final_gradient(Any grad) { return !holds(host.is_grad_enabled()) && is_ordinary(grad); }

}  // namespace

Device ordinary_device(Any x) {
  if (any_in(host.observers, [](Any observes) { return holds(observes()); }) || !is_in_memory(x) ||
      is_nested(x))
    return Device::none;
  return is_cpu(x) ? Device::cpu : is_cuda(x) ? Device::cuda : Device::none;
}

// `enable_grad` does not end inference mode.
bool is_recorded(Any x) {
  return requires_grad(x) && holds(host.is_grad_enabled()) &&
         !holds(host.is_inference_mode_enabled());
}

void bind_eager(nb::module_& module) {
  module.def("use_torch_state", use_torch_state);
  define(module, "is_in_memory", is_in_memory);
  define(module, "is_ordinary", is_ordinary);
  define(module, "is_recorded", is_recorded);
  define(module, "is_final_gradient", is_final_gradient);
}

}  // namespace poolfold::python
