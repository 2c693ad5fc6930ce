// poolfold._core.cuda: runs a descriptor on CUDA tensors. Nothing here waits for the device, so it
// keeps the GIL.
#include <nanobind/stl/string.h>

#include "cuda/run.hpp"
#include "tensors/cuda_tiles.hpp"
#include "tensors/view.hpp"

namespace poolfold::python {
namespace {

bool channels_innermost(const Descriptor& descriptor, const nb::list& inputs) {
  return descriptor.keeps_memory_order() && has_channels_innermost(views_of(descriptor, inputs)[0]);
}

// Takes the caller's inputs and `out`, of which `launch` may see only copies.
void check_apart(const Descriptor& descriptor, const nb::list& originals) {
  const std::vector<View> views = views_of(descriptor, originals);
  for (size_t i = 0; i + 1 < views.size(); ++i) {
    const Operand input{descriptor.signature().names[i], views[i]};
    check_memory(descriptor.checks, {input, {"out", views.back()}}, 1);
  }
}

// `workspace` and `stream` are addresses.
Descriptor launch(const Descriptor& descriptor, const nb::list& tensors, Any workspace,
                  Any stream) {
  const std::vector<View> views = views_of(descriptor, tensors);
  return cuda::run(descriptor, Tensors(views.begin(), views.end()),
                   pointer_from<cuda::Stream>(stream),
                   {pointer_from<void*>(workspace), cuda::workspace_bytes(descriptor)});
}

// False, with nothing queued, if an address needs the checks of `launch`.
bool launch_again(const Descriptor& launched, const nb::list& tensors, Any stream) {
  const size_t inputs = launched.signature().inputs;
  Pointers pointers{};
  for (size_t i = 0; i < tensors.size(); ++i) {
    pointers.at(i) = i < inputs ? address_of_input(tensors[i]) : address_of(tensors[i]);
    if (pointers[i] == nullptr || !is_aligned(pointers[i], DType::int64)) return false;
  }
  cuda::run_again(launched, pointers, pointer_from<cuda::Stream>(stream));
  return true;
}

}  // namespace

void bind_cuda(nb::module_ module) {
  module.def("unavailable_reason", cuda::unavailable_reason);
  module.def("workspace_bytes", cuda::workspace_bytes);
  module.def("channels_innermost", channels_innermost);
  module.def("check_apart", check_apart);
  module.def("launch", launch);
  module.def("launch_again", launch_again);
  bind_cuda_tiles(module.def_submodule("tiles"));
}

}  // namespace poolfold::python
