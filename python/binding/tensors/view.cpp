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

View outline_of(const Checks& checks, const char* name, Any tensor) {
  return {nullptr, dtype_from(checks, name, nb::getattr(tensor, names().dtype)),
          integers_in(nb::borrow<nb::tuple>(nb::getattr(tensor, names().shape)))};
}

void* address_of(Any tensor) { return pointer_from<void*>(tensor.attr(names().data_ptr)()); }

nb::object resolved(Any tensor) {
  if (tensor.attr(names().is_neg)().is(Py_True)) return tensor.attr("resolve_neg")();
  return nb::borrow(tensor);
}

View view_of(const Operator& op, size_t index, Any tensor) {
  const Signature signature = op.signature();
  View view = outline_of(op.checks, signature.names.at(index), tensor);
  view.data = index < signature.inputs ? pointer_from<void*>(tensor.attr(input_ptr_name())())
                                       : address_of(tensor);
  // A view without strides takes the short way through the library's checks.
  if (!tensor.attr(names().is_contiguous)().is(Py_True)) {
    view.strides = integers_in(nb::tuple(tensor.attr(names().stride)()));
  }
  return view;
}

std::vector<View> views_of(const Operator& op, const nb::list& tensors) {
  std::vector<View> views;
  views.reserve(tensors.size());
  for (const Any tensor : tensors) views.push_back(view_of(op, views.size(), tensor));
  return views;
}

}  // namespace poolfold::python
