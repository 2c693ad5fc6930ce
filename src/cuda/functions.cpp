// The entry points: the checks of every back end, then this one's own, then the launches.
#include <algorithm>
#include <cstdint>

#include "core/calls.hpp"
#include "core/strided.hpp"
#include "cuda/backend.hpp"

namespace poolfold::cuda {
namespace {

using namespace calls;
using Tensors = std::initializer_list<Operand>;

constexpr int64_t kWorkspaceAlignment = 16;

void check_dtype(const Checks& checks, const char* argument, DType dtype) {
  checks.dtype_in(argument, dtype, {DType::float32, DType::float16, DType::bfloat16});
}

void check_aligned(const Checks& checks, const char* argument, const void* data, int64_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(data) % bytes == 0) return;
  checks.refuse(argument, "unaligned", "an address that is a multiple of " + text(bytes));
}

// The first tensor gives the element type.
Job job_in_layout(const Checks& checks, Geometry geometry, bool memory_last, Tensors tensors,
                  Stream stream) {
  const Operand& first = *tensors.begin();
  check_dtype(checks, first.name, first.view.dtype);
  const Layout layout{geometry.channels_last, memory_last};
  for (const auto& [name, view] : tensors) {
    if (!is_dense(view, layout)) {
      checks.refuse(std::string("the stride list of ") + name, text(strides_of(view)),
                    text(dense_strides(view.shape, layout)) +
                        ", as the GPU takes dense tensors of one layout");
    }
    if (element_count(view.shape) > 0) check_aligned(checks, name, view.data, size_of(view.dtype));
  }
  check_on_device(checks, tensors);
  geometry.channels_last = memory_last;
  return {checks, geometry, first.view.dtype, stream};
}

// The first tensor that is dense in only one of the layouts decides between them.
Job pooling_job(const Checks& checks, const Geometry& geometry, Tensors tensors, Stream stream) {
  const bool last = geometry.channels_last;
  const Operand* decider = std::find_if(tensors.begin(), tensors.end(), [&](const Operand& tensor) {
    return is_dense(tensor.view, {last, false}) != is_dense(tensor.view, {last, true});
  });
  const bool memory_last = decider == tensors.end() ? last : is_dense(decider->view, {last, true});
  return job_in_layout(checks, geometry, memory_last, tensors, stream);
}

template <class Void>
Codes<Void> codes_in(const BasicView<Void>& view) {
  return {view.data, static_cast<int>(size_of(view.dtype))};
}

// The workspace of the gradient holds a compact argmax.
size_t argmax_bytes(const Geometry& geometry) {
  const Shape shape = geometry.pooled_shape();
  const Checked bytes = checked_mul(element_count(shape), size_of(geometry.argmax_dtype()));
  if (!bytes) kGrad.refuse("the shape of y", text(shape), "a size that does not overflow int64");
  return *bytes;
}

View argmax_in(Workspace workspace, const Geometry& geometry) {
  const size_t needed = argmax_bytes(geometry);
  if (workspace.bytes < needed) {
    kGrad.refuse("workspace", std::to_string(workspace.bytes) + " bytes",
                 "at least " + std::to_string(needed) + ", from max_pool_grad_workspace_bytes");
  }
  check_aligned(kGrad, "workspace", workspace.data, kWorkspaceAlignment);
  return {workspace.data, geometry.argmax_dtype(), geometry.pooled_shape()};
}

}  // namespace

void max_pool(const ConstView& x, const Window& window, const View& out, Stream stream) {
  const Geometry geometry = check_max_pool(x, window, out);
  launch_maxima(pooling_job(kMaxPool, geometry, {{"x", x}, {"out", out}}, stream), x.data,
                out.data);
}

void max_pool_with_indices(const ConstView& x, const Window& window, const View& out,
                           const View& indices, Stream stream) {
  const Job job = pooling_job(kMaxPool, check_max_pool_with_indices(x, window, out, indices),
                              {{"x", x}, {"out", out}, {"indices", indices}}, stream);
  launch_winners(job, x.data, out.data, codes_in(indices));
}

void max_pool_with_argmax(const ConstView& x, const Window& window, const View& out,
                          const View& argmax, Stream stream) {
  const Job job = pooling_job(kWithArgmax, check_max_pool_with_argmax(x, window, out, argmax),
                              {{"x", x}, {"out", out}, {"argmax", argmax}}, stream);
  launch_winners(job, x.data, out.data, codes_in(argmax));
}

size_t max_pool_grad_workspace_bytes(DType dtype, const Shape& x, const Window& window) {
  check_dtype(kGrad, "x", dtype);
  return argmax_bytes(pooling_geometry(kGrad, "x", x, window));
}

void max_pool_grad(const ConstView& x, const ConstView& y, const ConstView& grad,
                   const Window& window, const View& out, Workspace workspace, Stream stream) {
  const Geometry geometry = check_max_pool_grad(x, y, grad, window, out);
  const View argmax = argmax_in(workspace, geometry);
  check_memory(kGrad, {{"x", x}, {"y", y}, {"grad", grad}, {"out", out}}, {{"workspace", argmax}});
  const Job job =
      pooling_job(kGrad, geometry, {{"x", x}, {"y", y}, {"grad", grad}, {"out", out}}, stream);
  check_on_device(kGrad, {{"workspace", argmax}});
  launch_matches(job, x.data, y.data, codes_in(argmax));
  launch_gather(job, grad.data, codes_in(ConstView(argmax)), out.data);
}

void max_pool_grad_from_argmax(const ConstView& grad, const ConstView& argmax,
                               const Shape& input_shape, const Window& window, const View& out,
                               Stream stream) {
  const Geometry geometry = check_max_pool_grad_from_argmax(grad, argmax, input_shape, window, out);
  const Job job = pooling_job(kFromArgmax, geometry,
                              {{"grad", grad}, {"argmax", argmax}, {"out", out}}, stream);
  launch_gather(job, grad.data, codes_in(argmax), out.data);
}

void fold(const ConstView& cols, const PerAxis<int64_t>& output_size, const Window& window,
          const View& out, Reduce reduce, Stream stream) {
  const Job job = job_in_layout(kFold, check_fold(cols, output_size, window, out), false,
                                {{"cols", cols}, {"out", out}}, stream);
  launch_fold(job, reduce, cols.data, out.data);
}

void unfold(const ConstView& x, const Window& window, const View& out, Stream stream) {
  const Job job =
      job_in_layout(kUnfold, check_unfold(x, window, out), false, {{"x", x}, {"out", out}}, stream);
  launch_unfold(job, x.data, out.data);
}

}  // namespace poolfold::cuda
