// The default executor.
//
// The calling thread works too and takes whatever no worker has claimed, so a call never waits
// for a worker to wake up or to exist. The pool serves one call at a time; while it is busy, other
// callers run on their own threads, which are then the parallelism.
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "poolfold/runtime.hpp"

namespace poolfold {
namespace {

// Bridges the gap between back-to-back calls, as waking a sleeping thread takes about as long.
constexpr std::chrono::microseconds kSpinTime{50};

void pause_briefly() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

template <class Condition>
bool spin_until(Condition condition, void (*idle)()) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (; !condition(); idle()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

class Pool {
 public:
  // Returns false, having run nothing, if another call has the pool.
  bool try_run(int count, Executor::Task task, void* context, int workers) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    grow_to(workers);
    task_ = task;
    context_ = context;
    unfinished_ = count - 1;
    unclaimed_ = count - 1;
    wake(work_arrived_, workers);
    task(context, 0);
    run_unclaimed();
    wait(work_finished_, pause_briefly, [&] { return unfinished_ == 0; });
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct Signal {
    std::condition_variable changed;
    std::atomic<int> sleepers{0};
  };

  void grow_to(int workers) noexcept {
    try {
      for (; workers_ < workers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      return;  // the threads that there are will do
    }
  }

  [[noreturn]] void serve() {
    for (;;) {
      // The system may wake a worker on its caller's CPU, which would then wait out the spin.
      wait(work_arrived_, std::this_thread::yield, [&] { return unclaimed_ > 0; });
      if (run_unclaimed()) wake(work_finished_, 1);
    }
  }

  // Returns whether this thread finished the call's last task. A claim keeps the call alive, so
  // `task_` and `context_` are read only after one.
  bool run_unclaimed() {
    for (int index = unclaimed_; index > 0;) {
      if (!unclaimed_.compare_exchange_weak(index, index - 1)) continue;
      task_(context_, index);
      if (--unfinished_ == 0) return true;
      index = unclaimed_;
    }
    return false;
  }

  template <class Condition>
  void wait(Signal& signal, void (*idle)(), Condition condition) {
    if (spin_until(condition, idle)) return;
    std::unique_lock lock(mutex_);
    ++signal.sleepers;
    signal.changed.wait(lock, condition);
    --signal.sleepers;
  }

  void wake(Signal& signal, int count) {
    if (signal.sleepers == 0) return;
    { const std::lock_guard lock(mutex_); }  // a sleeper is now either waiting or yet to look
    if (count >= signal.sleepers) return signal.changed.notify_all();
    for (int i = 0; i < count; ++i) signal.changed.notify_one();
  }

  std::atomic<bool> busy_{false};
  int workers_ = 0;
  Executor::Task task_ = nullptr;
  void* context_ = nullptr;
  std::atomic<int> unclaimed_{0};  // tasks 1 to this are still to be taken
  std::atomic<int> unfinished_{0};
  std::mutex mutex_;
  Signal work_arrived_, work_finished_;
};

// Never destroyed, so that exit has no thread to join. A forked child has none of the parent's
// workers and perhaps a locked mutex, so it abandons that pool and starts its own.
std::atomic<Pool*> process_pool{nullptr};
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { process_pool = nullptr; });

Pool& pool() {
  Pool* current = process_pool;
  if (current != nullptr) return *current;
  auto fresh = std::make_unique<Pool>();
  return process_pool.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

class DefaultExecutor final : public Executor {
 public:
  int num_threads() const override { return get_num_threads(); }

  void parallel_for(int count, Task task, void* context) const override {
    const int workers = std::min(count, num_threads()) - 1;
    if (workers > 0 && pool().try_run(count, task, context, workers)) return;
    for (int i = 0; i < count; ++i) task(context, i);
  }
};

// Initialised as a constant and never destroyed, so it serves static constructors and destructors.
union Immortal {
  constexpr Immortal() : executor() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  DefaultExecutor executor;
} immortal;

}  // namespace

const Executor& default_executor() { return immortal.executor; }

}  // namespace poolfold
