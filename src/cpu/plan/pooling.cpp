// Plans max pooling.
//
// The maximum is separable, so a window is reduced in stages: depth, then height, then width,
// which has the least data left by the time it needs shuffles. A long window first gets stages that
// each make every element the maximum of four times as many, so its cost grows as log(kernel).
// Stages of different axes share a pass where that saves work.
#include <algorithm>

#include "cpu/plan/builder.hpp"
#include "cpu/plan/nest.hpp"
#include "cpu/plan/planners.hpp"

namespace poolfold::cpu {
namespace {

constexpr int64_t kRadix = 4;
// Costs are those of a tap.
constexpr double kStoreCost = 3;
constexpr double kSlidingLoadCost = 1.25;

// Output i is the maximum of the inputs at `i * stride - before + tap.offset`.
struct Stage {
  size_t dim;
  int64_t outputs;
  int64_t stride;
  int64_t before;
  std::vector<Tap> taps;
};

// Stages of different axes, in one pass.
using Step = std::vector<Stage>;

Extents after(Extents size, const Step& step) {
  for (const Stage& stage : step) size[stage.dim] = stage.outputs;
  return size;
}

Checked checked_volume(const Extents& size) {
  Checked product = 1;
  for (const int64_t extent : size) product = checked_mul(product, extent);
  return product;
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
    plan.scratch_has_codes = with_codes();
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
      Extents read{};
      Extents written{};
      for (size_t dim = 0; dim < kDims; ++dim) {
        read[dim] = elements_under(axes_[dim], tile[dim]);
        written[dim] = tile[dim];
      }
      TileLoad load{traffic_of(read, image_extents(pooling_.geometry), bytes),
                    traffic_of(written, pooled_extents(pooling_.geometry), bytes)};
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

  // How many vectors a row of outputs takes.
  double vectors(int64_t outputs, int64_t inner, bool strided) const {
    const int64_t lanes = builder_.lanes();
    return strided ? outputs * ceil_div(inner, lanes) : ceil_div(outputs * inner, lanes);
  }

  // Of one vector of an axis that has a pass to itself. Adjacent taps may slide from row to row,
  // though the search for codes still reads them all.
  double tap_cost(size_t dim, int64_t stride, int64_t outputs, int64_t taps, int64_t inner) const {
    if (stride > 1 || outputs < kBlock || (dim == kWidth && inner < builder_.lanes())) return taps;
    const double sliding = kSlidingLoadCost * sliding_loads(taps);
    return with_codes() ? (sliding + 2.0 * taps) / 3 : sliding;
  }

  double cost(const Step& step, const Extents& from) const {
    const Extents size = after(from, step);
    double taps = 1;
    for (const Stage& stage : step) taps *= stage.taps.size();
    if (const Stage& only = step.front();
        step.size() == 1 && only.taps.size() >= 3 && only.taps[1].offset == 1) {
      taps = tap_cost(only.dim, only.stride, only.outputs, only.taps.size(), size[kInner]);
    }
    const bool strided = step.back().dim == kWidth && step.back().stride > 1;
    return vectors(size[kWidth], size[kInner], strided) * size[kDepth] * size[kHeight] *
           (taps + kStoreCost);
  }

  // `padded` says that the width's stages read rows without edges.
  std::vector<Stage> stages_of(size_t dim, const Axis& axis, int64_t inner, bool padded) const {
    // Taps that are padding in every window are left out.
    const int64_t first = std::min(axis.real_taps(axis.windows - 1).begin, axis.kernel - 1);
    const int64_t length = std::max<int64_t>(axis.real_taps(0).end - first, 1);
    const auto tap = [&](int64_t place, int64_t skipped) {
      return Tap{place * axis.dilation, static_cast<int32_t>((place + skipped) * code_steps_[dim])};
    };
    const auto stage_cost = [&](int64_t outputs, int64_t stride) -> double {
      if (dim != kWidth) return outputs;
      return padded ? vectors(outputs * stride, inner, false) : vectors(outputs, inner, stride > 1);
    };

    std::vector<Stage> stages;
    int64_t extent = axis.extent;
    int64_t before = axis.before - first * axis.dilation;
    int64_t covered = 1;  // taps of the window that one element stands for
    for (; kRadix * covered <= length; covered *= kRadix) {
      const int64_t reach = (kRadix - 1) * covered * axis.dilation;
      const int64_t last =
          (axis.windows - 1) * axis.stride + (length - kRadix * covered) * axis.dilation;
      const Range places{std::max(-before, -reach), std::min(extent, last - before + 1)};
      const auto loads = [&](int64_t stride, int64_t outputs, int64_t taps) -> double {
        const bool adjacent = covered * axis.dilation == 1;
        return adjacent ? tap_cost(dim, stride, outputs, taps, inner) : taps;
      };
      const double added = loads(1, places.size(), kRadix) + kStoreCost;
      const double saved = loads(axis.stride, axis.windows, ceil_div(length, covered)) -
                           ceil_div(length, kRadix * covered);
      if (places.empty() ||
          stage_cost(places.size(), 1) * added >= stage_cost(axis.windows, axis.stride) * saved) {
        break;
      }
      Stage& stage = stages.emplace_back(Stage{dim, places.size(), 1, -places.begin, {}});
      for (int64_t i = 0; i < kRadix; ++i) stage.taps.push_back(tap(i * covered, 0));
      extent = places.size();
      before += places.begin;
    }
    Stage final{dim, axis.windows, axis.stride, before, {}};
    for (int64_t place = 0; place < length; place += covered) {
      final.taps.push_back(tap(std::min(place, length - covered), first));
    }
    const bool idle = axis.kernel == 1 && axis.stride == 1 && before == 0 && extent == axis.windows;
    if (!idle) stages.push_back(std::move(final));
    return stages;
  }

  std::vector<Step> fuse(const std::vector<Stage>& stages, Extents size) const {
    std::vector<Step> steps(1);
    for (const Stage& stage : stages) {
      Step& last = steps.back();
      Step joint = last;
      joint.push_back(stage);
      const Extents between = after(size, last);
      if (last.empty() || (last.back().dim != stage.dim &&
                           cost(joint, size) <= cost(last, size) + cost({stage}, between))) {
        last = std::move(joint);
      } else {
        size = between;
        steps.push_back({stage});
      }
    }
    return steps;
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
    for (const auto& [dim, outputs, stride, before, taps] : step) {
      std::vector<LiveTap> live;
      for (const Tap& tap : taps) {
        const Axis alone{from.size[dim], 1, stride, 1, before - tap.offset, outputs};
        live.push_back({{alone.start(0) * from.pitches[dim], tap.code}, alone.real_windows(0)});
      }
      filters[dim].clear();
      add_loop(filters[dim], {outputs, stride * from.pitches[dim], to.pitches[dim]}, 0, live);
    }
    const Ends ends{from.region == Region::input, to.region == Region::output};
    return builder_.pass(kernel(ends, lane_stride), from.region, to.region, filters,
                         {1, lane_stride, 1});
  }

  Program program(const Parts& parts) {
    Place place{Region::input, {}, pooling_.x_pitches};
    for (size_t dim = 0; dim < kDims; ++dim) place.size[dim] = parts[dim].axis.extent;
    const Place output{Region::output, {}, pooling_.y_pitches};
    const int64_t inner = place.size[kInner];
    const bool padded = pads_rows(parts[kWidth].axis);
    std::vector<Stage> stages;
    for (size_t dim = kDepth; dim <= (padded ? kHeight : kWidth); ++dim) {
      for (Stage& stage : stages_of(dim, parts[dim].axis, inner, false))
        stages.push_back(std::move(stage));
    }

    Program program;
    const std::vector<Step> steps = fuse(stages, place.size);
    for (size_t i = 0; i + 1 < steps.size(); ++i) {
      const Place next = scratch_after(place, after(place.size, steps[i]));
      program.passes.push_back(pass(steps[i], place, next));
      place = next;
    }
    if (padded) {
      add_padded_passes(program, steps.back(), place, parts[kWidth].axis, output);
    } else {
      program.passes.push_back(pass(steps.back(), place, output));
    }
    return program;
  }

  // The last vertical step, into padded rows, and then the stages of the width. Those before the
  // last take all rows as one run; what they make of the seams is never used.
  void add_padded_passes(Program& program, const Step& vertical, const Place& from, Axis width,
                         const Place& output) {
    std::vector<Stage> stages = stages_of(kWidth, width, from.size[kInner], true);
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
