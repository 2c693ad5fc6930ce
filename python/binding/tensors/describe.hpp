// Describes a call in PyTorch's conventions.
#pragma once

#include "core/descriptor.hpp"
#include "module.hpp"

namespace poolfold::python {

// `name` is the operator. `function` is what messages call it, and must outlive the descriptor.
// `inputs` need only their types and shapes.
Descriptor describe_for_torch(const char* name, const char* function, const Tensors& inputs,
                              const nb::tuple& window, const nb::dict& options);

// From the gradient of the first result, and any codes, to that of the input.
inline Descriptor gradient_after(const Descriptor& forward) {
  return {gradient_of(forward), forward.dtype, forward.geometry};
}

// From the argmax to indices.
inline Descriptor indices_after(const Descriptor& forward) {
  return {kIndicesFromArgmax.named(forward.checks), forward.output_dtype(1), forward.geometry};
}

}  // namespace poolfold::python
