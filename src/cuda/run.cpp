#include "cuda/run.hpp"

#include "core/verbose.hpp"
#include "cuda/backend.hpp"
#include "cuda/memory_checks.hpp"

namespace poolfold::cuda {
namespace {

void check_dense(const Checks& checks, const Operand& tensor, Layout layout) {
  const auto& [name, view] = tensor;
  if (!is_dense(view, layout)) {
    checks.refuse(
        std::string("the stride list of ") + name, text(strides_of(view)),
        text(dense_strides(view.shape, layout)) + ", as the GPU takes dense tensors of one layout");
  }
  if (element_count(view.shape) > 0) check_aligned(checks, name, view.data, size_of(view.dtype));
}

// The first tensor that is dense in only one of the layouts decides between them.
Layout pooling_layout(bool shapes_last, const Tensors& tensors) {
  for (const ViewRef tensor : tensors) {
    const bool memory_last = is_dense(tensor, {shapes_last, true});
    if (memory_last != is_dense(tensor, {shapes_last, false})) return {shapes_last, memory_last};
  }
  return {shapes_last, shapes_last};
}

}  // namespace

// The workspace holds a compact argmax.
size_t workspace_bytes(const Descriptor& descriptor) {
  const Checks& checks = descriptor.checks;
  if (descriptor.kind == Kind::indices_from_argmax) return 0;
  checks.dtype_in(descriptor.signature().names[0], descriptor.dtype,
                  {DType::float32, DType::float16, DType::bfloat16});
  if (descriptor.kind != Kind::pool_grad) return 0;
  const Shape shape = descriptor.geometry.pooled_shape();
  const Checked bytes =
      checked_mul(element_count(shape), size_of(descriptor.geometry.argmax_dtype()));
  if (!bytes) checks.refuse("the shape of y", text(shape), "a size that does not overflow int64");
  return *bytes;
}

Descriptor run(Descriptor descriptor, const Tensors& tensors, Stream stream, Workspace workspace) {
  const Checks& checks = descriptor.checks;
  Geometry& geometry = descriptor.geometry;
  std::vector<Operand> operands = check_tensors(descriptor, tensors);
  const size_t needed = workspace_bytes(descriptor);
  const View argmax(workspace.data, geometry.argmax_dtype(), geometry.pooled_shape());
  if (descriptor.kind == Kind::pool_grad) {
    check_workspace_size(checks, workspace, needed, "max_pool_grad_workspace_bytes");
    check_aligned(checks, "workspace", workspace.data, kWorkspaceAlignment);
    operands.push_back({"workspace", argmax});
    check_memory(checks, operands, tensors.size());
  }
  const Layout layout =
      descriptor.is_pooling() ? pooling_layout(geometry.channels_last, tensors) : Layout{};
  Pointers pointers{};
  for (size_t i = 0; i < tensors.size(); ++i) {
    check_dense(checks, operands[i], layout);
    pointers[i] = const_cast<void*>(tensors[i].data);
  }
  check_on_device(checks, operands);
  geometry.channels_last = layout.memory_last;
  run_again(descriptor, pointers, stream, workspace.data);
  return descriptor;
}

void run_again(const Descriptor& descriptor, const Pointers& tensors, Stream stream,
               void* workspace) {
  run_verbosely(descriptor, nullptr, [&] {
    return launch_kernels({descriptor, tensors, workspace, stream});
  });
}

}  // namespace poolfold::cuda
