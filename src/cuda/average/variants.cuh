// What this family's kernels are compiled for, and their tensors as a variant addresses them.
#pragma once

#include "cuda/average/terms.cuh"
#include "cuda/pointwise.cuh"

namespace poolfold::cuda::average {

template <class T, class Index>
using OneLane = Variant<T, Index, 1, Along::outer>;

// `visit_lanes` for a kernel with only 32-bit indices and several lanes. Returns whether it called
// `f`.
template <class F>
bool visit_many_lanes(const Job& job, F f) {
  bool called = false;
  if (!takes_32_bits(job.geometry)) return called;
  visit_element(job.dtype, [&](auto element) {
    visit_lanes<typename decltype(element)::type, int32_t>(job, [&](auto variant) {
      if constexpr (decltype(variant)::kLanes > 1) {
        f(variant);
        called = true;
      }
    });
  });
  return called;
}

// Whether a kernel can afford to read each tap of each window.
inline bool overlaps_little(const Geometry& geometry) {
  constexpr double kMostReadsOfAnElement = 4;
  const double reads = static_cast<double>(geometry.taps()) * geometry.windows();
  return reads <= kMostReadsOfAnElement * geometry.pixels();
}

// Whether each window is a channels-first plane, in tensors that vectors and 32 bits can address.
inline bool has_whole_planes(const Job& job) {
  const Geometry& geometry = job.geometry;
  return geometry.inner() == 1 && geometry.pixels() > 0 && geometry.is_global() &&
         is_aligned(job) && takes_32_bits(geometry);
}

// Runs `Body<V>(job)` on each of these points.
template <template <class> class Body, class V>
void launch_on_points(const Job& job, const Points<V>& points) {
  launch(job, {ceil_div(points.count, kBlockThreads)}, pointwise<V, Body<V>>, points, Body<V>(job));
}

template <template <class> class Body, class V>
void launch_on_points(const Job& job, int64_t Axis::*size) {
  launch_on_points<Body>(job, Points<V>(job.geometry, size));
}

// The image or the pooled tensor, as `size` says.
template <class V, class T>
class Tensor {
  using Index = typename V::Index;
  using Value = std::remove_const_t<T>;

 public:
  Tensor(const Geometry& geometry, int64_t Axis::*size, void* data)
      : number_(geometry.axes, size),
        layout_(size == &Axis::extent ? geometry.pixels() : geometry.windows(), geometry.inner()),
        data_(static_cast<T*>(data)) {}

  __device__ __forceinline__ bool exists() const { return data_ != nullptr; }

  // The flat spatial index.
  __device__ __forceinline__ Index number(const Point<Index>& at) const {
    return number_(at.d, at.h, at.w);
  }

  __device__ __forceinline__ Pack<Value, V::kLanes> load(const Point<Index>& at) const {
    return layout_.load(data_, at.channel, number(at));
  }

  template <class From>
  __device__ __forceinline__ void store(const Pack<From, V::kLanes>& pack,
                                        const Point<Index>& at) const {
    layout_.store(pack.template as<Value>(), data_, at.channel, number(at));
  }

 private:
  RowMajor<Index> number_;
  Layout<V> layout_;
  T* data_;
};

}  // namespace poolfold::cuda::average
