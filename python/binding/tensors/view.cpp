#include "tensors/view.hpp"

#include <string>

#include "lazy_object.hpp"

namespace poolfold::python {
namespace {

// Never released, as they must outlive every call. Interned names make a tiny call faster.
const auto& names() {
  static const struct {
    nb::handle dtype = PyUnicode_InternFromString("dtype");
    nb::handle shape = PyUnicode_InternFromString("shape");
    nb::handle data_ptr = PyUnicode_InternFromString("data_ptr");
    nb::handle is_contiguous = PyUnicode_InternFromString("is_contiguous");
    nb::handle is_cpu = PyUnicode_InternFromString("is_cpu");
    nb::handle is_cuda = PyUnicode_InternFromString("is_cuda");
    nb::handle get_device = PyUnicode_InternFromString("get_device");
    nb::handle is_nested = PyUnicode_InternFromString("is_nested");
    nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
    nb::handle storage_offset = PyUnicode_InternFromString("storage_offset");
    nb::handle is_neg = PyUnicode_InternFromString("is_neg");
    nb::handle stride = PyUnicode_InternFromString("stride");
  } interned;
  return interned;
}

// `data_ptr` would make a copy-on-write tensor copy. Older releases have no other.
nb::handle input_ptr_name() {
  static LazyObject name;
  return name.get_or_find([] {
    const bool has_const =
        nb::hasattr(nb::module_::import_("torch").attr("Tensor"), "const_data_ptr");
    return nb::steal(PyUnicode_InternFromString(has_const ? "const_data_ptr" : "data_ptr"));
  });
}

Shape integers_in(const nb::tuple& values) {
  Shape integers(values.size());
  for (size_t i = 0; i < integers.size(); ++i) integers[i] = nb::cast<int64_t>(values[i]);
  return integers;
}

bool is_contiguous(Any tensor) { return tensor.attr(names().is_contiguous)().is(Py_True); }

}  // namespace

nb::handle torch_dtype(DType dtype) {
  static std::array<LazyObject, static_cast<size_t>(DType::boolean) + 1> known;
  return known[static_cast<size_t>(dtype)].get_or_find(
      [&] { return nb::getattr(nb::module_::import_("torch"), name_of(dtype)); });
}

DType dtype_from(const Checks& checks, const char* name, Any type) {
  for (int i = 0; i <= static_cast<int>(DType::boolean); ++i) {
    if (type.is(torch_dtype(static_cast<DType>(i)))) return static_cast<DType>(i);
  }
  const std::string given = nb::str(type).c_str();
  checks.refuse_type(std::string("the type of ") + name, given.substr(given.find('.') + 1),
                     "one that poolfold knows");
}

nb::object dtype_of(Any tensor) { return nb::getattr(tensor, names().dtype); }

nb::tuple shape_of(Any tensor) { return nb::borrow<nb::tuple>(nb::getattr(tensor, names().shape)); }

nb::tuple stride_of(Any tensor) { return nb::borrow<nb::tuple>(tensor.attr(names().stride)()); }

nb::object device_number_of(Any tensor) { return tensor.attr(names().get_device)(); }

View outline_of(const Checks& checks, const char* name, Any tensor) {
  return {nullptr, dtype_from(checks, name, dtype_of(tensor)), integers_in(shape_of(tensor))};
}

View form_of(const Checks& checks, const char* name, Any tensor) {
  View view = outline_of(checks, name, tensor);
  // A view without strides takes the short way through the library's checks.
  if (!is_contiguous(tensor)) view.strides = integers_in(stride_of(tensor));
  return view;
}

bool has_form(Any tensor, const View& form) {
  if (!dtype_of(tensor).is(torch_dtype(form.dtype))) return false;
  const nb::tuple shape = shape_of(tensor);
  if (shape.size() != form.shape.size()) return false;
  for (size_t i = 0; i < form.shape.size(); ++i) {
    if (nb::cast<int64_t>(shape[i]) != form.shape[i]) return false;
  }
  if (form.strides.empty()) return is_contiguous(tensor);
  const nb::tuple strides = stride_of(tensor);
  for (size_t i = 0; i < form.shape.size(); ++i) {
    if (form.shape[i] > 1 && nb::cast<int64_t>(strides[i]) != form.strides[i]) return false;
  }
  return true;
}

void* address_of(Any tensor) { return pointer_from<void*>(tensor.attr(names().data_ptr)()); }

void* address_of_input(Any tensor) { return pointer_from<void*>(tensor.attr(input_ptr_name())()); }

bool has_storage(Any tensor) {
  try {
    // The storage of a meta tensor, or of a zero tensor from autograd, starts at address 0.
    auto skipped = nb::cast<std::uintptr_t>(tensor.attr(names().storage_offset)());
    if (skipped > 0) skipped *= nb::cast<std::uintptr_t>(tensor.attr("itemsize"));
    if (reinterpret_cast<std::uintptr_t>(address_of_input(tensor)) > skipped) return true;
    return nb::cast<int64_t>(tensor.attr("numel")()) == 0 && !tensor.attr("is_meta").is(Py_True);
  } catch (const nb::python_error& error) {
    // A batched gradient has none, and neither has a sparse tensor.
    if (error.matches(PyExc_RuntimeError)) return false;
    throw;
  }
}

bool is_cpu(Any tensor) { return tensor.attr(names().is_cpu).is(Py_True); }

bool is_cuda(Any tensor) { return tensor.attr(names().is_cuda).is(Py_True); }

bool is_nested(Any tensor) { return tensor.attr(names().is_nested).is(Py_True); }

bool requires_grad(Any tensor) { return tensor.attr(names().requires_grad).is(Py_True); }

nb::object resolved(Any tensor) {
  if (tensor.attr(names().is_neg)().is(Py_True)) return tensor.attr("resolve_neg")();
  return nb::borrow(tensor);
}

View view_of(const Operator& op, size_t index, Any tensor) {
  const Signature signature = op.signature();
  View view = form_of(op.checks, signature.names.at(index), tensor);
  view.data = index < signature.inputs ? address_of_input(tensor) : address_of(tensor);
  return view;
}

std::vector<View> views_of(const Operator& op, const nb::list& tensors) {
  std::vector<View> views;
  views.reserve(tensors.size());
  for (const Any tensor : tensors) views.push_back(view_of(op, views.size(), tensor));
  return views;
}

}  // namespace poolfold::python
