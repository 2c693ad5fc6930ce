// Averages of large windows that lie apart, such as global ones. A team of threads shares each.
//
// The last axis to be summed is W, so a window is cut into stretches of 1, 8, 64 or more columns,
// each of which is an addend in that axis's tree. A thread sums a stretch straight from memory,
// and the team finishes the tree in shared memory.
#pragma once

#include "cuda/average/direction.hpp"
#include "cuda/average/ordered_sum.cuh"
#include "cuda/average/quotient.cuh"
#include "cuda/average/terms.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

inline constexpr int kThreadLevels = 4;     // of a thread's own trees
inline constexpr int kLeastTaps = 1024;     // Smaller windows leave room for others in a tile,
inline constexpr int kLeastColumns = 65;    // unless a single thread would sum a long row there.
inline constexpr int kMostNeighbours = 16;  // enough channels to fill a sector of memory
inline constexpr int kMostAddends = kMaxSharedBytes / sizeof(float) / 2;  // of all teams of a block

// How a block's threads are numbered: [groups, members, neighbours]. Neighbours are in the teams
// of adjacent channels, so that in either layout a warp reads adjacent elements.
struct Teams {
  int neighbour_bits = 0, member_bits = 0;
  int stretch_bits = 0;
  int addends = 0;  // of one window

  Teams(const Geometry& geometry, int stretch_level)
      : neighbour_bits(simt::division_shift(std::min<int64_t>(geometry.inner(), kMostNeighbours))),
        stretch_bits(kRadixBits * stretch_level),
        addends(ceil_div(geometry.axes[2].kernel, int64_t{1} << stretch_bits)) {
    member_bits = simt::division_shift(std::min(addends, kBlockThreads >> neighbour_bits));
  }

  POOLFOLD_HOST_DEVICE int in_a_block() const { return kBlockThreads >> member_bits; }
  int64_t addends_in_a_block() const { return int64_t{addends} * in_a_block(); }
};

template <class V>
class Trees {
  using T = typename V::Element;

 public:
  Trees(const Job& job, const Teams& teams)
      : teams_(teams),
        windows_(job.geometry, &Axis::windows),
        depth_(job.geometry.axes[0]),
        height_(job.geometry.axes[1]),
        width_(job.geometry.axes[2]),
        divisors_(job),
        column_pitch_(job.geometry.inner()),
        row_pitch_(column_pitch_ * job.geometry.axes[2].extent),
        slice_pitch_(row_pitch_ * job.geometry.axes[1].extent),
        outer_pitch_(slice_pitch_ * job.geometry.axes[0].extent),
        x_(static_cast<const T*>(job.tensors[0])),
        y_(job.geometry, &Axis::windows, job.tensors[1]) {}

  Grid grid() const {
    return {ceil_div(windows_.count, teams_.in_a_block()), kBlockThreads,
            teams_.addends_in_a_block() * int64_t{sizeof(float)}};
  }

  __device__ __forceinline__ void run() const {
    const int neighbours = 1 << teams_.neighbour_bits, members = 1 << teams_.member_bits;
    const int neighbour = threadIdx.x & (neighbours - 1);
    const int member = threadIdx.x >> teams_.neighbour_bits & (members - 1);
    const int group = threadIdx.x >> (teams_.neighbour_bits + teams_.member_bits);
    const int output = blockIdx.x * teams_.in_a_block() + group * neighbours + neighbour;
    const int addends = output < windows_.count ? teams_.addends : 0;
    float* const sums = dynamic_shared<float>() + group * teams_.addends * neighbours + neighbour;

    const Point<int> window = windows_[addends > 0 ? output : 0];
    const Terms<int> deep = depth_(window.d), high = height_(window.h), wide = width_(window.w);
    const T* const corner = x_ + (window.channel.outer * outer_pitch_ + deep.first * slice_pitch_ +
                                  high.first * row_pitch_ + window.channel.inner);
    for (int addend = member; addend < addends; addend += members) {
      const Run columns = stretch(wide, addend);
      const int column = columns.count > 0 ? wide.source(columns.place - wide.place) : 0;
      sums[addend * neighbours] =
          sum_box(corner + column * column_pitch_, {deep.place, deep.count, slice_pitch_},
                  {high.place, high.count, row_pitch_}, columns);
    }

    // The sum of each chain replaces its first addend.
    for (int bits = 0; 1 << bits < teams_.addends; bits += kRadixBits) {
      __syncthreads();
      const int left = (addends + (1 << bits) - 1) >> bits;
      for (int first = member << kRadixBits; first < left; first += members << kRadixBits) {
        const auto addend = [&](int i) -> float& {
          return sums[((first + i) << bits) * neighbours];
        };
        addend(0) = ordered_sum<1>(0, left - first < kRadix ? left - first : int{kRadix},
                                   [&](int i) { return addend(i); });
      }
    }
    if (member > 0 || addends == 0) return;
    y_.store(Sums<1>{sums[0]} / divisors_(window.d, window.h, window.w), window);
  }

