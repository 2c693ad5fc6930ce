// What the direct kernels of fold and unfold share. They take one or two axes and use no shared
// memory. A thread moves several elements, its lanes, for one piece of index arithmetic.
//
// A cell is one stride's worth of a row, and a phase is a pixel within it. The columns are
// contiguous along cells, and the image along phases.
#pragma once

#include "cuda/launch.cuh"

namespace poolfold::cuda::columns {

inline bool is_planar(const Geometry& geometry) {
  return geometry.axes[0] == Axis{} && fits_32_bits(geometry, geometry.taps());
}

// The lanes are neighbouring phases: one vector of the image, and neighbouring taps of one window.
template <class T>
struct AcrossPhases {
  using Element = T;
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  static constexpr int kPhases = kLanes, kPlanes = 1;

  int columns_pitch;

  explicit AcrossPhases(const Geometry& geometry) : columns_pitch(geometry.windows()) {}

  // No vector straddles the end of a cell, of a window or of a row.
  static bool takes(const Geometry& geometry, const void* image) {
    const Axis& width = geometry.axes[2];
    return is_planar(geometry) && width.dilation == 1 && width.stride % kLanes == 0 &&
           width.kernel % kLanes == 0 && width.before % kLanes == 0 && width.extent % kLanes == 0 &&
           elements_past<kLanes>(static_cast<const T*>(image)) == 0;
  }

  __device__ __forceinline__ int first_plane(int group) const { return group; }

  __device__ __forceinline__ Pack<T, kLanes> load_pixels(const T* from) const {
    return load_pack<kLanes>(from);
  }

  __device__ __forceinline__ void store_pixels(const Pack<T, kLanes>& pack, T* to) const {
    store_pack(pack, to);
  }
};

// The lanes are planes, and a warp's threads continue each of them along W.
template <class T>
struct AcrossPlanes {
  using Element = T;
  static constexpr int kLanes = 8;
  static constexpr int kPhases = 1, kPlanes = kLanes;

  // A warp's access touches up to a cache line for each phase. With more, the general kernels'
  // transposition pays.
  static constexpr int kMaxStride = 8;

  int columns_pitch, image_pitch, planes;

  explicit AcrossPlanes(const Geometry& geometry)
      : columns_pitch(geometry.taps() * geometry.windows()),
        image_pitch(geometry.pixels()),
        planes(geometry.outer()) {}

  static bool takes(const Geometry& geometry, const void* /*image*/) {
    return is_planar(geometry) && geometry.outer() >= kLanes &&
           geometry.axes[2].stride <= kMaxStride;
  }

  // The last group may repeat planes of the one before.
  __device__ __forceinline__ int first_plane(int group) const {
    return start_within(group * kLanes, kLanes, planes);
  }

  __device__ __forceinline__ Pack<T, kLanes> load_pixels(const T* from) const {
    return load_apart<kLanes>(from, image_pitch);
  }

  __device__ __forceinline__ void store_pixels(const Pack<T, kLanes>& pack, T* to) const {
    store_apart(pack, to, image_pitch);
  }
};

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 4) direct(Body body, int threads) {
  const int thread = thread_in_grid();
  if (thread < threads) body(thread);
}

template <class Body>
void launch_direct(const Job& job, const Body& body) {
  const int threads = body.threads(job.geometry);
  launch(job, {ceil_div(threads, kBlockThreads)}, direct<Body>, body, threads);
}

}  // namespace poolfold::cuda::columns
