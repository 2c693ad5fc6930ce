// Where a MaxPool3D node keeps its tensors.
#pragma once

#include "glue/callback.hpp"
#include "max_pool3_d/op_host/max_pool3_d_attrs.hpp"

namespace poolfold::ascend::max_pool_3d_node {

inline constexpr Port kX{ops::kMaxPool3D, 0, "x"};
inline constexpr Port kY{ops::kMaxPool3D, 0, "y"};

template <class Context>
DType checked_dtype(const Context& context) {
  return ops::max_pool_3d_dtype(input_dtype(context, kX));
}

}  // namespace poolfold::ascend::max_pool_3d_node
