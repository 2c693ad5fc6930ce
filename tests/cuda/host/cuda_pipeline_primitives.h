// Copies to shared memory that a GPU makes while the thread goes on. Here they end at once.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>

inline void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  if (bytes != sizeof(uint4)) throw std::logic_error("the stand-in copies only whole vectors");
  *static_cast<uint4*>(to) = *static_cast<const uint4*>(from);
}

inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(std::size_t /*commits*/) {}
