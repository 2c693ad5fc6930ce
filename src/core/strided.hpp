// Strided memory: density, overlap and copies.
#pragma once

#include "core/integer.hpp"
#include "poolfold/view.hpp"

namespace poolfold {

// Either kind of view, without the copy of its lists that converting one to the other makes.
struct ViewRef {
  const void* data;
  DType dtype;
  const Shape& shape;
  const Strides& strides;

  template <class Void>
  ViewRef(const BasicView<Void>& view)
      : data(view.data), dtype(view.dtype), shape(view.shape), strides(view.strides) {}
};

// Whether the channel axis is the last or the second one, in a tensor's shape and in its memory.
// Where the two agree, the tensor is row-major and may have any rank.
struct Layout {
  bool shapes_last = false;
  bool memory_last = false;
};

inline constexpr Layout kChannelsInnermost{false, true};  // of an (N, C, *spatial) shape

inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Strides dense_strides(const Shape& shape, Layout layout = {});

inline Strides strides_of(ViewRef view) {
  return view.strides.empty() ? dense_strides(view.shape) : view.strides;
}

// The strides of axes with one element don't matter, and no stride of an empty view does.
bool is_dense(ViewRef view, Layout layout = {});

// Of an (N, C, *spatial) view: dense with C innermost, and not row-major as well.
inline bool has_channels_innermost(ViewRef view) {
  return !is_dense(view) && is_dense(view, kChannelsInnermost);
}

inline bool is_aligned(const void* data, DType dtype) {
  return reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0;
}

// Dense and aligned to its type, as the kernels take it.
bool is_usable_in_place(ViewRef view, Layout layout);

// The layout of a pooling in which the copies of these tensors cost least.
Layout cheapest_layout(bool shapes_last, const std::vector<ViewRef>& tensors);

// Exact, so that two slices of one buffer can be an input and an output. Strides so tangled that
// a bounded search can't decide count as overlapping.
bool overlap(ViewRef a, ViewRef b);
bool overlaps_itself(ViewRef view);

// Copies between views of one shape and type, with any strides and alignment.
void copy_elements(const ConstView& from, const View& to);

}  // namespace poolfold
