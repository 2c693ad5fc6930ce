// The default pool and a caller's executor.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#include "cpu/runtime/cache_size.hpp"
#include "support/calls.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

class Threads : public testing::Test {
 protected:
  void SetUp() override { poolfold::set_num_threads(4); }

  // Empty if each function gives the reference's answer.
  std::string differences() const {
    std::string found;
    for (const Call& call : calls) found += call.difference();
    return found;
  }

  // One plane that is worth sharing among threads.
  const std::vector<Call> calls = every_call({DType::float32, 1, 1, {{300, 2, 2}, {900, 3, 2}}});
};

// Eight threads that call each function in turn, at least once and for as long as this lives.
class Callers {
 public:
  explicit Callers(const std::vector<Call>& calls) {
    for (size_t first = 0; first < 8; ++first) {
      threads_.emplace_back([this, &calls, first] {
        for (size_t i = first; !stopping_ || i < first + calls.size(); ++i) {
          EXPECT_EQ(calls[i % calls.size()].difference(), "");
        }
      });
    }
  }

  ~Callers() {
    stopping_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> threads_;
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
  EXPECT_EQ(calls.front().difference(executor), "");
  EXPECT_EQ(executor.tasks, 5);
}

TEST_F(Threads, EightCallersAtOnceWhileThePoolIsResized) {
  const Callers callers(calls);
  for (const int threads : {2, 7, 1, 3}) {
    poolfold::set_num_threads(threads);
    EXPECT_EQ(differences(), "");
  }
}

// For ThreadSanitizer, which sees a store that spills into a neighbour even if its value is right.
TEST_F(Threads, WorkersKeepToTheirOwnTiles) {
  for (int seed = 0; seed < 12; ++seed) {
    Problem problem = RandomCase(first_seed() + seed).problem(Size::large, Use::columns, true);
    problem.channels_last = seed % 3 == 0;
    poolfold::cpu::cache_bytes = seed % 2 == 0 ? 0 : 16 << 20;
    for (const Call& call : every_call(problem)) {
      EXPECT_EQ(call.difference(), "") << describe(problem);
    }
  }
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

TEST_F(Threads, AChildForkedAmidCallsGetsWorkersOfItsOwn) {
  ASSERT_TRUE(runs_two_at_once());
  const Callers callers(calls);
  for (int i = 0; i < 3; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      _exit(differences().empty() && runs_two_at_once() ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
}

TEST_F(Threads, IdleWorkersUseNoProcessorTime) {
  ASSERT_EQ(differences(), "");
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 10);
}

}  // namespace
}  // namespace reference
