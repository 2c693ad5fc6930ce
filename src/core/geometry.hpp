// A window resolved against a shape. Kernels trust it: no index that it yields overflows.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "core/integer.hpp"
#include "poolfold/view.hpp"

namespace poolfold {

enum class Spacing : std::uint8_t {
  even,      // a stride apart
  adaptive,  // window i of m over n elements is [floor(i n / m), ceil((i + 1) n / m))
};

// One spatial axis. Tap t of window o lies at `start(o) + t * dilation`; it is real if that is in
// [0, extent), and padding otherwise.
//
// On an adaptive axis `kernel` is the longest window, and the taps past a window's end are not
// real. Such an axis has no stride, dilation or pads, and only `start`, `real_taps`,
// `elements_of`, `padded_taps` and `windows_over`.
struct Axis {
  int64_t extent = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t windows = 1;
  int64_t after = 0;  // the trailing pad, without what ceil_mode adds past it
  Spacing spacing = Spacing::even;

  int64_t span() const { return dilation * (kernel - 1) + 1; }

  int64_t start(int64_t window) const {
    return spacing == Spacing::even ? window * stride - before : window * extent / windows;
  }

  Range real_taps(int64_t window) const {
    const int64_t first = start(window);
    if (spacing == Spacing::adaptive) return {0, ceil_div((window + 1) * extent, windows) - first};
    if (dilation == 1) return Range{-first, extent - first}.within(kernel);
    return Range{ceil_div(-first, dilation), ceil_div(extent - first, dilation)}.within(kernel);
  }

  // Of a window without gaps or padding.
  Range elements_of(int64_t window) const {
    const int64_t first = start(window);
    return {first, first + real_taps(window).size()};
  }

  // How many taps lie in the input or its pads. Only a window that ceil_mode adds has fewer than
  // all.
  int64_t padded_taps(int64_t window) const {
    if (spacing == Spacing::adaptive) return real_taps(window).size();
    return Range{0, ceil_div(extent + after - start(window), dilation)}.within(kernel).size();
  }

  // The windows in which this tap is real.
  Range real_windows(int64_t tap) const {
    const int64_t first = tap * dilation - before;
    return Range{ceil_div(-first, stride), ceil_div(extent - first, stride)}.within(windows);
  }

  // The windows whose span reaches into these elements.
  Range windows_over(Range elements) const {
    if (spacing == Spacing::adaptive) {
      return {elements.begin * windows / extent, ceil_div(elements.end * windows, extent)};
    }
    return Range{ceil_div(elements.begin + before - (span() - 1), stride),
                 ceil_div(elements.end + before, stride)}
        .within(windows);
  }

  // The taps that reach into the image in some window. They are windows in their turn: a
  // dilation apart, with a tap in each of this axis's windows.
  Range taps_over_all() const {
    return Axis{extent, windows, dilation, stride, before, kernel}.windows_over({0, extent});
  }

  // The same windows, over an image of only these elements.
  Axis part(Range elements) const {
    Axis axis = *this;
    axis.before += elements.begin;
    axis.extent = elements.size();
    return axis;
  }

  bool keeps_size() const { return stride == 1 && windows == extent; }

  // Whether each element is its own window.
  bool is_identity() const { return kernel == 1 && before == 0 && keeps_size(); }

  // Whether there is one window, whose taps are the elements.
  bool is_global() const {
    return windows == 1 && before == 0 && dilation == 1 && kernel == extent;
  }

  bool may_have_empty_windows() const {
    return (kernel > 1 && dilation > extent) || real_taps(0).empty() ||
           real_taps(windows - 1).empty();
  }

  // The real elements that these windows span.
  Range elements_under(Range some) const {
    if (some.empty()) return {};
    const int64_t end = checked_add(start(some.end - 1), span()).value_or(extent);
    return Range{start(some.begin), end}.within(extent);
  }

  // The binding does not compile once it misses a field.
  bool operator==(const Axis& other) const {
    const auto fields = [](const Axis& axis) {
      const auto& [a, b, c, d, e, f, g, h] = axis;
      return std::tie(a, b, c, d, e, f, g, h);
    };
    return fields(*this) == fields(other);
  }
};

// Depth, height and width. With fewer spatial axes, the leading ones have an extent of 1.
using Axes = std::array<Axis, 3>;

// Every layout is one view, [outer, D, H, W, inner].
struct Geometry {
  int64_t batch = 1;
  int64_t channels = 1;
  bool channels_last = false;
  size_t rank = 3;  // spatial axes in the caller's shapes
  Axes axes{};

  int64_t outer() const { return channels_last ? batch : batch * channels; }
  int64_t inner() const { return channels_last ? channels : 1; }

  // Counts for one channel of one batch entry. `taps` saturates, as pooling allows any kernel.
  int64_t pixels() const { return axes[0].extent * axes[1].extent * axes[2].extent; }
  int64_t windows() const { return axes[0].windows * axes[1].windows * axes[2].windows; }
  int64_t taps() const {
    return checked_mul(checked_mul(axes[0].kernel, axes[1].kernel), axes[2].kernel)
        .value_or(kInt64Max);
  }

  Shape image_shape() const { return shape_from(&Axis::extent); }
  Shape pooled_shape() const { return shape_from(&Axis::windows); }
  Shape columns_shape() const { return {batch, channels * taps(), windows()}; }

  // The narrowest type that numbers all taps and has its largest value left over for "none".
  DType argmax_dtype() const {
    const int64_t count = taps();
    if (count <= 0xff) return DType::uint8;
    if (count <= 0xffff) return DType::uint16;
    return count <= 0xffffffff ? DType::uint32 : DType::uint64;
  }

  bool is_global() const {
    return std::all_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.is_global(); });
  }

  bool is_evenly_spaced() const {
    return std::all_of(axes.begin(), axes.end(),
                       [](const Axis& axis) { return axis.spacing == Spacing::even; });
  }

  // The valid values of an argmax are those below this. The widest type holds indices.
  int64_t argmax_count() const { return argmax_dtype() == DType::uint64 ? pixels() : taps(); }

  auto fields() const {
    const auto& [a, b, c, d, e] = *this;
    return std::tie(a, b, c, d, e);
  }

 private:
  Shape shape_from(int64_t Axis::*size) const {
    Shape shape(rank + 2, channels);
    shape[0] = batch;
    for (size_t i = 0; i < rank; ++i) shape[i + (channels_last ? 1 : 2)] = axes[3 - rank + i].*size;
    return shape;
  }
};

}  // namespace poolfold
