// The tiling callback of MaxPool3D.
#include "glue/tiling.hpp"
#include "max_pool3_d/op_host/max_pool3_d_node.hpp"
#include "max_pool3_d/op_host/max_pool3_d_plan.hpp"

namespace poolfold::ascend::max_pool_3d_node {
namespace {

void tile(gert::TilingContext& context) {
  const Shape x = input_shape(context, kX);
  const DType dtype = checked_dtype(context);
  const auto& y = present(kY.checks, kY.name, context.GetOutputDesc(kY.index));
  const ops::MaxPool3DAttrs attrs = attrs_from(context.GetAttrs(), y.GetStorageFormat());
  const auto launch = plan_max_pool_3d(x, dtype, attrs, chip_of(context, kAscend910B));
  check_output(context, kY, dtype, ops::max_pool_3d_shape(x, attrs));
  pack(context, launch);
}

}  // namespace

IMPL_OP_OPTILING(MaxPool3D)
    .Tiling(callback<tile>)
    .TilingParse<Chip>(callback<remember_chip<kAscend910B>, gert::TilingParseContext>);

}  // namespace poolfold::ascend::max_pool_3d_node
