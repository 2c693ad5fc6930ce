// A stream and tensors on the GPU, or on its stand-in.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "support/memory.hpp"

namespace reference {

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// It does not wait for the default stream, so a kernel that strays there races with the copies.
class OwnStream {
 public:
  OwnStream() { require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  ~OwnStream() { cudaStreamDestroy(stream_); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  operator cudaStream_t() const { return stream_; }

  void copy(void* to, const void* from, size_t bytes) const {
    if (bytes > 0) require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
    require(cudaStreamSynchronize(stream_));
  }

 private:
  cudaStream_t stream_ = nullptr;
};

class DeviceTensor {
 public:
  // Not initialised. It starts `offset` elements past an aligned address.
  DeviceTensor(DType dtype, const Shape& shape, int64_t offset = 0) : view_(nullptr, dtype, shape) {
    void* memory = nullptr;
    require(cudaMalloc(&memory, bytes() + offset * size_of(dtype)));
    memory_.reset(memory);
    view_.data = static_cast<char*>(memory) + offset * size_of(dtype);
  }

  DeviceTensor(const Guarded& host, const OwnStream& stream, int64_t offset = 0)
      : DeviceTensor(host.view().dtype, host.view().shape, offset) {
    stream.copy(view_.data, host.view().data, bytes());
  }

  const poolfold::View& view() const { return view_; }
  size_t bytes() const { return count(view_.shape) * size_of(view_.dtype); }

  // As Guarded::difference_from.
  std::string difference_from(const Values& expected, const OwnStream& stream) const {
    const Guarded host(view_.dtype, view_.shape);
    stream.copy(host.view().data, view_.data, bytes());
    return host.difference_from(expected);
  }

 private:
  poolfold::View view_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

}  // namespace reference
