#include "cuda_runtime.h"

#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

using host_cuda::machine;

namespace {

struct Allocation {
  std::size_t bytes;
  int device;
};

// By descending address, so that lower_bound finds the one that may hold a pointer.
std::map<std::uintptr_t, Allocation, std::greater<>> allocations;

cudaError_t last_error = cudaSuccess;

cudaError_t status_of(const char* call) {
  if (machine.driver_version > 0 && machine.failing_call != call) return cudaSuccess;
  return last_error = cudaErrorUnknown;
}

struct Block {
  const std::function<void()>* thread = nullptr;
  unsigned size = 0, started = 0, arrived = 0;

  void run_remaining_threads() {
    while (started < size) {
      threadIdx.x = started++;
      (*thread)();
    }
  }
} block;

}  // namespace

// A thread waits by running those that have not started, each of which waits in turn.
void __syncthreads() {
  const dim3 self = threadIdx;
  ++block.arrived;
  block.run_remaining_threads();
  if (block.arrived != block.size) throw std::logic_error("each thread must meet one barrier");
  threadIdx = self;
}

cudaError_t host_cuda::run_grid(const cudaLaunchConfig_t& config, std::uintptr_t kernel,
                                const std::function<void()>& thread) {
  if (const cudaError_t status = status_of("cudaLaunchKernelEx")) return status;
  if (config.gridDim.x == 0 || config.blockDim.x == 0 || config.blockDim.x > 1024) {
    throw std::logic_error("a GPU would refuse this grid");
  }
  machine.launches.push_back({kernel, config.stream});
  for (blockIdx.x = 0; blockIdx.x < config.gridDim.x; ++blockIdx.x) {
    block = {&thread, config.blockDim.x};
    block.run_remaining_threads();
  }
  return cudaSuccess;
}

const char* cudaGetErrorName(cudaError_t /*status*/) { return "cudaErrorUnknown"; }
const char* cudaGetErrorString(cudaError_t /*status*/) { return "unknown error"; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;
  return status_of(__func__);
}

cudaError_t cudaGetDevice(int* device) {
  *device = machine.current_device;
  return status_of(__func__);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  const auto found = allocations.lower_bound(address);
  if (found != allocations.end() && address - found->first < found->second.bytes) {
    *attributes = {cudaMemoryTypeDevice, found->second.device};
  } else if (machine.all_memory_is_device_memory) {
    *attributes = {cudaMemoryTypeDevice, machine.current_device};
  } else {
    *attributes = {cudaMemoryTypeUnregistered, -2};
  }
  return status_of(__func__);
}

cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  *data = nullptr;
  if (bytes == 0) return cudaSuccess;
  if (posix_memalign(data, 256, bytes) != 0) return last_error = cudaErrorMemoryAllocation;
  allocations[reinterpret_cast<std::uintptr_t>(*data)] = {bytes, machine.current_device};
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  allocations.erase(reinterpret_cast<std::uintptr_t>(data));
  std::free(data);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t /*stream*/) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return cudaSuccess; }
