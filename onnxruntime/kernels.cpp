#include "kernels.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "attributes.hpp"
#include "indices.hpp"
#include "poolfold/functions.hpp"
#include "threads.hpp"

namespace poolfold::onnx {
namespace {

struct ElementType {
  ONNXTensorElementDataType code;
  DType dtype;
  bool is_float;
};

constexpr ElementType kElementTypes[] = {
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, DType::float32, true},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, DType::float16, true},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, DType::bfloat16, true},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, DType::float64, true},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, DType::int8, false},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, DType::uint8, false},
};

ConstView view_of(Ort::ConstValue tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const ONNXTensorElementDataType code = info.GetElementType();
  for (const ElementType& type : kElementTypes) {
    if (type.code == code) return {tensor.GetTensorRawData(), type.dtype, info.GetShape()};
  }
  throw TypeError(kProviderName, "the element type", text(code), "one that it registered");
}

Shape list_of(Ort::ConstValue tensor, const char* argument) {
  const Shape shape = tensor.GetTensorTypeAndShapeInfo().GetShape();
  if (shape.size() != 1) {
    Checks("Col2Im").refuse(std::string("the shape of ") + argument, text(shape), "one axis");
  }
  const auto* first = tensor.GetTensorData<int64_t>();
  return {first, first + shape[0]};
}

void run_max_pool(const Attributes& attributes, Ort::KernelContext context) {
  const ConstView x = view_of(context.GetInput(0));
  const Window window = max_pool_window(attributes, x.shape);
  const Shape shape = max_pool_shape(x.shape, window);
  const View y(context.GetOutput(0, shape).GetTensorMutableRawData(), x.dtype, shape);
  const SessionThreads threads(context);

  // A node may list Indices and leave its name empty.
  Ort::UnownedValue second{nullptr};
  if (context.GetOutputCount() > 1) second = context.GetOutput(1, shape);
  if (!second) return max_pool(x, window, y, threads);
  const View indices(second.GetTensorMutableData<int64_t>(), shape);
  max_pool_with_indices(x, window, y, indices, threads);
  to_onnx_indices(indices, x.shape, attributes.storage_order != 0, threads);
}

void run_col2im(const Attributes& attributes, Ort::KernelContext context) {
  const ConstView cols = view_of(context.GetInput(0));
  const Shape image_shape = list_of(context.GetInput(1), "image_shape");
  const Window window = col2im_window(attributes, list_of(context.GetInput(2), "block_shape"));
  const Shape shape = fold_shape(cols.shape, image_shape, window);
  const View image(context.GetOutput(0, shape).GetTensorMutableRawData(), cols.dtype, shape);
  fold(cols, image_shape, window, image, Reduce::sum, SessionThreads(context));
}

using Run = void (*)(const Attributes&, Ort::KernelContext);

// Nothing in it changes after creation, so runs of one session may overlap.
template <Run run>
struct Kernel : OrtKernelImpl {
  Attributes attributes;

  explicit Kernel(Ort::ConstKernelInfo info) : OrtKernelImpl{}, attributes(attributes_of(info)) {
    ort_version_supported = kApiVersion;
    Compute = [](OrtKernelImpl* self, OrtKernelContext* context) noexcept {
      return guarded(
          [&] { run(static_cast<Kernel*>(self)->attributes, Ort::KernelContext(context)); });
    };
    Release = [](OrtKernelImpl* self) noexcept { delete static_cast<Kernel*>(self); };
  }

  static OrtStatus* create(void* /*state*/, const OrtKernelInfo* info,
                           OrtKernelImpl** kernel) noexcept {
    return guarded(
        [&] { *kernel = std::make_unique<Kernel>(Ort::ConstKernelInfo(info)).release(); });
  }
};

struct Operator {
  const char* name;
  int first_version;
  int last_version;  // a later one may mean something else
  bool takes_integers;
  OrtKernelCreateFunc create;
};

constexpr Operator kOperators[] = {
    {"MaxPool", 1, 22, true, Kernel<run_max_pool>::create},
    {"Col2Im", 18, 18, false, Kernel<run_col2im>::create},
};

}  // namespace

Ort::KernelRegistry make_kernel_registry() {
  Ort::KernelRegistry registry;
  for (const Operator& op : kOperators) {
    std::vector<const OrtDataType*> types;
    for (const ElementType& type : kElementTypes) {
      if (!type.is_float && !op.takes_integers) continue;
      Ort::ThrowOnError(Ort::GetEpApi().GetTensorDataType(type.code, &types.emplace_back()));
    }
    const Ort::KernelDef definition = Ort::KernelDefBuilder()
                                          .SetOperatorType(op.name)
                                          .SetDomain("")
                                          .SetSinceVersion(op.first_version, op.last_version)
                                          .SetExecutionProvider(kProviderName)
                                          .AddTypeConstraint("T", types)
                                          .Build();
    Ort::ThrowOnError(registry.AddKernel(definition, op.create, nullptr));
  }
  return registry;
}

bool has_kernel_named(std::string_view op_type) {
  return std::any_of(std::begin(kOperators), std::end(kOperators),
                     [&](const Operator& op) { return op.name == op_type; });
}

}  // namespace poolfold::onnx
