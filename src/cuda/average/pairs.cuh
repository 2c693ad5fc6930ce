// Averages that halve the width and perhaps the other axes, and their gradients.
//
// A thread's lanes are both columns of its windows: in turns within a vector along the width, or as
// two vectors of channels.
#pragma once

#include "cuda/average/direction.hpp"
#include "cuda/average/ordered_sum.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

template <class T, int kLanes, bool kAdjoint>
class Pairs {
  static constexpr int kWindows = kLanes / 2;
  static constexpr bool kAlongChannels = sizeof(T[kWindows]) == kVectorBytes;
  using Row = Pack<T, kLanes>;

  // A thread with narrow vectors takes several, to have as many bytes in flight.
  static constexpr int kTurns = kAlongChannels ? 1 : kVectorBytes / sizeof(Row);

 public:
  explicit Pairs(const Job& job)
      : slices_(job.geometry.axes[0].kernel),
        rows_(job.geometry.axes[1].kernel),
        inner_(job.geometry.inner()),
        row_pitch_(inner_ * job.geometry.axes[2].extent),
        slice_pitch_(row_pitch_ * job.geometry.axes[1].extent),
        pixel_vectors_(ceil_div(inner_, kWindows)),
        row_vectors_(row_pitch_ / kLanes),
        slice_vectors_(row_vectors_.value * job.geometry.axes[1].windows),
        vectors_(job.geometry.outer() * job.geometry.windows() * inner_ / kWindows),
        scale_(1.0F / static_cast<float>(job.geometry.taps())),
        from_(static_cast<const T*>(job.tensors[0])),
        to_(static_cast<T*>(job.tensors[1])) {}

  Grid grid() const { return {ceil_div(vectors_, kTurns * kBlockThreads)}; }

  __device__ __forceinline__ void run() const {
    int vectors[kTurns];  // Past the end, a thread repeats the last.
    for (int i = 0; i < kTurns; ++i) {
      vectors[i] = smaller((blockIdx.x * kTurns + i) * kBlockThreads + threadIdx.x, vectors_ - 1);
    }
    if constexpr (kAdjoint) {
      spread(vectors);
    } else {
      sum(vectors);
    }
  }

 private:
  // Calls `f(d, h, offset)` for each row of the image under a vector of windows.
  template <class F>
  __device__ __forceinline__ void for_each_row(int vector, F f) const {
    const int in_rows =
        kAlongChannels ? vector * kWindows + vector / pixel_vectors_ * inner_ : vector * kLanes;
    const int corner = in_rows + vector / row_vectors_ * (rows_ - 1) * row_pitch_ +
                       vector / slice_vectors_ * (slices_ - 1) * slice_pitch_;
    POOLFOLD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int d = i / 2, h = i % 2;
      if (d < slices_ && h < rows_) f(d, h, corner + d * slice_pitch_ + h * row_pitch_);
    }
  }

  static __device__ __forceinline__ int lane_of(int window, int column) {
    return kAlongChannels ? column * kWindows + window : 2 * window + column;
  }

  __device__ __forceinline__ Row load_row(int at) const {
    if constexpr (kAlongChannels) {
      return same_bits<Row>(Pack<Pack<T, kWindows>, 2>{load_pack<kWindows>(from_ + at),
                                                       load_pack<kWindows>(from_ + at + inner_)});
    } else {
      return load_pack<kLanes>(from_ + at);
    }
  }

  __device__ __forceinline__ void store_row(const Pack<T, kWindows>& shares, int at) const {
    if constexpr (kAlongChannels) {
      store_pack(shares, to_ + at);
      store_pack(shares, to_ + at + inner_);
    } else {
      Row row;
      for (int k = 0; k < kLanes; ++k) row.lane[k] = shares.lane[k / 2];
      store_pack(row, to_ + at);
    }
  }

  __device__ __forceinline__ void sum(const int (&vectors)[kTurns]) const {
    Row loaded[kTurns][2][2] = {};
    POOLFOLD_UNROLL
    for (int i = 0; i < kTurns; ++i) {
      for_each_row(vectors[i], [&](int d, int h, int at) { loaded[i][h][d] = load_row(at); });
    }
    POOLFOLD_UNROLL
    for (int i = 0; i < kTurns; ++i) {
      const auto row = [&](int h) {
        return loaded[i][h][0].template as<float>() + loaded[i][h][1].template as<float>();
      };
      const Sums<kLanes> columns = row(0) + row(1);
      Pack<T, kWindows> means;
      for (int k = 0; k < kWindows; ++k) {
        means.lane[k] =
            static_cast<T>((columns.lane[lane_of(k, 0)] + columns.lane[lane_of(k, 1)]) * scale_);
      }
      store_pack(means, to_ + vectors[i] * kWindows);
    }
  }

  __device__ __forceinline__ void spread(const int (&vectors)[kTurns]) const {
    Pack<T, kWindows> loaded[kTurns];
    for (int i = 0; i < kTurns; ++i) loaded[i] = load_pack<kWindows>(from_ + vectors[i] * kWindows);
    POOLFOLD_UNROLL
    for (int i = 0; i < kTurns; ++i) {
      Pack<T, kWindows> shares = loaded[i];
      for (T& share : shares.lane) share = static_cast<T>(static_cast<float>(share) * scale_);
      for_each_row(vectors[i], [&](int /*d*/, int /*h*/, int at) { store_row(shares, at); });
    }
  }

  int slices_, rows_, inner_, row_pitch_, slice_pitch_;
  Divisor<int> pixel_vectors_, row_vectors_, slice_vectors_;
  int vectors_;
  float scale_;  // a power of two, so that a product is the quotient
  const T* from_;
  T* to_;
};

template <class T, int kLanes, bool kAdjoint>
__global__ void __launch_bounds__(kBlockThreads, 3) sum_pairs(Pairs<T, kLanes, kAdjoint> pairs) {
  pairs.run();
}

template <class T, int kLanes, bool kAdjoint>
void launch_pairs(const Job& job) {
  const Pairs<T, kLanes, kAdjoint> pairs(job);
  launch(job, pairs.grid(), sum_pairs<T, kLanes, kAdjoint>, pairs);
}

inline bool pairs(const Job& job) {
  const auto halves_or_keeps = [](const Axis& axis) {
    return axis.spacing == Spacing::even && axis.kernel <= 2 && axis.span() == axis.kernel &&
           axis.stride == axis.kernel && axis.before == 0 &&
           axis.windows * axis.kernel == axis.extent;
  };
  const Geometry& geometry = job.geometry;
  const Axes& axes = geometry.axes;
  if ((geometry.inner() > 1 && geometry.inner() * size_of(job.dtype) % kVectorBytes != 0) ||
      axes[2].kernel != 2 || job.divisor.divisor_override ||
      !std::all_of(axes.begin(), axes.end(), halves_or_keeps) || !is_aligned(job) ||
      !takes_32_bits(geometry)) {
    return false;
  }
  visit_element(job.dtype, [&](auto element) {
    using T = typename decltype(element)::type;
    const auto launch_with = [&](auto lanes) {
      is_adjoint(job) ? launch_pairs<T, lanes, true>(job) : launch_pairs<T, lanes, false>(job);
    };
    if (geometry.inner() == 1) return visit_widest_pack<T, 2>(axes[2].extent, nullptr, launch_with);
    launch_with(std::integral_constant<int, 2 * kVectorBytes / sizeof(T)>{});
  });
  return true;
}

}  // namespace poolfold::cuda::average
