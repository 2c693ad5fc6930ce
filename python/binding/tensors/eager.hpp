// Which calls on PyTorch tensors can go straight to the kernels, past PyTorch's dispatcher. Each
// call asks, and so does its backward pass, which in Python would be most of a tiny call's time.
#pragma once

#include <cstdint>

#include "module.hpp"

namespace poolfold::python {

enum class Device : std::uint8_t { none, cpu, cuda };

// A call is ordinary if `x` is in the memory of the CPU or a GPU, and only autograd's reverse mode
// may follow it. Any other has no device.
Device ordinary_device(Any x);

// Whether reverse mode follows an eager call.
bool is_recorded(Any x);

}  // namespace poolfold::python
