// How much memory the workloads, and views that are not dense, take besides their tensors.
#include <gtest/gtest.h>

#include <functional>

#include "core/strided.hpp"
#include "support/averages.hpp"
#include "support/heap.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"
#include "workload_problem.hpp"

namespace reference {
namespace {

int64_t peak_of(const bench::Workload& row, const Problem& p) {
  const std::string& op = row.op;
  const Guarded image(p.dtype, p.image_shape());
  const Guarded other(p.dtype, row.pools() ? p.pooled_shape() : p.columns_shape());
  const Guarded dx(p.dtype, op == "max_pool_grad" ? p.image_shape() : Shape{0});
  const auto &x = image.view(), &y = other.view();
  const int64_t before = heap::peak_bytes = heap::live_bytes.load();
  if (op == "max_pool") poolfold::max_pool(x, p.window(), y);
  if (op == "max_pool_grad") poolfold::max_pool_grad(x, y, y, p.window(), dx.view());
  if (op == "fold") poolfold::fold(y, p.output_size(), p.window(), x);
  if (op == "unfold") poolfold::unfold(x, p.window(), y);
  return heap::peak_bytes - before;
}

TEST(Scratch, IsWithinFourMebibytesAThreadOnEveryWorkload) {
  constexpr int kThreads = 2;
  poolfold::set_num_threads(kThreads);
  int64_t largest = 0;
  for (const char* table : {"/workloads.csv", "/more_workloads.csv"}) {
    for (const bench::Workload& row :
         bench::read_workloads(POOLFOLD_BENCH_DIR + std::string(table))) {
      for (const bool last : {false, true}) {
        if (last && !row.pools()) continue;
        const int64_t bytes = peak_of(row, bench::problem_of(row, DType::float32, last));
        EXPECT_LE(bytes, kThreads * (4 << 20)) << row.name;
        largest = std::max(largest, bytes);
      }
    }
  }
  EXPECT_GT(largest, 0) << "the library no longer allocates where this test looks";
  RecordProperty("most_bytes", std::to_string(largest));
}

TEST(Scratch, OfAveragesAndAdaptiveWindowsIsWithinFourMebibytesAThread) {
  constexpr int kThreads = 2;
  poolfold::set_num_threads(kThreads);
  constexpr DType kHalf = DType::float16;
  const Slide side{1600, 3, 2, 1, 1, 1};
  const std::vector<Problem> problems = {
      {kHalf, 1, 1, {side, side}},
      {kHalf, 1, 1, {{1600, 1600, 1600}, {1600, 1600, 1600}}},
      {kHalf, 1, 1, {{2500000, 20, 16}}},
      {kHalf, 1, 1, {{2500000, 2500000, 2500000}}},
      {kHalf, 1, 50000, {{7, 7, 7}, {7, 7, 7}}, false, false, true}};
  for (const Problem& p : problems) {
    const Shape image = p.image_shape();
    const Guarded x(kHalf, image), y(kHalf, p.pooled_shape());
    const Adaptive uneven{kHalf,          1, p.channels, p.output_size(), Shape(p.slides.size(), 3),
                          p.channels_last};
    const Guarded few(kHalf, uneven.pooled_shape()), indices(DType::int64, uneven.pooled_shape());
    const std::function<void()> calls[] = {
        [&] { poolfold::avg_pool(x.view(), p.window(), y.view()); },
        [&] { poolfold::avg_pool_grad(y.view(), image, p.window(), x.view()); },
        [&] { poolfold::adaptive_avg_pool(x.view(), uneven.output_size(), few.view()); },
        [&] { poolfold::adaptive_avg_pool_grad(few.view(), image, x.view(), p.channels_last); },
        [&] {
          poolfold::adaptive_max_pool_with_indices(x.view(), uneven.output_size(), few.view(),
                                                   indices.view());
        },
        [&] {
          poolfold::adaptive_max_pool_grad(few.view(), indices.view(), image, x.view(),
                                           p.channels_last);
        }};
    for (const auto& call : calls) {
      const int64_t before = heap::peak_bytes = heap::live_bytes.load();
      call();
      EXPECT_LE(heap::peak_bytes - before, kThreads * (4 << 20))
          << describe(p) << ", call " << &call - calls;
    }
  }
}

TEST(Scratch, OfOneGlobalMaximumIsWithinFourMebibytesAThread) {
  constexpr int kThreads = 2;
  poolfold::set_num_threads(kThreads);
  const Slide side{768, 768, 768};
  for (const DType dtype : {DType::uint8, DType::float16, DType::float32, DType::int64}) {
    for (const int64_t channels : {1, 4, 8, 16, 32}) {
      const Problem p{dtype, 1, channels, {side, side}, false, false, true};
      const Guarded x(dtype, p.image_shape()), y(dtype, p.pooled_shape());
      const Guarded indices(DType::int64, p.pooled_shape());
      const int64_t before = heap::peak_bytes = heap::live_bytes.load();
      poolfold::max_pool(x.view(), p.window(), y.view());
      poolfold::max_pool_with_indices(x.view(), p.window(), y.view(), indices.view());
      EXPECT_LE(heap::peak_bytes - before, kThreads * (4 << 20)) << describe(p);
    }
  }
}

// Each row of a tensor stops one element short of the next.
struct Cropped {
  Cropped(DType dtype, const Shape& shape) : storage(dtype, longer(shape)) {
    view = {storage.view().data, dtype, shape, poolfold::dense_strides(longer(shape))};
  }

