// What the code of any one thread needs: control over its loops, and small tests of its indices.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "cuda/sizes.hpp"

// A window has few taps on an axis, and unrolling such a loop would cost registers. An array stays
// in registers only if the loops that index it are unrolled.
#ifdef __CUDA_ARCH__
#define POOLFOLD_KEEP_ROLLED _Pragma("unroll 1")
#define POOLFOLD_UNROLL _Pragma("unroll")
#else
#define POOLFOLD_KEEP_ROLLED
#define POOLFOLD_UNROLL
#endif

namespace poolfold::cuda {

inline constexpr uint32_t kWholeWarp = ~0U;

// 0 <= place < extent, in one comparison. The type of `extent` decides the width.
template <class Index>
__device__ __forceinline__ bool is_within(std::make_unsigned_t<Index> place, Index extent) {
  return place < static_cast<std::make_unsigned_t<Index>>(extent);
}

__device__ __forceinline__ int smaller(int a, int b) { return a < b ? a : b; }
__device__ __forceinline__ int larger(int a, int b) { return a < b ? b : a; }

// Where `count` items start that would start at `first`, but must not go past `end`.
__device__ __forceinline__ int start_within(int first, int count, int end) {
  return smaller(first, end - count);
}

// Keeps a value in its register. The compiler would compute it anew in each branch that uses it.
__device__ __forceinline__ int computed_once(int value) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(value));
#endif
  return value;
}

template <class Index = int>
__device__ __forceinline__ Index thread_in_grid() {
  return static_cast<Index>(blockIdx.x) * static_cast<Index>(blockDim.x) +
         static_cast<Index>(threadIdx.x);
}

}  // namespace poolfold::cuda
