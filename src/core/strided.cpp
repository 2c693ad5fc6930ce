#include "core/strided.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "core/dtype.hpp"

namespace poolfold {
namespace {

// One axis of a copy, with its steps in bytes.
struct CopyAxis {
  int64_t count, from, to;
};

// Outermost first in the destination, with neighbours merged where both sides are contiguous.
std::vector<CopyAxis> copy_axes(const ConstView& from, const View& to) {
  const int64_t size = size_of(from.dtype);
  const Strides from_strides = strides_of(from);
  const Strides to_strides = strides_of(to);
  std::vector<CopyAxis> axes;
  for (size_t i = 0; i < from.shape.size(); ++i) {
    if (from.shape[i] == 1) continue;
    axes.push_back({from.shape[i], from_strides[i] * size, to_strides[i] * size});
  }
  std::sort(axes.begin(), axes.end(),
            [](const CopyAxis& a, const CopyAxis& b) { return std::abs(a.to) > std::abs(b.to); });
  std::vector<CopyAxis> merged = {{1, size, size}};
  for (const CopyAxis& axis : axes) {
    CopyAxis& outer = merged.back();
    const bool joins = outer.count == 1 || (checked_mul(axis.count, axis.from) == outer.from &&
                                            checked_mul(axis.count, axis.to) == outer.to);
    if (joins) {
      outer = {outer.count * axis.count, axis.from, axis.to};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

template <int64_t kSize>
void copy_along(const CopyAxis* axis, const CopyAxis* last, const char* from, char* to) {
  const auto [count, from_step, to_step] = *axis;
  if (axis != last) {
    for (int64_t i = 0; i < count; ++i) {
      copy_along<kSize>(axis + 1, last, from + i * from_step, to + i * to_step);
    }
  } else if (from_step == kSize && to_step == kSize) {
    std::memcpy(to, from, count * kSize);
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kSize);
  }
}

}  // namespace

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Strides dense_strides(const Shape& shape) { return dense_strides(shape, 0, 0); }

Strides dense_strides(const Shape& shape, size_t from, size_t to) {
  Strides strides(shape.size());
  int64_t step = 1;
  for (size_t place = shape.size(); place-- > 0;) {
    size_t axis = place;
    if (place == to) {
      axis = from;
    } else if (from <= place && place < to) {
      axis = place + 1;
    } else if (to < place && place <= from) {
      axis = place - 1;
    }
    strides[axis] = step;
    step *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool same_strides(const Shape& shape, const Strides& a, const Strides& b) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && a[i] != b[i]) return false;
  }
  return true;
}

void copy_elements(const ConstView& from, const View& to) {
  if (element_count(from.shape) == 0) return;
  const std::vector<CopyAxis> axes = copy_axes(from, to);
  visit_bits(size_of(from.dtype), [&](auto bits) {
    copy_along<sizeof(typename decltype(bits)::type)>(&axes.front(), &axes.back(),
                                                      static_cast<const char*>(from.data),
                                                      static_cast<char*>(to.data));
  });
}

}  // namespace poolfold
