// Averages of windows that overlap little, such as global ones and the bins of a pyramid.
//
// A band is the rows under one row of windows. A thread sums a vector of its columns straight from
// memory, and W, the last axis to be summed, is finished in shared memory.
#pragma once

#include "cuda/average/direction.hpp"
#include "cuda/average/ordered_sum.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

inline constexpr int kBandLevels = 3;

// A block takes one band of some planes and channels. The last on an axis moves back to be whole.
struct BandShare {
  int64_t planes, channels, row_sums;

  BandShare(const Geometry& geometry, int lanes) : channels(geometry.inner()) {
    constexpr int64_t kLeastVectors = 4;  // of a pixel
    const int64_t width = geometry.axes[2].extent;
    if (channels % lanes == 0) {
      int64_t vectors = kLeastVectors;
      while (2 * vectors * width <= kBlockThreads) vectors *= 2;
      channels = std::min(channels, vectors * lanes);
    }
    row_sums = width * channels;
    planes = std::clamp<int64_t>(kBlockThreads * lanes / row_sums, 1, geometry.outer());
  }

  int64_t sums() const { return planes * row_sums; }
};

template <class T, int kLanes>
class Bands {
 public:
  Bands(const Job& job, const BandShare& share)
      : depth_(job.geometry.axes[0]),
        height_(job.geometry.axes[1]),
        width_(job.geometry.axes[2]),
        divisors_(job),
        is_deep_(job.geometry.axes[0].kernel > 1),
        outer_(job.geometry.outer()),
        inner_(job.geometry.inner()),
        row_pitch_(inner_ * job.geometry.axes[2].extent),
        slice_pitch_(row_pitch_ * job.geometry.axes[1].extent),
        outer_pitch_(slice_pitch_ * job.geometry.axes[0].extent),
        planes_(share.planes),
        sums_(share.sums()),
        row_sums_(share.row_sums),
        channels_(share.channels),
        channel_shares_(ceil_div(inner_, share.channels)),
        windows_deep_(job.geometry.axes[0].windows),
        windows_high_(job.geometry.axes[1].windows),
        windows_wide_(job.geometry.axes[2].windows),
        x_(static_cast<const T*>(job.tensors[0])),
        y_(static_cast<T*>(job.tensors[1])) {}

  Grid grid() const {
    const int64_t threads = round_up(sums_ / kLanes, kWarpThreads);
    return {ceil_div(outer_, planes_) * windows_deep_.value * windows_high_.value *
                channel_shares_.value,
            static_cast<int>(std::min<int64_t>(threads, kBlockThreads)),
            sums_ * int64_t{sizeof(float)}};
  }

  __device__ __forceinline__ void run() const {
    int block = blockIdx.x;
    Point<int> band{};
    band.channel.inner =
        start_within(peel(block, channel_shares_) * channels_.value, channels_.value, inner_);
    band.h = peel(block, windows_high_);
    band.d = peel(block, windows_deep_);
    band.channel.outer = start_within(block * planes_, planes_, outer_);
    sum_columns(band, dynamic_shared<float>());
    __syncthreads();
    sum_rows(band, dynamic_shared<float>());
  }

 private:
  __device__ __forceinline__ void sum_columns(const Point<int>& band, float* sums) const {
    const Terms<int> deep = depth_(band.d), high = height_(band.h);
    const int corner = band.channel.outer * outer_pitch_ + deep.first * slice_pitch_ +
                       high.first * row_pitch_ + band.channel.inner;
    // A sum of one term can be taken at any time. The first sum is the one that overlaps its loads.
    const Run slices{deep.place, deep.count, slice_pitch_},
        rows{high.place, high.count, row_pitch_};
    const Run first = is_deep_ ? slices : rows, second = is_deep_ ? rows : slices;
    POOLFOLD_KEEP_ROLLED
    for (int i = threadIdx.x * kLanes; i < sums_; i += blockDim.x * kLanes) {
      int plane = i;
      int w = peel(plane, row_sums_);
      const int channel = peel(w, channels_);
      const unsigned column = corner + plane * outer_pitch_ + w * inner_ + channel;
      *reinterpret_cast<Sums<kLanes>*>(sums + i) =
          ordered_sum<kBandLevels - 1>(second.place, second.count, [&](int b) {
            return ordered_sum_of_loads<kBandLevels>(first, [&](unsigned at) {
              return load_pack<kLanes>(x_ + (column + b * second.pitch + at));
            });
          });
    }
  }

  __device__ __forceinline__ void sum_rows(const Point<int>& band, const float* sums) const {
    POOLFOLD_KEEP_ROLLED
    for (int i = threadIdx.x; i < planes_ * windows_wide_.value * channels_.value;
         i += blockDim.x) {
      int plane = i;
      const int channel = peel(plane, channels_);
      const int w = peel(plane, windows_wide_);
      const Terms<int> wide = width_(w);
      const int first = plane * row_sums_.value + wide.first * channels_.value + channel;
      const Sums<1> total =
          ordered_sum_of_loads<kBandLevels>({wide.place, wide.count, channels_.value},
                                            [&](unsigned at) { return Sums<1>{sums[first + at]}; });
      const int row =
          ((band.channel.outer + plane) * windows_deep_.value + band.d) * windows_high_.value +
          band.h;
      y_[(row * windows_wide_.value + w) * inner_ + band.channel.inner + channel] =
          static_cast<T>(total.lane[0] / divisors_(band.d, band.h, w));
    }
  }

  ElementsOfWindow<int> depth_, height_, width_;
  Divisors<int> divisors_;
  bool is_deep_;
  int outer_, inner_, row_pitch_, slice_pitch_, outer_pitch_;
  int planes_, sums_;  // of a block
  Divisor<int> row_sums_, channels_, channel_shares_;
  Divisor<int> windows_deep_, windows_high_, windows_wide_;
  const T* x_;
  T* y_;
};

template <class T, int kLanes>
__global__ void __launch_bounds__(kBlockThreads, kLanes > 4   ? 2
                                                 : kLanes > 2 ? 3
                                                              : 4)
    sum_bands(Bands<T, kLanes> bands) {
  bands.run();
}

inline bool bands(const Job& job) {
  constexpr int64_t kLeastTerms = 16;  // of a window and of a thread, to pay for their indices
  const Geometry& geometry = job.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const int64_t most_rows = depth.kernel > 1 ? kPlaces<kBandLevels - 1> : kPlaces<kBandLevels>;
  const auto is_dense = [](const Axis& axis) { return axis.dilation == 1; };
  if (is_adjoint(job) || !takes_32_bits(geometry) || geometry.pixels() == 0 ||
      !std::all_of(geometry.axes.begin(), geometry.axes.end(), is_dense) ||
      height.kernel > most_rows || std::max(depth.kernel, width.kernel) > kPlaces<kBandLevels>) {
    return false;
  }
  if (geometry.taps() < kLeastTerms || !overlaps_little(geometry)) return false;
  const int64_t row = width.extent * geometry.inner();
  const int64_t rows = depth.kernel * height.kernel;
  bool launched = false;
  visit_element(job.dtype, [&](auto element) {
    using T = typename decltype(element)::type;
    visit_widest_pack<T, 1>(row, job.tensors[0], [&](auto lanes) {
      const BandShare share(geometry, lanes);
      if (rows * lanes < kLeastTerms || share.sums() * sizeof(float) > kMaxSharedBytes) return;
      const Bands<T, lanes> body(job, share);
      launch(job, body.grid(), sum_bands<T, lanes>, body);
      launched = true;
    });
  });
  return launched;
}

}  // namespace poolfold::cuda::average
