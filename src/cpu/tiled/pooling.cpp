// Plans a pooling: gives the stages of each tile their passes and their scratch.
#include <algorithm>
#include <numeric>

#include "cpu/tiled/builder.hpp"
#include "cpu/tiled/planners.hpp"
#include "cpu/tiled/stages.hpp"

namespace poolfold::cpu {
namespace {

// `inputs` has the count of the stage's inputs, and the pitches of both sides.
Stencil stencil_of(const Stage& stage, Loop inputs) {
  if (stage.scans) {
    Segment all{0, 0, {}, stage.taps};
    for (Tap& tap : all.taps) {
      tap.offset *= inputs.src;
      tap.dst = static_cast<int32_t>(tap.dst * inputs.dst);
    }
    return {all};
  }
  std::vector<RealTap> real;
  for (const Tap& tap : stage.taps) {
    const Axis alone{inputs.count, 1, stage.stride, 1, stage.before - tap.offset, stage.outputs};
    real.push_back({{alone.start(0) * inputs.src, tap.code}, alone.real_windows(0)});
  }
  Stencil stencil;
  add_loop(stencil, {stage.outputs, stage.stride * inputs.src, inputs.dst}, 0, real);
  return stencil;
}

class PoolingPlanner {
 public:
  PoolingPlanner(const Pooling& pooling, PlanContext context)
      : pooling_(pooling),
        context_(context),
        axes_(all_axes(pooling.geometry)),
        builder_(pooling, context) {
    const bool indices = pooling.codes == Codes::indices;
    if (pooling.codes == Codes::none) return;
    Checked unit = 1;
    Checked largest = 0;
    for (size_t dim = kWidth; dim >= kDepth; --dim) {
      const Axis& axis = axes_[dim];
      const Checked pitch = checked_mul(unit, indices ? axis.dilation : 1);
      largest = checked_add(largest, checked_mul(pitch, axis.kernel - 1));
      if (largest.value_or(kNoCode) >= kNoCode) throw Declined{"a code needs over 30 bits"};
      code_pitches_[dim] = *pitch;
      unit = checked_mul(unit, indices ? axis.extent : axis.kernel);
    }
  }

  TilePlan plan() {
    return finish([&](const TileAxes& tile) { return program(tile); });
  }

  TilePlan plan_search() {
    return finish([&](const TileAxes& tile) {
      const StagePlanner stage_planner(tile, builder_.lanes(), pooling_.codes, code_pitches_);
      return lone_pass(stage_planner.whole_window(), stage_planner.input_size(), tile[kWidth].axis);
    });
  }

 private:
  TilePlan finish(const std::function<Program(const TileAxes&)>& build) {
    Slicings slicings = slice_windows(axes_, choose_tile(), pooling_.x_pitches, pooling_.y_pitches);
    return builder_.finish(std::move(slicings), kernel({}, 1), build);
  }

  bool with_codes() const { return pooling_.codes != Codes::none; }

  Kernel kernel(Regions regions, int64_t lane_stride) const {
    const auto choose = with_codes() ? argmax_kernel : selection_kernel;
    return choose(context_.isa, pooling_.reduction, pooling_.dtype, regions, lane_stride);
  }

  TileSize choose_tile() const {
    const int64_t lanes = builder_.lanes();
    const int64_t bytes = size_of(pooling_.dtype);
    std::vector<TiledDimension> dims(kDims);
    for (size_t dim = 0; dim < kDims; ++dim) dims[dim].count = axes_[dim].windows;
    const int64_t inner = axes_[kInner].extent;
    dims[kWidth].multiple = ceil_div(lanes, inner);
    // Rows of whole cache lines are streamed with no buffer.
    if (context_.streams_aligned && !with_codes() && inner >= lanes)
      dims[kWidth].multiple = kCacheLine / std::gcd(kCacheLine, inner * bytes);
    dims[kInner].multiple = std::max(lanes, kCacheLine / bytes);
    const double scratch_per_byte =
        with_codes() ? 2.0 * number_lane_bytes(pooling_.dtype) / bytes : 1;
    return cpu::choose_tile(dims, context_.threads, [&](const TileSize& tile) {
      TileLoad load = load_of_windows(pooling_.geometry, tile, bytes);
      load.cached_bytes = load.src.bytes + 2 * scratch_per_byte * load.dst.bytes;
      return load;
    });
  }

  // With few channels the lanes run along the width, and an edge would leave all lanes but one
  // idle. Rows then go to scratch that has room for their padding.
  bool pads_rows(const Axis& width) const {
    const int64_t inner = axes_[kInner].extent;
    if (inner >= builder_.lanes()) return false;
    if (width.stride > 1) return inner == 1 && width.stride <= kMaxLaneStride;
    return width.before > 0 || width.start(width.windows - 1) + width.span() > width.extent;
  }

  // Where a tile's data is between two passes.
  struct Intermediate {
    Region region;
    Extents size;
    Pitches pitches;
    int64_t offset = 0;
  };

