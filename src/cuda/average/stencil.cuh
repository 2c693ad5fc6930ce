// The 3x3 average at stride 1 that keeps its image's size, and its gradient, in registers.
//
// A thread loads a strip of one column and gets the columns beside it by shuffles. The strips of
// all planes are numbered in one line, with a column of zeros before each row as its padding. So a
// warp takes any stretch of that line, whatever the width, and only its two ends store nothing.
#pragma once

#include "cuda/average/direction.hpp"
#include "cuda/average/quotient.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

inline constexpr int kStripRows = 4;
inline constexpr int kStencilThreads = 128;

template <class V, bool kAdjoint>
class Stencil {
  using T = typename V::Element;
  using Values = Sums<V::kLanes>;

 public:
  explicit Stencil(const Job& job)
      : neighbour_bits_(job.geometry.inner() / V::kInnerLanes % 2 == 0 ? 1 : 0),
        channel_groups_(job.geometry.inner() / V::kInnerLanes >> neighbour_bits_),
        line_(line_of(job.geometry), &Axis::extent),
        height_(job, 1),
        width_(job, 2),
        depth_factor_(divisor_factor(job.divisor, job.geometry.axes, 0, 0)),
        row_pitch_(width_.extent * job.geometry.inner()),
        layout_(job.geometry.pixels(), job.geometry.inner()),
        source_(static_cast<const T*>(job.tensors[0])),
        output_(static_cast<T*>(job.tensors[1])) {}

  Grid grid() const {
    const int64_t warps = ceil_div(line_.count, storing_columns()) * channel_groups_.value;
    return {ceil_div(warps * kWarpThreads, kStencilThreads), kStencilThreads};
  }

  __device__ __forceinline__ void run() const {
    int warp = (blockIdx.x * kStencilThreads + threadIdx.x) / kWarpThreads;
    const int lane = threadIdx.x % kWarpThreads, column = lane >> neighbour_bits_;
    const int group = peel(warp, channel_groups_);
    if (warp * storing_columns() >= line_.count) return;
    const int slot = warp * storing_columns() + column;
    const Point<int> strip = line_[slot];
    const int neighbour = lane - (column << neighbour_bits_);
    const Channel<int> channel{strip.channel.outer,
                               ((group << neighbour_bits_) + neighbour) * V::kInnerLanes};
    const int top = computed_once(strip.h * kStripRows - 1), w = strip.w - 1;
    const bool is_real = slot < line_.count && w >= 0;
    const bool stores = is_real && column > 0 && column <= storing_columns();
    const int rows_read = computed_once(is_real ? height_.extent : 0);
    const int rows_stored = computed_once(stores ? height_.extent : 0);
    const int row_zero = computed_once(
        is_real ? layout_.offset(channel, strip.d * height_.extent * width_.extent + w) : 0);
    const float across = width_.factor(w);
    const auto divisor = [&](int h) { return depth_factor_ * height_.factor(h) * across; };

    // Padding reads the nearest row. Under a condition, a load would wait for the one before.
    Pack<T, V::kLanes> loaded[kStripRows + 2];
    POOLFOLD_UNROLL
    for (int i = 0; i < kStripRows + 2; ++i) {
      const int h = smaller(larger(top + i, 0), height_.extent - 1);
      loaded[i] = layout_.load(source_, row_zero + h * row_pitch_);
    }
    Values rows[kStripRows + 2];
    POOLFOLD_UNROLL
    for (int i = 0; i < kStripRows + 2; ++i) {
      rows[i] = loaded[i].template as<float>();
      for (float& value : rows[i].lane) value = is_within(top + i, rows_read) ? value : 0.0F;
      if constexpr (kAdjoint) rows[i] = sum_across(rows[i] / divisor(top + i));
      if (i < 2) continue;
      const int h = top + i - 1;
      Values sums = rows[i - 2] + rows[i - 1] + rows[i];
      if constexpr (!kAdjoint) sums = sum_across(sums) / divisor(h);
      if (h < rows_stored) layout_.store(sums.template as<T>(), output_, row_zero + h * row_pitch_);
    }
  }

 private:
  struct Side {
    int extent;
    float at_ends, inside;

    Side(const Job& job, size_t i)
        : extent(job.geometry.axes[i].extent),
          at_ends(divisor_factor(job.divisor, job.geometry.axes, i, 0)),
          inside(divisor_factor(job.divisor, job.geometry.axes, i, extent / 2)) {}

    __device__ __forceinline__ float factor(int at) const {
      return at == 0 || at == extent - 1 ? at_ends : inside;
    }
  };

  // The line's slots are [outer, D, strips, 1 + W].
  static Geometry line_of(const Geometry& geometry) {
    Geometry line{geometry.outer(), V::kInnerLanes, true, geometry.rank, geometry.axes};
    line.axes[1].extent = ceil_div(line.axes[1].extent, kStripRows);
    ++line.axes[2].extent;
    return line;
  }

  POOLFOLD_HOST_DEVICE int storing_columns() const { return (kWarpThreads >> neighbour_bits_) - 2; }

  __device__ __forceinline__ Values sum_across(const Values& own) const {
    Values left, right;
    for (int i = 0; i < V::kLanes; ++i) {
      left.lane[i] = __shfl_up_sync(kWholeWarp, own.lane[i], 1 << neighbour_bits_);
      right.lane[i] = __shfl_down_sync(kWholeWarp, own.lane[i], 1 << neighbour_bits_);
    }
    return left + own + right;
  }

  int neighbour_bits_;  // In channels-last two threads share a column, to fill a sector of memory.
  Divisor<int> channel_groups_;
  Points<V> line_;
  Side height_, width_;
  float depth_factor_;
  int row_pitch_;
  Layout<V> layout_;
  const T* source_;
  T* output_;
};

// A strip's loads are all in flight, so it needs registers more than it needs other threads.
template <class V, bool kAdjoint>
__global__ void __launch_bounds__(kStencilThreads, 4) sum_stencil(Stencil<V, kAdjoint> stencil) {
  stencil.run();
}

template <class V, bool kAdjoint>
void launch_stencil(const Job& job) {
  const Stencil<V, kAdjoint> stencil(job);
  launch(job, stencil.grid(), sum_stencil<V, kAdjoint>, stencil);
}

inline bool stencil(const Job& job) {
  const auto keeps_size = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.before == 1 &&
           axis.after == 1 && axis.windows == axis.extent;
  };
  const Axes& axes = job.geometry.axes;
  if (!axes[0].is_identity() || !keeps_size(axes[1]) || !keeps_size(axes[2])) return false;
  return visit_many_lanes(job, [&](auto variant) {
    using V = decltype(variant);
    is_adjoint(job) ? launch_stencil<V, true>(job) : launch_stencil<V, false>(job);
  });
}

}  // namespace poolfold::cuda::average
