// The tiling callback of MaxPoolV3Grad.
#include "glue/tiling.hpp"
#include "max_pool_v3_grad/op_host/max_pool_v3_grad_node.hpp"
#include "max_pool_v3_grad/op_host/max_pool_v3_grad_plan.hpp"

namespace poolfold::ascend::max_pool_v3_grad_node {
namespace {

void tile(gert::TilingContext& context) {
  const Shape orig_input = input_shape(context, kOrigInput);
  const DType dtype = checked_dtype(context);
  // Not merely "non-zero": a context that knows nothing of determinism answers INT32_MAX.
  const bool deterministic = context.GetDeterministic() == 1;
  const auto launch = plan_max_pool_v3_grad(
      orig_input, input_shape(context, kOrigOutput), input_shape(context, kGrad), dtype,
      attrs_from(context.GetAttrs()), chip_of(context, kAscend950), deterministic);
  check_output(context, kOutGrad, dtype, orig_input);
  pack(context, launch);
}

}  // namespace

IMPL_OP_OPTILING(MaxPoolV3Grad)
    .Tiling(callback<tile>)
    .TilingParse<Chip>(callback<remember_chip<kAscend950>, gert::TilingParseContext>);

}  // namespace poolfold::ascend::max_pool_v3_grad_node
