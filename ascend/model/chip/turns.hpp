// Runs cores that meet at barriers, one at a time, so that a run can be repeated exactly.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace poolfold::ascend::model {

// Each task has a thread of its own only for its stack: it runs when resumed, until it yields.
class Turns {
 public:
  Turns(size_t tasks, std::function<void(size_t)> body) : body_(std::move(body)), tasks_(tasks) {}
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  // Unwinds the tasks that still wait in `yield`.
  ~Turns();

  // Tells whether the task has ended. Throws what it throws.
  bool resume(size_t task);

  void yield(size_t task);

 private:
  struct Task {
    std::thread thread;
    std::condition_variable turn;
    bool running = false;
    bool ended = false;
    std::exception_ptr error;
  };

  void run(size_t task);
  void give_turn(size_t task);

  std::function<void(size_t)> body_;
  std::vector<Task> tasks_;
  std::mutex mutex_;
  bool unwinding_ = false;
};

}  // namespace poolfold::ascend::model
