// PyTorch's intra-op threads as an Executor. Nothing links against PyTorch.
#pragma once

#include <cstdint>

#include "poolfold/runtime.hpp"

namespace poolfold::python {

// Two functions of PyTorch's stable C interface. Both return 0 on success.
struct TorchThreads final : Executor {
  using Body = void (*)(std::int64_t begin, std::int64_t end, void* context);

  std::int32_t (*torch_parallel_for)(std::int64_t begin, std::int64_t end, std::int64_t grain,
                                     Body body, void* context) = nullptr;
  std::int32_t (*torch_get_num_threads)(std::uint32_t* count) = nullptr;

  int num_threads() const override;
  void parallel_for(int count, Task task, void* context) const override;
};

}  // namespace poolfold::python
