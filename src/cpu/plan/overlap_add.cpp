// Plans fold and the gathering gradient, in both of which each pixel sums one term from each window
// that covers it.
//
// Pixels whose index is the same modulo the stride, a phase, meet the same taps in consecutive
// windows. So each phase is a stride-1 filter over contiguous memory, and every sum is finished in
// a register. Where the lanes run along a strided width, phases go to scratch and are then woven.
#include <algorithm>
#include <numeric>

#include "cpu/plan/builder.hpp"
#include "cpu/plan/planners.hpp"

namespace poolfold::cpu {
namespace {

// Where the term for one tap of one window is.
struct Terms {
  bool gradient;
  Pitches per_window;
  Pitches per_tap{};     // in the gradient, all taps of a window share its one value
  Extents code_steps{};  // and its code says which of them gets it
};

// How many taps apart those of one phase are.
int64_t period_of(const Axis& axis) { return axis.stride / std::gcd(axis.stride, axis.dilation); }

Filter phase_filter(const Part& part, const Terms& terms, size_t dim, int64_t step_pitch,
                    int64_t phase_pitch, int64_t first_dst) {
  const Axis& axis = part.axis;
  const int64_t period = period_of(axis);
  Filter filter;
  for (int64_t phase = part.phases.begin; phase < part.phases.end; ++phase) {
    std::vector<LiveTap> live;
    for (int64_t tap = 0; tap < axis.kernel; tap += live.empty() ? 1 : period) {
      const int64_t distance = phase + axis.before - tap * axis.dilation;
      if (distance % axis.stride != 0) continue;
      const int64_t window = distance / axis.stride;
      live.push_back({{window * terms.per_window[dim] + tap * terms.per_tap[dim],
                       static_cast<int32_t>(tap * terms.code_steps[dim])},
                      {-window, axis.windows - window}});
    }
    // Fold sums in the order of taps, and the gradient in that of windows.
    if (terms.gradient) std::reverse(live.begin(), live.end());
    const Loop steps{ceil_div(axis.extent - phase, axis.stride), terms.per_window[dim], step_pitch};
    add_loop(filter, steps, first_dst + (phase - part.phases.begin) * phase_pitch, live);
  }
  return filter;
}

class OverlapAddPlanner {
 public:
  OverlapAddPlanner(const Geometry& geometry, DType dtype, const Terms& terms, Options options,
                    Machine machine)
      : geometry_(geometry),
        dtype_(dtype),
        terms_(terms),
        machine_(machine),
        axes_(all_axes(geometry)),
        pitches_(dense_pitches(image_extents(geometry))),
        builder_(geometry, machine, sizes(options)) {
    for (const Axis& axis : geometry.axes) {
      // Each phase has two edge segments for each of its taps.
      const int64_t taps_per_phase = ceil_div(axis.kernel, period_of(axis));
      if (axis.kernel * std::max(taps_per_phase, phase_count(axis) / 16) > kMaxFilterWork)
        throw Declined{};
      if (phase_count(axis) > kMaxPhaseCount) throw Declined{};
    }
  }

  Plan plan() {
    const TileSize tile = choose_tile();
    Cuts cuts;
    for (size_t dim = 0; dim < kDims; ++dim) {
      cuts[dim] = cut_elements(axes_[dim], tile[2 * dim + 1], tile[2 * dim], pitches_[dim],
                               terms_.per_window[dim], terms_.per_tap[dim]);
    }
    return builder_.finish(std::move(cuts), nullptr, [&](const Parts& parts) {
      return weaves() ? woven_program(parts) : direct_program(parts);
    });
  }

 private:
  static constexpr int64_t kMaxPhaseCount = 1 << 13;
  static constexpr int64_t kMaxFilterWork = 1 << 22;

  Plan sizes(Options options) const {
    Plan plan;
    plan.options = options;
    plan.element_bytes = size_of(dtype_);
    plan.lane_bytes = number_lane_bytes(dtype_);
    plan.input_elements = geometry_.outer() * terms_.per_window[kOuter];
    plan.output_elements = volume(image_extents(geometry_));
    return plan;
  }

  bool weaves() const {
    return geometry_.inner() == 1 && axes_[kWidth].stride > 1 && builder_.lanes() > 1;
  }

  Kernel summing_kernel(bool to_caller) const {
    return terms_.gradient ? route_kernel(machine_.isa, dtype_, to_caller)
                           : sum_kernel(machine_.isa, dtype_, {true, to_caller});
  }

  // A tile's size is a number of phases and then a number of steps, for each dimension.
  TileSize choose_tile() const {
    const int64_t bytes = size_of(dtype_);
    std::vector<Divisible> dims;
    for (const Axis& axis : axes_) {
      // The phases of a gradient all read the same windows, so they stay together.
      dims.push_back({phase_count(axis), terms_.gradient ? phase_count(axis) : 1});
      dims.push_back({step_count(axis)});
    }
    if (!terms_.gradient) dims[2 * kWidth].granule = kMaxPhases;
    dims[2 * kWidth + 1].granule = ceil_div(builder_.lanes(), geometry_.inner());
    dims[2 * kInner + 1].granule = std::max(builder_.lanes(), kCacheLine / bytes);
    return cpu::choose_tile(dims, machine_.threads,
                            [&](const TileSize& tile) { return load(tile); });
  }

