// Averages and their gradients as the separable sums that they are, a tile to a block. Each source
// is read once for its tile, and each window is divided once.
//
// No tile is ragged: the last on an axis moves back to end with the tensor, and stores a few of its
// neighbour's results again. So only the tables of terms know about edges and padding.
#pragma once

#include "cuda/average/ordered_sum.cuh"
#include "cuda/average/quotient.cuh"
#include "cuda/average/terms.cuh"
#include "cuda/average/tile_parts.cuh"
#include "cuda/average/variants.cuh"

namespace poolfold::cuda::average {

inline constexpr int kTileLevels = 3;
inline constexpr int kLoadsInFlight = 4;

template <class V>
class Tiles {
  using T = typename V::Element;
  using Values = Sums<V::kLanes>;
  using Shared = SharedSums<V::kLanes>;

 public:
  Tiles(const Job& job, const Tiling& tiling)
      : adjoint_(is_adjoint(job)),
        last_pass_(tiling.passes.size() - 1),
        table_entries_(tiling.table_entries()),
        buffer_points_(tiling.buffer_points()[0] + tiling.buffer_points()[1]),
        passes_{{tiling, 0}, {tiling, 1}, {tiling, 2}},
        places_(tiling, V::kOuterLanes, V::kInnerLanes),
        sources_(points_of<V>(tiling.sources)),
        outputs_(points_of<V>(tiling.outputs)),
        divisors_(job),
        source_(job.geometry, sources_of(job), job.tensors[0]),
        output_(job.geometry, outputs_of(job), job.tensors[1]) {}

  __device__ __forceinline__ void run() const {
    auto* const tables = dynamic_shared<Terms<int>>();
    const Shared shared(tables + table_entries_, buffer_points_);
    const Corners corners = places_.corners(blockIdx.x);
    POOLFOLD_KEEP_ROLLED
    for (int i = 0; i <= last_pass_; ++i) passes_[i].tabulate(tables, corners);
    stage(shared, corners.source);
    __syncthreads();

    POOLFOLD_KEEP_ROLLED
    for (int i = 0; i < last_pass_; ++i) {
      const Pass pass = passes_[i];
      POOLFOLD_KEEP_ROLLED
      for (int point = threadIdx.x; point < pass.points; point += kBlockThreads) {
        shared.store(pass.to + point, sum(pass, tables, shared, point));
      }
      __syncthreads();
    }

    const Pass pass = passes_[last_pass_];
    POOLFOLD_KEEP_ROLLED
    for (int point = threadIdx.x; point < pass.points; point += kBlockThreads) {
      const Values sums = sum(pass, tables, shared, point);
      const Point<int> at = corners.output + outputs_[point];
      output_.store(adjoint_ ? sums : sums / divisors_(at.d, at.h, at.w), at);
    }
  }

 private:
  __device__ __forceinline__ void stage(const Shared& shared, const Point<int>& corner) const {
    POOLFOLD_KEEP_ROLLED
    for (int first = threadIdx.x; first < sources_.count; first += kLoadsInFlight * kBlockThreads) {
      Pack<T, V::kLanes> loaded[kLoadsInFlight];
      // Past the end, a thread repeats its first point.
      const auto point = [&](int i) {
        return first + i * kBlockThreads < sources_.count ? first + i * kBlockThreads : first;
      };
      for (int i = 0; i < kLoadsInFlight; ++i)
        loaded[i] = source_.load(corner + sources_[point(i)]);
      for (int i = 0; i < kLoadsInFlight; ++i)
        shared.store(point(i), loaded[i].template as<float>());
    }
    if (!adjoint_) return;
    // A thread divides the points that it has staged, so it waits for no other.
    POOLFOLD_KEEP_ROLLED
    for (int point = threadIdx.x; point < sources_.count; point += kBlockThreads) {
      const Point<int> at = corner + sources_[point];
      shared.store(point, shared.load(point) / divisors_(at.d, at.h, at.w));
    }
  }

  static __device__ __forceinline__ Values sum(const Pass& pass, const Terms<int>* tables,
                                               const Shared& shared, int point) {
    const Terms<int> terms = pass.terms(tables, point);
    const auto term = [&](int i) { return shared.load(terms.source(i)); };
    if (pass.is_one_chain) return ordered_sum<1>(terms.place, terms.count, term);
    return ordered_sum<kTileLevels>(terms.place, terms.count, term);
  }

  bool adjoint_;
  int last_pass_, table_entries_, buffer_points_;
  Pass passes_[3];
  Places places_;
  Points<V> sources_, outputs_;  // of one tile
  Divisors<int> divisors_;
  Tensor<V, const T> source_;
  Tensor<V, T> output_;
};

template <class V>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<V>) sum_tiles(Tiles<V> tiles) {
  tiles.run();
}

template <class V>
Tiling tiling_for(const Job& job) {
  return {job, V::kOuterLanes, V::kInnerLanes, sizeof(Terms<int>)};
}

template <class V>
bool launch_if_it_pays(const Job& job, const Tiling& tiling) {
  if (!tiling.fits() || tiling.cost() > tiling.cost_without_tiles()) return false;
  launch(job, {volume(tiling.tiles()), kBlockThreads, tiling.shared_bytes()}, sum_tiles<V>,
         Tiles<V>(job, tiling));
  return true;
}

// Lanes share their index arithmetic, but leave room for fewer points, of which more are halo.
template <class V>
bool launch_cheapest(const Job& job) {
  using Single = OneLane<typename V::Element, int>;
  const Tiling with_lanes = tiling_for<V>(job), without = tiling_for<Single>(job);
  if (!with_lanes.fits() || without.cost() < with_lanes.cost()) {
    return launch_if_it_pays<Single>(job, without);
  }
  return launch_if_it_pays<V>(job, with_lanes);
}

inline bool tiles(const Job& job) {
  if (!takes_32_bits(job.geometry)) return false;
  for (const AxisSum& sum : axis_sums(job.geometry.axes, is_adjoint(job))) {
    // This keeps each product of a step within 32 bits.
    const bool spans_far = std::max(sum.axis().stride, sum.axis().dilation) > kPlaces<kTileLevels>;
    if (sum.sources() == 0 || sum.most_terms() > kPlaces<kTileLevels> || spans_far) return false;
  }
  bool launched = false;
  visit_element(job.dtype, [&](auto element) {
    visit_lanes<typename decltype(element)::type, int32_t>(
        job, [&](auto variant) { launched = launch_cheapest<decltype(variant)>(job); });
  });
  return launched;
}

}  // namespace poolfold::cuda::average
