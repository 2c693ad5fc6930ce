#include "cpu/direct/blocks.hpp"

#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

FoldBlocks::FoldBlocks(const Descriptor& descriptor, const PlanContext& context)
    : geometry(descriptor.geometry),
      axes{SteppedAxis(geometry.axes[0]), SteppedAxis(geometry.axes[1]),
           SteppedAxis(geometry.axes[2])},
      mean(descriptor.reduction == Reduction::mean),
      prefetches(context.prefetches && context.residence != Residence::core),
      streams(context.streams),
      extents_{geometry.outer(), axes[0].phases(), axes[1].phases(), axes[2].phases(),
               axes[0].steps(),  axes[1].steps(),  axes[2].steps()},
      size_(extents_) {
  // A block and the next, which is prefetched, fit the second level of the cache. A whole plane may
  // be larger, as it is one stretch.
  constexpr int64_t kBlockBytes = 96 << 10, kPlaneBytes = 256 << 10;
  constexpr int64_t kFewestSteps = 64;
  const int64_t all_bytes = bytes_moved(descriptor), plane_bytes = all_bytes / geometry.outer() + 1;
  const int64_t most = std::min(std::max(kBlockBytes, plane_bytes <= kPlaneBytes ? plane_bytes : 0),
                                fair_share(descriptor, context, all_bytes));
  // A cut of the phases keeps the stretches whole, so it comes first, down to a line of pixels.
  const std::array<int64_t, 7> units = {1, 1, 1,           kCacheLine / size_of(descriptor.dtype),
                                        1, 1, kFewestSteps};
  const auto& [planes, depth_phases, height_phases, width_phases, d, h, w] = size_;
  auto bytes = static_cast<double>(all_bytes);
  for (size_t dim = 0; dim < size_.size(); ++dim) {
    const double each = bytes / extents_[dim];
    const int64_t columns = (kMostColumns / round_up(width_phases, 8)) & -kFewestSteps;
    const int64_t limits[] = {kInt64Max,
                              kMostRows,
                              kMostRows,
                              kMostPhases,
                              kMostRows / depth_phases,
                              kMostRows / height_phases,
                              columns};
    const int64_t limit = std::min(extents_[dim], limits[dim]);
    const auto fitting = static_cast<int64_t>(std::min<double>(most / each, limit));
    size_[dim] = std::min(limit, even_part(extents_[dim], fitting, units[dim]));
    bytes = each * size_[dim];
    count_ *= ceil_div(extents_[dim], size_[dim]);
  }
}

FoldBlock FoldBlocks::operator[](int64_t number) const {
  std::array<Range, 7> parts;
  for (size_t dim = parts.size(); dim-- > 0;) {
    const int64_t count = ceil_div(extents_[dim], size_[dim]), first = number % count * size_[dim];
    parts[dim] = Range{first, first + size_[dim]}.within(extents_[dim]);
    number /= count;
  }
  return {parts[0], {parts[1], parts[2], parts[3]}, {parts[4], parts[5], parts[6]}};
}

}  // namespace poolfold::cpu::direct
