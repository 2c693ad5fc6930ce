#include "api/dense.hpp"

#include <cstdint>

#include "core/strided.hpp"

namespace poolfold {
namespace {

Strides wanted_strides(const Shape& shape, Layout layout) {
  const auto channel_axis = [&](bool last) { return last ? shape.size() - 1 : 1; };
  return dense_strides(shape, channel_axis(layout.shapes_last), channel_axis(layout.memory_last));
}

bool usable_in_place(const ConstView& view, Layout layout) {
  if (element_count(view.shape) == 0) return true;
  if (reinterpret_cast<std::uintptr_t>(view.data) % size_of(view.dtype) != 0) return false;
  if (view.strides.empty() && layout.shapes_last == layout.memory_last) return true;
  return same_strides(view.shape, strides_of(view), wanted_strides(view.shape, layout));
}

}  // namespace

Layout cheapest_layout(bool shapes_last, std::initializer_list<const ConstView*> tensors) {
  const auto copied = [&](Layout layout) {
    double elements = 0;
    for (const ConstView* tensor : tensors) {
      if (!usable_in_place(*tensor, layout)) elements += element_count(tensor->shape);
    }
    return elements;
  };
  const Layout as_shaped{shapes_last, shapes_last};
  const Layout moved{shapes_last, !shapes_last};
  const double cost = copied(as_shaped);
  return cost > 0 && copied(moved) < cost ? moved : as_shaped;
}

Dense::Dense(const ConstView& view, Layout layout) : data_(const_cast<void*>(view.data)) {
  if (usable_in_place(view, layout)) return;
  storage_.emplace(checked_mul(element_count(view.shape), size_of(view.dtype)).value_or(kInt64Max));
  data_ = storage_->data();
  stand_in_ = View(data_, view.dtype, view.shape, wanted_strides(view.shape, layout));
}

DenseInput::DenseInput(const ConstView& view, Layout layout) : Dense(view, layout) {
  if (storage_) copy_elements(view, stand_in_);
}

DenseOutput::DenseOutput(const View& view, Layout layout) : Dense(view, layout), view_(view) {}

void DenseOutput::deliver() const {
  if (storage_) copy_elements(stand_in_, view_);
}

}  // namespace poolfold
