// Runs poolfold on the session's intra-op threads.
#pragma once

#include <algorithm>
#include <thread>

#include "host.hpp"
#include "poolfold/runtime.hpp"

namespace poolfold::onnx {

class SessionThreads final : public Executor {
 public:
  explicit SessionThreads(Ort::KernelContext context) : context_(context) {}

  // ONNX Runtime does not tell the size of its pool, so this is an upper bound. Tasks take over
  // each other's work, and one that starts late finds none left.
  int num_threads() const override {
    static const int cpus = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
    return cpus;
  }

  void parallel_for(int count, Task task, void* context) const override {
    struct Call {
      Task task;
      void* context;
    } call{task, context};
    const auto run = [](void* data, size_t index) {
      const Call& shared = *static_cast<const Call*>(data);
      shared.task(shared.context, static_cast<int>(index));
    };
    context_.ParallelFor(run, count, 0, &call);
  }

 private:
  Ort::KernelContext context_;
};

}  // namespace poolfold::onnx
