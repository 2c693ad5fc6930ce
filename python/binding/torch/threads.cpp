#include "torch/threads.hpp"

#include <stdexcept>

namespace poolfold::python {

int TorchThreads::num_threads() const {
  std::uint32_t count = 1;
  if (torch_get_num_threads(&count) != 0) throw std::runtime_error("torch_get_num_threads failed");
  return static_cast<int>(count);
}

void TorchThreads::parallel_for(int count, Task task, void* context) const {
  struct Job {
    Task task;
    void* context;
  } job{task, context};
  const Body run_range = [](std::int64_t begin, std::int64_t end, void* opaque) {
    const Job& shared = *static_cast<const Job*>(opaque);
    for (std::int64_t i = begin; i < end; ++i) shared.task(shared.context, static_cast<int>(i));
  };
  if (torch_parallel_for(0, count, 1, run_range, &job) != 0) {
    throw std::runtime_error("torch_parallel_for failed");
  }
}

}  // namespace poolfold::python
