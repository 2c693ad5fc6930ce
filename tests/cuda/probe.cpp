// Prints the architecture of the current GPU, such as 90, so that scripts/gpu knows what to build.
#include <cuda_runtime.h>

#include <cstdio>

int main() {
  cudaDeviceProp device{};
  const cudaError_t status = cudaGetDeviceProperties(&device, 0);
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA says: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("%d%d\n", device.major, device.minor);
}
