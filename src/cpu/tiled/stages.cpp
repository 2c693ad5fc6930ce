// A window is pooled an axis at a time: depth, height, then width. Axes share a pass where that
// saves work, and stride-1 windows share loads from row to row. Long ones are scanned (van Herk,
// Gil and Werman), or take log(kernel) stages along the lanes and with codes. A window's code is
// the least among the elements that equal its winner, or the greatest among its NaNs, which no
// grouping changes.
#include "cpu/tiled/stages.hpp"

#include <algorithm>
#include <utility>

#include "cpu/tiled/nest.hpp"

namespace poolfold::cpu {
namespace {

constexpr int64_t kRadix = 4;
constexpr int64_t kShortestScan = 9;              // in strides
constexpr int64_t kLongestScannedAxis = 1 << 15;  // a scan lists each element twice

// Costs are in units of one tap in scratch.
constexpr double kStoreCost = 3;
constexpr double kSlidingLoadCost = 1.25;
constexpr double kScanTapCost = 2;
constexpr double kEdgeVectors = 2;  // what a column at the edge costs, as it takes partial vectors

// The cost of a tap in the input, which has no code to read.
double direct_tap_cost(Codes codes) {
  return codes == Codes::none ? 1.3 : codes == Codes::match ? 0.55 : 0.75;
}

// The method of van Herk, Gil and Werman. The pivot is the last element of a window. Each window
// that holds the pivot combines two scans that start there, one backward and one forward.
std::vector<Tap> scan_taps(const Axis& axis) {
  const auto elements = [&](int64_t window) { return axis.elements_under({window, window + 1}); };
  std::vector<Tap> taps;
  int32_t scan = 0;
  for (int64_t first = 0, end = 0; first < axis.windows; first = end, scan += 2) {
    const int64_t pivot = elements(first).end - 1;
    end = axis.windows_over({pivot, pivot + 1}).end;
    // Where an edge leaves a window no new element, the scan repeats one.
    for (int64_t window = end - 1, next = pivot; window >= first; --window) {
      const int64_t last = elements(window).begin;
      for (next = std::max(next, last); next >= last; --next)
        taps.push_back({next, 0, static_cast<int32_t>(window), scan});
    }
    for (int64_t window = first, next = pivot + 1; window < end; ++window) {
      const int64_t last = elements(window).end - 1;
      for (next = std::max(std::min(next, last), pivot + 1); next <= last; ++next)
        taps.push_back({next, 0, static_cast<int32_t>(window), scan + 1});
    }
  }
  return taps;
}

}  // namespace

Extents size_after(Extents size, const StageGroup& group) {
  for (const Stage& stage : group) size[stage.dim] = stage.outputs;
  return size;
}

StagePlanner::StagePlanner(const TileAxes& tile, int64_t lanes, Codes codes,
                           const Extents& code_pitches)
    : tile_(tile),
      lanes_(lanes),
      inner_(tile[kInner].axis.extent),
      codes_(codes),
      code_pitches_(code_pitches) {
  for (size_t dim = 0; dim < kDims; ++dim) input_size_[dim] = tile[dim].axis.extent;
}

// How many vectors a row of outputs takes.
double StagePlanner::vectors(int64_t outputs, int64_t stride) const {
  const bool one_run = stride == 1 || (inner_ == 1 && stride <= kMaxLaneStride);
  return one_run ? ceil_div(outputs * inner_, lanes_) : outputs * ceil_div(inner_, lanes_);
}

// The taps' cost for one vector of an axis that has a pass to itself.
// Adjacent taps may slide from row to row, though the search for codes still reads them all.
double StagePlanner::tap_cost(size_t dim, int64_t stride, int64_t outputs, int64_t taps,
                              int64_t spacing) const {
  const bool along_lanes = dim == kWidth && inner_ < lanes_;
  if (taps < 3 || spacing > 1 || stride > 1 || outputs < kBlock || along_lanes) return taps;
  const double sliding = kSlidingLoadCost * sliding_loads(taps);
  return codes_ != Codes::none ? (sliding + 2.0 * taps) / 3 : sliding;
}

double StagePlanner::cost(const StageGroup& group, const Extents& from) const {
  const Extents size = size_after(from, group);
  const double rows = 1.0 * size[kDepth] * size[kHeight];
  if (group.empty()) return vectors(size[kWidth], 1) * rows * (1 + kStoreCost);
  const Stage& last = group.back();
  double taps = 1;
  for (const Stage& stage : group) taps *= stage.taps.size();
  if (last.scans) {
    taps *= kScanTapCost / last.outputs;
  } else if (group.size() == 1 && taps > 1) {
    taps = tap_cost(last.dim, last.stride, last.outputs, last.taps.size(), last.taps[1].offset);
  }
  const int64_t stride = last.dim == kWidth ? last.stride : 1;
  return vectors(size[kWidth], stride) * rows * (taps + kStoreCost);
}

bool StagePlanner::is_worth_scanning(size_t dim) const {
  const Axis& axis = tile_[dim].axis;
  if (codes_ != Codes::none || axis.dilation > 1 || axis.extent > kLongestScannedAxis) return false;
  if (std::min(axis.kernel, axis.extent) < kShortestScan * axis.stride) return false;
  if (axis.real_taps(0).empty() || axis.real_taps(axis.windows - 1).empty()) return false;
  // A scan has to fill its lanes and its blocks from the other axes.
  const int64_t run = dense_pitches(input_size_)[dim];
  int64_t side_by_side = ceil_div(run, lanes_);
  for (size_t outer = 0; outer < dim; ++outer)
    side_by_side = std::max(side_by_side, tile_[outer].axis.windows);
  return run >= lanes_ && side_by_side >= kBlock - 1;
}

std::vector<Stage> StagePlanner::stages_of(size_t dim, bool padded) const {
  const Axis& axis = tile_[dim].axis;
  if (is_worth_scanning(dim)) {
    return {{dim, axis.windows, axis.stride, axis.before, scan_taps(axis), true}};
  }
  // Taps that are padding in every window are left out.
  const int64_t first = std::min(axis.real_taps(axis.windows - 1).begin, axis.kernel - 1);
  const int64_t length = std::max<int64_t>(axis.real_taps(0).end - first, 1);
  const auto tap = [&](int64_t tap_number, int64_t skipped) {
    return Tap{tap_number * axis.dilation,
               static_cast<int32_t>((tap_number + skipped) * code_pitches_[dim])};
  };
  const auto stage_cost = [&](int64_t outputs, int64_t stride, int64_t taps, int64_t covered) {
    const double count = dim != kWidth ? outputs
                         : padded      ? vectors(outputs * stride, 1)
                                       : vectors(outputs, stride);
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
    const Range outputs{std::max(-before, -reach), std::min(extent, last - before + 1)};
    const double saved = final_cost(covered) - final_cost(kRadix * covered);
    if (outputs.empty() || stage_cost(outputs.size(), 1, kRadix, covered) >= saved) break;
    Stage& stage = stages.emplace_back(Stage{dim, outputs.size(), 1, -outputs.begin, {}});
    for (int64_t i = 0; i < kRadix; ++i) stage.taps.push_back(tap(i * covered, 0));
    extent = outputs.size();
    before += outputs.begin;
  }
  Stage final{dim, axis.windows, axis.stride, before, {}};
  for (int64_t tap_number = 0; tap_number < length; tap_number += covered) {
    final.taps.push_back(tap(std::min(tap_number, length - covered), first));
  }
  const bool idle = axis.kernel == 1 && axis.stride == 1 && before == 0 && extent == axis.windows;
  if (!idle) stages.push_back(std::move(final));
  return stages;
}

std::vector<StageGroup> StagePlanner::groups_through(size_t last_dim) const {
  std::vector<Stage> stages;
  for (size_t dim = kDepth; dim <= last_dim; ++dim) {
    for (Stage& stage : stages_of(dim, false)) stages.push_back(std::move(stage));
  }
  Extents size = input_size_;
  std::vector<StageGroup> groups(1);
  for (const Stage& stage : stages) {
    StageGroup& last = groups.back();
    StageGroup joint = last;
    joint.push_back(stage);
    const Extents between = size_after(size, last);
    if (last.empty() || (last.back().dim != stage.dim && !scans(last) && !stage.scans &&
                         cost(joint, size) <= cost(last, size) + cost({stage}, between))) {
      last = std::move(joint);
    } else {
      size = between;
      groups.push_back({stage});
    }
  }
  if (last_dim == kWidth && scans(groups.back())) groups.emplace_back();  // Scans end in scratch.
  return groups;
}

std::optional<StageGroup> StagePlanner::single_pass(std::vector<StageGroup> groups,
                                                    const std::vector<Stage>& stages) const {
  const Axis& width = tile_[kWidth].axis;
  if (inner_ == 1 && width.stride > kMaxInputStride && width.stride <= kMaxLaneStride) return {};
  for (const Stage& stage : stages) groups.push_back({stage});
  Extents size = input_size_;
  double staged = 0;
  for (const StageGroup& group : groups) {
    staged += cost(group, size);
    size = size_after(size, group);
  }
  const int64_t inside =
      std::max<int64_t>(0, width.real_windows(width.kernel - 1).end - width.real_windows(0).begin);
  const double edge = inner_ < lanes_ ? kEdgeVectors : vectors(1, 1);
  const double row = vectors(inside, width.stride) + (width.windows - inside) * edge;
  const double taps = 1.0 * tile_[kDepth].axis.kernel * tile_[kHeight].axis.kernel * width.kernel;
  const double direct =
      row * size[kDepth] * size[kHeight] * (direct_tap_cost(codes_) * taps + kStoreCost);
  if (direct >= staged) return {};
  return whole_window();
}

StageGroup StagePlanner::whole_window() const {
  StageGroup group;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const Axis& axis = tile_[dim].axis;
    Stage& stage = group.emplace_back(Stage{dim, axis.windows, axis.stride, axis.before, {}});
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      stage.taps.push_back({tap * axis.dilation, static_cast<int32_t>(tap * code_pitches_[dim])});
    }
  }
  return group;
}

}  // namespace poolfold::cpu
