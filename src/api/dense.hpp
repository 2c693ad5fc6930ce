// From the caller's views to the dense, aligned memory that the kernels take.
#pragma once

#include <initializer_list>
#include <optional>

#include "core/geometry.hpp"
#include "core/strided.hpp"
#include "cpu/runtime/parallel.hpp"
#include "poolfold/view.hpp"

namespace poolfold {

// The layout in which the fewest of these tensors' elements need a copy.
Layout cheapest_layout(bool shapes_last, std::initializer_list<ViewRef> tensors);

// The same geometry, as its kernel sees it.
inline Geometry in_memory(Geometry geometry, Layout layout) {
  geometry.channels_last = layout.memory_last;
  return geometry;
}

// The view's own memory where that will do, and otherwise a stand-in.
class Dense {
 public:
  void* data() const { return data_; }

 protected:
  Dense(ViewRef view, Layout layout);

  void* data_;
  std::optional<cpu::Buffer> storage_;
  View stand_in_;
};

class DenseInput : public Dense {
 public:
  explicit DenseInput(const ConstView& view, Layout layout = {});
};

class DenseOutput : public Dense {
 public:
  explicit DenseOutput(const View& view, Layout layout = {});

  // Call it when the kernel has written all of `data()`.
  void deliver() const;

 private:
  const View& view_;
};

}  // namespace poolfold
