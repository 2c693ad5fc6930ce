// Shape inference and Ascend tiling. A small call also runs, on the model and on the CPU.
#include "choices.hpp"
#include "col2_im_v2/op_host/col2_im_v2_plan.hpp"
#include "max_pool3_d/op_host/max_pool3_d_plan.hpp"
#include "max_pool_v3_grad/op_host/max_pool_v3_grad_plan.hpp"
#include "model/model.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace fuzz {
namespace {

namespace ascend = poolfold::ascend;
namespace ops = poolfold::ops;
using ops::PartialShape;
using reference::Guarded;

PartialShape partly_forgotten(Shape shape, Choices& choose) {
  if (choose.rarely()) return std::nullopt;
  for (int64_t& extent : shape) extent = choose.flip() ? ops::kUnknown : extent;
  return shape;
}

// To know less of the input may only tell less of the result.
template <class Infer>
Shape inferred(const Shape& x, Choices& choose, Infer infer) {
  Shape whole = infer(x).value();
  PartialShape part;
  try {
    part = infer(partly_forgotten(x, choose));
  } catch (const poolfold::Error& error) {
    require_no(error.what());
  }
  if (!part) return whole;
  require(part->size() == whole.size(), "unknown extents changed the rank");
  for (size_t i = 0; i < whole.size(); ++i) {
    require((*part)[i] == ops::kUnknown || (*part)[i] == whole[i],
            "unknown extents changed another");
  }
  return whole;
}

ascend::Chip chip_from(ascend::Chip chip, Choices& choose) {
  chip.cores = choose.number(1);
  if (choose.flip()) chip.ub_bytes = choose.between(4000, 270000);
  return chip;
}

void check_launch(const ascend::LaunchSettings& launch, const ascend::Chip& chip) {
  require(launch.blocks >= 1 && launch.blocks <= chip.cores, "the block count");
  require(launch.workspace_bytes >= chip.system_workspace_bytes, "the workspace");
}

Guarded random_tensor(DType dtype, const Shape& shape) {
  return {dtype, shape, reference::RandomCase(1).values(dtype, shape)};
}

// The model gives each core a thread and a buffer.
bool is_affordable(const Shape& x, const Shape& y, const ascend::Chip& chip) {
  return is_small(x) && is_small(y) && chip.cores <= 8;
}

}  // namespace

ops::MaxPool3DAttrs max_pool_3d_attrs(Choices& choose) {
  return {choose.list(3, 1),
          choose.list(3, 1),
          choose.word({"CALCULATED", "SAME", "VALID"}),
          choose.list(6, 0),
          choose.list(3, 1),
          choose.flip(),
          choose.word({"NDHWC", "NCDHW"})};
}

void max_pool_3d(Choices& choose) {
  ops::MaxPool3DAttrs attrs = max_pool_3d_attrs(choose);
  if (choose.flip()) attrs.out_format = choose.word({"NDC1HWC0", "ND"});
  Shape x = choose.list(5, 1);
  if (choose.flip()) x.push_back(choose.rarely() ? choose.number(1) : ops::kChannelBlock);
  const Shape y =
      inferred(x, choose, [&](const PartialShape& s) { return ops::max_pool_3d_shape(s, attrs); });
  const DType dtype = choose.dtype(DType::bfloat16);
  const ascend::Chip chip = chip_from(ascend::kAscend910B, choose);
  const auto launch = plan_max_pool_3d(x, dtype, attrs, chip);
  check_launch(launch, chip);
  require(ascend::buffer_bytes(launch.data) <= chip.ub_bytes, "the unified buffer");
  if (!is_affordable(x, y, chip)) return;

  const Guarded input = random_tensor(dtype, x), on_cpu(dtype, y), on_model(dtype, y);
  ops::max_pool_3d(input.view(), attrs, on_cpu.view());
  ascend::model::max_pool_3d(input.view(), attrs, on_model.view(), {chip});
  require_no(on_model.difference_from(on_cpu.values()));
}