  TileLoad load(const TileSize& tile) const {
    const int64_t bytes = size_of(dtype_);
    Extents windows{};
    double taps = 1;
    TileLoad load{{}, {static_cast<double>(bytes), static_cast<double>(bytes)}};
    bool contiguous = true;
    for (size_t dim = kDims; dim-- > 0;) {
      const Axis& axis = axes_[dim];
      const int64_t phases = tile[2 * dim];
      const int64_t steps = tile[2 * dim + 1];
      // Each entry of fold's columns belongs to one pixel, so only the gradient has halos.
      const bool whole = steps == step_count(axis);
      windows[dim] = whole ? axis.windows : terms_.gradient ? windows_over(axis, steps) : steps;
      taps *= static_cast<double>(axis.kernel) * phases / phase_count(axis);
      load.dst.bytes *= phases * steps;
      if (contiguous) load.dst.run *= phases == phase_count(axis) ? phases * steps : phases;
      contiguous = contiguous && whole && phases == phase_count(axis);
    }
    load.src = traffic_of(windows, pooled_extents(geometry_), bytes);
    if (!terms_.gradient) load.src.bytes *= taps;
    load.cached_bytes = load.src.bytes + load.dst.bytes * (weaves() ? 2 : 1);
    return load;
  }

  Program direct_program(const Parts& parts) {
    std::vector<Filter> filters(kDims);
    for (size_t dim = 0; dim < kDims; ++dim) {
      const int64_t pitch = pitches_[dim];
      filters[dim] = phase_filter(parts[dim], terms_, dim, axes_[dim].stride * pitch, pitch,
                                  parts[dim].phases.begin * pitch);
    }
    return {{builder_.pass(summing_kernel(true), Region::input, Region::output, filters)}};
  }

  // Scratch holds the phases of the width outermost, and on the other axes steps within phases.
  Program woven_program(const Parts& parts) {
    std::vector<Filter> sums(kInner);
    std::vector<Filter> weaves(kInner);
    const Part& width = parts[kWidth];
    int64_t pitch = step_count(width.axis);
    for (size_t dim = kWidth; dim-- > 0;) {
      const auto& [axis, phases] = parts[dim];
      const int64_t phase_pitch = pitch * step_count(axis);
      sums[dim] = phase_filter(parts[dim], terms_, dim, pitch, phase_pitch, 0);
      for (int64_t phase = phases.begin; phase < phases.end; ++phase) {
        const Loop steps{ceil_div(axis.extent - phase, axis.stride), pitch,
                         axis.stride * pitches_[dim]};
        const LiveTap only{{(phase - phases.begin) * phase_pitch}, {0, steps.count}};
        add_loop(weaves[dim], steps, phase * pitches_[dim], {only});
      }
      pitch = phase_pitch * phases.size();
    }
    pitch = staggered(pitch, number_lane_bytes(dtype_));
    builder_.reserve(Region::ping, checked_mul(pitch, width.phases.size()));
    sums[kWidth] = phase_filter(width, terms_, kWidth, 1, pitch, 0);
    weaves[kWidth] = weave(width.axis.extent, width.axis.stride, width.phases, builder_.lanes(),
                           [&](int64_t phase) { return (phase - width.phases.begin) * pitch; });
    return {{builder_.pass(summing_kernel(false), Region::input, Region::ping, sums),
             builder_.pass(interleave_kernel(machine_.isa, dtype_), Region::ping, Region::output,
                           weaves, {1, 1, width.axis.stride})}};
  }

  const Geometry& geometry_;
  DType dtype_;
  Terms terms_;
  Machine machine_;
  std::array<Axis, kDims> axes_;
  Pitches pitches_;
  PlanBuilder builder_;
};

}  // namespace

Plan plan_fold(const Geometry& geometry, DType dtype, Reduce reduce, Machine machine) {
  const Terms terms{false, window_pitches(geometry), tap_pitches(geometry)};
  Options options;
  options.mean = reduce == Reduce::mean;
  return OverlapAddPlanner(geometry, dtype, terms, options, machine).plan();
}

Plan plan_gather(const Geometry& geometry, DType dtype, Machine machine) {
  if (geometry.argmax_dtype() != DType::uint8) throw Declined{};
  Terms terms{true, dense_pitches(pooled_extents(geometry))};
  const int64_t kernel_width = geometry.axes[2].kernel;
  terms.code_steps = {0, geometry.axes[1].kernel * kernel_width, kernel_width, 1, 0};
  Options options;
  options.code_bytes = 1;
  return OverlapAddPlanner(geometry, dtype, terms, options, machine).plan();
}

}  // namespace poolfold::cpu
