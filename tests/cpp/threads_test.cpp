// The default pool and a caller's executor.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

// One plane that is worth sharing among threads.
class Threads : public testing::Test {
 protected:
  void SetUp() override { poolfold::set_num_threads(4); }

  bool pools_exactly(const poolfold::Executor& executor = poolfold::default_executor()) const {
    const Guarded y(problem_.dtype, problem_.pooled_shape());
    poolfold::max_pool(x_.view(), problem_.window(), y.view(), executor);
    return y.difference_from(expected_).empty();
  }

 private:
  const Problem problem_{DType::float32, 1, 1, {{600, 2, 2}, {600, 3, 2}}};
  const Guarded x_{problem_.dtype, problem_.image_shape(),
                   RandomCase(3).values(problem_.dtype, problem_.image_shape())};
  const Values expected_ = max_pool(problem_, x_.values()).y;
};

TEST_F(Threads, ACallersExecutorGetsTheWork) {
  struct Backwards : poolfold::Executor {
    mutable int tasks = 0;
    int num_threads() const override { return 5; }
    void parallel_for(int count, Task task, void* context) const override {
      tasks += count;
      while (count-- > 0) task(context, count);
    }
  } executor;
  EXPECT_TRUE(pools_exactly(executor));
  EXPECT_EQ(executor.tasks, 5);
}

TEST_F(Threads, ManyCallersAtOnce) {
  std::atomic<int> exact{0};
  std::vector<std::thread> callers(6);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int i = 0; i < 20; ++i) exact += pools_exactly() ? 1 : 0;
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(exact, 120);
}

// Two tasks that each wait for the other to start can finish only on two threads.
bool runs_two_at_once() {
  struct Meeting {
    std::atomic<int> arrived{0}, met{0};
  } meeting;
  const auto meet = [](void* context, int /*index*/) noexcept {
    auto& both = *static_cast<Meeting*>(context);
    ++both.arrived;
    for (int i = 0; i < 20000 && both.arrived < 2; ++i) usleep(1000);
    if (both.arrived == 2) ++both.met;
  };
  poolfold::default_executor().parallel_for(2, meet, &meeting);
  return meeting.met == 2;
}

TEST_F(Threads, AForkedChildGetsWorkersOfItsOwn) {
  ASSERT_TRUE(runs_two_at_once());
  const pid_t child = fork();
  if (child == 0) _exit(pools_exactly() && runs_two_at_once() ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_F(Threads, IdleWorkersUseNoProcessorTime) {
  ASSERT_TRUE(pools_exactly());
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
}

}  // namespace
}  // namespace reference
