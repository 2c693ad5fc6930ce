// The tiling callback of Col2ImV2.
#include "col2_im_v2/op_host/col2_im_v2_node.hpp"
#include "col2_im_v2/op_host/col2_im_v2_plan.hpp"
#include "glue/tiling.hpp"

namespace poolfold::ascend::col2im_v2_node {
namespace {

void tile(gert::TilingContext& context) {
  const Shape x = input_shape(context, kX);
  const DType dtype = checked_dtype(context);
  const ops::Col2ImV2Attrs attrs = attrs_from(context);
  const auto launch = plan_col2im_v2(x, dtype, attrs, chip_of(context, kAscend950));
  check_output(context, kY, dtype, ops::col2im_v2_shape(x, attrs));
  pack(context, launch);
}

}  // namespace

IMPL_OP_OPTILING(Col2ImV2)
    .Tiling(callback<tile>)
    .TilingParse<Chip>(callback<remember_chip<kAscend950>, gert::TilingParseContext>)
    .TilingInputsDataDependency({kOutputSize.index, kKernelSize.index});

}  // namespace poolfold::ascend::col2im_v2_node