  static Shape longer(Shape shape) {
    ++shape.back();
    return shape;
  }

  Guarded storage;
  poolfold::View view;
};

int64_t peak_on_cropped_views(const Problem& p) {
  const Cropped x(p.dtype, p.image_shape()), dx(p.dtype, p.image_shape());
  const Cropped y(p.dtype, p.pooled_shape()), indices(DType::int64, p.pooled_shape());
  const Cropped argmax(DType::uint8, p.pooled_shape()), cols(p.dtype, p.columns_shape());
  const poolfold::Window window = p.window();
  const int64_t before = heap::peak_bytes = heap::live_bytes.load();
  poolfold::max_pool_with_indices(x.view, window, y.view, indices.view);
  poolfold::max_pool_with_argmax(x.view, window, y.view, argmax.view);
  poolfold::max_pool_grad(x.view, y.view, y.view, window, dx.view);
  poolfold::max_pool_grad_from_argmax(y.view, argmax.view, p.image_shape(), window, dx.view);
  poolfold::avg_pool(x.view, window, y.view);
  poolfold::avg_pool_grad(y.view, p.image_shape(), window, dx.view);
  if (!p.channels_last) {
    poolfold::unfold(x.view, window, cols.view);
    poolfold::fold(cols.view, p.output_size(), window, dx.view);
  }
  return heap::peak_bytes - before;
}

TEST(Scratch, OfViewsThatAreNotDenseStaysAsItIsAtTenTimesTheSize) {
  constexpr int kThreads = 2;
  poolfold::set_num_threads(kThreads);
  for (const int64_t scale : {1, 10}) {
    const Slide side{100, 3, 2, 1, 1, 1};
    const std::vector<Problem> problems = {
        {DType::float32, 2 * scale, 32, {side, side}},
        {DType::float32, 1, 1, {{800 * scale, 3, 2, 1, 1, 1}, {800, 3, 2, 1, 1, 1}}},
        {DType::float32, 1, 1, {{640000 * scale, 4, 2}}},
        {DType::float32, 1, 16, {{4 * scale, 2, 2}, side, side}, false, false, true}};
    for (const Problem& problem : problems) {
      EXPECT_LE(peak_on_cropped_views(problem), kThreads * (4 << 20)) << describe(problem);
    }
  }
}

}  // namespace
}  // namespace reference
