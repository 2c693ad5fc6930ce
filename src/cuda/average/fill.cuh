// The gradient of a channels-first global average. A thread stores vectors of the whole tensor,
// whatever its rows are, and each of those reaches into at most two planes.
#pragma once

#include "cuda/average/direction.hpp"
#include "cuda/average/quotient.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

template <class T>
class Fill {
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  static constexpr int kTurns = 2;

 public:
  explicit Fill(const Job& job)
      : pixels_(job.geometry.pixels()),
        planes_(job.geometry.outer()),
        elements_(planes_ * pixels_.value),
        divisor_(divisor_of<float>(job.divisor, job.geometry.axes, {})),
        grad_(static_cast<const T*>(job.tensors[0])),
        dx_(static_cast<T*>(job.tensors[1])) {}

  Grid grid() const { return {ceil_div(elements_, kTurns * kBlockThreads * kLanes)}; }

  __device__ __forceinline__ void run() const {
    const auto start = [](int turn) {
      return ((blockIdx.x * kTurns + turn) * kBlockThreads + threadIdx.x) * kLanes;
    };
    Sums<2 * kTurns> terms;
    int in_first_plane[kTurns];
    for (int i = 0; i < kTurns; ++i) {
      int plane = static_cast<int>(start(i) < static_cast<unsigned>(elements_) ? start(i) : 0);
      in_first_plane[i] = pixels_.value - peel(plane, pixels_);
      terms.lane[2 * i] = static_cast<float>(grad_[plane]);
      terms.lane[2 * i + 1] = static_cast<float>(grad_[smaller(plane + 1, planes_ - 1)]);
    }
    const auto shares = (terms / divisor_).template as<T>();
    POOLFOLD_UNROLL
    for (int i = 0; i < kTurns; ++i) {
      Pack<T, kLanes> pack;
      for (int k = 0; k < kLanes; ++k) {
        pack.lane[k] = k < in_first_plane[i] ? shares.lane[2 * i] : shares.lane[2 * i + 1];
      }
      if (start(i) + kLanes <= static_cast<unsigned>(elements_)) {
        store_pack(pack, dx_ + start(i));
        continue;
      }
      // What is left of the tensor lies in its last plane.
      POOLFOLD_KEEP_ROLLED
      for (unsigned at = start(i); at < static_cast<unsigned>(elements_); ++at)
        dx_[at] = pack.lane[0];
    }
  }

 private:
  Divisor<int> pixels_;
  int planes_, elements_;
  float divisor_;
  const T* grad_;
  T* dx_;
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 4) fill_planes(Fill<T> fill) {
  fill.run();
}

inline bool fill(const Job& job) {
  if (!is_adjoint(job) || !has_whole_planes(job) ||
      job.geometry.pixels() * size_of(job.dtype) < kVectorBytes) {
    return false;
  }
  visit_element(job.dtype, [&](auto element) {
    using T = typename decltype(element)::type;
    const Fill<T> body(job);
    launch(job, body.grid(), fill_planes<T>, body);
  });
  return true;
}

}  // namespace poolfold::cuda::average
