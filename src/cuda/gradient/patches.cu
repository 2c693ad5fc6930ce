// The gradient of 2x2 and 3x3 windows at stride 2 and of 3x3 and 5x5 windows at stride 1, over any
// depth, with one thread for each patch.
#include "cuda/gradient/gradient.hpp"
#include "cuda/gradient/patch.cuh"

namespace poolfold::cuda::gradient {
namespace {

// A thread has many registers, so small blocks let one load while another adds or stores.
constexpr int kPatchThreads = 128;

// Copies a block's results from `from`, which lies as far past a vector's start as `to` does.
template <class T>
__device__ __forceinline__ void store_vectors(const T* from, int count, T* to) {
  constexpr int kLanes = kVectorBytes / sizeof(T);
  const int thread = threadIdx.x;
  const int head = (kLanes - elements_past<kLanes>(to)) % kLanes;
  if (thread < head && thread < count) to[thread] = from[thread];
  int at = head + thread * kLanes;
  POOLFOLD_KEEP_ROLLED
  for (; at + kLanes <= count; at += blockDim.x * kLanes) {
    store_pack(load_pack<kLanes>(from + at), to + at);
  }
  POOLFOLD_KEEP_ROLLED
  for (; at < count; ++at) to[at] = from[at];
}

// If `aligned`, each row of a patch is one store. Otherwise a block takes whole strips, so that its
// pixels are one run of memory, and they leave through shared memory, as vectors at any width.
template <class S>
__global__ void __launch_bounds__(kBlockThreads, 1)
    channels_first(Patches<S> patches, int count, int block_patches, bool aligned,
                   typename S::Element* dx) {
  using T = typename S::Element;
  const auto& rows = patches.rows;
  const auto& columns = patches.columns;
  const int first = blockIdx.x * block_patches;
  const int end = count - first > block_patches ? first + block_patches : count;
  int slice = first + threadIdx.x;
  const bool active = slice < end;
  const int column = peel(slice, columns.patches);
  const int row = peel(slice, rows.patches);
  typename Patches<S>::Sums sums;
  if (active) patches.sum(slice, row, column, 0, sums);

  const int top = rows.pixel(row);
  const int left = columns.pixel(column);
  const int corner = active ? (slice * rows.extent + top) * columns.extent + left : 0;
  const auto for_each_row = [&](auto store) {
    POOLFOLD_UNROLL
    for (int i = 0; i < S::kRows; ++i) {
      Pack<T, S::kColumns> pixels;
      for (int j = 0; j < S::kColumns; ++j) pixels.lane[j] = static_cast<T>(sums[i][j].lane[0]);
      if (is_within(top + i, rows.extent)) store(pixels, corner + i * columns.extent);
    }
  };
  if (aligned) {
    if (!active) return;
    return for_each_row([&](const auto& pixels, int at) { store_pack(pixels, dx + at); });
  }

  const auto start_of = [&](int patch) {
    int strip = patch / columns.patches;
    const int h = rows.pixel(peel(strip, rows.patches));
    return (strip * rows.extent + (h > 0 ? h : 0)) * columns.extent;
  };
  const int start = start_of(first);
  T* staged = dynamic_shared<T>() + elements_past<kVectorBytes / sizeof(T)>(dx + start);
  if (active) {
    for_each_row([&](const auto& pixels, int at) {
      for (int j = 0; j < S::kColumns; ++j) {
        if (is_within(left + j, columns.extent)) staged[at - start + j] = pixels.lane[j];
      }
    });
  }
  __syncthreads();
  store_vectors(staged, start_of(end) - start, dx + start);
}

template <class S>
__global__ void __launch_bounds__(kPatchThreads, 1)
    channels_last(Patches<S> patches, Divisor<int> packs, int threads, typename S::Element* dx) {
  using T = typename S::Element;
  const auto& rows = patches.rows;
  const auto& columns = patches.columns;
  int slice = thread_in_grid();
  if (slice >= threads) return;
  const int channel = peel(slice, packs) * S::kLanes;
  const int column = peel(slice, columns.patches);
  const int row = peel(slice, rows.patches);
  typename Patches<S>::Sums sums;
  patches.sum(slice, row, column, channel, sums);
  POOLFOLD_UNROLL
  for (int i = 0; i < S::kRows; ++i) {
    const int h = rows.pixel(row) + i;
    POOLFOLD_UNROLL
    for (int j = 0; j < S::kColumns; ++j) {
      const int w = columns.pixel(column) + j;
      if (!is_within(h, rows.extent) || !is_within(w, columns.extent)) continue;
      const int at = ((slice * rows.extent + h) * columns.extent + w) * patches.inner() + channel;
      store_pack(sums[i][j].template as<T>(), dx + at);
    }
  }
}

template <class S>
bool launch_channels_first(const Job& job) {
  using T = typename S::Element;
  const Patches<S> patches(job);
  auto* dx = static_cast<T*>(job.tensors[2]);
  const auto& columns = patches.columns;
  const int across = columns.patches.value;
  const int count = patches.strips(job.geometry) * across;
  const bool aligned = columns.overhang == 0 && columns.extent % S::kColumns == 0 &&
                       elements_past<S::kColumns>(dx) == 0;
  if (!aligned && across > kBlockThreads) return false;
  const int block_patches =
      std::min(count, aligned ? kPatchThreads : std::max(kPatchThreads / across, 1) * across);
  const int threads = round_up(block_patches, kWarpThreads);
  const int64_t bytes = aligned ? 0 : threads * sizeof(T[S::kRows][S::kColumns]) + kVectorBytes;
  launch(job, {ceil_div(count, block_patches), threads, bytes}, channels_first<S>, patches, count,
         block_patches, aligned, dx);
  return true;
}

template <class S>
bool launch_channels_last(const Job& job) {
  using T = typename S::Element;
  const auto [grad, codes, dx, unused] = job.tensors;
  if (job.geometry.inner() % S::kLanes != 0 ||
      elements_past<S::kLanes>(static_cast<T*>(grad)) != 0 ||
      elements_past<S::kLanes>(static_cast<uint8_t*>(codes)) != 0 ||
      elements_past<S::kLanes>(static_cast<T*>(dx)) != 0) {
    return false;
  }
  const Patches<S> patches(job);
  const Divisor<int> packs(job.geometry.inner() / S::kLanes);
  const int threads = patches.strips(job.geometry) * patches.columns.patches.value * packs.value;
  launch(job, {ceil_div(threads, kPatchThreads), kPatchThreads}, channels_last<S>, patches, packs,
         threads, static_cast<T*>(dx));
  return true;
}

template <int kKernel, int kStride>
bool launch_for_window(const Job& job) {
  const Axes& axes = job.geometry.axes;
  for (const Axis& axis : {axes[1], axes[2]}) {
    if (axis.kernel != kKernel || axis.stride != kStride || axis.dilation != 1) return false;
  }
  // Overlapping windows are often padded by half a stride, and rows should still start a patch.
  using Even = Square<kKernel, kStride>;
  using Odd = Square<kKernel, kStride, (kKernel > kStride) ? kStride - 1 : 0>;
  bool launched = false;
  visit_element(job.dtype, [&](auto element) {
    using T = typename decltype(element)::type;
    if (job.geometry.inner() > 1) {
      constexpr int kLanes = kKernel > 3 ? 2 : 4;  // The windows must fit the registers.
      launched = launch_channels_last<PatchShape<Even, T, 2, 2 * kStride, kLanes>>(job);
    } else if (axes[2].before % 2 == 0) {
      launched = launch_channels_first<PatchShape<Even, T, 4 * kStride, 4, 1>>(job);
    } else {
      launched = launch_channels_first<PatchShape<Odd, T, 4 * kStride, 4, 1>>(job);
    }
  });
  return launched;
}

}  // namespace

bool patches(const Job& job) {
  const Geometry& geometry = job.geometry;
  if (geometry.windows() == 0 || geometry.argmax_dtype() != DType::uint8 ||
      geometry.axes[0].dilation != 1 || !fits_32_bits(geometry, 1)) {
    return false;
  }
  return launch_for_window<2, 2>(job) || launch_for_window<3, 2>(job) ||
         launch_for_window<3, 1>(job) || launch_for_window<5, 1>(job);
}

}  // namespace poolfold::cuda::gradient
