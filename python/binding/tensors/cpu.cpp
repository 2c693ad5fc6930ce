// Runs a call on CPU tensors and on PyTorch's intra-op threads.
#include <sys/mman.h>

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>

#include "api/run.hpp"
#include "conversion/request.hpp"
#include "gil.hpp"
#include "tensors/describe.hpp"
#include "tensors/torch_threads.hpp"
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

// malloc often maps a large output afresh for each call, and faulting it in by small pages would
// take several times as long as the kernel.
void ask_for_huge_pages([[maybe_unused]] const View& output) {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kLarge = 4 << 20;  // as in NumPy
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t bytes = element_count(output.shape) * size_of(output.dtype);
  if (bytes < kLarge) return;
  const int64_t skipped = -reinterpret_cast<std::uintptr_t>(output.data) % kHugePage;
  madvise(static_cast<char*>(output.data) + skipped, (bytes - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

// Gives a tensor for (shape, strides, dtype). Never released, as it must outlive every call.
nb::handle allocator;

void use_torch_allocator(Any function) { allocator = function.inc_ref(); }

// PyTorch reports a lack of memory as a RuntimeError, so that is what its users catch.
[[noreturn]] void rethrow(const char* function, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(std::string(function) + ": can't allocate scratch memory");
  }
}

// Returns the result, or a tuple of both. The inputs may have any strides.
nb::object run_on_cpu(const char* name, const char* function, const nb::tuple& inputs,
                      const nb::tuple& window, bool channels_last, const nb::dict& options) {
  const Operator op = find_operator(name).named(Checks(function));
  std::array<nb::object, 4> owners;
  std::array<View, 4> views;
  Tensors tensors;
  tensors.reserve(views.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    owners.at(i) = resolved(inputs[i]);
    tensors.emplace_back(views[i] = view_of(op, i, owners[i]));
  }
  const Descriptor descriptor = describe_for_torch(name, function, tensors, window, options);
  const auto [first, count, names] = descriptor.signature();
  for (size_t i = first; i < count; ++i) {
    View& view = views[i];
    view.dtype = descriptor.output_dtype(i - first);
    view.shape = descriptor.output_shape();
    Strides strides = dense_strides(view.shape, {false, channels_last});
    owners[i] = allocator(to_tuple(view.shape), to_tuple(strides), torch_dtype(view.dtype));
    view.data = address_of(owners[i]);
    if (channels_last) view.strides = std::move(strides);
    ask_for_huge_pages(view);
    tensors.emplace_back(view);
  }
  const auto compute = [&] { run(descriptor, tensors, threads); };
  if (const std::exception_ptr failure = without_gil(compute)) rethrow(function, failure);
  if (count == first + 1) return owners[first];
  return nb::make_tuple(owners[first], owners[first + 1]);
}

}  // namespace

const Executor& torch_threads() { return threads; }

void bind_cpu(nb::module_& module) {
  module.def("use_torch_threads", use_torch_threads);
  module.def("use_torch_allocator", use_torch_allocator);
  module.def("run_on_cpu", run_on_cpu);
}

}  // namespace poolfold::python
