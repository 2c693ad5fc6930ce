// MaxPool3D's device source, compiled once for each type as CANN compiles it.
#include "max_pool3_d/op_host/max_pool3_d_plan.hpp"
#include "max_pool3_d/op_kernel/max_pool3_d_kernel.h"
#include "max_pool3_d/op_kernel/max_pool3_d_tiling_key.h"
#include "model/model.hpp"
#include "ops/resolve.hpp"

// NOLINTBEGIN(readability-duplicate-include)
namespace f32 {
#define DTYPE_X float
#include "max_pool3_d/op_kernel/max_pool3_d.cpp"
#undef DTYPE_X
}  // namespace f32

namespace f16 {
#define DTYPE_X half
#include "max_pool3_d/op_kernel/max_pool3_d.cpp"
#undef DTYPE_X
}  // namespace f16

namespace bf16 {
#define DTYPE_X bfloat16_t
#include "max_pool3_d/op_kernel/max_pool3_d.cpp"
#undef DTYPE_X
}  // namespace bf16

// NOLINTEND(readability-duplicate-include)

namespace poolfold::ascend::model {
namespace {

Counts run(const Launch<MaxPool3DTilingData>& launch, Device& device, const ConstView& input,
           const View& out) {
  Address x = device.input("x", input), y = device.output("y", out);
  return run_compiled(DeclaredKeys{}, CompiledKeys{}, device, launch,
                      [&](auto mode, Address workspace, Address tiling) {
                        const auto entry = out.dtype == DType::float32   ? f32::max_pool3_d<mode>
                                           : out.dtype == DType::float16 ? f16::max_pool3_d<mode>
                                                                         : bf16::max_pool3_d<mode>;
                        entry(x, y, workspace, tiling);
                      });
}

}  // namespace

Counts max_pool_3d(const ConstView& x, const ops::MaxPool3DAttrs& attrs, const View& out,
                   const Options& options) {
  ops::check_max_pool_3d(x, attrs, out);
  const Chip chip = options.chip.value_or(kAscend910B);
  const auto launch = plan_max_pool_3d(x.shape, x.dtype, attrs, chip);
  Device device(chip, options.seed);
  return run(launch, device, x, out);
}

Counts count_max_pool_3d(const Shape& x, DType dtype, const ops::MaxPool3DAttrs& attrs,
                         const Chip& chip) {
  const auto launch = plan_max_pool_3d(x, dtype, attrs, chip);
  Device device(chip, 0, Device::Data::ignored);
  return run(launch, device, {nullptr, dtype, x},
             {nullptr, dtype, *ops::max_pool_3d_shape(x, attrs)});
}

}  // namespace poolfold::ascend::model
