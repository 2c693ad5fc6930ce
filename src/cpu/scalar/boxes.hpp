// What the scalar loops share: work cut into boxes.
#pragma once

#include <algorithm>

#include "cpu/plan.hpp"
#include "cpu/share_tiles.hpp"

namespace poolfold::cpu::scalar {

inline constexpr int64_t kBoxElements = 8192;

// Calls `f(box, scratch)` on boxes of at most `room` elements that together cover the extents.
template <class F>
void share_boxes(const Executor& executor, const Extents& extents, int64_t accesses_per_element,
                 int64_t scratch_per_element, const F& f, int64_t room = kBoxElements) {
  constexpr int64_t kCostPerAccess = 16;
  Extents size{};
  for (size_t dim = kDims; dim-- > 0; room /= size[dim]) size[dim] = std::min(extents[dim], room);
  const Checked cost =
      checked_mul(checked_mul(volume(extents), accesses_per_element), kCostPerAccess);
  share_tiles(executor, extents, size, cost.value_or(kInt64Max), volume(size) * scratch_per_element,
              f);
}

// A plan that needs no tables: it calls `run(descriptor, tensors, executor)`.
template <class Run>
Plan plan_of(const Descriptor& descriptor, Run run) {
  return {[=](const Pointers& tensors, const Executor& executor) {
    run(descriptor, tensors, executor);
  }};
}

}  // namespace poolfold::cpu::scalar
