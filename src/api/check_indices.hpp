// The one check that reads a tensor's values.
#pragma once

#include "core/checks.hpp"
#include "core/strided.hpp"
#include "poolfold/runtime.hpp"

namespace poolfold {

// Refuses an int64 index that is neither -1 nor in a plane of that many pixels.
void check_indices(const Checks& checks, ViewRef indices, bool is_byte_swapped, int64_t pixels,
                   const Executor& executor);

}  // namespace poolfold
