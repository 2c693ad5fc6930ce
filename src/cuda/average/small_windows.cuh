// Averages of small windows that overlap little, such as 2x2 and 3x3 at stride 2 and their 3-D
// forms. A thread sums its window in registers, with the loads of a column in flight together.
#pragma once

#include "cuda/average/direction.hpp"
#include "cuda/average/quotient.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

inline constexpr int kSmallRows = 3;

template <class V>
class SmallWindows {
  using T = typename V::Element;
  using Values = Sums<V::kLanes>;

 public:
  // Lanes that lie apart are loaded into a register each.
  static constexpr int kResidentBlocks = V::kOuterLanes > 4 ? 2 : 4;

  explicit SmallWindows(const Job& job)
      : depth_(job.geometry.axes[0]),
        height_(job.geometry.axes[1]),
        width_(job.geometry.axes[2]),
        divisors_(job),
        x_(job.geometry, &Axis::extent, job.tensors[0]),
        y_(job.geometry, &Axis::windows, job.tensors[1]) {}

  // Each axis is one chain, so the padding's zeros need no places.
  __device__ __forceinline__ void operator()(const Point<int>& window) const {
    const Terms<int> deep = depth_(window.d), high = height_(window.h), wide = width_(window.w);
    Values total{};
    POOLFOLD_KEEP_ROLLED
    for (int w = wide.first; w < wide.first + wide.count; ++w) {
      Values rows[kSmallRows] = {};
      POOLFOLD_KEEP_ROLLED
      for (int d = deep.first; d < deep.first + deep.count; ++d) {
        Pack<T, V::kLanes> loaded[kSmallRows] = {};
        for (int i = 0; i < kSmallRows; ++i) {
          if (i < high.count) loaded[i] = x_.load({window.channel, d, high.first + i, w});
        }
        for (int i = 0; i < kSmallRows; ++i) rows[i] += loaded[i].template as<float>();
      }
      for (int i = 1; i < kSmallRows; ++i) rows[0] += rows[i];
      total += rows[0];
    }
    y_.store(total / divisors_(window.d, window.h, window.w), window);
  }

 private:
  ElementsOfWindow<int> depth_, height_, width_;
  Divisors<int> divisors_;
  Tensor<V, const T> x_;
  Tensor<V, T> y_;
};

inline bool small_windows(const Job& job) {
  const Geometry& geometry = job.geometry;
  const auto is_a_dense_chain = [](const Axis& axis) {
    return axis.dilation == 1 && axis.kernel <= kRadix;
  };
  if (is_adjoint(job) || geometry.axes[1].kernel > kSmallRows ||
      !std::all_of(geometry.axes.begin(), geometry.axes.end(), is_a_dense_chain) ||
      !overlaps_little(geometry)) {
    return false;
  }
  return visit_many_lanes(job, [&](auto variant) {
    launch_on_points<SmallWindows, decltype(variant)>(job, &Axis::windows);
  });
}

}  // namespace poolfold::cuda::average
