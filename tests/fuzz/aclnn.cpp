// aclnnMaxPool3D, on any two views of one storage.
#include "acl_client.hpp"
#include "choices.hpp"
#include "opdev/op_errno.h"

namespace fuzz {
namespace {

constexpr int64_t kStorage = 1 << 14;

client::Tensor tensor_from(Choices& choose, const Shape& shape, std::vector<float>& storage,
                           int64_t offset) {
  client::Tensor tensor{storage.data(), shape, {}, offset, {kStorage}};
  if (choose.flip()) {
    tensor.strides.resize(shape.size());
    for (int64_t& stride : tensor.strides) stride = choose.number(-2);
  }
  if (choose.rarely()) tensor.offset = choose.number(-1);
  if (choose.rarely()) tensor.data = nullptr;
  if (choose.rarely()) tensor.format = static_cast<aclFormat>(choose.between(0, 33));
  if (choose.rarely()) tensor.type = static_cast<aclDataType>(choose.between(0, 27));
  return tensor;
}

}  // namespace

void aclnn(Choices& choose) {
  const poolfold::ops::MaxPool3DAttrs attrs = max_pool_3d_attrs(choose);
  const Shape x = choose.list(choose.flip() ? 6 : 5, 1);
  Shape y;
  try {
    y = poolfold::ops::max_pool_3d_shape(x, attrs).value();
  } catch (const poolfold::Error&) {
    y = x;
  }
  if (choose.rarely()) y = choose.list(5, 1);

  std::vector<float> storage(kStorage);
  client::Call call{
      tensor_from(choose, x, storage, kStorage / 4),
      tensor_from(choose, y, storage, choose.flip() ? kStorage / 4 + 1 : kStorage * 5 / 8),
      attrs.ksize,
      attrs.strides,
      attrs.padding.c_str(),
      attrs.pads,
      attrs.dilation,
      attrs.ceil_mode,
      attrs.data_format.c_str()};
  const auto drop_rarely = [&](auto&... arguments) {
    (..., (choose.rarely() ? void(arguments = {}) : void()));
  };
  drop_rarely(call.x, call.out, call.ksize, call.strides, call.padding, call.pads, call.dilation,
              call.data_format);

  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  const aclnnStatus status = call.prepare(&bytes, &executor);
  if (status != ACL_SUCCESS) {
    const std::string cause = client::recent_error();
    if (status != ACLNN_ERR_PARAM_INVALID)
      require_no(status == ACLNN_ERR_PARAM_NULLPTR ? "" : cause);
    return require(!cause.empty() && executor == nullptr, "a refusal names no cause");
  }
  if (!is_small(x) || !is_small(y)) {
    return require(aclDestroyAclOpExecutor(executor) == ACL_SUCCESS, "the executor stays");
  }
  std::vector<char> workspace(bytes);
  if (aclnnMaxPool3D(workspace.data(), bytes, executor, nullptr) != ACL_SUCCESS) {
    require_no("phase 2 failed: " + client::recent_error());
  }
}

}  // namespace fuzz
