// Shape inference of MaxPool3D. It sees logical shapes: CANN derives the stored ones afterwards.
#include "glue/inference.hpp"
#include "max_pool3_d/op_host/max_pool3_d_node.hpp"

namespace poolfold::ascend::max_pool_3d_node {
namespace {

void infer_shape(gert::InferShapeContext& context) {
  checked_dtype(context);
  set_shape(context, kY,
            ops::max_pool_3d_shape(input_shape(context, kX), attrs_from(context.GetAttrs())));
}

}  // namespace

IMPL_OP_INFERSHAPE(MaxPool3D).InferShape(callback<infer_shape>);

}  // namespace poolfold::ascend::max_pool_3d_node
