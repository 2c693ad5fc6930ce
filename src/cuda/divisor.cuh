// Division of non-negative indices by a constant of the launch. A GPU has no integer divider.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#define POOLFOLD_SIMT_CALLEE __host__ __device__ __forceinline__
#include "simt/fast_division.hpp"

namespace poolfold::cuda {

template <class Index>
struct Divisor;

template <>
struct Divisor<int32_t> {
  int32_t value;
  uint32_t magic, shift;

  explicit Divisor(int64_t divisor)
      : value(static_cast<int32_t>(divisor)),
        magic(simt::division_magic(value)),
        shift(simt::division_shift(value)) {}

  friend POOLFOLD_SIMT_CALLEE int32_t operator/(int32_t dividend, const Divisor& by) {
    return static_cast<int32_t>(simt::divide(dividend, by.magic, by.shift));
  }
};

// The same method at twice the width.
template <>
struct Divisor<int64_t> {
  int64_t value;
  uint64_t magic;
  uint32_t shift = 0;

  explicit Divisor(int64_t divisor) : value(divisor) {
    while ((__uint128_t{1} << shift) < static_cast<uint64_t>(divisor)) ++shift;
    magic = static_cast<uint64_t>((((__uint128_t{1} << shift) - divisor) << 64) / divisor + 1);
  }

  friend POOLFOLD_SIMT_CALLEE int64_t operator/(int64_t dividend, const Divisor& by) {
    const auto bits = static_cast<uint64_t>(dividend);
    const auto high = static_cast<uint64_t>((__uint128_t{bits} * by.magic) >> 64);
    return static_cast<int64_t>((bits + high) >> by.shift);
  }
};

// Removes the innermost coordinate from a flat index and returns it.
template <class Index>
__device__ __forceinline__ Index peel(Index& flat, const Divisor<Index>& extent) {
  const Index whole = flat;
  flat = whole / extent;
  return whole - flat * extent.value;
}

}  // namespace poolfold::cuda
