// What the scalar loops share: work cut into boxes, and codes of any width.
#pragma once

#include <algorithm>

#include "core/dtype.hpp"
#include "cpu/box.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu::scalar {

inline constexpr int64_t kBoxElements = 8192;

// Calls `f(box, scratch)` on boxes of at most `room` elements that together cover the extents.
template <class F>
void share_boxes(const Executor& executor, const Extents& extents, int64_t steps_per_element,
                 int64_t scratch_per_element, const F& f, int64_t room = kBoxElements) {
  constexpr int64_t kCostPerStep = 16;
  Extents size{};
  Extents counts{};
  for (size_t dim = kDims; dim-- > 0; room /= size[dim]) {
    size[dim] = std::min(extents[dim], room);
    counts[dim] = ceil_div(extents[dim], size[dim]);
  }
  const Checked cost = checked_mul(checked_mul(volume(extents), steps_per_element), kCostPerStep);
  const Work work{volume(counts), cost.value_or(kInt64Max), volume(size) * scratch_per_element};
  share(executor, work, [&](Range items, Worker& worker) {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const Index index = index_at(item, counts);
      Box box;
      for (size_t dim = 0; dim < kDims; ++dim) {
        box[dim] = Range{index[dim] * size[dim], (index[dim] + 1) * size[dim]}.within(extents[dim]);
      }
      f(box, worker.scratch);
    }
  });
}

// Where a tap of a window lies. One of the two says which channel, and the other has 0 there.
inline Index pixel_at(const Axes& axes, const Index& window, const Index& tap) {
  Index pixel{window[kOuter] + tap[kOuter], 0, 0, 0, window[kInner] + tap[kInner]};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    pixel[dim] = axes[dim - 1].start(window[dim]) + tap[dim] * axes[dim - 1].dilation;
  }
  return pixel;
}

inline constexpr int64_t kNone = -1;

inline int64_t read_code(const void* codes, int64_t bytes, int64_t at) {
  return visit_bits(bytes, [&](auto bits) {
    using Code = typename decltype(bits)::type;
    const Code code = static_cast<const Code*>(codes)[at];
    return code == static_cast<Code>(kNone) ? kNone : static_cast<int64_t>(code);
  });
}

inline void write_code(int64_t code, void* codes, int64_t bytes, int64_t at) {
  visit_bits(bytes, [&](auto bits) {
    using Code = typename decltype(bits)::type;
    static_cast<Code*>(codes)[at] = static_cast<Code>(code);
  });
}

}  // namespace poolfold::cpu::scalar
