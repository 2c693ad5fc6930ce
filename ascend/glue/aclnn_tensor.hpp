// An aclTensor as a View, for the checks. Its address is compared and never followed.
#pragma once

#include <algorithm>

#include "core/strided.hpp"
#include "glue/cann_values.hpp"
#include "opdev/common_types.h"

namespace poolfold::ascend {

// How many elements the storage holds. A client need not say, and then any address will do.
inline int64_t capacity_of(const Checks& checks, const aclTensor& tensor) {
  const Shape storage = shape_from(tensor.GetStorageShape());
  checks.shape("the storage", storage);
  constexpr int64_t kAddressable = kInt64Max / 16;
  return storage.empty() ? kAddressable : std::min(element_count(storage), kAddressable);
}

inline View view_from(const Checks& checks, const char* argument, const aclTensor& tensor) {
  const auto& strides = tensor.GetViewStrides();
  View view(tensor.GetStorageAddr(), dtype_from(checks, argument, tensor.GetDataType()),
            shape_from(tensor.GetViewShape()), Strides(strides.begin(), strides.end()));
  checks.shape(argument, view.shape);
  if (view.data == nullptr || element_count(view.shape) == 0) return view;

  const int64_t offset = tensor.GetViewOffset();
  const Strides steps = strides_of(view);
  Checked lowest = offset;
  Checked highest = offset;
  for (size_t i = 0; i < std::min(steps.size(), view.shape.size()); ++i) {
    Checked& end = steps[i] < 0 ? lowest : highest;
    end = checked_add(end, checked_mul(steps[i], view.shape[i] - 1));
  }
  if (lowest.value_or(-1) < 0 || highest.value_or(kInt64Max) >= capacity_of(checks, tensor)) {
    checks.refuse(argument,
                  "a view of " + text(view.shape) + " by " + text(steps) + " from " + text(offset),
                  "one inside its storage of " + text(shape_from(tensor.GetStorageShape())));
  }
  view.data = static_cast<char*>(view.data) + offset * size_of(view.dtype);
  return view;
}

}  // namespace poolfold::ascend
