// Fold and the gradient: both add terms into one box of the image at a time.
#include "cpu/scalar/boxes.hpp"
#include "cpu/scalar/scalar.hpp"

namespace poolfold::cpu::scalar {
namespace {

template <class T>
struct Sum {
  Wide<T> total;
  int64_t terms;
};

// `add_terms(box, add)` calls `add(pixel, term)` in the order of the sums, for at least the terms
// that land in the box.
template <class T, class AddTerms>
void accumulate(const Geometry& geometry, Reduce reduce, void* image, int64_t box_elements,
                const Executor& executor, AddTerms add_terms) {
  const Extents extents = image_extents(geometry);
  const Pitches pitches = dense_pitches(extents);
  const auto sum_box = [&](const Box& box, std::byte* scratch) {
    // A box is a contiguous stretch of the image.
    Index first{};
    Extents size{};
    for (size_t dim = 0; dim < kDims; ++dim) {
      first[dim] = box[dim].begin;
      size[dim] = box[dim].size();
    }
    const int64_t begin = offset_of(first, pitches);
    auto* const sums = reinterpret_cast<Sum<T>*>(scratch);
    std::fill_n(sums, volume(size), Sum<T>{});
    add_terms(box, [&](const Index& pixel, T term) {
      for (size_t dim = kDepth; dim <= kWidth; ++dim) {
        if (!box[dim].contains(pixel[dim])) return;
      }
      Sum<T>& sum = sums[offset_of(pixel, pitches) - begin];
      sum.total += static_cast<Wide<T>>(term);
      ++sum.terms;
    });
    std::transform(sums, sums + volume(size), static_cast<T*>(image) + begin, [&](Sum<T> sum) {
      const bool divide = reduce == Reduce::mean && sum.terms > 1;
      return static_cast<T>(divide ? sum.total / static_cast<Wide<T>>(sum.terms) : sum.total);
    });
  };
  share_boxes(executor, extents, 1, sizeof(Sum<T>), sum_box, box_elements);
}

// A box looks at every window that reaches into it, so it is made as large as one.
int64_t elements_in_a_span(const Geometry& geometry) {
  const Pitches pitches = dense_pitches(image_extents(geometry));
  int64_t elements = 0;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const Axis& axis = geometry.axes[dim - 1];
    if (axis.stride < axis.span())
      elements += (std::min(axis.span(), axis.extent) - 1) * pitches[dim];
  }
  return elements;
}

// Taps and windows play the same part in a position, so they can trade places.
Axis with_taps_as_windows(const Axis& axis) {
  return {axis.extent, axis.windows, axis.dilation, axis.stride, axis.before, axis.kernel};
}

// The part of an axis that holds these elements.
Axis restricted(Axis axis, Range elements) {
  axis.before += elements.begin;
  axis.extent = elements.size();
  return axis;
}

}  // namespace

void max_pool_grad_from_argmax(const Geometry& geometry, DType dtype, const void* grad,
                               const void* argmax, void* dx, const Executor& executor) {
  const Axes& axes = geometry.axes;
  const Pitches pitches = dense_pitches(pooled_extents(geometry));
  const int64_t code_bytes = size_of(geometry.argmax_dtype());
  const bool codes_are_indices = code_bytes == 8;
  const Range valid_codes{0, codes_are_indices ? geometry.pixels() : geometry.taps()};
  const int64_t box_elements = std::max(kBoxElements, elements_in_a_span(geometry));
  const auto pixel_of = [&](Index place, int64_t code) {
    for (size_t dim = kWidth; dim >= kDepth; --dim) {
      const Axis& axis = axes[dim - 1];
      const int64_t count = codes_are_indices ? axis.extent : axis.kernel;
      const int64_t part = code % count;
      code /= count;
      // A last window may end beyond int64, where no box is.
      place[dim] = codes_are_indices
                       ? part
                       : checked_add(axis.start(place[dim]), part * axis.dilation).value_or(-1);
    }
    return place;
  };

  visit_float(dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    accumulate<T>(geometry, Reduce::sum, dx, box_elements, executor, [&](Box box, auto add) {
      for (size_t dim = kDepth; dim <= kWidth; ++dim)
        box[dim] = axes[dim - 1].windows_over(box[dim]);
      for_each_index(box, [&](const Index& window) {
        const int64_t at = offset_of(window, pitches);
        const int64_t code = read_code(argmax, code_bytes, at);
        if (valid_codes.contains(code))
          add(pixel_of(window, code), static_cast<const T*>(grad)[at]);
      });
    });
  });
}

void fold(const Geometry& geometry, DType dtype, Reduce reduce, const void* cols, void* image,
          const Executor& executor) {
  const Axes& axes = geometry.axes;
  const Pitches row_pitches = tap_pitches(geometry);
  const Pitches entry_pitches = window_pitches(geometry);
  const auto add_tap = [&](const auto* entries, const Box& box, const Index& tap, auto add) {
    Box windows = {Range{0, 1}, {}, {}, {}, Range{0, 1}};
    for (size_t dim = kDepth; dim <= kWidth; ++dim) {
      windows[dim] = restricted(axes[dim - 1], box[dim]).real_windows(tap[dim]);
    }
    for_each_index(windows, [&](const Index& window) {
      add(pixel_at(axes, window, tap),
          entries[offset_of(tap, row_pitches) + offset_of(window, entry_pitches)]);
    });
  };

  visit_float(dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    accumulate<T>(geometry, reduce, image, kBoxElements, executor, [&](const Box& box, auto add) {
      Box taps = box;
      for (size_t dim = kDepth; dim <= kWidth; ++dim) {
        taps[dim] = with_taps_as_windows(axes[dim - 1]).windows_over(box[dim]);
      }
      for_each_index(
          taps, [&](const Index& tap) { add_tap(static_cast<const T*>(cols), box, tap, add); });
    });
  });
}

}  // namespace poolfold::cpu::scalar
