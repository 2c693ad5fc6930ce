// Plans the scattering gradient, whose cost does not grow with the window.
//
// A tile's sums are kept in scratch that reaches as far as its windows do, so a table turns any
// code into an offset that needs no check. Codes that name no tap lead to a dump beyond the sums.
#include <algorithm>

#include "cpu/plan/builder.hpp"
#include "cpu/plan/planners.hpp"

namespace poolfold::cpu {
namespace {

// Neighbouring windows often have the same winner. Taking several channels in turn keeps an
// addition from waiting for the one before it.
constexpr int64_t kChannelsInTurn = 8;
constexpr int64_t kScatterSteps = 2;  // what one window costs

// The elements that a part owns or that its windows span.
Range reach_of(const Axis& axis) {
  const int64_t end = axis.windows > 0 ? axis.start(axis.windows - 1) + axis.span() : 0;
  return {std::min<int64_t>(0, axis.start(0)), std::max(axis.extent, end)};
}

TileSize choose_tile(const Geometry& geometry, DType dtype, const PlanBuilder& builder,
                     int64_t threads) {
  const std::array<Axis, kDims> axes = all_axes(geometry);
  std::vector<Divisible> dims(kDims);
  for (size_t dim = 0; dim < kDims; ++dim) dims[dim].count = step_count(axes[dim]);
  if (geometry.inner() == 1 && geometry.pixels() <= 16384) dims[kOuter].granule = kChannelsInTurn;
  dims[kInner].granule = std::max(builder.lanes(), kChannelsInTurn);
  return choose_tile(dims, threads, [&](const TileSize& tile) {
    Extents read{};
    Extents written{};
    double sums = number_lane_bytes(dtype);
    for (size_t dim = 0; dim < kDims; ++dim) {
      read[dim] = windows_over(axes[dim], tile[dim]);
      written[dim] = std::min(axes[dim].extent, tile[dim] * axes[dim].stride);
      sums *= std::max(written[dim], (read[dim] - 1) * axes[dim].stride + axes[dim].span());
    }
    return TileLoad{traffic_of(read, pooled_extents(geometry), size_of(dtype)),
                    traffic_of(written, image_extents(geometry), size_of(dtype)), sums};
  });
}

std::vector<Tap> offset_table(const Geometry& geometry, const Pitches& pitches, int64_t dump) {
  std::vector<Tap> table;
  Box taps = {Range{0, 1}, {}, {}, {}, Range{0, 1}};
  Pitches steps{};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    taps[dim] = {0, geometry.axes[dim - 1].kernel};
    steps[dim] = geometry.axes[dim - 1].dilation * pitches[dim];
  }
  for_each_index(taps, [&](const Index& tap) { table.push_back({offset_of(tap, steps)}); });
  table.resize(std::max<size_t>(table.size() + 1, kByteCodes), {dump});
  return table;
}

Program program(const Geometry& geometry, DType dtype, Isa isa, PlanBuilder& builder,
                const Parts& parts) {
  Extents size{};
  Checked sums = 1;
  double real = 1;
  for (size_t dim = 0; dim < kDims; ++dim) {
    size[dim] = reach_of(parts[dim].axis).size();
    sums = checked_mul(sums, size[dim]);
    real *= std::max(parts[dim].axis.extent, parts[dim].axis.windows);
  }
  builder.reserve(Region::ping, checked_mul(sums, 2));
  if (*sums > 64 * real) throw Declined{};  // mostly padding

  const Pitches pitches = dense_pitches(size);
  const Pitches grad_pitches = dense_pitches(pooled_extents(geometry));
  const Pitches image_pitches = dense_pitches(image_extents(geometry));
  std::array<Loop, kDims> windows;
  std::vector<Filter> results(kDims);
  Nest nest;
  for (size_t dim = 0; dim < kDims; ++dim) {
    const Axis& axis = parts[dim].axis;
    const int64_t origin = -reach_of(axis).begin;
    windows[dim] = {axis.windows, grad_pitches[dim], axis.stride * pitches[dim]};
    nest.dst += (origin + axis.start(0)) * pitches[dim];
    results[dim] = identity({axis.extent, pitches[dim], image_pitches[dim]});
    results[dim][0].src = origin * pitches[dim];
  }
  const std::vector<Tap> table = offset_table(geometry, pitches, *sums);
  nest.first_tap = builder.add_taps(table);
  nest.tap_count = table.size();

  Pass scatter{scatter_kernel(isa, dtype), Region::input, Region::ping, {}};
  const Loop outer = windows[kOuter];
  const bool has_windows =
      std::none_of(windows.begin(), windows.end(), [](Loop l) { return l.count == 0; });
  const int64_t in_turn = geometry.inner() == 1 ? kChannelsInTurn : 1;
  for (int64_t first = 0; has_windows && first < outer.count; first += in_turn) {
    const Loop channels{std::min(in_turn, outer.count - first), outer.src, outer.dst};
    Nest some = nest;
    some.src += first * outer.src;
    some.dst += first * outer.dst;
    some.levels = {in_turn == 1 ? windows[kInner] : channels, windows[kWidth], windows[kHeight],
                   windows[kDepth]};
    some.steps = kScatterSteps * some.levels[0].count;
    builder.add_sweeps(scatter, some, some.levels[0].count);  // The kernel takes a whole run.
  }
  std::vector<Filter> read(kDims);
  std::transform(windows.begin(), windows.end(), read.begin(), identity);
  scatter.reads = builder.footprint(read, Side::source);
  const Filter zeros = {Segment{0, 0, {*sums, 1, 1}, {}}};
  return {
      {builder.pass(sum_kernel(isa, dtype, {}), Region::ping, Region::ping, {zeros}),
       std::move(scatter),
       builder.pass(sum_kernel(isa, dtype, {false, true}), Region::ping, Region::output, results)}};
}

}  // namespace

Plan plan_scatter(const Geometry& geometry, DType dtype, Machine machine) {
  Plan plan;
  plan.options.code_bytes = size_of(geometry.argmax_dtype());
  if (plan.options.code_bytes > 2) throw Declined{};
  plan.element_bytes = size_of(dtype);
  plan.lane_bytes = number_lane_bytes(dtype);
  plan.input_elements = volume(pooled_extents(geometry));
  plan.output_elements = volume(image_extents(geometry));
  PlanBuilder builder(geometry, machine, plan);

  const TileSize tile = choose_tile(geometry, dtype, builder, machine.threads);
  const std::array<Axis, kDims> axes = all_axes(geometry);
  Cuts cuts;
  for (size_t dim = 0; dim < kDims; ++dim) {
    cuts[dim] = cut_elements(axes[dim], tile[dim], axes[dim].stride,
                             dense_pitches(image_extents(geometry))[dim],
                             dense_pitches(pooled_extents(geometry))[dim]);
  }
  return builder.finish(std::move(cuts), nullptr, [&](const Parts& parts) {
    return program(geometry, dtype, machine.isa, builder, parts);
  });
}

double scatter_steps(const Geometry& geometry, int64_t lanes) {
  return 1.0 * kScatterSteps * volume(pooled_extents(geometry)) +
         7.0 * volume(image_extents(geometry)) / lanes;
}

}  // namespace poolfold::cpu
