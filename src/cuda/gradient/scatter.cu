// The gradient a window at a time, at a cost that does not grow with the taps. A warp keeps the
// sums of one tile in shared memory. It visits the windows that reach the tile in ascending order,
// one for each lane, and adds each to the pixel that its code names if that lies in the tile.
#include "cuda/gradient/gradient.hpp"
#include "cuda/gradient/tile.hpp"
#include "cuda/gradient/warp.cuh"
#include "cuda/launch.cuh"

namespace poolfold::cuda::gradient {
namespace {

constexpr int kInner = kTileAxes - 1;

// The windows that a lane loads before it adds the first of them.
constexpr int kLoadsInFlight = 4;

// The pixels of one store.
constexpr int kPackLanes = 4;

struct ScatterAxis {
  int extent, all_windows, before, span, dilation;
  Divisor<int> stride, kernel, tiles, pixels, windows;

  ScatterAxis(const TileAxis& tile)
      : extent(tile.axis.extent),
        all_windows(tile.axis.windows),
        before(tile.axis.before),
        span(tile.axis.span()),
        dilation(tile.axis.dilation),
        stride(tile.axis.stride),
        kernel(tile.axis.kernel),
        tiles(tile.tiles()),
        pixels(tile.pixels),
        windows(tile.windows()) {}
};

// Where one tile and its windows start.
struct Corner {
  int pixel, window;     // in the tensors
  int start[kTileAxes];  // of the first window, from the first pixel
};

template <class T>
class Scatter {
 public:
  Scatter(const Job& job, const Tiling& tiling)
      : axes_{tiling.axes[0], tiling.axes[1], tiling.axes[2], tiling.axes[3]},
        taps_(job.geometry.taps()),
        pixels_(tiling.pixels()),
        windows_(tiling.windows()),
        run_(tiling.run()),
        overlaps_(tiling.has_overlap()),
        grad_(static_cast<const T*>(job.tensors[0])),
        codes_(argmax_at(job.tensors[1], job.geometry)),
        dx_(static_cast<T*>(job.tensors[2])),
        run_packs_(packs_in_run(tiling, dx_)),
        packs_(pixels_ / run_ * run_packs_.value) {}

  __device__ __forceinline__ void operator()(float* sums) const {
    const Corner corner = locate(blockIdx.x);
    auto* zeros = reinterpret_cast<Pack<float, kPackLanes>*>(sums);
    POOLFOLD_KEEP_ROLLED
    for (int i = threadIdx.x; i * kPackLanes < pixels_; i += kWarpThreads) zeros[i] = {};
    __syncwarp();
    POOLFOLD_KEEP_ROLLED
    for (int first = 0; first < windows_; first += kLoadsInFlight * kWarpThreads) {
      add_windows(corner, first, sums);
    }
    __syncwarp();
    POOLFOLD_KEEP_ROLLED
    for (int pack = threadIdx.x; pack < packs_; pack += kWarpThreads) store(corner, pack, sums);
  }

 private:
  struct Visit {
    bool exists;
    int start[kTileAxes];
    int code;
    T term;
  };

  // Packs are aligned in memory, so a run that is not may reach into one more.
  static int64_t packs_in_run(const Tiling& tiling, const T* dx) {
    const bool aligned = elements_past<kPackLanes>(dx) == 0 && tiling.run() % kPackLanes == 0 &&
                         tiling.run_pitch() % kPackLanes == 0;
    return ceil_div(tiling.run() + (aligned ? 0 : kPackLanes - 1), kPackLanes);
  }

  // Every tile visits as many windows, so those of a tile at the end start earlier than they must.
  __device__ __forceinline__ Corner locate(int tile) const {
    int place[kTileAxes];
    POOLFOLD_UNROLL
    for (int i = kInner; i >= 0; --i) place[i] = peel(tile, axes_[i].tiles);
    Corner corner{tile, tile, {}};
    POOLFOLD_UNROLL
    for (int i = 0; i < kTileAxes; ++i) {
      const ScatterAxis& axis = axes_[i];
      const int pixel = start_within(place[i] * axis.pixels.value, axis.pixels.value, axis.extent);
      const int padded = pixel + axis.before;
      const int reaching = covering(padded, axis.span, axis.stride, axis.all_windows).first;
      const int window = start_within(reaching, axis.windows.value, axis.all_windows);
      corner.pixel = corner.pixel * axis.extent + pixel;
      corner.window = corner.window * axis.all_windows + window;
      corner.start[i] = window * axis.stride.value - padded;
    }
    return corner;
  }