void max_pool_v3_grad(Choices& choose) {
  ops::MaxPoolV3GradAttrs attrs;
  attrs.data_format = choose.word({"NCHW", "NHWC"});
  const bool last = attrs.data_format == "NHWC";
  const Ints kernel = {choose.number(1), choose.number(1)};
  const Ints stride = {choose.number(1), choose.number(1)};
  const auto with_ones = [&](const Ints& two) {
    if (choose.rarely()) return choose.list(4, 1);
    return last ? Ints{1, two[0], two[1], 1} : Ints{1, 1, two[0], two[1]};
  };
  attrs.ksize = with_ones(kernel);
  attrs.strides = with_ones(stride);
  attrs.padding_mode = choose.word({"CALCULATED", "SAME", "VALID"});
  attrs.pads = choose.list(4, 0);
  attrs.global_pooling = choose.rarely();
  attrs.ceil_mode = choose.flip();

  const Shape x = choose.list(4, 1);
  Shape y = choose.list(4, 1);
  if (!choose.rarely() && attrs.pads.size() == 4) {
    poolfold::Window window{kernel, stride, {}, 1, attrs.ceil_mode, last};
    const Ints& pads = attrs.pads;
    if (attrs.padding_mode == "CALCULATED")
      window.padding = {{pads[0], pads[1]}, {pads[2], pads[3]}};
    if (attrs.padding_mode == "SAME") window.padding = poolfold::Padding::same();
    y = poolfold::max_pool_shape(x, window);
    int64_t& width = y[last ? 2 : 3];
    if (choose.rarely() && width < poolfold::kInt64Max) ++width;
  }
  inferred(x, choose,
           [&](const PartialShape& s) { return ops::max_pool_v3_grad_shape(s, y, y, attrs); });
  const DType dtype = choose.dtype(DType::float16);
  const ascend::Chip chip = chip_from(ascend::kAscend950, choose);
  check_launch(plan_max_pool_v3_grad(x, y, y, dtype, attrs, chip, choose.flip()), chip);
  if (!is_affordable(x, y, chip)) return;

  const Guarded input = random_tensor(dtype, x), other = random_tensor(dtype, y);
  const Guarded on_cpu(dtype, x), on_model(dtype, x);
  ops::max_pool_v3_grad(input.view(), other.view(), other.view(), attrs, on_cpu.view());
  ascend::model::max_pool_v3_grad(input.view(), other.view(), other.view(), attrs, on_model.view(),
                                  {chip, 0, /*deterministic=*/true});
  require_no(on_model.difference_from(on_cpu.values()));
}

void col2im_v2(Choices& choose) {
  const ops::Col2ImV2Attrs attrs{choose.list(2, 1), choose.list(2, 1), choose.list(2, 1),
                                 choose.list(2, 0), choose.list(2, 1)};
  Shape x = choose.list(3, 1);
  if (!choose.rarely()) {
    Shape image = {choose.number(1), choose.number(1)};
    image.insert(image.end(), attrs.output_size.begin(), attrs.output_size.end());
    const poolfold::Padding pads(
        std::vector<poolfold::Pad>(attrs.padding.begin(), attrs.padding.end()));
    x = poolfold::unfold_shape(image, {attrs.kernel_size, attrs.stride, pads, attrs.dilation});
  }
  const Shape y =
      inferred(x, choose, [&](const PartialShape& s) { return ops::col2im_v2_shape(s, attrs); });
  const DType dtype = choose.dtype(DType::float16);
  const ascend::Chip chip = chip_from(ascend::kAscend950, choose);
  check_launch(plan_col2im_v2(x, dtype, attrs, chip), chip);
  if (!is_affordable(x, y, chip)) return;

  const Guarded input = random_tensor(dtype, x), on_cpu(dtype, y), on_model(dtype, y);
  ops::col2im_v2(input.view(), attrs, on_cpu.view());
  ascend::model::col2im_v2(input.view(), attrs, on_model.view(), {chip});
  require_no(on_model.difference_from(on_cpu.values()));
}

}  // namespace fuzz
