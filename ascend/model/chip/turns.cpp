#include "model/chip/turns.hpp"

#include <new>
#include <system_error>

namespace poolfold::ascend::model {
namespace {

struct Unwind : std::exception {};

}  // namespace

Turns::~Turns() {
  unwinding_ = true;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (!tasks_[i].thread.joinable()) continue;
    if (!tasks_[i].ended) give_turn(i);
    tasks_[i].thread.join();
  }
}

void Turns::run(size_t task) {
  Task& self = tasks_[task];
  try {
    body_(task);
  } catch (...) {
    self.error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  self.ended = true;
  self.running = false;
  self.turn.notify_one();
}

void Turns::give_turn(size_t task) {
  Task& other = tasks_[task];
  std::unique_lock lock(mutex_);
  other.running = true;
  try {
    if (!other.thread.joinable()) other.thread = std::thread(&Turns::run, this, task);
  } catch (const std::system_error&) {
    throw std::bad_alloc();  // no room for its stack
  }
  other.turn.notify_one();
  other.turn.wait(lock, [&] { return !other.running; });
}

bool Turns::resume(size_t task) {
  give_turn(task);
  if (tasks_[task].error) std::rethrow_exception(tasks_[task].error);
  return tasks_[task].ended;
}

void Turns::yield(size_t task) {
  Task& self = tasks_[task];
  std::unique_lock lock(mutex_);
  self.running = false;
  self.turn.notify_one();
  self.turn.wait(lock, [&] { return self.running; });
  if (unwinding_) throw Unwind();
}

}  // namespace poolfold::ascend::model
