// Shape inference of MaxPoolV3Grad.
#include "glue/inference.hpp"
#include "max_pool_v3_grad/op_host/max_pool_v3_grad_node.hpp"

namespace poolfold::ascend::max_pool_v3_grad_node {
namespace {

void infer_shape(gert::InferShapeContext& context) {
  checked_dtype(context);
  set_shape(context, kOutGrad,
            ops::max_pool_v3_grad_shape(
                input_shape(context, kOrigInput), input_shape(context, kOrigOutput),
                input_shape(context, kGrad), attrs_from(context.GetAttrs())));
}

}  // namespace

IMPL_OP_INFERSHAPE(MaxPoolV3Grad).InferShape(callback<infer_shape>);

}  // namespace poolfold::ascend::max_pool_v3_grad_node
