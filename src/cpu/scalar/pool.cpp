// Max pooling, one window at a time, or separably where windows are long and overlap.
#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/scalar/boxes.hpp"
#include "cpu/scalar/scalar.hpp"
#include "cpu/scalar/separable.hpp"

namespace poolfold::cpu::scalar {
namespace {

struct Tensors {
  const void* x;
  void* y;
  void* codes;
};

template <class T>
Wide<T> value_at(const void* tensor, int64_t offset) {
  return static_cast<Wide<T>>(static_cast<const T*>(tensor)[offset]);
}

// Whether an element takes the window from an earlier one.
template <class Value>
bool displaces(Value later, Value earlier) {
  return later > earlier || std::isnan(later);
}

Box real_taps_of(const Axes& axes, const Index& window) {
  Box taps = {Range{0, 1}, {}, {}, {}, Range{0, 1}};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) taps[dim] = axes[dim - 1].real_taps(window[dim]);
  return taps;
}

// From an offset in x, counted from the start of a plane.
Index pixel_of(const Pooling& pooling, int64_t offset) {
  Index pixel{};
  for (size_t dim = kDepth; dim <= kWidth; offset %= pooling.x_pitches[dim++]) {
    pixel[dim] = offset / pooling.x_pitches[dim];
  }
  return pixel;
}

bool holds(const Axes& axes, const Index& window, const Index& pixel) {
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const Axis& axis = axes[dim - 1];
    const int64_t distance = pixel[dim] - axis.start(window[dim]);
    if (distance < 0 || distance >= axis.span() || distance % axis.dilation != 0) return false;
  }
  return true;
}

int64_t most_real_taps(const Geometry& geometry) {
  int64_t taps = 1;
  for (const Axis& axis : geometry.axes) {
    taps *= std::min(axis.kernel, ceil_div(axis.extent, axis.dilation));
  }
  return taps;
}

int64_t code_of(const Pooling& pooling, const Index& window, int64_t winner) {
  if (winner == kNone) return kNone;
  const Index pixel = pixel_of(pooling, winner);
  int64_t code = 0;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const Axis& axis = pooling.geometry.axes[dim - 1];
    code = pooling.code_bytes() == 8
               ? code * axis.extent + pixel[dim]
               : code * axis.kernel + (pixel[dim] - axis.start(window[dim])) / axis.dilation;
  }
  return code;
}

// An empty x has windows of padding, but no planes, and its data may be null.
template <class T>
const T* plane_of(const Pooling& pooling, const Tensors& tensors, const Index& window) {
  if (pooling.geometry.pixels() == 0) return nullptr;
  return static_cast<const T*>(tensors.x) +
         offset_of({window[kOuter], 0, 0, 0, window[kInner]}, pooling.x_pitches);
}

template <class T>
void write_winner(const Pooling& pooling, const Tensors& tensors, const Index& window,
                  int64_t winner) {
  const int64_t at = offset_of(window, pooling.y_pitches);
  if (pooling.codes != Codes::match) {
    static_cast<T*>(tensors.y)[at] = winner == kNone
                                         ? static_cast<T>(lowest<T>())
                                         : plane_of<T>(pooling, tensors, window)[winner];
  }
  if (pooling.codes == Codes::none) return;
  write_code(code_of(pooling, window, winner), tensors.codes, pooling.code_bytes(), at);
}

// Returns how many elements it read.
template <class T>
int64_t pool_window(const Pooling& pooling, const Tensors& tensors, const Index& window) {
  const Axes& axes = pooling.geometry.axes;
  const bool match = pooling.codes == Codes::match;
  Wide<T> best = match ? value_at<T>(tensors.y, offset_of(window, pooling.y_pitches)) : 0;
  int64_t winner = kNone;
  int64_t reads = 0;
  if (!std::isnan(best)) {
    const T* const plane = plane_of<T>(pooling, tensors, window);
    const Index place = {0, window[kDepth], window[kHeight], window[kWidth], 0};
    for_each_index(real_taps_of(axes, window), [&](const Index& tap) {
      const int64_t offset = offset_of(pixel_at(axes, place, tap), pooling.x_pitches);
      const Wide<T> value = value_at<T>(plane, offset);
      ++reads;
      if (match ? winner == kNone && value == best : winner == kNone || displaces(value, best)) {
        best = value;
        winner = offset;
      }
    });
  }
  write_winner<T>(pooling, tensors, window, winner);
  return reads;
}

// A plane's elements by value, for a given y that is not its window's maximum. Sorted on first use.
template <class T>
class ValueIndex {
 public:
  ValueIndex(const Pooling& pooling, const T* plane, int64_t* room)
      : pooling_(pooling), plane_(plane), begin_(room) {}

  // The offsets of those that equal a number, in ascending order.
  std::pair<const int64_t*, const int64_t*> equal_to(Wide<T> number) {
    if (end_ == nullptr) sort();
    return {std::partition_point(begin_, end_, [&](int64_t at) { return value(at) < number; }),
            std::partition_point(begin_, end_, [&](int64_t at) { return value(at) <= number; })};
  }

 private:
  Wide<T> value(int64_t offset) const { return value_at<T>(plane_, offset); }

