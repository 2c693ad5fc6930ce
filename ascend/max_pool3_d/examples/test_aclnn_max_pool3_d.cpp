// A client of aclnnMaxPool3D. It builds unchanged for an Ascend 910B and against the host library,
// pools every other column of a volume, and exits with 0 if the answer is right.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "acl/acl.h"
#include "aclnn_max_pool3_d.h"

namespace {

using Ints = std::vector<int64_t>;

void check(int status, const char* call) {
  if (status == ACL_SUCCESS) return;
  const char* cause = aclGetRecentErrMsg();
  std::fprintf(stderr, "%s gave %d: %s\n", call, status, cause != nullptr ? cause : "");
  std::exit(EXIT_FAILURE);
}

#define CHECK(call) check(call, #call)

void* allocate(size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) CHECK(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}

aclTensor* view(void* memory, const Ints& storage, const Ints& shape, const Ints& strides) {
  return aclCreateTensor(shape.data(), shape.size(), ACL_FLOAT, strides.data(), 0, ACL_FORMAT_ND,
                         storage.data(), storage.size(), memory);
}

std::vector<float> pool(const std::vector<float>& volume, aclrtStream stream) {
  std::vector<float> result(4);
  const size_t x_bytes = volume.size() * sizeof(float);
  const size_t out_bytes = result.size() * sizeof(float);
  void* x_memory = allocate(x_bytes);
  void* out_memory = allocate(out_bytes);
  CHECK(aclrtMemcpy(x_memory, x_bytes, volume.data(), x_bytes, ACL_MEMCPY_HOST_TO_DEVICE));

  aclTensor* x = view(x_memory, {1, 1, 2, 4, 8}, {1, 1, 2, 4, 4}, {64, 64, 32, 8, 2});
  aclTensor* out = view(out_memory, {1, 1, 1, 2, 2}, {1, 1, 1, 2, 2}, {4, 4, 4, 2, 1});
  const Ints twos = {2, 2, 2};
  aclIntArray* window = aclCreateIntArray(twos.data(), twos.size());

  uint64_t workspace_bytes = 0;
  aclOpExecutor* executor = nullptr;
  CHECK(aclnnMaxPool3DGetWorkspaceSize(x, window, window, "VALID", nullptr, nullptr, 0, "NCDHW",
                                       out, &workspace_bytes, &executor));
  void* workspace = allocate(workspace_bytes);
  CHECK(aclnnMaxPool3D(workspace, workspace_bytes, executor, stream));
  CHECK(aclrtSynchronizeStream(stream));
  CHECK(aclrtMemcpy(result.data(), out_bytes, out_memory, out_bytes, ACL_MEMCPY_DEVICE_TO_HOST));

  CHECK(aclDestroyIntArray(window));
  CHECK(aclDestroyTensor(x));
  CHECK(aclDestroyTensor(out));
  for (void* memory : {x_memory, out_memory, workspace}) {
    if (memory != nullptr) CHECK(aclrtFree(memory));
  }
  return result;
}

}  // namespace

int main() {
  aclrtStream stream = nullptr;
  CHECK(aclInit(nullptr));
  CHECK(aclrtSetDevice(0));
  CHECK(aclrtCreateStream(&stream));

  // Each element is its own index, so a window's last element wins.
  std::vector<float> volume(64);
  std::iota(volume.begin(), volume.end(), 0.0F);
  const std::vector<float> result = pool(volume, stream);
  const bool right = result == std::vector<float>{42, 46, 58, 62};
  for (const float value : result) std::printf("%g ", value);
  std::puts(right ? "(as expected)" : "(WRONG)");

  CHECK(aclrtDestroyStream(stream));
  CHECK(aclrtResetDevice(0));
  CHECK(aclFinalize());
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
