#include "tensors/torch_threads.hpp"

#include <cstdint>
#include <stdexcept>

#include "tensors/view.hpp"

namespace poolfold::python {
namespace {

// Over two functions of PyTorch's stable C interface. Both return 0 on success.
struct TorchThreads final : Executor {
  using Body = void (*)(std::int64_t begin, std::int64_t end, void* context);

  std::int32_t (*torch_parallel_for)(std::int64_t begin, std::int64_t end, std::int64_t grain,
                                     Body body, void* context) = nullptr;
  std::int32_t (*torch_get_num_threads)(std::uint32_t* count) = nullptr;

  int num_threads() const override {
    std::uint32_t count = 1;
    if (torch_get_num_threads(&count) == 0) return static_cast<int>(count);
    throw std::runtime_error("torch_get_num_threads failed");
  }

  void parallel_for(int count, Task task, void* context) const override {
    struct Job {
      Task task;
      void* context;
    } job{task, context};
    const Body run_range = [](std::int64_t begin, std::int64_t end, void* opaque) {
      const Job& shared = *static_cast<const Job*>(opaque);
      for (std::int64_t i = begin; i < end; ++i) shared.task(shared.context, static_cast<int>(i));
    };
    if (torch_parallel_for(0, count, 1, run_range, &job) == 0) return;
    throw std::runtime_error("torch_parallel_for failed");
  }
} threads;

void use_torch_threads(Any parallel_for, Any get_num_threads) {
  threads.torch_parallel_for = pointer_from<decltype(threads.torch_parallel_for)>(parallel_for);
  threads.torch_get_num_threads =
      pointer_from<decltype(threads.torch_get_num_threads)>(get_num_threads);
}

}  // namespace

const Executor& torch_threads() { return threads; }

void bind_torch_threads(nb::module_& module) { module.def("use_torch_threads", use_torch_threads); }

}  // namespace poolfold::python
