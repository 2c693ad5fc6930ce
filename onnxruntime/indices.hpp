// From poolfold's indices, which count within a plane, to those of ONNX.
#pragma once

#include "poolfold/runtime.hpp"
#include "poolfold/view.hpp"

namespace poolfold::onnx {

// Makes dense `indices` count through the whole of `x`. `column_major` reverses the order of the
// spatial axes. The -1 of a window with no real element stays.
void to_onnx_indices(const View& indices, const Shape& x, bool column_major,
                     const Executor& executor);

}  // namespace poolfold::onnx
