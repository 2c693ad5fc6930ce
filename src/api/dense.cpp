#include "api/dense.hpp"

#include <cstdint>

namespace poolfold {
namespace {

bool usable_in_place(ViewRef view, Layout layout) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(view.data) % size_of(view.dtype) == 0;
  return (aligned && is_dense(view, layout)) || element_count(view.shape) == 0;
}

}  // namespace

Layout cheapest_layout(bool shapes_last, std::initializer_list<ViewRef> tensors) {
  const auto copied = [&](Layout layout) {
    double elements = 0;
    for (const ViewRef tensor : tensors) {
      if (!usable_in_place(tensor, layout)) elements += element_count(tensor.shape);
    }
    return elements;
  };
  const Layout as_shaped{shapes_last, shapes_last};
  const Layout moved{shapes_last, !shapes_last};
  const double cost = copied(as_shaped);
  return cost > 0 && copied(moved) < cost ? moved : as_shaped;
}

Dense::Dense(ViewRef view, Layout layout) : data_(const_cast<void*>(view.data)) {
  if (usable_in_place(view, layout)) return;
  storage_.emplace(checked_mul(element_count(view.shape), size_of(view.dtype)).value_or(kInt64Max));
  data_ = storage_->data();
  stand_in_ = View(data_, view.dtype, view.shape, dense_strides(view.shape, layout));
}

DenseInput::DenseInput(const ConstView& view, Layout layout) : Dense(view, layout) {
  if (storage_) copy_elements(view, stand_in_);
}

DenseOutput::DenseOutput(const View& view, Layout layout) : Dense(view, layout), view_(view) {}

void DenseOutput::deliver() const {
  if (storage_) copy_elements(stand_in_, view_);
}

}  // namespace poolfold
