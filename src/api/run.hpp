// Runs a descriptor on the CPU, whatever the strides of its tensors. Every host ends here.
#pragma once

#include <optional>

#include "api/dense.hpp"
#include "core/descriptor.hpp"

namespace poolfold {

// Checks the outputs and the memory first.
void run(Descriptor descriptor, const Tensors& tensors, const Executor& executor,
         ByteSwaps swaps = {});

// `run` in two steps, for a host that repeats a call and allocates its outputs. This one gives the
// layout in which the kernels take such tensors as they are, if there is one.
std::optional<Layout> layout_in_place(const Descriptor& descriptor, const Tensors& tensors);

// On aligned tensors with those types, shapes and strides. It skips an index that `run` would
// refuse.
void run_in_place(Descriptor descriptor, Layout layout, const Pointers& tensors,
                  const Executor& executor);

}  // namespace poolfold
