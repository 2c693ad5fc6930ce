// How a thread's lanes lie in memory, and the launch of a kernel over them.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/selection/frame.hpp"
#include "cuda/selection/words.cuh"

namespace poolfold::cuda::selection {

// Whether x has elements, and 32 bits hold the offset of every tap, also of those in the padding.
inline bool has_narrow_offsets(const Geometry& geometry) {
  if (!fits_32_bits(geometry, 1) || geometry.pixels() == 0) return false;
  int64_t pitch = geometry.inner();
  Checked farthest = geometry.outer() * geometry.pixels() * pitch;
  for (size_t i = 3; i-- > 0;) {
    const Axis& axis = geometry.axes[i];
    // A kernel may go three windows beyond either end.
    const int64_t after =
        std::max<int64_t>(axis.start(axis.windows) + axis.span() - axis.extent, 0);
    const int64_t margin = axis.before + after + 3 * axis.stride;
    farthest = checked_add(farthest, checked_mul(margin, pitch));
    pitch *= axis.extent;
  }
  return farthest.value_or(kInt64Max) <= kInt32Max - kBlockThreads;
}

enum class Spread : std::uint8_t {
  channels,  // one vector of inner channels
  columns,   // one vector along the width
  apart,     // channels at any pitch, each with an access of its own
};

template <class T, int kWords_, Spread kSpread_>
struct Access {
  using Element = T;
  using Bits = typename Word<T>::Bits;
  static constexpr int kWords = kWords_;
  static constexpr int kLanes = kWords * Word<T>::kLanes;
  static constexpr Spread kSpread = kSpread_;
  static constexpr int kColumns = kSpread == Spread::columns ? kLanes : 1;
  static constexpr int kChannels = kLanes / kColumns;

  // An unsigned offset becomes an address in one instruction.
  static __device__ __forceinline__ Vector<kWords> load(const Bits* data, unsigned at,
                                                        unsigned pitch) {
    if constexpr (kSpread != Spread::apart) {
      return Words<Vector<kWords>>::load(data + at);
    } else {
      Vector<kWords> words;
      for (int i = 0; i < kWords; ++i) {
        const Bits* const low = data + i * Word<T>::kLanes * pitch;
        const Bits* const high = low + (Word<T>::kLanes - 1) * pitch;
        words.lane[i] = Word<T>::join(low[at], 0, high[at], 0);
      }
      return words;
    }
  }

  template <class U>
  static __device__ __forceinline__ void store(const Pack<U, kLanes>& pack, U* data, unsigned at,
                                               unsigned pitch) {
    if constexpr (kSpread == Spread::apart) {
      for (int i = 0; i < kLanes; ++i) (data + i * pitch)[at] = pack.lane[i];
    } else if constexpr (kLanes > 1 && sizeof(pack) == 2) {
      *reinterpret_cast<uint16_t*>(data + at) = same_bits<uint16_t>(pack);
    } else {
      store_pack(pack, data + at);
    }
  }

  static __device__ __forceinline__ Pack<Bits, kLanes> unpack(const Vector<kWords>& words) {
    return same_bits<Pack<Bits, kLanes>>(words);
  }
};

// Calls `f(Access<...>{})` with the widest access that a job allows. If its windows suit them,
// the lanes go along the width, `kStride` pixels apart, in a whole vector of x or in half of one.
template <class T, int kStride, class F>
void visit_access(const Job& job, bool suits_columns, F f) {
  constexpr int kLanes = kVectorBytes / sizeof(T);
  const Geometry& geometry = job.geometry;
  if (is_aligned(job)) {
    if (geometry.inner() % kLanes == 0) return f(Access<T, 4, Spread::channels>{});
    const Axis& width = geometry.axes[2];
    if (suits_columns && geometry.inner() == 1 && width.windows * kStride == width.extent) {
      if (width.extent % kLanes == 0) return f(Access<T, 4 / kStride, Spread::columns>{});
      if (width.extent % (kLanes / 2) == 0) return f(Access<T, 2 / kStride, Spread::columns>{});
    }
  }
  f(Access<T, 2, Spread::apart>{});
}

// Calls `f(Type<T>{}, with_codes)`, the latter as a type.
template <class F>
void visit_results(const Job& job, F f) {
  visit_element(job.dtype, [&](auto element) {
    job.codes == Codes::none ? f(element, std::false_type{}) : f(element, std::true_type{});
  });
}

// A group of channels, and a pixel or a window.
struct Place {
  int outer, d, h, w, inner;

  __device__ __forceinline__ int offset(const Pitches& by) const {
    return outer * by.outer + d * by.depth + h * by.height + w * by.width + inner * by.inner;
  }
};

// Numbers places in row-major order.
struct Places {
  Divisor<int> depth, height, width, inner;
  int count;

  Places(int64_t outer, int64_t d, int64_t h, int64_t w, int64_t groups)
      : depth(d),
        height(h),
        width(w),
        inner(groups),
        count(static_cast<int>(outer * d * h * w * groups)) {}

  __device__ __forceinline__ Place operator[](int flat) const {
    Place place;
    place.inner = peel(flat, inner);
    place.w = peel(flat, width);
    place.h = peel(flat, height);
    place.d = peel(flat, depth);
    place.outer = flat;
    return place;
  }
};

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, Body::kResidentBlocks) kernel(Body body) {
  body();
}

template <class Body>
void launch_body(const Job& job, const Grid& grid, const Body& body) {
  launch(job, grid, kernel<Body>, body);
}

}  // namespace poolfold::cuda::selection
