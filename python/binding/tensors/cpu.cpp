// poolfold._core.CpuCall: a call on CPU tensors, checked once and then run any number of times on
// PyTorch's intra-op threads.
#include <sys/mman.h>

#include <cstdint>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "api/run.hpp"
#include "conversion/request.hpp"
#include "gil.hpp"
#include "tensors/describe.hpp"
#include "tensors/torch_threads.hpp"
#include "tensors/view.hpp"

namespace poolfold::python {
namespace {

// malloc often maps a large output afresh for each call, and faulting it in by small pages would
// take several times as long as the kernel.
void ask_for_huge_pages([[maybe_unused]] void* output, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kLarge = 4 << 20;  // as in NumPy
  constexpr int64_t kHugePage = 2 << 20;
  if (bytes < kLarge) return;
  const int64_t skipped = -reinterpret_cast<std::uintptr_t>(output) % kHugePage;
  madvise(static_cast<char*>(output) + skipped, (bytes - skipped) / kHugePage * kHugePage,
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

using Views = std::array<View, 4>;
using Owners = std::array<nb::object, 4>;

class CpuCall {
 public:
  // `inputs` have the types and shapes that were described, and the strides to expect.
  // `channels_last` is the memory format of the results.
  CpuCall(const Descriptor& descriptor, Views inputs, bool channels_last,
          bool trusts_indices = false)
      : descriptor_(descriptor), signature_(descriptor.signature()), forms_(std::move(inputs)) {
    const Shape shape = descriptor.output_shape();
    const Strides strides = dense_strides(shape, {false, channels_last});
    output_shape_ = to_tuple(shape);
    output_strides_ = to_tuple(strides);
    for (size_t i = signature_.inputs; i < signature_.count; ++i) {
      forms_[i] = {nullptr, descriptor.output_dtype(i - signature_.inputs), shape,
                   channels_last ? strides : Strides{}};
    }
    if (trusts_indices || descriptor.kind != Kind::pool_grad_from_indices)
      layout_ = layout_in_place(descriptor, tensors_of(forms_));
  }

  // Returns the result, or a tuple of both. The caller guarantees the forms that were given, which
  // are not checked again. Only a gradient takes any, as autograd makes its inputs.
  nb::object operator()(std::initializer_list<Any> inputs) const {
    if (inputs.size() != signature_.inputs) throw nb::type_error("the count of inputs is wrong");
    Owners owners;
    Pointers pointers{};
    bool is_expected = layout_.has_value();
    for (size_t i = 0; i < signature_.inputs; ++i) {
      const Any input = inputs.begin()[i];
      owners[i] = resolved(input);
      pointers[i] = address_of_input(owners[i]);
      const bool is_as_given = !is_gradient_ && owners[i].is(input);
      is_expected = is_expected && pointers[i] != nullptr &&
                    is_aligned(pointers[i], forms_[i].dtype) &&
                    (is_as_given || has_form(owners[i], forms_[i]));
    }
    if (!is_expected) return run_on_any(owners);
    for (size_t i = signature_.inputs; i < signature_.count; ++i)
      pointers[i] = allocate(forms_[i], owners[i]);
    return results_of(owners,
                      [&] { run_in_place(descriptor_, *layout_, pointers, torch_threads()); });
  }

  CpuCall gradient(bool channels_last, bool trusts_indices) const {
    CpuCall call(gradient_after(descriptor_), {forms_[1], forms_[2]}, channels_last,
                 trusts_indices);
    call.is_gradient_ = true;
    return call;
  }

  // They have the memory format of the argmax.
  CpuCall indices() const {
    const View& argmax = forms_[2];
    return {indices_after(descriptor_), {argmax}, !argmax.strides.empty()};
  }

  nb::object output_shape() const { return output_shape_; }

 private:
  Tensors tensors_of(const Views& views) const {
    return {views.begin(), views.begin() + signature_.count};
  }

  void* allocate(const View& form, nb::object& owner) const {
    owner = allocator(output_shape_, output_strides_, torch_dtype(form.dtype));
    void* const data = address_of(owner);
    ask_for_huge_pages(data, element_count(form.shape) * size_of(form.dtype));
    return data;
  }

  nb::object run_on_any(Owners& owners) const {
    Views views = forms_;
    for (size_t i = 0; i < signature_.inputs; ++i) {
      const char* const name = signature_.names[i];
      views[i] = view_of(descriptor_, i, owners[i]);
      descriptor_.checks.same_dtype(name, views[i].dtype, forms_[i].dtype,
                                    "as in the forward call");
      descriptor_.checks.same_shape(name, views[i].shape, forms_[i].shape,
                                    "as in the forward call");
    }
    for (size_t i = signature_.inputs; i < signature_.count; ++i)
      views[i].data = allocate(forms_[i], owners[i]);
    return results_of(owners, [&] { run(descriptor_, tensors_of(views), torch_threads()); });
  }

  template <class Compute>
  nb::object results_of(const Owners& owners, const Compute& compute) const {
    if (const std::exception_ptr failure = without_gil(compute))
      rethrow(descriptor_.checks.function(), failure);
    const size_t first = signature_.inputs;
    if (signature_.count == first + 1) return owners[first];
    return nb::make_tuple(owners[first], owners[first + 1]);
  }

  Descriptor descriptor_;
  Signature signature_;
  Views forms_;                   // of all tensors, without their data
  std::optional<Layout> layout_;  // if the kernels take those forms with no copy and no check
  nb::object output_shape_, output_strides_;
  bool is_gradient_ = false;
};

CpuCall prepare_on_cpu(const char* name, const char* function, const nb::tuple& inputs,
                       const nb::tuple& window, bool channels_last, const nb::dict& options) {
  const Operator op = find_operator(name).named(Checks(function));
  Views forms;
  for (size_t i = 0; i < inputs.size(); ++i)
    forms.at(i) = form_of(op.checks, op.signature().names.at(i), inputs[i]);
  const Descriptor descriptor = describe_for_torch(
      name, function, {forms.begin(), forms.begin() + inputs.size()}, window, options);
  return {descriptor, std::move(forms), channels_last};
}

}  // namespace

void bind_cpu(nb::module_& module) {
  nb::class_<CpuCall>(module, "CpuCall")
      // nanobind is slower with a variable count of arguments.
      .def("__call__", [](const CpuCall& call, Any x) { return call({x}); })
      .def("__call__",
           [](const CpuCall& call, Any grad, Any codes) {
             return call({grad, codes});
           })
      .def("gradient", &CpuCall::gradient)
      .def("indices", &CpuCall::indices)
      .def_prop_ro("output_shape", &CpuCall::output_shape);
  module.def("prepare_on_cpu", prepare_on_cpu);
  module.def("use_torch_allocator", use_torch_allocator);
}

}  // namespace poolfold::python
