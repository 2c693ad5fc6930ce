// The planner: takes the call if it can, and sizes the tiles.
#include "cpu/average/average.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "cpu/average/tile_runner.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu::average {
namespace {

// Of passes over that many bytes, as they outgrow each level of the cache.
double slowdown(double bytes) {
  constexpr double kFirstLevel = 32 << 10, kSecondLevel = 768 << 10;
  return bytes <= kFirstLevel ? 1 : bytes <= kSecondLevel ? 1.25 : 1 + bytes / kSecondLevel;
}

// Rough counts of cycles.
constexpr double kPerPass = 150, kPerRow = 2, kPerStretchOfMemory = 60, kPerTableEntry = 40;
constexpr double kPerRepeatedEntry = 4, kPerLongEdge = 400;

constexpr int64_t kLongRow = 256;  // in windows

// The stretches of a dense tensor that a box consists of.
double stretches_of(const Box& box, const Extents& tensor) {
  size_t dim = kInner;
  while (dim > kOuter && box[dim].size() == tensor[dim]) --dim;
  double count = 1;
  while (dim-- > 0) count *= box[dim].size();
  return count;
}

struct Estimate {
  Extents tile;
  double cycles;  // of all tiles, if each stayed in the first level of the cache
  double bytes;   // of one tile's stages
};

// The share of the outputs that have padding among their terms. Chains sum those one by one.
double share_of_edges(const AxisSum& sum) {
  const Range inside = sum.outputs_inside({0, sum.sources()}).within(sum.outputs());
  return 1 - 1.0 * inside.size() / sum.outputs();
}

// Smaller tiles repeat more of the passes before an axis is summed, and fill fewer lanes.
Estimate estimate(const Passes& passes, const Extents& outputs, int64_t sum_bytes) {
  const Tile tile = passes.largest_tile(outputs);
  double cycles = kPerStretchOfMemory * (stretches_of(tile.real, passes.source_extents) +
                                         stretches_of(tile.outputs, passes.output_extents));
  double elements = 0, once = 0;
  Layout src{tile.real, {}, 0, 0};
  for (size_t i = 0; i < passes.list.size(); ++i) {
    const Pass& pass = passes.list[i];
    const Layout dst = passes.layout_of(i, tile, src.box);
    const Extents size = extents_of(dst.box);
    const int64_t row = size[kWidth] * size[kInner], terms = passes.sum_on(pass.dim).most_terms();
    const double vectors = static_cast<double>(dst.size) / passes.lanes;
    double loads = pass.method == Method::copy ? 1 : kRadix;
    if (pass.method == Method::chains || pass.method == Method::windows) {
      loads = std::min(terms, tile.real[pass.dim].size());
      if (pass.method == Method::chains) elements += 0.25 * dst.size * spare_stages(terms);
    } else if (pass.method == Method::levels) {
      const auto [per_source, per_output] = level_loads(terms);
      loads = per_output + 1.0 * per_source * src.size / dst.size;
      if (pass.dim != kWidth) elements += src.size;
    } else if (pass.method == Method::spread && outputs[kWidth] < passes.output_extents[kWidth]) {
      // Of adaptive windows, a row's shorter last tile needs a table of its own.
      const AxisSum& sum = passes.sum_on(kWidth);
      const bool keeps_table =
          outputs[kWidth] % sum.period().outputs == 0 &&
          (sum.axis().spacing == Spacing::even || sum.outputs() % outputs[kWidth] == 0);
      if (!keeps_table) cycles += kPerTableEntry * outputs[kWidth];
    }
    if (pass.method == Method::chains && terms > kRadix && !pass.reads_padding)
      cycles += kPerLongEdge * share_of_edges(passes.sum_on(pass.dim)) * outputs[pass.dim];
    // Each tile of a long row finds the terms of its adaptive windows anew.
    const Axis& axis = passes.sum_on(pass.dim).axis();
    if (pass.method == Method::chains && axis.spacing == Spacing::adaptive &&
        axis.windows > kLongRow)
      cycles += 2 * kPerTableEntry * outputs[pass.dim];
    if (pass.method == Method::spread) once += kPerRepeatedEntry * outputs[kWidth];
    const double rows = static_cast<double>(volume(size)) / row;
    cycles += kPerPass + kPerRow * rows + std::max(vectors, rows) * (1 + loads / 2);
    if (i + 1 < passes.list.size()) elements += dst.size;
    src = dst;
  }
  return {outputs, once + cycles * volume(tile_counts(passes.output_extents, outputs)),
          elements * sum_bytes};
}

// Halves the tile again and again, on the dimension where that wastes least.
Extents choose_tile(const Passes& passes, const PlanContext& context, int64_t sum_bytes) {
  const auto time_of = [&](const Estimate& each) {
    const double tiles = volume(tile_counts(passes.output_extents, each.tile));
    // Threads wait for the last tile.
    return each.cycles * slowdown(each.bytes) * (1 + (context.threads - 1) / tiles);
  };
  Extents units = {1, 1, 1, 1, passes.lanes};
  if (passes.geometry.inner() == 1) {
    const int64_t period = passes.sum_on(kWidth).period().outputs;
    if (passes.output_extents[kWidth] > 4 * passes.lanes) units[kWidth] = passes.lanes;
    if (passes.adjoint && period < 2 * passes.lanes) units[kWidth] *= period;
  }
  Estimate best = estimate(passes, passes.output_extents, sum_bytes);
  for (Estimate now = best; now.cycles < time_of(best);) {
    std::optional<Estimate> next;
    for (size_t dim = 0; dim < kDims; ++dim) {
      Extents half = now.tile;
      half[dim] = round_up(ceil_div(half[dim], 2), units[dim]);
      if (half[dim] >= now.tile[dim]) continue;
      const Estimate candidate = estimate(passes, half, sum_bytes);
      if (!next || candidate.cycles < 0.98 * next->cycles) next = candidate;
    }
    if (!next) break;
    now = *next;
    if (time_of(now) < time_of(best)) best = now;
  }
  return best.tile;
}

}  // namespace

