// The arguments of one aclnnMaxPool3D call, made through the host library's public headers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnn_max_pool3_d.h"

namespace client {

using Ints = std::vector<int64_t>;

inline std::string recent_error() {
  const char* cause = aclGetRecentErrMsg();
  return cause != nullptr ? cause : "";
}

struct Tensor {
  void* data;
  Ints shape;
  Ints strides{};  // none if dense
  int64_t offset = 0;
  Ints storage{};
  aclDataType type = ACL_FLOAT;
  aclFormat format = ACL_FORMAT_ND;
};

// What is absent is passed as null.
struct Call {
  std::optional<Tensor> x;
  std::optional<Tensor> out;
  std::optional<Ints> ksize = Ints{2};
  std::optional<Ints> strides = Ints{2};
  const char* padding = "VALID";
  std::optional<Ints> pads{};
  std::optional<Ints> dilation{};
  int64_t ceil_mode = 0;
  const char* data_format = nullptr;

  // Phase 1. The handles that it takes are destroyed before it returns.
  aclnnStatus prepare(uint64_t* workspace_bytes, aclOpExecutor** executor) const {
    return aclnnMaxPool3DGetWorkspaceSize(
        make(x).get(), make(ksize).get(), make(strides).get(), padding, make(pads).get(),
        make(dilation).get(), ceil_mode, data_format, make(out).get(), workspace_bytes, executor);
  }

  aclnnStatus run() const {
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    const aclnnStatus status = prepare(&bytes, &executor);
    if (status != ACL_SUCCESS) return status;
    std::vector<char> workspace(bytes);
    return aclnnMaxPool3D(workspace.data(), bytes, executor, nullptr);
  }

 private:
  static std::shared_ptr<aclIntArray> make(const std::optional<Ints>& list) {
    return {list ? aclCreateIntArray(list->data(), list->size()) : nullptr, aclDestroyIntArray};
  }

  static std::shared_ptr<aclTensor> make(const std::optional<Tensor>& t) {
    if (!t) return nullptr;
    return {aclCreateTensor(t->shape.data(), t->shape.size(), t->type,
                            t->strides.empty() ? nullptr : t->strides.data(), t->offset, t->format,
                            t->storage.data(), t->storage.size(), t->data),
            aclDestroyTensor};
  }
};

}  // namespace client
