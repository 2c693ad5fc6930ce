#include "core/strided.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/strided_copy.hpp"

namespace poolfold {
namespace {

// Calls `f(axis, stride)` for each axis of a dense tensor.
template <class F>
void for_each_dense_stride(const Shape& shape, Layout layout, F f) {
  const size_t last = shape.size() - 1;
  int64_t step = 1;
  for (size_t place = shape.size(); place-- > 0;) {
    size_t axis = place;
    if (place > 0 && layout.shapes_last != layout.memory_last) {
      axis = layout.memory_last ? (place == last ? 1 : place + 1) : (place == 1 ? last : place - 1);
    }
    f(axis, step);
    step *= std::max<int64_t>(shape[axis], 1);
  }
}

// Whether the channels lie closer together than the elements of a row, where a pooling has both.
std::optional<bool> has_closer_channels(ViewRef view, bool shapes_last) {
  const size_t last = view.shape.size() - 1;
  const size_t channels = shapes_last ? last : 1;
  const size_t width = shapes_last ? last - 1 : last;
  if (view.shape[channels] == 1 || view.shape[width] == 1) return std::nullopt;
  if (view.strides.empty()) return shapes_last;
  if (view.strides[channels] == 0 || view.strides[width] == 0) return std::nullopt;
  return std::abs(view.strides[channels]) < std::abs(view.strides[width]);
}

}  // namespace

Strides dense_strides(const Shape& shape, Layout layout) {
  Strides strides(shape.size());
  for_each_dense_stride(shape, layout, [&](size_t axis, int64_t step) { strides[axis] = step; });
  return strides;
}

bool is_dense(ViewRef view, Layout layout) {
  const Shape& shape = view.shape;
  if (view.strides.empty() && layout.shapes_last == layout.memory_last) return true;
  if (view.strides.empty()) {
    // Moving the channel axis moves nothing if it, or all that it passes, has one element.
    const int64_t channels = layout.shapes_last ? shape.back() : shape[1];
    return channels == 1 || shape[0] * channels == element_count(shape) ||
           element_count(shape) == 0;
  }
  bool dense = true;
  for_each_dense_stride(shape, layout, [&](size_t axis, int64_t step) {
    dense = dense && (shape[axis] == 1 || view.strides[axis] == step);
  });
  return dense || element_count(shape) == 0;
}

bool is_usable_in_place(ViewRef view, Layout layout) {
  return (is_aligned(view.data, view.dtype) && is_dense(view, layout)) ||
         element_count(view.shape) == 0;
}

Layout cheapest_layout(bool shapes_last, const std::vector<ViewRef>& tensors) {
  constexpr double kTransposedCost = 4;
  const auto copied = [&](Layout layout) {
    double elements = 0;
    for (const ViewRef tensor : tensors) {
      if (is_usable_in_place(tensor, layout)) continue;
      const bool transposes = has_closer_channels(tensor, shapes_last) == !layout.memory_last;
      elements += element_count(tensor.shape) * (transposes ? kTransposedCost : 1);
    }
    return elements;
  };
  const Layout as_shaped{shapes_last, shapes_last};
  const Layout moved{shapes_last, !shapes_last};
  const double cost = copied(as_shaped);
  return cost > 0 && copied(moved) < cost ? moved : as_shaped;
}

void copy_elements(const ConstView& from, const View& to) {
  if (element_count(from.shape) == 0) return;
  const int64_t size = size_of(from.dtype);
  const Strides from_strides = strides_of(from);
  const Strides to_strides = strides_of(to);
  std::vector<CopyAxis> axes;
  for (size_t i = 0; i < from.shape.size(); ++i) {
    if (from.shape[i] == 1) continue;
    axes.push_back({from.shape[i], from_strides[i] * size, to_strides[i] * size});
  }
  const StridedCopy copy(std::move(axes), size);
  copy.run({0, copy.tiles()}, from.data, to.data);
}

}  // namespace poolfold