Geometry without_identities(const Geometry& given) {
  Geometry geometry{given.outer(), given.inner(), true, 3, given.axes};
  Axes& axes = geometry.axes;
  for (Axis& axis : axes) {
    if (axis.windows == 1) axis.stride = axis.span();  // It overlaps no other window.
  }
  for (size_t i = 0; i < 2 && axes[2].is_identity(); ++i) {
    geometry.channels *= axes[2].extent;
    axes = {Axis{}, axes[0], axes[1]};
  }
  for (size_t i = 0; i < 2 && axes[i].is_identity(); ++i) {
    geometry.batch *= std::exchange(axes[i], {}).extent;
  }
  return geometry;
}

Outcome plan(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vector_sizes(descriptor)) return *declined;
  for (const Axis& axis : descriptor.geometry.axes) {
    if (std::max({axis.stride, axis.span(), axis.before, axis.after}) > kInt64Max / 8)
      return Declined{"a stride, span or pad is above 2^60"};
  }
  Passes passes(descriptor, context);
  const int64_t element_bytes = size_of(descriptor.dtype);
  const int64_t sum_bytes = std::max<int64_t>(4, element_bytes);
  const Extents tile = choose_tile(passes, context, sum_bytes);
  const ScratchMap scratch(passes, tile, sum_bytes);
  const double cycles = estimate(passes, tile, sum_bytes).cycles;
  const Work work{
      volume(tile_counts(passes.output_extents, tile)),
      std::max(bytes_moved(descriptor), static_cast<int64_t>(std::min(16 * cycles, 1e18))),
      scratch.bytes};
  const Job job{std::move(passes), kernels_for(context.isa, descriptor.dtype), element_bytes, tile,
                scratch};
  return Plan{[job, work](const Pointers& tensors, const Executor& executor) {
    share(executor, work,
          [&](Range tiles, Worker& worker) { run_tiles(job, tensors, tiles, worker); });
  }};
}

}  // namespace poolfold::cpu::average
