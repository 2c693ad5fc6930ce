// Where a Col2ImV2 node keeps its tensors and attributes.
#pragma once

#include "glue/callback.hpp"
#include "ops/resolve.hpp"

namespace poolfold::ascend::col2im_v2_node {

inline constexpr Port kX{ops::kCol2ImV2, 0, "x"};
inline constexpr Port kOutputSize{ops::kCol2ImV2, 1, "output_size"};
inline constexpr Port kKernelSize{ops::kCol2ImV2, 2, "kernel_size"};
inline constexpr Port kY{ops::kCol2ImV2, 0, "y"};

template <class Context>
ops::Ints constant_pair(const Context& context, const Port& input) {
  const Checks& checks = input.checks;
  checks.dtype_in(input.name, input_dtype(context, input), {DType::int32});
  const gert::Tensor& tensor = present(checks, input.name, context.GetInputTensor(input.index));
  checks.same_shape(input.name, shape_from(tensor.GetOriginShape()), {2}, "for H and W");
  const auto* values = tensor.GetData<std::int32_t>();
  if (values == nullptr) checks.refuse(input.name, "not known yet", "a constant");
  return {values[0], values[1]};
}

template <class Context>
ops::Col2ImV2Attrs attrs_from(const Context& context) {
  const Attributes given(ops::kCol2ImV2, context.GetAttrs());
  ops::Col2ImV2Attrs attrs;
  attrs.output_size = constant_pair(context, kOutputSize);
  attrs.kernel_size = constant_pair(context, kKernelSize);
  attrs.dilation = given.ints(0, "dilation");
  attrs.padding = given.ints(1, "padding");
  attrs.stride = given.ints(2, "stride");
  return attrs;
}

template <class Context>
DType checked_dtype(const Context& context) {
  return ops::col2im_v2_dtype(input_dtype(context, kX));
}

}  // namespace poolfold::ascend::col2im_v2_node
