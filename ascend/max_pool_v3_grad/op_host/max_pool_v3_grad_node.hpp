// Where a MaxPoolV3Grad node keeps its tensors and attributes.
#pragma once

#include "glue/callback.hpp"
#include "ops/resolve.hpp"

namespace poolfold::ascend::max_pool_v3_grad_node {

inline constexpr Port kOrigInput{ops::kMaxPoolV3Grad, 0, "orig_input"};
inline constexpr Port kOrigOutput{ops::kMaxPoolV3Grad, 1, "orig_output"};
inline constexpr Port kGrad{ops::kMaxPoolV3Grad, 2, "grad"};
inline constexpr Port kOutGrad{ops::kMaxPoolV3Grad, 0, "out_grad"};

inline ops::MaxPoolV3GradAttrs attrs_from(const gert::RuntimeAttrs* list) {
  const Attributes given(ops::kMaxPoolV3Grad, list);
  ops::MaxPoolV3GradAttrs attrs;
  attrs.ksize = given.ints(0, "ksize");
  attrs.strides = given.ints(1, "strides");
  attrs.padding_mode = given.word(2, "padding_mode");
  attrs.pads = given.ints(3, "pads");
  attrs.data_format = given.word(4, "data_format");
  attrs.global_pooling = given.flag(5, "global_pooling");
  attrs.ceil_mode = given.flag(6, "ceil_mode");
  return attrs;
}

template <class Context>
DType checked_dtype(const Context& context) {
  return ops::max_pool_v3_grad_dtype(input_dtype(context, kOrigInput),
                                     input_dtype(context, kOrigOutput),
                                     input_dtype(context, kGrad));
}

}  // namespace poolfold::ascend::max_pool_v3_grad_node
