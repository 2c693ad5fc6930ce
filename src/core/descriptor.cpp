#include "core/descriptor.hpp"

#include "core/resolve.hpp"

namespace poolfold {

Signature Operator::signature() const {
  switch (kind) {
    case Kind::pool:
      if (codes == Codes::none) return {1, 2, {"x", "out"}};
      return {1, 3, {"x", "out", codes == Codes::indices ? "indices" : "argmax"}};
    case Kind::pool_grad:
      return {3, 4, {"x", "y", "grad", "out"}};
    case Kind::pool_grad_from_argmax:
      return {2, 3, {"grad", "argmax", "out"}};
    case Kind::indices_from_argmax:
      return {1, 2, {"argmax", "out"}};
    case Kind::average_grad:
      return {1, 2, {"grad", "out"}};
    case Kind::pool_grad_from_indices:
      return {2, 3, {"grad", "indices", "out"}};
    default:
      return {1, 2, {kind == Kind::fold ? "cols" : "x", "out"}};
  }
}

Operator gradient_of(const Operator& op) {
  if (op.kind == Kind::average) return op.changed(&Operator::kind, Kind::average_grad);
  if (!op.is_pooling()) return (op.kind == Kind::fold ? kUnfold : kFold).named(op.checks);
  return (op.codes == Codes::argmax ? kGradFromArgmax : kAdaptiveMaxPoolGrad).named(op.checks);
}

Shape Descriptor::output_shape() const {
  if (writes_image()) return geometry.image_shape();
  return kind == Kind::unfold ? geometry.columns_shape() : geometry.pooled_shape();
}

DType Descriptor::output_dtype(size_t output) const {
  if (output == 0) return kind == Kind::indices_from_argmax ? DType::int64 : dtype;
  return codes == Codes::indices ? DType::int64 : geometry.argmax_dtype();
}

bool Descriptor::operator==(const Descriptor& other) const {
  // The bindings do not compile once they miss a field.
  const auto key = [](const Descriptor& descriptor) {
    const auto& [name, a, b, c, asked_spacing, divisors] = static_cast<const Operator&>(descriptor);
    const auto& [d, windows, e] = static_cast<const Storage&>(descriptor);
    const auto& [f, g] = divisors;
    return std::tuple_cat(std::tie(a, b, c, d, e, f, g), windows.fields());
  };
  return key(*this) == key(other);
}

Geometry geometry_of(const Operator& op, const std::array<const Shape*, 3>& inputs,
                     const Window& window, const PerAxis<int64_t>& size) {
  const Checks& checks = op.checks;
  const Signature signature = op.signature();
  const char* const name = op.takes_input_shape() ? "the input" : signature.names[0];
  const Shape& shape = op.takes_input_shape() ? size.list() : *inputs[0];
  checks.shape(name, shape);
  if (op.kind == Kind::fold) return resolve_fold(checks, name, shape, size, window);
  if (op.kind == Kind::unfold) return resolve_unfold(checks, shape, window);
  if (op.divisor.divisor_override == 0) checks.refuse("divisor_override", "0", "any other int");

  const bool last = window.channels_last;
  const Geometry geometry =
      op.spacing == Spacing::even ? resolve_pooling(checks, name, shape, window)
      : op.takes_input_shape()    ? resolve_adaptive_grad(checks, shape, *inputs[0], last)
                                  : resolve_adaptive(checks, name, shape, size, last);
  if (op.kind == Kind::pool_grad) {
    checks.same_shape("y", *inputs[1], geometry.pooled_shape(), "from x and the window");
    checks.same_shape("grad", *inputs[2], *inputs[1], "that of y");
  } else if (op.takes_input_shape()) {
    checks.same_shape(signature.names[0], *inputs[0], geometry.pooled_shape(),
                      op.spacing == Spacing::even ? "from input_shape and the window"
                                                  : "with the batch and channels of input_shape");
    const size_t codes = signature.inputs - 1;
    checks.same_shape(signature.names[codes], *inputs[codes], *inputs[0], "that of grad");
  }
  return geometry;
}

Descriptor describe(const Operator& op, const Tensors& tensors, const Window& window,
                    const PerAxis<int64_t>& size) {
  const Signature signature = op.signature();
  const DType dtype = tensors[0].dtype;
  const bool sums = op.kind == Kind::pool_grad || op.reduction == Reduction::sum ||
                    op.reduction == Reduction::mean;
  if (sums) op.checks.float_dtype(signature.names[0], dtype);
  std::array<const Shape*, 3> shapes{};
  for (size_t i = 0; i < signature.inputs; ++i) {
    shapes[i] = &tensors[i].shape;
    if (op.kind != Kind::pool_grad) continue;
    op.checks.same_dtype(signature.names[i], tensors[i].dtype, dtype, "that of x");
  }
  const Geometry geometry = geometry_of(op, shapes, window, size);
  if (op.kind == Kind::pool_grad_from_argmax || op.kind == Kind::indices_from_argmax) {
    op.checks.same_dtype("argmax", tensors[signature.inputs - 1].dtype, geometry.argmax_dtype(),
                         "which max_pool_with_argmax gives for this window");
  } else if (op.kind == Kind::pool_grad_from_indices) {
    op.checks.same_dtype("indices", tensors[1].dtype, DType::int64, "which the pooling gives");
  }
  return {op, dtype, geometry};
}

std::vector<Operand> check_tensors(const Descriptor& descriptor, const Tensors& tensors) {
  const auto [inputs, count, names] = descriptor.signature();
  const Shape shape = descriptor.output_shape();
  std::vector<Operand> operands;
  operands.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    operands.push_back({names[i], tensors.at(i)});
    if (i < inputs) continue;
    check_output(descriptor.checks, operands[i], descriptor.output_dtype(i - inputs), shape);
  }
  check_memory(descriptor.checks, operands, inputs);
  return operands;
}

}  // namespace poolfold