  Intermediate scratch_after(const Intermediate& from, const Extents& size, int64_t overrun = 0) {
    const Region region = from.region == Region::ping ? Region::pong : Region::ping;
    builder_.reserve(region, checked_add(checked_volume(size), overrun));
    return {region, size, dense_pitches(size)};
  }

  Pass pass(const StageGroup& group, const Intermediate& from, const Intermediate& to,
            int64_t lane_stride = 1) {
    std::vector<Stencil> stencils(kDims);
    for (size_t dim = 0; dim < kDims; ++dim) {
      stencils[dim] = pass_through({from.size[dim], from.pitches[dim], to.pitches[dim]});
    }
    stencils[kOuter][0].dst = to.offset;
    for (const Stage& stage : group) {
      stencils[stage.dim] =
          stencil_of(stage, {from.size[stage.dim], from.pitches[stage.dim], to.pitches[stage.dim]});
    }
    const Regions regions{from.region, to.region};
    const Kernel chosen =
        scans(group) ? scan_kernel(context_.isa, pooling_.reduction, pooling_.dtype, regions)
                     : kernel(regions, lane_stride);
    return builder_.pass(chosen, regions, stencils, {lane_stride, 1});
  }

  // From the input straight to the output.
  Program lone_pass(const StageGroup& group, const Extents& input_size, const Axis& width) {
    const bool along_lanes = pads_rows(width) && width.stride <= kMaxInputStride;
    return {{pass(group, {Region::input, input_size, pooling_.x_pitches},
                  {Region::output, {}, pooling_.y_pitches}, along_lanes ? width.stride : 1)}};
  }

  Program program(const TileAxes& tile) {
    const StagePlanner stage_planner(tile, builder_.lanes(), pooling_.codes, code_pitches_);
    Intermediate current{Region::input, stage_planner.input_size(), pooling_.x_pitches};
    const Intermediate output{Region::output, {}, pooling_.y_pitches};
    const Axis& width = tile[kWidth].axis;
    const bool padded = pads_rows(width);
    const std::vector<StageGroup> groups = stage_planner.groups_through(padded ? kHeight : kWidth);
    const std::vector<Stage> row_stages =
        padded ? stage_planner.stages_of(kWidth, true) : std::vector<Stage>{};
    if (const std::optional<StageGroup> only = stage_planner.single_pass(groups, row_stages)) {
      return lone_pass(*only, current.size, width);
    }

    Program program;
    for (size_t i = 0; i + 1 < groups.size(); ++i) {
      const Intermediate next = scratch_after(current, size_after(current.size, groups[i]));
      program.passes.push_back(pass(groups[i], current, next));
      current = next;
    }
    if (padded) {
      add_padded_passes(program, groups.back(), row_stages, current, width, output);
    } else {
      program.passes.push_back(pass(groups.back(), current, output));
    }
    return program;
  }

  // The last vertical group, into padded rows, and then the stages of the width. Each stage but the
  // last takes all rows as one run; its results at the seams between rows are never used.
  void add_padded_passes(Program& program, const StageGroup& vertical, std::vector<Stage> stages,
                         const Intermediate& from, Axis width, const Intermediate& output) {
    if (stages.empty()) stages.push_back({kWidth, width.windows, 1, 0, {Tap{}}});
    int64_t before = 0;
    int64_t reach = 0;
    for (const Stage& stage : stages) {
      before += stage.before;
      reach += stage.taps.back().offset;
    }
    const int64_t left = std::max<int64_t>(before, 0);
    const int64_t needed = (width.windows - 1) * width.stride - before + reach + 1;
    Extents size = size_after(from.size, vertical);
    size[kWidth] = left + std::max(width.extent, needed);
    const int64_t overrun = reach * size[kInner];
    builder_.reserve(Region::padded, checked_add(checked_volume(size), overrun));
    program.pads_rows = size[kWidth] > width.extent;

    Intermediate current{Region::padded, size, dense_pitches(size), left * size[kInner]};
    program.passes.push_back(pass(vertical, from, current));
    for (Stage& stage : stages) {
      const bool last = &stage == &stages.back();
      stage.before = last ? before - left : 0;
      if (!last) stage.outputs = size[kWidth];
      const Intermediate next = last ? output : scratch_after(current, size, overrun);
      current.size[kWidth] += reach;
      program.passes.push_back(pass({stage}, current, next, stage.stride));
      current = next;
    }
  }

  const Pooling& pooling_;
  PlanContext context_;
  std::array<Axis, kDims> axes_;
  Extents code_pitches_{};  // from one tap's code to the next
  PlanBuilder builder_;
};

}  // namespace

TilePlan plan_pooling(const Pooling& pooling, const PlanContext& context) {
  return PoolingPlanner(pooling, context).plan();
}

TilePlan plan_search(const Pooling& pooling, const PlanContext& context) {
  return PoolingPlanner(pooling, context).plan_search();
}

}  // namespace poolfold::cpu
