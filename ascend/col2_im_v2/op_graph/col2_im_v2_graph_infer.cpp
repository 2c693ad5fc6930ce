// Type inference of Col2ImV2. Including the prototype registers it.
#include "col2_im_v2/op_graph/col2_im_v2_proto.h"
#include "col2_im_v2/op_host/col2_im_v2_node.hpp"
#include "glue/inference.hpp"

namespace poolfold::ascend::col2im_v2_node {
namespace {

void infer_dtype(gert::InferDataTypeContext& context) {
  checked_dtype(context);
  copy_dtype(context, kX, kY);
}

}  // namespace

IMPL_OP(Col2ImV2).InferDataType(callback<infer_dtype>);

}  // namespace poolfold::ascend::col2im_v2_node
