// Max pooling, one window at a time, or separably where windows are long and overlap.
#include <cmath>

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

// `winner` is an offset in x, from the start of the window's plane.
int64_t code_of(const Pooling& pooling, const Index& window, int64_t winner) {
  if (winner == kNone) return kNone;
  int64_t code = 0;
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    const Axis& axis = pooling.geometry.axes[dim - 1];
    const int64_t pixel = winner / pooling.x_pitches[dim];
    winner %= pooling.x_pitches[dim];
    code = pooling.code_bytes() == 8
               ? code * axis.extent + pixel
               : code * axis.kernel + (pixel - axis.start(window[dim])) / axis.dilation;
  }
  return code;
}

template <class T>
const T* plane_of(const Pooling& pooling, const Tensors& tensors, const Index& window) {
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
    const Index place = {0, window[kDepth], window[kHeight], window[kWidth], 0};
    for_each_index(real_taps_of(axes, window), [&](const Index& tap) {
      const int64_t offset = offset_of(pixel_at(axes, place, tap), pooling.x_pitches);
      const Wide<T> value = value_at<T>(plane_of<T>(pooling, tensors, window), offset);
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
  for_each_index(windows, [&](const Index& window) {
    int64_t winner = *next++;
    if (pooling.codes == Codes::match && winner != kNone) {
      const Wide<T> given = value_at<T>(tensors.y, offset_of(window, pooling.y_pitches));
      const Wide<T> largest = value_at<T>(plane, winner);
      if (given > largest) {
        winner = kNone;
      } else if (given != largest) {  // it may still equal another element
        return void(pool_window<T>(pooling, tensors, window));
      }
    }
    write_winner<T>(pooling, tensors, window, winner);
  });
}

auto window_pooler(DType dtype) {
  return visit(dtype, [](auto type) { return &pool_window<typename decltype(type)::type>; });
}

int64_t most_real_taps(const Geometry& geometry) {
  int64_t taps = 1;
  for (const Axis& axis : geometry.axes) {
    taps *= std::min(axis.kernel, ceil_div(axis.extent, axis.dilation));
  }
  return taps;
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
  const Work work{volume(planes), affordable_reads(geometry),
                  separable_scratch_elements(geometry) * int64_t{sizeof(int64_t)}};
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