 private:
  // The real columns of one addend.
  __device__ __forceinline__ Run stretch(const Terms<int>& wide, int addend) const {
    const int begin = addend << teams_.stretch_bits, size = 1 << teams_.stretch_bits;
    const int first = begin > wide.place ? begin : wide.place;
    const int real = wide.place + wide.count - first, room = size - (first - begin);
    const int count = real < room ? real : room;
    return {first, count > 0 ? count : 0, column_pitch_};
  }

  static __device__ __forceinline__ float sum_box(const T* corner, Run first, Run second,
                                                  Run last) {
    // A sum of one term can be taken at any time. The first sum is the one that overlaps its loads.
    if (first.count == 1) exchange(first, second);
    if (first.count == 1) exchange(first, last);
    return ordered_sum<kThreadLevels>(last.place, last.count, [&](int c) {
      return ordered_sum<kThreadLevels>(second.place, second.count, [&](int b) {
        const T* const line = corner + (c * last.pitch + b * second.pitch);
        return ordered_sum_of_loads<kThreadLevels>(
                   first, [&](unsigned at) { return load_pack<1>(line + at); })
            .lane[0];
      });
    });
  }

  static __device__ __forceinline__ void exchange(Run& a, Run& b) {
    const Run kept = a;
    a = b;
    b = kept;
  }

  Teams teams_;
  Points<V> windows_;
  ElementsOfWindow<int> depth_, height_, width_;
  Divisors<int> divisors_;
  int column_pitch_, row_pitch_, slice_pitch_, outer_pitch_;
  const T* x_;
  Tensor<V, T> y_;
};

template <class V>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<V>) sum_trees(Trees<V> trees) {
  trees.run();
}

inline bool has_large_windows_apart(const Geometry& geometry) {
  const Axes& axes = geometry.axes;
  const auto lies_apart = [](const Axis& axis) {
    return axis.dilation == 1 && axis.kernel <= 2 * axis.extent &&
           (axis.kernel <= kRadix || axis.windows * axis.kernel <= 4 * axis.extent);
  };
  return (geometry.taps() >= kLeastTaps || axes[2].kernel >= kLeastColumns) &&
         std::max(axes[0].kernel, axes[1].kernel) <= kPlaces<kThreadLevels> &&
         std::all_of(axes.begin(), axes.end(), lies_apart);
}

inline bool trees(const Job& job) {
  const Geometry& geometry = job.geometry;
  if (is_adjoint(job) || !takes_32_bits(geometry) || !has_large_windows_apart(geometry)) {
    return false;
  }
  // The narrowest stretches that give a thread a chain of loads, and fit in shared memory.
  const bool has_short_columns = geometry.axes[0].kernel * geometry.axes[1].kernel < kRadix;
  for (int level = has_short_columns ? 1 : 0; level <= kThreadLevels; ++level) {
    const Teams teams(geometry, level);
    if (teams.addends_in_a_block() > kMostAddends) continue;
    visit_element(job.dtype, [&](auto element) {
      using V = OneLane<typename decltype(element)::type, int>;
      const Trees<V> trees(job, teams);
      launch(job, trees.grid(), sum_trees<V>, trees);
    });
    return true;
  }
  return false;
}

}  // namespace poolfold::cuda::average
