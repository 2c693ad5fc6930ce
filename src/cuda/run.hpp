// Runs a descriptor on the GPU. Every host ends here.
#pragma once

#include "core/descriptor.hpp"
#include "poolfold/cuda.hpp"

namespace poolfold::cuda {

// Refuses a type that the GPU does not take. Only `Kind::pool_grad` needs a workspace.
size_t workspace_bytes(const Descriptor& descriptor);

// The checks of every back end, then this one's own, then the launches. Returns the descriptor with
// the layout of the tensors' memory.
Descriptor run(Descriptor descriptor, const Tensors& tensors, Stream stream,
               Workspace workspace = {});

// Only the launches, for what `run` returned. The tensors differ from those that it took in nothing
// but their addresses, which are on the same device and aligned for their types.
void run_again(const Descriptor& descriptor, const Pointers& tensors, Stream stream,
               void* workspace = nullptr);

}  // namespace poolfold::cuda
