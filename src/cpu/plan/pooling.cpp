// Plans max pooling: gives the stages of each tile their passes and their scratch.
#include <algorithm>

#include "cpu/plan/builder.hpp"
#include "cpu/plan/planners.hpp"
#include "cpu/plan/stages.hpp"

namespace poolfold::cpu {
namespace {

// `inputs` has the count of the stage's inputs, and the pitches of both sides.
Filter filter_of(const Stage& stage, Loop inputs) {
  if (stage.scans) {
    Segment all{0, 0, {}, stage.taps};
    for (Tap& tap : all.taps) {
      tap.offset *= inputs.src;
      tap.code = static_cast<int32_t>(tap.code * inputs.dst);
    }
    return {all};
  }
  std::vector<LiveTap> live;
  for (const Tap& tap : stage.taps) {
    const Axis alone{inputs.count, 1, stage.stride, 1, stage.before - tap.offset, stage.outputs};
    live.push_back({{alone.start(0) * inputs.src, tap.code}, alone.real_windows(0)});
  }
  Filter filter;
  add_loop(filter, {stage.outputs, stage.stride * inputs.src, inputs.dst}, 0, live);
  return filter;
}

class PoolingPlanner {
 public:
  PoolingPlanner(const Pooling& pooling, Machine machine)
      : pooling_(pooling),
        machine_(machine),
        axes_(all_axes(pooling.geometry)),
        builder_(pooling.geometry, machine, sizes()) {
    const bool indices = pooling.codes == Codes::indices;
    if (pooling.codes == Codes::none) return;
    Checked unit = 1;
    Checked largest = 0;
    for (size_t dim = kWidth; dim >= kDepth; --dim) {
      const Axis& axis = axes_[dim];
      const Checked step = checked_mul(unit, indices ? axis.dilation : 1);
      largest = checked_add(largest, checked_mul(step, axis.kernel - 1));
      if (largest.value_or(kNoCode) >= kNoCode) throw Declined{};
      code_steps_[dim] = *step;
      unit = checked_mul(unit, indices ? axis.extent : axis.kernel);
    }
  }

  Plan plan() {
    const TileSize tile = choose_tile();
    Cuts cuts;
    for (size_t dim = 0; dim < kDims; ++dim) {
      cuts[dim] =
          cut_windows(axes_[dim], tile[dim], pooling_.x_pitches[dim], pooling_.y_pitches[dim]);
    }
    return builder_.finish(std::move(cuts), kernel({}, 1),
                           [&](const Parts& parts) { return program(parts); });
  }

 private:
  bool with_codes() const { return pooling_.codes != Codes::none; }

  Plan sizes() const {
    const auto reach = [](Extents last, const Pitches& pitches) {
      for (int64_t& extent : last) --extent;
      return offset_of(last, pitches) + 1;
    };
    if (!has_pooling_kernels(pooling_.dtype)) throw Declined{};
    Plan plan;
    plan.options.code_bytes = pooling_.code_bytes();
    plan.options.match = pooling_.codes == Codes::match;
    plan.element_bytes = size_of(pooling_.dtype);
    plan.lane_bytes = with_codes() ? number_lane_bytes(pooling_.dtype) : plan.element_bytes;
    plan.scratch_has_codes = plan.output_has_codes = with_codes();
    plan.input_elements = reach(image_extents(pooling_.geometry), pooling_.x_pitches);
    plan.output_elements = reach(pooled_extents(pooling_.geometry), pooling_.y_pitches);
    return plan;
  }

  Kernel kernel(Ends ends, int64_t lane_stride) const {
    return (with_codes() ? argmax_kernel : maximum_kernel)(machine_.isa, pooling_.dtype, ends,
                                                           lane_stride);
  }

  TileSize choose_tile() const {
    const int64_t lanes = builder_.lanes();
    const int64_t bytes = size_of(pooling_.dtype);
    std::vector<Divisible> dims(kDims);
    for (size_t dim = 0; dim < kDims; ++dim) dims[dim].count = axes_[dim].windows;
    dims[kWidth].granule = ceil_div(lanes, axes_[kInner].extent);
    dims[kInner].granule = std::max(lanes, kCacheLine / bytes);
    const double scratch_per_byte =
        with_codes() ? 2.0 * number_lane_bytes(pooling_.dtype) / bytes : 1;
    return cpu::choose_tile(dims, machine_.threads, [&](const TileSize& tile) {
      TileLoad load = load_of_windows(pooling_.geometry, tile, bytes);
      load.cached_bytes = load.src.bytes + 2 * scratch_per_byte * load.dst.bytes;
      return load;
    });
  }

