// Strided memory: density, overlap and copies.
#pragma once

#include "core/integer.hpp"
#include "poolfold/view.hpp"

namespace poolfold {

int64_t element_count(const Shape& shape);

Strides dense_strides(const Shape& shape);

// Dense strides for a tensor that keeps axis `from` of its shape in place `to` of its memory.
Strides dense_strides(const Shape& shape, size_t from, size_t to);

template <class Void>
Strides strides_of(const BasicView<Void>& view) {
  return view.strides.empty() ? dense_strides(view.shape) : view.strides;
}

// Whether the strides address the same elements. Those of axes with one element don't matter.
bool same_strides(const Shape& shape, const Strides& a, const Strides& b);

// Exact, so that two slices of one buffer can be an input and an output. Strides so tangled that
// a bounded search can't decide count as overlapping.
bool overlap(const ConstView& a, const ConstView& b);
bool overlaps_itself(const ConstView& view);

// Copies between views of one shape and type, with any strides and alignment.
void copy_elements(const ConstView& from, const View& to);

}  // namespace poolfold
