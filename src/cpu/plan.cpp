#include "cpu/plan.hpp"

#include <algorithm>

namespace poolfold::cpu {

constexpr int64_t kMaxDistance = 1 << 20;

std::optional<Declined> check_vector_sizes(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  if (geometry.pixels() == 0 || geometry.windows() == 0)
    return Declined{"the image is empty or has no window"};
  if (bytes_moved(descriptor) > kInt64Max / (16 * kMaxDistance))
    return Declined{"a tensor is too large"};
  return std::nullopt;
}

std::optional<Declined> check_vector_geometry(const Descriptor& descriptor) {
  if (const auto declined = check_vector_sizes(descriptor)) return declined;
  const Geometry& geometry = descriptor.geometry;
  if (!geometry.is_evenly_spaced()) return kUnevenWindows;
  for (const Axis& axis : geometry.axes) {
    if (std::max({axis.stride, axis.span(), axis.before}) > kMaxDistance)
      return Declined{"a stride, span or pad is above 2^20"};
    if (axis.windows > (axis.extent + 2 * kMaxDistance) / axis.stride + 1)
      return Declined{"the windows reach over 2^20 past the image"};
  }
  return std::nullopt;
}

int64_t bytes_moved(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t per_window = descriptor.kind == Kind::pool_grad ? 3
                             : descriptor.is_pooling()          ? 1
                                                                : geometry.taps();
  const Checked elements = checked_add(volume(image_extents(geometry)),
                                       checked_mul(volume(pooled_extents(geometry)), per_window));
  return checked_mul(elements, size_of(descriptor.dtype)).value_or(kInt64Max);
}

int64_t bytes_written(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t per_window = descriptor.kind == Kind::unfold ? geometry.taps() : 1;
  const Checked elements = descriptor.writes_image()
                               ? volume(image_extents(geometry))
                               : checked_mul(volume(pooled_extents(geometry)), per_window);
  return checked_mul(elements, size_of(descriptor.dtype)).value_or(kInt64Max);
}

}  // namespace poolfold::cpu
