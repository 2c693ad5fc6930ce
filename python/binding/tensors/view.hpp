// PyTorch tensors as views, read through their Python attributes. Nothing links against PyTorch.
#pragma once

#include <vector>

#include "core/descriptor.hpp"
#include "module.hpp"

namespace poolfold::python {

template <class Pointer>
Pointer pointer_from(Any address) {
  return reinterpret_cast<Pointer>(PyLong_AsVoidPtr(address.ptr()));
}

nb::handle torch_dtype(DType dtype);
DType dtype_from(const Checks& checks, const char* name, Any type);

// As PyTorch gives them.
nb::object dtype_of(Any tensor);
nb::tuple shape_of(Any tensor);
nb::tuple stride_of(Any tensor);
nb::object device_number_of(Any tensor);

// The type and shape alone, which a fake or a meta tensor has too.
View outline_of(const Checks& checks, const char* name, Any tensor);

// The same with the strides, unless they are those of a contiguous tensor.
View form_of(const Checks& checks, const char* name, Any tensor);

bool has_form(Any tensor, const View& form);

// Whether its elements are in memory, on any device.
bool has_storage(Any tensor);
bool is_cpu(Any tensor);
bool is_cuda(Any tensor);
bool is_nested(Any tensor);
bool requires_grad(Any tensor);

// Where an output's first element lies, or an input's.
void* address_of(Any tensor);
void* address_of_input(Any tensor);

// The tensor itself, or its values if it is lazily negated.
nb::object resolved(Any tensor);

// Of the tensor at this place in the signature.
View view_of(const Operator& op, size_t index, Any tensor);

// Of a call's tensors, in the order of its signature.
std::vector<View> views_of(const Operator& op, const nb::list& tensors);

}  // namespace poolfold::python
