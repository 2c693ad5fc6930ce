// Which calls on PyTorch tensors can go straight to the kernels, past PyTorch's dispatcher. Each
// call asks, and so does its backward pass, which in Python would be most of a tiny call's time.
#pragma once

#include "module.hpp"

namespace poolfold::python {

// Whether `x` is in the memory of the CPU or a GPU, and only autograd's reverse mode may follow the
// call.
bool is_ordinary(Any x);

// Whether reverse mode follows an eager call.
bool is_recorded(Any x);

}  // namespace poolfold::python