  // With few channels the lanes run along the width, and an edge would leave all but one idle.
  // Rows then go to scratch that has room for their padding.
  bool pads_rows(const Axis& width) const {
    const int64_t inner = axes_[kInner].extent;
    if (inner >= builder_.lanes()) return false;
    if (width.stride > 1) return inner == 1 && width.stride <= kMaxLaneStride;
    return width.before > 0 || width.start(width.windows - 1) + width.span() > width.extent;
  }

  // Where a tile's data is between two passes.
  struct Place {
    Region region;
    Extents size;
    Pitches pitches;
    int64_t offset = 0;
  };

  Place scratch_after(const Place& from, const Extents& size, int64_t overrun = 0) {
    const Region region = from.region == Region::ping ? Region::pong : Region::ping;
    builder_.reserve(region, checked_add(checked_volume(size), overrun));
    return {region, size, dense_pitches(size)};
  }

  Pass pass(const Step& step, const Place& from, const Place& to, int64_t lane_stride = 1) {
    std::vector<Filter> filters(kDims);
    for (size_t dim = 0; dim < kDims; ++dim) {
      filters[dim] = identity({from.size[dim], from.pitches[dim], to.pitches[dim]});
    }
    filters[kOuter][0].dst = to.offset;
    for (const Stage& stage : step) {
      filters[stage.dim] =
          filter_of(stage, {from.size[stage.dim], from.pitches[stage.dim], to.pitches[stage.dim]});
    }
    const Ends ends{from.region == Region::input, to.region == Region::output};
    const Kernel chosen = scans(step) ? scan_kernel(machine_.isa, pooling_.dtype, ends.from_caller)
                                      : kernel(ends, lane_stride);
    return builder_.pass(chosen, from.region, to.region, filters, {lane_stride, 1});
  }

  Program program(const Parts& parts) {
    const Stager stager(parts, builder_.lanes(), pooling_.codes, code_steps_);
    Place place{Region::input, stager.input_size(), pooling_.x_pitches};
    const Place output{Region::output, {}, pooling_.y_pitches};
    const Axis& width = parts[kWidth].axis;
    const bool padded = pads_rows(width);
    const std::vector<Step> steps = stager.steps_through(padded ? kHeight : kWidth);
    const std::vector<Stage> row_stages =
        padded ? stager.stages_of(kWidth, true) : std::vector<Stage>{};
    if (const std::optional<Step> only = stager.shortcut(steps, row_stages)) {
      return {{pass(*only, place, output, padded ? width.stride : 1)}};
    }

    Program program;
    for (size_t i = 0; i + 1 < steps.size(); ++i) {
      const Place next = scratch_after(place, after(place.size, steps[i]));
      program.passes.push_back(pass(steps[i], place, next));
      place = next;
    }
    if (padded) {
      add_padded_passes(program, steps.back(), row_stages, place, width, output);
    } else {
      program.passes.push_back(pass(steps.back(), place, output));
    }
    return program;
  }

  // The last vertical step, into padded rows, and then the stages of the width. Those before the
  // last take all rows as one run; what they make of the seams is never used.
  void add_padded_passes(Program& program, const Step& vertical, std::vector<Stage> stages,
                         const Place& from, Axis width, const Place& output) {
    if (stages.empty()) stages.push_back({kWidth, width.windows, 1, 0, {Tap{}}});
    int64_t before = 0;
    int64_t reach = 0;
    for (const Stage& stage : stages) {
      before += stage.before;
      reach += stage.taps.back().offset;
    }
    const int64_t left = std::max<int64_t>(before, 0);
    const int64_t needed = (width.windows - 1) * width.stride - before + reach + 1;
    Extents size = after(from.size, vertical);
    size[kWidth] = left + std::max(width.extent, needed);
    const int64_t overrun = reach * size[kInner];
    builder_.reserve(Region::padded, checked_add(checked_volume(size), overrun));
    if (size[kWidth] > width.extent) program.padding = 0;

    Place place{Region::padded, size, dense_pitches(size), left * size[kInner]};
    program.passes.push_back(pass(vertical, from, place));
    for (Stage& stage : stages) {
      const bool last = &stage == &stages.back();
      stage.before = last ? before - left : 0;
      if (!last) stage.outputs = size[kWidth];
      const Place next = last ? output : scratch_after(place, size, overrun);
      place.size[kWidth] += reach;
      program.passes.push_back(pass({stage}, place, next, stage.stride));
      place = next;
    }
  }

  const Pooling& pooling_;
  Machine machine_;
  std::array<Axis, kDims> axes_;
  Extents code_steps_{};  // from one tap's code to the next
  PlanBuilder builder_;
};

}  // namespace

Plan plan_pooling(const Pooling& pooling, Machine machine) {
  return PoolingPlanner(pooling, machine).plan();
}

}  // namespace poolfold::cpu
