// Type inference of MaxPoolV3Grad. Including the prototype registers it.
#include "glue/inference.hpp"
#include "max_pool_v3_grad/op_graph/max_pool_v3_grad_proto.h"
#include "max_pool_v3_grad/op_host/max_pool_v3_grad_node.hpp"

namespace poolfold::ascend::max_pool_v3_grad_node {
namespace {

void infer_dtype(gert::InferDataTypeContext& context) {
  checked_dtype(context);
  copy_dtype(context, kOrigInput, kOutGrad);
}

}  // namespace

IMPL_OP(MaxPoolV3Grad).InferDataType(callback<infer_dtype>);

}  // namespace poolfold::ascend::max_pool_v3_grad_node
