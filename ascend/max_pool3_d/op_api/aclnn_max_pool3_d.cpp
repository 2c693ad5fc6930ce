// The two phases of aclnnMaxPool3D. The package and the host library both compile this file.
#include "aclnn_max_pool3_d.h"

#include "aclnn_kernels/contiguous.h"
#include "glue/aclnn_status.hpp"
#include "glue/aclnn_tensor.hpp"
#include "opdev/make_op_executor.h"
#include "opdev/op_dfx.h"
#include "opdev/op_executor.h"
#include "ops/resolve.hpp"

namespace poolfold::ascend {
namespace {

constexpr const Checks& kChecks = ops::kMaxPool3D;

ops::Ints ints_from(const aclIntArray& array) {
  return {array.GetData(), array.GetData() + array.Size()};
}

ops::MaxPool3DAttrs attrs_from(const aclIntArray* ksize, const aclIntArray* strides,
                               const char* padding, const aclIntArray* pads,
                               const aclIntArray* dilation, int64_t ceil_mode,
                               const char* data_format) {
  ops::MaxPool3DAttrs attrs;
  attrs.ksize = ints_from(not_null(kChecks, "ksize", ksize));
  attrs.strides = ints_from(not_null(kChecks, "strides", strides));
  attrs.padding = &not_null(kChecks, "padding", padding);
  if (pads != nullptr) attrs.pads = ints_from(*pads);
  if (dilation != nullptr) attrs.dilation = ints_from(*dilation);
  attrs.ceil_mode = ceil_mode != 0;
  if (data_format != nullptr) attrs.data_format = data_format;
  return attrs;
}

// The rank decides, since frameworks label plain tensors by rank alone.
ge::Format kernel_format(const aclTensor& tensor) {
  return tensor.GetViewShape().GetDimNum() == 6 ? ge::FORMAT_NDC1HWC0 : ge::FORMAT_ND;
}

void check_format(const char* argument, const aclTensor& tensor) {
  const ge::Format format = tensor.GetStorageFormat();
  if (format == ge::FORMAT_ND || format == ge::FORMAT_NCDHW || format == ge::FORMAT_NDHWC) return;
  if (is_ndc1hwc0(format) && is_ndc1hwc0(kernel_format(tensor))) return;
  kChecks.refuse(std::string("the format of ") + argument, "CANN's format " + text(format),
                 "ND, NCDHW, NDHWC or, for a view of 6 axes, NDC1HWC0");
}

void check_call(const aclTensor& x, ops::MaxPool3DAttrs attrs, const aclTensor& out) {
  const View input = view_from(kChecks, "x", x);
  const View output = view_from(kChecks, "out", out);
  check_format("x", x);
  check_format("out", out);
  if (is_ndc1hwc0(kernel_format(out))) attrs.out_format = "NDC1HWC0";
  ops::check_max_pool_3d(input, attrs, output);
}

// A dense tensor under another format's name. No data moves.
const aclTensor* relabel(const aclTensor* dense, ge::Format format, aclOpExecutor* executor) {
  aclTensor* view =
      made(executor->CreateView(dense, dense->GetViewShape(), dense->GetViewOffset()));
  view->SetViewFormat(format);
  view->SetOriginalFormat(format);
  view->SetStorageFormat(format);
  return view;
}

}  // namespace

OP_TYPE_REGISTER(MaxPool3D);

namespace {

// The kernel takes dense tensors. The copies before and after it vanish where these already are.
aclnnStatus enqueue(const aclTensor* x, const ops::MaxPool3DAttrs& attrs, const aclTensor* out,
                    aclOpExecutor* executor) {
  const auto array = [&](const ops::Ints& values) {
    return made(executor->AllocIntArray(values.data(), values.size()));
  };
  const aclTensor* input =
      relabel(made(l0op::Contiguous(x, executor)), kernel_format(*x), executor);
  const aclTensor* result =
      made(executor->AllocTensor(out->GetViewShape(), out->GetDataType(), kernel_format(*out)));
  const aclnnStatus status = ADD_TO_LAUNCHER_LIST_AICORE(
      MaxPool3D, OP_INPUT(input), OP_OUTPUT(result),
      OP_ATTR(array(attrs.ksize), array(attrs.strides), attrs.padding.c_str(), array(attrs.pads),
              array(attrs.dilation), int64_t{attrs.ceil_mode}, attrs.data_format.c_str()));
  if (status != ACLNN_SUCCESS) return status;
  made(l0op::ViewCopy(relabel(result, out->GetStorageFormat(), executor), out, executor));
  return ACLNN_SUCCESS;
}

}  // namespace
}  // namespace poolfold::ascend

namespace ascend = poolfold::ascend;

aclnnStatus aclnnMaxPool3DGetWorkspaceSize(const aclTensor* x, const aclIntArray* ksize,
                                           const aclIntArray* strides, const char* padding,
                                           const aclIntArray* padsOptional,
                                           const aclIntArray* dilationOptional, int64_t ceilMode,
                                           const char* dataFormatOptional, aclTensor* out,
                                           uint64_t* workspaceSize, aclOpExecutor** executor) try {
  ascend::not_null(ascend::kChecks, "x", x);
  ascend::not_null(ascend::kChecks, "out", out);
  ascend::not_null(ascend::kChecks, "workspaceSize", workspaceSize);
  ascend::not_null(ascend::kChecks, "executor", executor);
  const auto attrs = ascend::attrs_from(ksize, strides, padding, padsOptional, dilationOptional,
                                        ceilMode, dataFormatOptional);
  ascend::check_call(*x, attrs, *out);

  // After the checks: this returns early for a call that CANN has cached, whatever its addresses.
  L2_DFX_PHASE_1(aclnnMaxPool3D,
                 DFX_IN(x, ksize, strides, padding, padsOptional, dilationOptional, ceilMode,
                        attrs.data_format.c_str()),
                 DFX_OUT(out));
  auto work = CREATE_EXECUTOR();
  if (work.get() == nullptr) return ACLNN_ERR_INNER_CREATE_EXECUTOR;
  if (!out->IsEmpty()) {
    const aclnnStatus status = ascend::enqueue(x, attrs, out, work.get());
    if (status != ACLNN_SUCCESS) return status;
  }
  *workspaceSize = work->GetWorkspaceSize();
  work.ReleaseTo(executor);
  return ACLNN_SUCCESS;
} catch (...) {
  return ascend::status_of_exception();
}

aclnnStatus aclnnMaxPool3D(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                           aclrtStream stream) try {
  ascend::not_null(ascend::kChecks, "executor", executor);
  L2_DFX_PHASE_2(aclnnMaxPool3D);
  return CommonOpExecutorRun(workspace, workspaceSize, executor, stream);
} catch (...) {
  return ascend::status_of_exception();
}
