// How much memory the workloads take besides their tensors.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "support/heap.hpp"
#include "support/memory.hpp"

namespace reference {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Problem problem_of(const std::vector<std::string>& row, bool channels_last) {
  const auto number = [&](size_t column, size_t i) {
    return std::stoll(split(row[column], 'x')[i]);
  };
  Problem problem{DType::float32, number(2, 0), number(2, 1), {}, false, false, channels_last};
  for (size_t i = 0; i < split(row[3], 'x').size(); ++i) {
    const int64_t pad = number(5, i);
    problem.slides.push_back(
        {number(2, 2 + i), number(3, i), number(4, i), number(6, i), pad, pad});
  }
  return problem;
}

int64_t peak_of(const std::string& op, const Problem& p) {
  const bool pools = op.rfind("max_pool", 0) == 0;
  const Guarded image(p.dtype, p.image_shape());
  const Guarded other(p.dtype, pools ? p.pooled_shape() : p.columns_shape());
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
    std::ifstream rows(POOLFOLD_BENCH_DIR + std::string(table));
    std::string line;
    ASSERT_TRUE(std::getline(rows, line));
    while (std::getline(rows, line)) {
      const std::vector<std::string> row = split(line, ',');
      for (const bool last : {false, true}) {
        if (last && row[1].rfind("max_pool", 0) != 0) continue;
        const int64_t bytes = peak_of(row[1], problem_of(row, last));
        EXPECT_LE(bytes, kThreads * (4 << 20)) << line;
        largest = std::max(largest, bytes);
      }
    }
  }
  EXPECT_GT(largest, 0) << "the library no longer allocates where this test looks";
  RecordProperty("most_bytes", std::to_string(largest));
}

}  // namespace
}  // namespace reference
