#include "cpu/plan/stages.hpp"

#include <algorithm>
#include <utility>

#include "cpu/plan/nest.hpp"

namespace poolfold::cpu {
namespace {

constexpr int64_t kRadix = 4;

// Costs are those of a tap.
constexpr double kStoreCost = 3;
constexpr double kSlidingLoadCost = 1.25;

}  // namespace

Extents after(Extents size, const Step& step) {
  for (const Stage& stage : step) size[stage.dim] = stage.outputs;
  return size;
}

// How many a row of outputs takes.
double Stager::vectors(int64_t outputs, bool strided) const {
  return strided ? outputs * ceil_div(inner, lanes) : ceil_div(outputs * inner, lanes);
}

// Of one vector of an axis that has a pass to itself. Adjacent taps may slide from row to row,
// though the search for codes still reads them all.
double Stager::tap_cost(size_t dim, int64_t stride, int64_t outputs, int64_t taps,
                        int64_t spacing) const {
  const bool along_lanes = dim == kWidth && inner < lanes;
  if (taps < 3 || spacing > 1 || stride > 1 || outputs < kBlock || along_lanes) return taps;
  const double sliding = kSlidingLoadCost * sliding_loads(taps);
  return with_codes ? (sliding + 2.0 * taps) / 3 : sliding;
}

double Stager::cost(const Step& step, const Extents& from) const {
  const Extents size = after(from, step);
  const Stage& last = step.back();
  double taps = 1;
  for (const Stage& stage : step) taps *= stage.taps.size();
  if (step.size() == 1 && taps > 1) {
    taps = tap_cost(last.dim, last.stride, last.outputs, last.taps.size(), last.taps[1].offset);
  }
  const bool strided = last.dim == kWidth && last.stride > 1;
  return vectors(size[kWidth], strided) * size[kDepth] * size[kHeight] * (taps + kStoreCost);
}

std::vector<Stage> Stager::stages_of(size_t dim, const Axis& axis, bool padded) const {
  // Taps that are padding in every window are left out.
  const int64_t first = std::min(axis.real_taps(axis.windows - 1).begin, axis.kernel - 1);
  const int64_t length = std::max<int64_t>(axis.real_taps(0).end - first, 1);
  const auto tap = [&](int64_t place, int64_t skipped) {
    return Tap{place * axis.dilation, static_cast<int32_t>((place + skipped) * code_steps[dim])};
  };
  const auto stage_cost = [&](int64_t outputs, int64_t stride, int64_t taps, int64_t covered) {
    const double count = dim != kWidth ? outputs
                         : padded      ? vectors(outputs * stride, false)
                                       : vectors(outputs, stride > 1);
    return count * (tap_cost(dim, stride, outputs, taps, covered * axis.dilation) + kStoreCost);
  };
  const auto final_cost = [&](int64_t covered) {
    return stage_cost(axis.windows, axis.stride, ceil_div(length, covered), covered);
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
    const double saved = final_cost(covered) - final_cost(kRadix * covered);
    if (places.empty() || stage_cost(places.size(), 1, kRadix, covered) >= saved) break;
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

std::vector<Step> Stager::fuse(const std::vector<Stage>& stages, Extents size) const {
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

}  // namespace poolfold::cpu
