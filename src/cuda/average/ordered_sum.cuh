// Sums in the order of core/terms.hpp, with one accumulator for each level of its tree.
#pragma once

#include "core/terms.hpp"
#include "cuda/axes.cuh"
#include "cuda/lanes.cuh"

namespace poolfold::cuda::average {

inline constexpr int kRadixBits = 3;
static_assert(1 << kRadixBits == kRadix);

// The places that a tree of that many levels has.
template <int kLevels>
inline constexpr int64_t kPlaces = int64_t{1} << kRadixBits * kLevels;

template <int kLanes>
using Sums = Pack<float, kLanes>;

template <int kLanes>
__device__ __forceinline__ void operator+=(Sums<kLanes>& sums, const Sums<kLanes>& terms) {
  for (int i = 0; i < kLanes; ++i) sums.lane[i] += terms.lane[i];
}

template <int kLanes>
__device__ __forceinline__ Sums<kLanes> operator+(Sums<kLanes> sums, const Sums<kLanes>& terms) {
  sums += terms;
  return sums;
}

// Terms, with the distance in memory from one to the next.
struct Run {
  int place, count, pitch;
};

// A chain of additions, and above it the chains that it joins once it has filled its eight places.
template <int kLevels, class Value>
struct Tree {
  Value chain{};
  Tree<kLevels - 1, Value> above;

  template <class Index>
  __device__ __forceinline__ void add(Index place, const Value& term) {
    chain += term;
    if ((place & (kRadix - 1)) < kRadix - 1) return;
    above.add(place >> kRadixBits, chain);
    chain = {};
  }

  __device__ __forceinline__ Value total() {
    above.chain += chain;
    return above.total();
  }
};

template <class Value>
struct Tree<1, Value> {
  Value chain{};

  template <class Index>
  __device__ __forceinline__ void add(Index /*place*/, const Value& term) {
    chain += term;
  }

  __device__ __forceinline__ Value total() { return chain; }
};

// The sum of `term(i)` for each i below `count`. They take the places from `place` on, which all
// lie in one tree of that many levels.
template <int kLevels, class Index, class Term>
__device__ __forceinline__ auto ordered_sum(Index place, Index count, Term term) {
  Tree<kLevels, decltype(term(count))> tree;
  POOLFOLD_KEEP_ROLLED
  for (Index i = 0; i < count; ++i) tree.add(place + i, term(i));
  return tree.total();
}

// The same for a run of packs, which `load` takes at an offset. Those of each chain are in flight
// together. A short chain loads its last term again, as a condition on a load costs more.
template <int kLevels, class Load>
__device__ __forceinline__ auto ordered_sum_of_loads(const Run& run, Load load) {
  const int ahead = run.place % unsigned{kRadix};
  const int chains = run.count > 0 ? ((ahead + run.count - 1) >> kRadixBits) + 1 : 0;
  return ordered_sum<kLevels - 1>(run.place >> kRadixBits, chains, [&](int chain) {
    const int start = (chain << kRadixBits) - ahead;
    const int first = larger(start, 0), last = smaller(start + kRadix, run.count) - 1;
    decltype(load(0U)) terms[kRadix];
    for (int i = 0; i < kRadix; ++i) terms[i] = load(smaller(first + i, last) * run.pitch);
    auto sum = terms[0].template as<float>();
    POOLFOLD_UNROLL
    for (int i = 1; i < kRadix; ++i) {
      if (first + i <= last) sum += terms[i].template as<float>();
    }
    return sum;
  });
}

}  // namespace poolfold::cuda::average
