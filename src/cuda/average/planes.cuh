// The global average of small channels-first planes, such as 7x7.
// A block copies adjacent planes to shared memory as one run, and a thread sums one of them there.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/average/direction.hpp"
#include "cuda/average/ordered_sum.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

template <class T>
class Planes {
  static constexpr int kLanes = kVectorBytes / sizeof(T);

 public:
  explicit Planes(const Job& job)
      : planes_(job.geometry.outer()),
        height_(job.geometry.axes[1].extent),
        width_(job.geometry.axes[2].extent),
        divisor_(divisor_of<float>(job.divisor, job.geometry.axes, {})),
        x_(static_cast<const T*>(job.tensors[0])),
        y_(static_cast<T*>(job.tensors[1])) {}

  // The last row of a block is read up to a whole chain.
  Grid grid() const {
    // A GPU would hold too few blocks of one warp with such planes.
    constexpr int64_t kSmallBytes = 256;
    const int64_t bytes = height_ * width_ * sizeof(T);
    const int threads = kWarpThreads * (bytes <= kSmallBytes ? 2 : 1);
    return {ceil_div(planes_, threads), threads, threads * bytes + int64_t{sizeof(T[kRadix])}};
  }

  __device__ __forceinline__ void run() const {
    T* const staged = dynamic_shared<T>();
    const int first = blockIdx.x * blockDim.x, pixels = height_ * width_;
    const int planes = smaller(blockDim.x, planes_ - first);
    stage(x_ + first * pixels, planes * pixels, staged);
    if (!is_within(threadIdx.x, planes)) return;
    y_[first + threadIdx.x] = static_cast<T>(sum(staged + threadIdx.x * pixels) / divisor_);
  }

 private:
  static __device__ __forceinline__ void stage(const T* from, int count, T* to) {
    unsigned at = threadIdx.x * kLanes;
    for (; is_within(at + kLanes - 1, count); at += blockDim.x * kLanes) {
      __pipeline_memcpy_async(to + at, from + at, kVectorBytes);
    }
    __pipeline_commit();
    POOLFOLD_KEEP_ROLLED
    for (; is_within(at, count); ++at) to[at] = from[at];
    __pipeline_wait_prior(0);
    __syncthreads();
  }

  // The columns of a chain are summed side by side. Those past the row are never added.
  __device__ __forceinline__ float sum(const T* plane) const {
    float total = 0;
    POOLFOLD_KEEP_ROLLED
    for (int left = 0; left < width_; left += kRadix) {
      Sums<kRadix> columns{};
      POOLFOLD_KEEP_ROLLED
      for (int top = 0; top < height_; top += kRadix) {
        columns += ordered_sum<1>(0, smaller(kRadix, height_ - top), [&](int h) {
          Pack<T, kRadix> row;
          for (int i = 0; i < kRadix; ++i) row.lane[i] = plane[(top + h) * width_ + left + i];
          return row.template as<float>();
        });
      }
      float chain = 0;
      for (int i = 0; i < kRadix; ++i) chain += left + i < width_ ? columns.lane[i] : 0.0F;
      total += chain;
    }
    return total;
  }

  int planes_, height_, width_;
  float divisor_;
  const T* x_;
  T* y_;
};

template <class T>
__global__ void __launch_bounds__(2 * kWarpThreads, 16) sum_planes(Planes<T> planes) {
  planes.run();
}

inline bool planes(const Job& job) {
  constexpr int64_t kMostBytes = 1 << 10;  // of a plane
  const Geometry& geometry = job.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (is_adjoint(job) || !has_whole_planes(job) || depth.extent > 1 ||
      std::max(height.extent, width.extent) > kPlaces<2> ||
      geometry.pixels() * size_of(job.dtype) > kMostBytes) {
    return false;
  }
  // With such a pitch the threads of a warp would meet in a few banks.
  if (geometry.pixels() * size_of(job.dtype) % 32 == 0) return false;
  visit_element(job.dtype, [&](auto element) {
    using T = typename decltype(element)::type;
    const Planes<T> body(job);
    launch(job, body.grid(), sum_planes<T>, body);
  });
  return true;
}

}  // namespace poolfold::cuda::average
