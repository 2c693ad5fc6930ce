// The vector implementations of averages. `pairs`, `stencil`, `global`, `uneven` and `plan` also
// take the gradient.
#pragma once

#include "core/terms.hpp"
#include "cpu/direct/tiles.hpp"
#include "cpu/plan.hpp"

namespace poolfold::cpu::average {

inline constexpr int64_t kMostLanes = 16;  // of a vector of sums

// One sweep each, for the windows that networks use most.
Outcome pairs(const Descriptor& descriptor, const PlanContext& context);
Outcome stencil(const Descriptor& descriptor, const PlanContext& context);
Outcome global(const Descriptor& descriptor, const PlanContext& context);

// Channels-last windows with up to eight taps on each axis.
Outcome small_windows(const Descriptor& descriptor, const PlanContext& context);

// `small_windows` unrolls the cube of 3, squares up to 5 and rows up to 4.
inline bool has_fixed_taps(const Geometry& geometry) {
  const auto& [depth, height, width] = geometry.axes;
  if (depth.kernel > 1) return depth.kernel == 3 && height.kernel == 3 && width.kernel == 3;
  if (height.kernel > 1) return height.kernel == width.kernel && width.kernel <= 5;
  return 2 <= width.kernel && width.kernel <= 4;
}

// The gradient of channels-last windows of which up to three hold a pixel on each axis of a plane.
Outcome shares(const Descriptor& descriptor, const PlanContext& context);
inline constexpr int64_t kMostShares = 3;

// The gradient of channels-last windows that don't overlap.
Outcome disjoint(const Descriptor& descriptor, const PlanContext& context);

// The gradient of windows that lie far apart, in either layout.
Outcome spaced(const Descriptor& descriptor, const PlanContext& context);

// Declines the windows that neither of those two takes.
inline std::optional<Declined> check_disjoint(const Geometry& geometry) {
  if (!direct::windows_overlap(geometry) && !direct::has_gaps(geometry)) return std::nullopt;
  return Declined{"the windows overlap or have gaps"};
}

// Whether the pixels are those on which `disjoint` beats the others.
bool copies_pixels_quickly(const Descriptor& descriptor, const PlanContext& context);

// Short adaptive windows.
Outcome uneven(const Descriptor& descriptor, const PlanContext& context);

// Windows within a channels-first row, one in each lane.
Outcome sequences(const Descriptor& descriptor, const PlanContext& context);

// Its scratch: a copy of each lane's window, and then an entry for each window with padding.
constexpr int64_t copies_bytes(int64_t kernel) { return round_up(kernel, kMostLanes) * kCacheLine; }
inline constexpr int64_t kEdgeBytes = 24;

// The most terms that two and three levels of additions hold.
inline constexpr int64_t kTwoLevels = kRadix * kRadix, kThreeLevels = kRadix * kTwoLevels;

// Long channels-first windows without padding.
Outcome long_windows(const Descriptor& descriptor, const PlanContext& context);

// `long_windows` reduces each window to a line of at most `kLineTerms` partial sums. It has a line
// for each lane.
inline constexpr int64_t kLineTerms = 64;

// Large channels-last windows without padding. Its scratch starts with a pixel for each level of
// the columns' sum.
Outcome channels(const Descriptor& descriptor, const PlanContext& context);

// The same for global windows that are fewer than the threads.
Outcome columns(const Descriptor& descriptor, const PlanContext& context);

struct ChannelKernels {
  direct::Kernel average_channels, sum_columns, join_columns;
};

// How many partial sums that many terms have at a time.
constexpr int64_t levels_of(int64_t terms) {
  return terms <= 1 ? 0 : 1 + levels_of(ceil_div(terms, kRadix));
}

inline constexpr int64_t kColumnLevels = levels_of(kThreeLevels);
inline constexpr int64_t kBandElements = 8 << 10;  // of the rows whose layers are summed together
inline constexpr int64_t kMostLayers = kTwoLevels * kThreeLevels;

// Long windows without padding, in channels-last sequences of a few channels.
Outcome narrow(const Descriptor& descriptor, const PlanContext& context);

// Axes that are not pooled join `outer` and `inner` where they can.
Geometry without_identities(const Geometry& geometry);

// `global` fills several such planes at once.
inline bool has_small_planes(const Geometry& geometry) {
  return geometry.inner() == 1 && geometry.pixels() <= 128;
}

// `stencil` makes two passes over this much of a gradient's planes, in the first level of the
// cache.
constexpr int64_t pixels_in_block(int64_t plane) { return (1 + 2048 / plane) * plane; }

// Any window, an axis at a time on tiles in the cache.
Outcome plan(const Descriptor& descriptor, const PlanContext& context);

}  // namespace poolfold::cpu::average
