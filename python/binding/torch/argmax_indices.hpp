// The compact argmax as flat indices, for derivatives that must read the winners' positions.
#pragma once

#include "core/geometry.hpp"
#include "poolfold/runtime.hpp"

namespace poolfold::python {

// Writes what `max_pool_with_indices` would have. Both arrays are dense in the layout of
// `geometry`. A code that names no real element gives -1.
void indices_from_argmax(const Geometry& geometry, const void* argmax, int64_t* indices,
                         const Executor& executor);

}  // namespace poolfold::python
