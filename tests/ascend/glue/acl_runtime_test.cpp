// The host library's acl calls refuse the mistakes that would fail on a device.
#include <gtest/gtest.h>

#include "acl_client.hpp"

namespace {

TEST(AclRuntime, StartsOnce) {
  EXPECT_EQ(aclInit(nullptr), ACL_SUCCESS);
  EXPECT_EQ(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE);
  EXPECT_EQ(client::recent_error(), "aclInit was called twice");
  EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
  EXPECT_EQ(aclFinalize(), ACL_SUCCESS);
}

TEST(AclRuntime, NeedsDeviceZero) {
  void* handle = nullptr;
  EXPECT_EQ(aclrtSetDevice(1), ACL_ERROR_RT_INVALID_DEVICEID);
  EXPECT_EQ(aclrtMalloc(&handle, 4, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_RT_CONTEXT_NULL);
  EXPECT_EQ(aclrtCreateStream(&handle), ACL_ERROR_RT_CONTEXT_NULL);
  EXPECT_EQ(handle, nullptr);
}

TEST(AclRuntime, RefusesStaleHandlesAndBadSizes) {
  void* memory = nullptr;
  aclrtStream stream = nullptr;
  const double value = 1;
  ASSERT_EQ(aclrtSetDevice(0), ACL_SUCCESS);
  EXPECT_EQ(aclrtMalloc(&memory, 0, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_INVALID_PARAM);
  EXPECT_EQ(aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_HUGE_FIRST), ACL_SUCCESS);
  EXPECT_EQ(aclrtMemcpy(memory, 4, &value, 8, ACL_MEMCPY_HOST_TO_DEVICE), ACL_ERROR_INVALID_PARAM);
  EXPECT_EQ(aclrtFree(memory), ACL_SUCCESS);
  EXPECT_EQ(aclrtFree(memory), ACL_ERROR_INVALID_PARAM);

  EXPECT_EQ(aclrtCreateStream(&stream), ACL_SUCCESS);
  EXPECT_EQ(aclrtDestroyStream(stream), ACL_SUCCESS);
  EXPECT_EQ(aclrtSynchronizeStream(stream), ACL_ERROR_RT_PARAM_INVALID);
  EXPECT_EQ(aclrtResetDevice(0), ACL_SUCCESS);
}

TEST(AclRuntime, MakesNoArgumentFromANullList) {
  EXPECT_EQ(aclCreateIntArray(nullptr, 3), nullptr);
  EXPECT_EQ(aclCreateTensor(nullptr, 5, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr),
            nullptr);
  EXPECT_EQ(client::recent_error(), "aclCreateTensor: viewDims is null");
}

TEST(AclRuntime, ConvertsFloat16) {
  EXPECT_EQ(aclFloatToFloat16(-1.5F), 0xbe00);
  EXPECT_EQ(aclFloat16ToFloat(0x7bff), 65504.0F);
}

}  // namespace
