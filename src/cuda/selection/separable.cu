// Overlapping windows of any size. A block copies a padded tile to shared memory, and pools it
// there an axis at a time, in passes whose number grows with the logarithm of the window.
#include "cuda/selection/operands.cuh"
#include "cuda/selection/selection.hpp"
#include "cuda/selection/tile_plan.hpp"

namespace poolfold::cuda::selection {
namespace {

int threads_for(const TilePlan& plan) {
  return static_cast<int>(
      std::min<int64_t>(ceil_div(plan.places, kPlacesPerWarp) * kWarpThreads, kBlockThreads));
}

// Shares a box of places among a block. A thread finds the start of a line along the depth, and
// then only adds pitches.
struct Lines {
  int depth;
  Places starts;  // with the threads that take turns on one line as their depth

  Lines(const TilePlan& plan, const std::array<int64_t, 3>& size)
      : depth(static_cast<int>(size[0])),
        starts(plan.outer, turns(plan.outer * size[1] * size[2] * plan.inner, threads_for(plan)),
               size[1], size[2], plan.inner) {}

  // The fewest that leave at most a quarter of the threads idle.
  int64_t turns(int64_t lines, int threads) const {
    int64_t count = 1;
    while (count < depth && 4 * lines * count < 3 * round_up(lines * count, threads)) ++count;
    return count;
  }
};

template <class T, bool kWithCodes>
class Separable {
  using A = Access<T, 1, Spread::apart>;
  using Best = Winners<T, 1, kWithCodes>;

 public:
  static constexpr int kResidentBlocks = 4;

  // A pass's last warp may go beyond the tile.
  static constexpr int64_t kCapacity = kMaxSharedBytes / sizeof(Best) - kPlacesPerWarp;

  Separable(const Job& job, const Frame& frame, const TilePlan& plan)
      : operands_(job, frame),
        image_(frame.image),
        pooled_(frame.pooled),
        shared_(plan.pitches),
        depth_(frame.axes[0]),
        height_(frame.axes[1]),
        width_(frame.axes[2]),
        size_(place_of(plan.outer, plan.windows, plan.inner)),
        whole_(place_of(frame.outer,
                        {frame.axes[0].windows, frame.axes[1].windows, frame.axes[2].windows},
                        frame.inner)),
        tiles_(ceil_div(whole_.outer, size_.outer), ceil_div(whole_.d, size_.d),
               ceil_div(whole_.h, size_.h), ceil_div(whole_.w, size_.w),
               ceil_div(whole_.inner, size_.inner)),
        pixels_(plan, plan.pixels),
        windows_(plan, plan.windows),
        early_passes_(plan.pass_count - 1),
        last_pass_(plan.passes[early_passes_]) {
    std::copy(plan.passes.begin(), plan.passes.end(), passes_);
  }

  Grid grid(const TilePlan& plan) const {
    return {tiles_.count, threads_for(plan),
            (plan.places + kPlacesPerWarp) * int64_t{sizeof(Best)}};
  }

  __device__ __forceinline__ void operator()() const {
    Best* const tile = dynamic_shared<Best>();
    const Place first = first_window();
    fill(tile, first);
    __syncthreads();
    POOLFOLD_KEEP_ROLLED
    for (int i = 0; i < early_passes_; ++i) pool_in_place(tile, passes_[i]);
    finish(tile, first);
  }

 private:
  static Place place_of(int64_t outer, const std::array<int64_t, 3>& at, int64_t inner) {
    return {static_cast<int>(outer), static_cast<int>(at[0]), static_cast<int>(at[1]),
            static_cast<int>(at[2]), static_cast<int>(inner)};
  }

  // The last tile of an axis overlaps the one before it, so that all are whole.
  __device__ __forceinline__ Place first_window() const {
    const Place tile = tiles_[static_cast<int>(blockIdx.x)];
    const auto start = [&](int Place::*axis) {
      return start_within(tile.*axis * size_.*axis, size_.*axis, whole_.*axis);
    };
    return {start(&Place::outer), start(&Place::d), start(&Place::h), start(&Place::w),
            start(&Place::inner)};
  }