  __device__ __forceinline__ void add_windows(const Corner& corner, int first, float* sums) const {
    Visit visits[kLoadsInFlight];
    POOLFOLD_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) {
      visits[i] = load(corner, first + i * kWarpThreads + static_cast<int>(threadIdx.x));
    }
    POOLFOLD_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * kWarpThreads >= windows_) break;
      const int slot = slot_of(visits[i]);
      const auto term = static_cast<float>(visits[i].term);
      if (overlaps_) {
        add_in_lane_order(sums, slot, term);
      } else if (slot != kNoSlot) {
        sums[slot] = term;
      }
    }
  }

  __device__ __forceinline__ Visit load(const Corner& corner, int window) const {
    Visit visit{};
    visit.exists = window < windows_;
    if (!visit.exists) window = 0;
    int place[kTileAxes];
    POOLFOLD_UNROLL
    for (int i = kInner; i > 0; --i) place[i] = peel(window, axes_[i].windows);
    place[0] = window;
    int offset = 0;
    POOLFOLD_UNROLL
    for (int i = 0; i < kTileAxes; ++i) {
      offset = offset * axes_[i].all_windows + place[i];
      visit.start[i] = i == kInner ? place[i] : corner.start[i] + place[i] * axes_[i].stride.value;
    }
    const int at = corner.window + offset;
    visit.term = grad_[at];
    visit.code = codes_.bytes == 1 ? static_cast<const uint8_t*>(codes_.data)[at]
                                   : static_cast<const uint16_t*>(codes_.data)[at];
    return visit;
  }

  // The arithmetic is unsigned, as a wrong code may make it wrap.
  __device__ __forceinline__ int slot_of(const Visit& visit) const {
    int tap[kInner] = {visit.code};
    POOLFOLD_UNROLL
    for (int i = kInner - 1; i > 0; --i) tap[i] = peel(tap[0], axes_[i].kernel);
    bool inside = visit.exists && visit.code < taps_;
    uint32_t slot = 0;
    POOLFOLD_UNROLL
    for (int i = 0; i < kInner; ++i) {
      const uint32_t pixel = visit.start[i] + static_cast<uint32_t>(tap[i]) * axes_[i].dilation;
      inside &= is_within(pixel, axes_[i].pixels.value);
      slot = slot * axes_[i].pixels.value + pixel;
    }
    slot = slot * axes_[kInner].pixels.value + visit.start[kInner];
    return inside ? static_cast<int>(slot) : kNoSlot;
  }

  __device__ __forceinline__ void store(const Corner& corner, int pack, const float* sums) const {
    const int in_run = peel(pack, run_packs_);
    const float* from = sums + pack * run_;
    int rest = pack * run_;
    int offset = 0;
    int pitch = 1;
    POOLFOLD_UNROLL
    for (int i = kInner; i > 0; --i) {
      offset += peel(rest, axes_[i].pixels) * pitch;
      pitch *= axes_[i].extent;
    }
    T* to = dx_ + (corner.pixel + offset + rest * pitch);
    const int first = in_run * kPackLanes - elements_past<kPackLanes>(to);
    if (first >= 0 && first + kPackLanes <= run_) {
      Pack<T, kPackLanes> values;
      for (int i = 0; i < kPackLanes; ++i) values.lane[i] = static_cast<T>(from[first + i]);
      return store_pack(values, to + first);
    }
    for (int i = 0; i < kPackLanes; ++i) {
      if (is_within(first + i, run_)) to[first + i] = static_cast<T>(from[first + i]);
    }
  }

  ScatterAxis axes_[kTileAxes];
  int taps_, pixels_, windows_, run_;
  bool overlaps_;
  const T* grad_;
  CodeArray<const void> codes_;
  T* dx_;
  Divisor<int> run_packs_;
  int packs_;
};

template <class T>
__global__ void __launch_bounds__(kWarpThreads, 16) scatter_tiles(Scatter<T> scatter) {
  scatter(dynamic_shared<float>());
}

}  // namespace

bool scatter(const Job& job) {
  const Geometry& geometry = job.geometry;
  if (geometry.windows() == 0 || size_of(geometry.argmax_dtype()) > 2 ||
      !fits_32_bits(geometry, 1)) {
    return false;
  }
  const std::optional<Tiling> tiling = tile_for_scatter(geometry);
  if (!tiling) return false;
  const int64_t bytes = round_up(tiling->pixels(), kPackLanes) * sizeof(float);
  visit_element(job.dtype, [&](auto element) {
    using T = typename decltype(element)::type;
    launch(job, {tiling->tiles(), kWarpThreads, bytes}, scatter_tiles<T>, Scatter<T>(job, *tiling));
  });
  return true;
}

}  // namespace poolfold::cuda::gradient
