// Shape inference of Col2ImV2.
#include "col2_im_v2/op_host/col2_im_v2_node.hpp"
#include "glue/inference.hpp"

namespace poolfold::ascend::col2im_v2_node {
namespace {

void infer_shape(gert::InferShapeContext& context) {
  checked_dtype(context);
  ops::PartialShape y;  // a size of unknown rank has no values to read yet
  if (input_shape(context, kOutputSize) && input_shape(context, kKernelSize)) {
    y = ops::col2im_v2_shape(input_shape(context, kX), attrs_from(context));
  }
  set_shape(context, kY, y);
}

}  // namespace

IMPL_OP_INFERSHAPE(Col2ImV2)
    .InferShape(callback<infer_shape>)
    .InputsDataDependency({kOutputSize.index, kKernelSize.index});

}  // namespace poolfold::ascend::col2im_v2_node
