// Type inference of MaxPool3D. Including the prototype registers it.
#include "glue/inference.hpp"
#include "max_pool3_d/op_graph/max_pool3_d_proto.h"
#include "max_pool3_d/op_host/max_pool3_d_node.hpp"

namespace poolfold::ascend::max_pool_3d_node {
namespace {

void infer_dtype(gert::InferDataTypeContext& context) {
  checked_dtype(context);
  copy_dtype(context, kX, kY);
}

}  // namespace

IMPL_OP(MaxPool3D).InferDataType(callback<infer_dtype>);

}  // namespace poolfold::ascend::max_pool_3d_node