  __device__ __forceinline__ void fill(Best* tile, const Place& first) const {
    constexpr int kInFlight = 4;
    const Place corner{first.outer, depth_.pixel(first.d, 0), height_.pixel(first.h, 0),
                       width_.pixel(first.w, 0), first.inner};
    const int step = pixels_.starts.depth.value;
    POOLFOLD_KEEP_ROLLED
    for (int line = threadIdx.x; line < pixels_.starts.count; line += blockDim.x) {
      Place start = pixels_.starts[line];
      const int turn = start.d;
      start.d = 0;
      const int from = corner.offset(image_) + start.offset(image_);
      Best* const to = tile + start.offset(shared_);
      const bool real = is_within(corner.h + start.h, height_.extent) &&
                        is_within(corner.w + start.w, width_.extent);
      POOLFOLD_KEEP_ROLLED
      for (int d = turn; d < pixels_.depth; d += kInFlight * step) {
        // Past its end, a line repeats its first place.
        const auto depth = [&](int i) { return d + i * step < pixels_.depth ? d + i * step : d; };
        Vector<1> words[kInFlight];
        for (int i = 0; i < kInFlight; ++i) {
          words[i] = operands_.template read_or_pad<A>(
              from + depth(i) * image_.depth,
              real && is_within(corner.d + depth(i), depth_.extent));
        }
        for (int i = 0; i < kInFlight; ++i) to[depth(i) * shared_.depth] = Best::of(words[i], 0);
      }
    }
  }

  template <int kCount>
  static __device__ __forceinline__ void pool(const Best* from, const Pass& pass,
                                              Best (&best)[kCount]) {
    for (int i = 0; i < kCount; ++i) best[i] = from[kWarpThreads * i];
    int tap = 0;
    POOLFOLD_KEEP_ROLLED
    do {
      tap = smaller(tap + pass.step, pass.last);
      const Best* const part = from + tap * pass.pitch;
      for (int i = 0; i < kCount; ++i) best[i].take(part[kWarpThreads * i].from(tap * pass.weight));
    } while (tap < pass.last);
  }

  // A place depends only on later ones, so a round does not spoil what the next ones read.
  static __device__ __forceinline__ void pool_in_place(Best* tile, const Pass& pass) {
    const int mine =
        static_cast<int>(threadIdx.x / kWarpThreads * kPlacesPerWarp + threadIdx.x % kWarpThreads);
    POOLFOLD_KEEP_ROLLED
    for (int round = 0; round < pass.places; round += blockDim.x * kPlacesPerThread) {
      const int at = round + mine;
      Best best[kPlacesPerThread] = {};
      if (at < pass.places) pool(tile + at, pass, best);
      __syncthreads();
      if (at >= pass.places) continue;
      for (int i = 0; i < kPlacesPerThread; ++i) tile[at + kWarpThreads * i] = best[i];
    }
    __syncthreads();
  }

  // The last pass is run only where a window begins.
  __device__ __forceinline__ void finish(const Best* tile, const Place& first) const {
    POOLFOLD_KEEP_ROLLED
    for (int line = threadIdx.x; line < windows_.starts.count; line += blockDim.x) {
      Place start = windows_.starts[line];
      const int turn = start.d;
      start.d = 0;
      const int to = first.offset(pooled_) + start.offset(pooled_);
      start.h *= height_.stride;
      start.w *= width_.stride;
      const Best* const from = tile + start.offset(shared_);
      POOLFOLD_KEEP_ROLLED
      for (int d = turn; d < windows_.depth; d += windows_.starts.depth.value) {
        const int at = to + d * pooled_.depth;
        const auto given = kWithCodes ? operands_.template given<A>(at) : Vector<1>{};
        Best best[1];
        pool(from + d * depth_.stride * shared_.depth, last_pass_, best);
        operands_.template write<A>(at, best[0], given);
      }
    }
  }

  Operands<T, uint16_t> operands_;
  Pitches image_, pooled_, shared_;
  WindowAxis<int> depth_, height_, width_;
  Place size_, whole_;  // of a tile and of y
  Places tiles_;
  Lines pixels_, windows_;
  int early_passes_;
  Pass passes_[TilePlan::kMostPasses]{}, last_pass_;
};

}  // namespace

bool separable(const Job& job) {
  if (!has_narrow_offsets(job.geometry)) return false;
  bool planned = false;
  visit_results(job, [&](auto element, auto with_codes) {
    using T = typename decltype(element)::type;
    using Body = Separable<T, decltype(with_codes)::value>;
    const Frame frame = Frame(job.geometry, Word<T>::kLanes).squeezed();
    // Without codes, more blocks at a time are worth more than a smaller share of halo.
    std::optional<TilePlan> plan;
    if (job.codes == Codes::none) plan = plan_tiles(frame, Body::kCapacity / 2);
    if (!plan) plan = plan_tiles(frame, Body::kCapacity);
    if (!plan) return;
    const Body body(job, frame, *plan);
    launch_body(job, body.grid(*plan), body);
    planned = true;
  });
  return planned;
}

}  // namespace poolfold::cuda::selection
