// Unfold, one entry at a time.
#include "cpu/scalar/boxes.hpp"
#include "cpu/scalar/scalar.hpp"

namespace poolfold::cpu::scalar {

void unfold(const Geometry& geometry, DType dtype, const void* image, void* cols,
            const Executor& executor) {
  const Axes& axes = geometry.axes;
  const Pitches image_pitches = dense_pitches(image_extents(geometry));
  // Each row of the columns, a channel's tap, is one `outer` entry.
  Extents extents = pooled_extents(geometry);
  extents[kOuter] *= geometry.taps();
  const Pitches pitches = dense_pitches(extents);
  const Extents rows = tap_extents(geometry);

  visit_bits(size_of(dtype), [&](auto bits) {
    using T = typename decltype(bits)::type;
    share_boxes(executor, extents, 1, 0, [&](const Box& box, std::byte*) {
      Box windows = box;
      windows[kOuter] = {0, 1};
      for (int64_t i = box[kOuter].begin; i < box[kOuter].end; ++i) {
        const Index tap = index_at(i, rows);
        T* const entries = static_cast<T*>(cols) + i * pitches[kOuter];
        for_each_index(windows, [&](const Index& window) {
          const Index pixel = pixel_at(axes, window, tap);
          bool real = true;
          for (size_t dim = kDepth; dim <= kWidth; ++dim) {
            real = real && Range{0, axes[dim - 1].extent}.contains(pixel[dim]);
          }
          entries[offset_of(window, pitches)] =
              real ? static_cast<const T*>(image)[offset_of(pixel, image_pitches)] : T{0};
        });
      }
    });
  });
}

}  // namespace poolfold::cpu::scalar
