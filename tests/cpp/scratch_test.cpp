// How much memory the workloads take besides their tensors.
#include <gtest/gtest.h>

#include "support/heap.hpp"
#include "support/memory.hpp"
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

}  // namespace
}  // namespace reference
