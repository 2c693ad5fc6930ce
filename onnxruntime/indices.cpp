#include "indices.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>

#include "core/integer.hpp"

namespace poolfold::onnx {
namespace {

constexpr int64_t kIndicesPerRun = 32 << 10;

int64_t plane_size(const Shape& shape) {
  return std::accumulate(shape.begin() + 2, shape.end(), int64_t{1}, std::multiplies<>());
}

int64_t column_major_index(int64_t row_major, const Shape& x) {
  int64_t index = 0;
  for (size_t axis = x.size() - 1; axis > 2; --axis) {
    index = (index + row_major % x[axis]) * x[axis - 1];
    row_major /= x[axis];
  }
  return index + row_major;
}

struct Conversion {
  int64_t* indices;
  const Shape& x;
  bool column_major;
  int64_t windows;  // of one plane
  int64_t count;
  std::atomic<int64_t> next{0};

  void convert(int64_t begin, int64_t end) const {
    const int64_t pixels = plane_size(x);
    for (int64_t plane = begin / windows; begin < end; ++plane) {
      const int64_t offset = plane * pixels;
      for (const int64_t stop = std::min(end, (plane + 1) * windows); begin < stop; ++begin) {
        int64_t& index = indices[begin];
        if (index >= 0) index = offset + (column_major ? column_major_index(index, x) : index);
      }
    }
  }
};

void convert_runs(void* context, int /*task*/) noexcept {
  Conversion& work = *static_cast<Conversion*>(context);
  for (int64_t begin = 0; (begin = work.next.fetch_add(kIndicesPerRun)) < work.count;) {
    work.convert(begin, std::min(begin + kIndicesPerRun, work.count));
  }
}

}  // namespace

void to_onnx_indices(const View& indices, const Shape& x, bool column_major,
                     const Executor& executor) {
  const int64_t windows = plane_size(indices.shape);
  Conversion work{static_cast<int64_t*>(indices.data), x, column_major, windows,
                  x[0] * x[1] * windows};
  const int64_t runs = ceil_div(work.count, kIndicesPerRun);
  executor.parallel_for(static_cast<int>(std::min<int64_t>(runs, executor.num_threads())),
                        convert_runs, &work);
}

}  // namespace poolfold::onnx
