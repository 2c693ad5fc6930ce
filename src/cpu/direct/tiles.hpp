// What the direct planners share: the calls that none takes, and a kernel's tiles on the threads.
#pragma once

#include <optional>

#include "cpu/direct/sizes.hpp"
#include "cpu/direct/windows.hpp"
#include "cpu/plan.hpp"

namespace poolfold::cpu::direct {

// Fold and unfold use only `x_pitches`, for their image.
struct Call : Pooling {
  bool streams = false;  // whole cache lines of the result may go past the caches
  Residence residence = Residence::core;
  bool prefetches = true;

  bool stays_in_core() const { return residence == Residence::core; }
  // For kernels whose prefetches cost too much to make them in a core.
  bool prefetches_beyond_core() const {
    return residence == Residence::memory || (prefetches && !stays_in_core());
  }
  bool streams_pixels() const { return streams && has_pixels_of_whole_lines(*this); }
};

// Computes one tile. Returns false if it met a NaN or a wrong y that it can't deal with.
using Kernel = bool (*)(const Call& call, const Pointers& tensors, const Box& tile,
                        std::byte* scratch);

// Each kernel's file has one of these for each instruction set with more than one lane.
using ChooseKernel = Kernel (*)(const Descriptor& descriptor);
#define POOLFOLD_DIRECT_KERNEL(isa, descriptor) \
  POOLFOLD_CHOOSE(isa, choose_kernel, ::poolfold::cpu::direct::ChooseKernel{})(descriptor)

struct Tiling {
  Extents extents;
  Extents tile;
  int64_t scratch_bytes = 0;
  int64_t cost_per_byte = 1;  // 1 is a copy
};

inline constexpr Declined kExpectsNan{"x holds a NaN, or y is not its maximum"};

// The reason why no direct vector kernel takes the call, if there is one.
std::optional<Declined> check_lanes(const Descriptor& descriptor, const PlanContext& context);

// The same for a kernel that needs evenly spaced windows.
std::optional<Declined> check_vectors(const Descriptor& descriptor, const PlanContext& context);

// `check_vectors`, or for adaptive windows `check_lanes`.
std::optional<Declined> check_any_spacing(const Descriptor& descriptor, const PlanContext& context);

// `check_vectors` for a kernel of max pooling, whose codes have 32 bits.
std::optional<Declined> check_pooling(const Descriptor& descriptor, const PlanContext& context);

// The same, but also for adaptive windows. Of those, most kernels give only indices.
std::optional<Declined> check_adaptive_pooling(const Descriptor& descriptor,
                                               const PlanContext& context,
                                               bool gives_argmax = false);

// `check_pooling` for a kernel that fails on a NaN.
std::optional<Declined> check_poisoned_pooling(const Descriptor& descriptor,
                                               const PlanContext& context);

// Declines an argmax that `Decoder` can't turn into pixels.
std::optional<Declined> check_decoding(const Descriptor& descriptor, const PlanContext& context);

// Declines stride-1 windows that share too little for a kernel that reuses their maxima.
std::optional<Declined> check_sliding_cost(const Descriptor& descriptor,
                                           const PlanContext& context);

// Declines a few channels that would leave most lanes of their vector idle.
std::optional<Declined> check_channel_cost(const Descriptor& descriptor,
                                           const PlanContext& context);

// Declines indices of wide pixels, whose small windows are faster one at a time.
std::optional<Declined> check_wide_pixels_cost(const Descriptor& descriptor,
                                               const PlanContext& context);

// A tile of sums this large stays in the first level of the cache.
inline constexpr int64_t kCachedElements = 4 << 10;

// How many of these items a tile should hold. A thread with much work gets several tiles.
int64_t fair_share(const Descriptor& descriptor, const PlanContext& context, int64_t items);

// A tile of about that many elements that is one stretch of a dense tensor.
Extents contiguous_tile(const Extents& extents, int64_t elements);

// Such a tile with a thread's fair share, which never splits the channels of a pixel.
Extents tile_of_whole_pixels(const Descriptor& descriptor, const PlanContext& context,
                             const Extents& extents);

// Cuts a tile towards that many elements, outermost dimension first. A size that is cut stays at
// about its `least` or above, and is a multiple of its `unit`.
Extents shrink_tile(Extents tile, int64_t elements, const Extents& least, const Extents& unit);

// If a tile fails, the implementations that expect NaN do the whole call again.
Plan plan_tiles(const Descriptor& descriptor, const PlanContext& context, Kernel kernel,
                const Tiling& tiling);

// The lanes of `Number<T>`.
inline int64_t lanes_of(const Descriptor& descriptor, const PlanContext& context) {
  return lane_count(context.isa, std::max<int64_t>(4, size_of(descriptor.dtype)));
}

}  // namespace poolfold::cpu::direct
