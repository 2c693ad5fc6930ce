// The attributes of MaxPool3D, for the callbacks and for the host build of ACLNN.
#pragma once

#include "glue/cann_values.hpp"
#include "ops/resolve.hpp"

namespace poolfold::ascend::max_pool_3d_node {

inline ops::MaxPool3DAttrs attrs_from(const gert::RuntimeAttrs* list) {
  const Attributes given(ops::kMaxPool3D, list);
  ops::MaxPool3DAttrs attrs;
  attrs.ksize = given.ints(0, "ksize");
  attrs.strides = given.ints(1, "strides");
  attrs.padding = given.word(2, "padding");
  attrs.pads = given.ints(3, "pads");
  attrs.dilation = given.ints(4, "dilation");
  attrs.ceil_mode = given.integer(5, "ceil_mode") != 0;
  attrs.data_format = given.word(6, "data_format");
  return attrs;
}

// `out_format` is no attribute in CANN: it is the storage format of `y`.
inline ops::MaxPool3DAttrs attrs_from(const gert::RuntimeAttrs* list, ge::Format y) {
  ops::MaxPool3DAttrs attrs = attrs_from(list);
  attrs.out_format = is_ndc1hwc0(y) ? "NDC1HWC0" : "ND";
  return attrs;
}

}  // namespace poolfold::ascend::max_pool_3d_node
