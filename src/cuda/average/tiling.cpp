#include "cuda/average/tiling.hpp"

#include <algorithm>

#include "cuda/sizes.hpp"

namespace poolfold::cuda::average {
namespace {

constexpr int64_t kMostOutputValues = 16384;  // A tile of a gradient may have few sources.
constexpr int64_t kEnoughTiles = 512;         // to fill the largest GPUs
constexpr int64_t kLeastRunValues = 32;       // adjacent in memory

// Of finding a point and of moving one value to or from a tensor, and of one term of a sum.
constexpr double kPointCost = 80, kValueCost = 4, kTermCost = 8, kUntiledTermCost = 32;

}  // namespace

// Starts from whole planes, cuts them until a tile fits, and fills any room left with channels.
Tiling::Tiling(const Descriptor& descriptor, int outer_lanes, int inner_lanes, int64_t entry_bytes)
    : adjoint(is_adjoint(descriptor)),
      sums(axis_sums(descriptor.geometry.axes, adjoint)),
      lanes(outer_lanes * inner_lanes),
      terms_bytes(entry_bytes) {
  all_sources[kOuter] = all_outputs[kOuter] = descriptor.geometry.outer() / outer_lanes;
  all_sources[kInner] = all_outputs[kInner] = descriptor.geometry.inner() / inner_lanes;
  for (size_t axis = kDepth; axis <= kWidth; ++axis) {
    all_sources[axis] = sum(axis).sources();
    all_outputs[axis] = sum(axis).outputs();
    resize(axis, all_outputs[axis]);
    if (!sum(axis).axis().is_identity()) passes.push_back(axis);
  }
  if (passes.empty()) passes.push_back(kWidth);
  if (adjoint) std::reverse(passes.begin(), passes.end());
  resize(kOuter, 1);
  // Fewer channels waste memory traffic, but leave room for more outputs than halo.
  int64_t room = kMaxSharedBytes / sizeof(float) / 6;
  for (const AxisSum& one : sums) room /= std::max<int64_t>(one.most_sources(1), 1);
  resize(kInner, std::max<int64_t>(std::min<int64_t>(kLeastRunValues, room) / inner_lanes, 1));
  while (!fits()) {
    if (!shrink()) return;
  }
  widen(kInner);
  widen(kOuter);
}

// Tiles are all alike, so they are made no larger than their number needs.
void Tiling::resize(size_t axis, int64_t most_outputs) {
  outputs[axis] = ceil_div(all_outputs[axis], ceil_div(all_outputs[axis], most_outputs));
  sources[axis] = axis == kOuter || axis == kInner
                      ? outputs[axis]
                      : std::min(all_sources[axis], sum(axis).most_sources(outputs[axis]));
}

// Takes a quarter off the axis on which that wastes the least: on sources that two tiles stage, and
// on sectors of memory that a row fills only in part.
bool Tiling::shrink() {
  size_t best = kInner;
  double least_waste = 0;
  for (size_t axis = kDepth; axis <= kWidth; ++axis) {
    if (outputs[axis] == 1) continue;
    const double halo = 2 * sum(axis).most_sources(1) - sum(axis).most_sources(2);
    const double ragged = axis == kWidth && all_sources[kInner] == 1 ? 8 : 0.1;
    const double waste = (std::max(halo, 0.0) + ragged) / sources[axis];
    if (best != kInner && waste >= least_waste) continue;
    best = axis;
    least_waste = waste;
  }
  if (outputs[best] == 1) return false;
  resize(best, outputs[best] * 3 / 4);
  return true;
}

void Tiling::widen(size_t axis) {
  const int64_t table_bytes = table_entries() * terms_bytes;
  const int64_t most = std::min((kMaxSharedBytes - table_bytes) / (shared_bytes() - table_bytes),
                                kMostOutputValues / (volume(outputs) * lanes));
  const int64_t wanted =
      std::max(volume(tiles()) / kEnoughTiles,
               ceil_div(kBlockThreads, std::max(volume(sources), volume(outputs))));
  resize(axis, outputs[axis] * std::min(most, wanted));
}

Box Tiling::tiles() const {
  Box counts;
  std::transform(all_outputs.begin(), all_outputs.end(), outputs.begin(), counts.begin(), ceil_div);
  return counts;
}

int64_t Tiling::table_entries() const {
  int64_t entries = 0;
  for (const size_t axis : passes) entries += outputs[axis];
  return entries;
}

std::array<int64_t, 2> Tiling::buffer_points() const {
  std::array<int64_t, 2> points{};
  Box box = sources;
  for (size_t i = 0; i < passes.size(); ++i) {
    points[i % 2] = std::max(points[i % 2], volume(box));
    box[passes[i]] = outputs[passes[i]];
  }
  return points;
}

int64_t Tiling::shared_bytes() const {
  const auto [even, odd] = buffer_points();
  return table_entries() * terms_bytes + (even + odd) * lanes * int64_t{sizeof(float)};
}

// The outputs come first, as they bound the sizes between the passes.
bool Tiling::fits() const {
  return volume(outputs) * lanes <= kMostOutputValues && shared_bytes() <= kMaxSharedBytes;
}

double Tiling::cost() const {
  Box box = sources;
  double total = (volume(sources) + volume(outputs)) * (kPointCost + kValueCost * lanes);
  for (const size_t axis : passes) {
    box[axis] = outputs[axis];
    total += volume(box) * (kPointCost / 2 + sum(axis).most_terms() * (kTermCost + lanes));
  }
  return total * volume(tiles());
}

double Tiling::cost_without_tiles() const {
  double terms = 1;
  for (const AxisSum& one : sums) terms *= std::min(one.most_terms(), one.sources());
  return (4 * kPointCost + terms * kUntiledTermCost) * volume(all_outputs) * lanes;
}

}  // namespace poolfold::cuda::average