  void sort() {
    Extents size = image_extents(pooling_.geometry);
    size[kOuter] = size[kInner] = 1;
    end_ = begin_;
    for (int64_t i = 0; i < volume(size); ++i) {
      const int64_t offset = offset_of(index_at(i, size), pooling_.x_pitches);
      if (!std::isnan(value(offset))) *end_++ = offset;
    }
    std::sort(begin_, end_, [&](int64_t a, int64_t b) {
      return value(a) == value(b) ? a < b : value(a) < value(b);
    });
  }

  const Pooling& pooling_;
  const T* plane_;
  int64_t* begin_;
  int64_t* end_ = nullptr;
};

template <class T>
void pool_plane(const Pooling& pooling, const Tensors& tensors, const Index& first,
                int64_t* scratch) {
  const Better better = [](const void* plane, int64_t a, int64_t b) {
    const auto [earlier, later] = std::minmax(a, b);
    return displaces(value_at<T>(plane, later), value_at<T>(plane, earlier)) ? later : earlier;
  };
  const T* const plane = plane_of<T>(pooling, tensors, first);
  const int64_t* next = find_winners(pooling.geometry, pooling.x_pitches, plane, better, scratch);
  Box windows;
  for (size_t dim = 0; dim < kDims; ++dim) {
    const bool spatial = kDepth <= dim && dim <= kWidth;
    windows[dim] = {first[dim], spatial ? pooling.geometry.axes[dim - 1].windows : first[dim] + 1};
  }
  ValueIndex<T> index(pooling, plane, scratch + separable_scratch_elements(pooling.geometry));
  for_each_index(windows, [&](const Index& window) {
    int64_t winner = *next++;
    const bool match = pooling.codes == Codes::match && winner != kNone;
    const Wide<T> given = match ? value_at<T>(tensors.y, offset_of(window, pooling.y_pitches)) : 0;
    if (match && (std::isnan(given) || given > value_at<T>(plane, winner))) {
      winner = kNone;
    } else if (match && given != value_at<T>(plane, winner)) {
      const auto [begin, end] = index.equal_to(given);
      if (end - begin > most_real_taps(pooling.geometry)) {
        return void(pool_window<T>(pooling, tensors, window));
      }
      const int64_t* const found = std::find_if(begin, end, [&](int64_t offset) {
        return holds(pooling.geometry.axes, window, pixel_of(pooling, offset));
      });
      winner = found == end ? kNone : *found;
    }
    write_winner<T>(pooling, tensors, window, winner);
  });
}

auto window_pooler(DType dtype) {
  return visit(dtype, [](auto type) { return &pool_window<typename decltype(type)::type>; });
}

}  // namespace

int64_t affordable_reads(const Geometry& geometry) {
  constexpr int64_t kReadsPerElement = 256;
  const Checked elements =
      checked_add(volume(image_extents(geometry)), volume(pooled_extents(geometry)));
  return checked_mul(elements, kReadsPerElement).value_or(kInt64Max);
}

void max_pool(const Pooling& pooling, const void* x, void* y, void* codes,
              const Executor& executor) {
  const Geometry& geometry = pooling.geometry;
  const int64_t taps = most_real_taps(geometry);
  const Checked reads = checked_mul(volume(pooled_extents(geometry)), taps);
  if (reads.value_or(kInt64Max) > affordable_reads(geometry)) {
    return max_pool_separably(pooling, x, y, codes, executor);
  }
  const auto pool = window_pooler(pooling.dtype);
  share_boxes(executor, pooled_extents(geometry), taps + 1, 0, [&](const Box& box, std::byte*) {
    for_each_index(box, [&](const Index& window) { pool(pooling, {x, y, codes}, window); });
  });
}

void max_pool_separably(const Pooling& pooling, const void* x, void* y, void* codes,
                        const Executor& executor) {
  const Geometry& geometry = pooling.geometry;
  const auto pool =
      visit(pooling.dtype, [](auto type) { return &pool_plane<typename decltype(type)::type>; });
  const Extents planes = {geometry.outer(), 1, 1, 1, geometry.inner()};
  const int64_t scratch = separable_scratch_elements(geometry) +
                          (pooling.codes == Codes::match ? geometry.pixels() : 0);
  const Work work{volume(planes), affordable_reads(geometry), scratch * int64_t{sizeof(int64_t)}};
  share(executor, work, [&](Range some, Worker& worker) {
    for (int64_t plane = some.begin; plane < some.end; ++plane) {
      pool(pooling, {x, y, codes}, index_at(plane, planes),
           reinterpret_cast<int64_t*>(worker.scratch));
    }
  });
}

int64_t finish_codes(const Pooling& pooling, const Box& windows, const void* x, void* y,
                     void* codes, int64_t most_reads) {
  const auto pool = window_pooler(pooling.dtype);
  const int64_t bytes = pooling.code_bytes();
  int64_t reads = 0;
  for_each_index(windows, [&](const Index& window) {
    if (reads > most_reads) return;
    if (read_code(codes, bytes, offset_of(window, pooling.y_pitches)) != kNone) return;
    reads += pool(pooling, {x, y, codes}, window);
  });
  return reads;
}

}  // namespace poolfold::cpu::scalar
