// From a job to the variant of a kernel that serves it, and to that kernel's launch.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "core/dtype.hpp"
#include "cuda/axes.cuh"
#include "cuda/lanes.cuh"

namespace poolfold::cuda {

// The least blocks on a multiprocessor, which allows a thread 64 or 128 registers. Left to choose,
// the compiler spills a few of them to fit one more block.
template <class V>
inline constexpr int kResidentBlocks = sizeof(typename V::Index) == 4 ? 4 : 2;

// Whether 32 bits hold every index, with room for a last block's idle threads. `entries` is the
// number of results for each window: 1 in pooling and the taps in fold and unfold.
inline bool fits_32_bits(const Geometry& geometry, int64_t entries) {
  Checked image = std::max<int64_t>(geometry.batch * geometry.channels, 1);
  Checked results = checked_mul(image, entries);
  int64_t largest = geometry.taps();
  for (const Axis& axis : geometry.axes) {
    image = checked_mul(image, std::max<int64_t>(axis.extent, 1));
    results = checked_mul(results, std::max<int64_t>(axis.windows, 1));
    // Unfold forms the position of every tap, however far into the padding it lies.
    const Checked reach = checked_add(PixelAxis<int64_t>::span_of_starts(axis), axis.span() - 1);
    largest = std::max(
        {largest, axis.extent + axis.before, axis.span(), axis.stride, reach.value_or(kInt64Max)});
  }
  largest = std::max({largest, image.value_or(kInt64Max), results.value_or(kInt64Max)});
  return largest <= simt::kMaxDivisionOperand - kBlockThreads;
}

// Each visitor calls `f(Type<T>{})` or `f(Variant<...>{})` with what it has chosen.
template <class F>
void visit_element(DType dtype, F f) {
  if (dtype == DType::float16) return f(Type<__half>{});
  if (dtype == DType::bfloat16) return f(Type<__nv_bfloat16>{});
  f(Type<float>{});
}

template <class F>
void visit_index(const Geometry& geometry, int64_t entries, F f) {
  const bool wide = choice == Choice::general_with_wide_indices || !fits_32_bits(geometry, entries);
  if (!wide) return f(Type<int32_t>{});
  f(Type<int64_t>{});
}

template <class T, class Index, class F>
void visit_outer_lanes(const Geometry& geometry, F f) {
  constexpr int kLanes = kVectorBytes / sizeof(T);
  if (geometry.outer() % kLanes == 0) return f(Variant<T, Index, kLanes, Along::outer>{});
  f(Variant<T, Index, 1, Along::outer>{});
}

// Whether all tensors of a job are aligned for vectors.
inline bool is_aligned(const Job& job) {
  return std::all_of(job.tensors.begin(), job.tensors.end(), [](const void* data) {
    return reinterpret_cast<std::uintptr_t>(data) % kVectorBytes == 0;
  });
}

// The variant with the most lanes that a pooling allows.
template <class T, class Index, class F>
void visit_lanes(const Job& job, F f) {
  constexpr int kLanes = kVectorBytes / sizeof(T);
  if (is_aligned(job) && job.geometry.inner() % kLanes == 0) {
    return f(Variant<T, Index, kLanes, Along::inner>{});
  }
  visit_outer_lanes<T, Index>(job.geometry, f);
}

// Calls `f` with the most lanes, as a constant, that divide a run and for which its start is
// aligned.
template <class T, int kLeast, int kLanes = kVectorBytes / sizeof(T), class F>
void visit_widest_pack(int64_t run, const void* start, F f) {
  if constexpr (kLanes > kLeast) {
    if (run % kLanes != 0 || elements_past<kLanes>(static_cast<const T*>(start)) != 0)
      return visit_widest_pack<T, kLeast, kLanes / 2>(run, start, f);
  }
  f(std::integral_constant<int, kLanes>{});
}

struct Grid {
  int64_t blocks;
  int threads = kBlockThreads;
  int64_t shared_bytes = 0;  // for `dynamic_shared`
};

#ifdef __CUDACC__
template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ uint4 words[];
  return reinterpret_cast<T*>(words);
}
#else
using host_cuda::dynamic_shared;
#endif

// `call` has the `checks` and the `stream` of a job.
template <class Call, class... Arguments>
void launch(const Call& call, const Grid& grid, void (*kernel)(Arguments...),
            const Arguments&... arguments) {
  if (grid.blocks > kInt32Max) fail(call.checks, "the result is too large for one grid");
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = call.stream;
  check_status(call.checks, "cudaLaunchKernelEx",
               cudaLaunchKernelEx(&config, kernel, arguments...));
}

}  // namespace poolfold::cuda
