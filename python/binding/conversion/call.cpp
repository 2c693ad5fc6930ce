#include "conversion/call.hpp"

#include <nanobind/stl/vector.h>

#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/operands.hpp"
#include "lazy_object.hpp"

namespace poolfold::python {
namespace {

void assign(const NumpyArray& to, const NumpyArray& from) {
  if (PyObject_SetItem(to.object.ptr(), Py_Ellipsis, from.object.ptr()) != 0) {
    throw nb::python_error();
  }
}

}  // namespace

nb::handle other_kinds() {
  static LazyObject module;
  return module.get_or_find([] { return nb::module_::import_("poolfold._arrays"); });
}

void refuse_dtype(const Checks& checks, const std::string& argument, const std::string& given) {
  checks.refuse_type("the type of " + argument, given,
                     "one that poolfold knows: float32, float16, bfloat16, float64, an integer "
                     "type or bool");
}

NumpyArray Call::open(const char* name, nb::handle value, bool for_writing) const {
  if (is_plain_ndarray(value)) {
    if (std::optional<NumpyArray> array = describe(value)) return std::move(*array);
  }
  const nb::object opened =
      other_kinds().attr("to_numpy")(value, checks_.function(), name, for_writing);
  const nb::object ndarray = opened[0];
  std::optional<NumpyArray> array = describe(ndarray);
  if (!array) refuse_dtype(checks_, name, nb::str(nb::getattr(ndarray, "dtype")).c_str());
  if (nb::cast<bool>(opened[1])) {
    if (is_plain_ndarray(value)) remember_bfloat16(value);
    array->dtype = DType::bfloat16;
    if (array->direct) array->view.dtype = DType::bfloat16;
  }
  array->negated = opened[2].is(Py_True);
  return std::move(*array);
}

NumpyArray Call::allocate_copy(const char* name, const NumpyArray& array) const {
  return allocate(checks_, (std::string("a copy of ") + name).c_str(), array.dtype,
                  nb::cast<Shape>(array.object.attr("shape")));
}

const ConstView& Call::input(const char* name, nb::handle value) {
  if (input_count_ == 0) first_input_ = value;
  Input& input = inputs_.at(input_count_++);
  input.name = name;
  input.array = open(name, value, false);
  if (input.array.negated) {
    input.array.direct = false;
    input.copy = open(name, value.attr("resolve_neg")(), false);
  } else if (!input.array.direct) {
    input.copy = allocate_copy(name, input.array);
    assign(input.copy, input.array);
  }
  View& view = input.array.direct ? input.array.view : input.copy.view;
  input.view = ConstView(view.data, view.dtype, std::move(view.shape), std::move(view.strides));
  return input.view;
}

ByteSwaps Call::keep_byte_order() {
  keeps_byte_order_ = true;
  const auto is_swapped = [](const NumpyArray& array) {
    return array.direct && array.byte_swapped;
  };
  ByteSwaps swaps;
  for (size_t i = 0; i < input_count_; ++i) swaps[i] = is_swapped(inputs_[i].array);
  swaps[input_count_] = is_swapped(results_[0].array);
  return swaps;
}

void Call::copy_byte_swapped_inputs() {
  const ByteSwaps swaps = keep_byte_order();
  for (size_t i = 0; i < input_count_; ++i) {
    if (!swaps[i]) continue;
    Input& input = inputs_[i];
    input.copy = allocate_copy(input.name, input.array);
    assign(input.copy, input.array);
    input.view = input.copy.view;
  }
}

// The library sees only the copies, which overlap nothing.
void Call::check_original_memory(const NumpyArray& out) const {
  for (size_t i = 0; i < input_count_; ++i) {
    const Input& input = inputs_[i];
    if (input.array.direct && out.direct) continue;
    const ConstView original = input.array.direct ? input.view : ConstView(input.array.view);
    check_memory(checks_, {{input.name, original}, {"out", out.view}}, 1);
  }
}

const View& Call::result(DType dtype, const Shape& shape, nb::handle out) {
  Result& result = results_.at(result_count_++);
  if (out.is_none()) {
    const bool reordered = channels_innermost_ && shape.size() == inputs_[0].view.shape.size();
    result.array = allocate(checks_, "the result", dtype, shape,
                            reordered ? dense_strides(shape, kChannelsInnermost) : Strides{});
    return result.array.view;
  }
  result.out = out;
  result.array = open("out", out, true);
  if (!result.array.writable) checks_.refuse("out", "read-only", "a writable array");
  check_original_memory(result.array);
  if (result.array.direct) return result.array.view;
  result.copy = allocate_copy("out", result.array);
  return result.copy.view;
}

// Under the name that the caller used, also for what a back end refuses.
void Call::rethrow(const std::exception_ptr& failure) const {
  try {
    std::rethrow_exception(failure);
  } catch (const TypeError& error) {
    checks_.refuse_type(error.argument(), error.given(), error.expected());
  } catch (const Error& error) {
    checks_.refuse(error.argument(), error.given(), error.expected());
  } catch (const std::bad_alloc&) {
  } catch (const std::length_error&) {
  }
  raise_memory_error(checks_, std::string("scratch memory for ") + inputs_[0].name + " of shape " +
                                  text(inputs_[0].view.shape));
}

nb::object Call::deliver(const Result& result) const {
  if (result.out.is_valid()) {
    if (!result.array.direct) assign(result.array, result.copy);
    if (!is_plain_ndarray(result.out)) other_kinds().attr("mark_written")(result.out);
    return nb::borrow(result.out);
  }
  const bool bfloat16 = result.array.dtype == DType::bfloat16;
  if (is_plain_ndarray(first_input_)) {
    nb::object plain = bfloat16 ? viewed_as_bfloat16(result.array.object) : result.array.object;
    if (plain.is_valid()) return plain;
  }
  return other_kinds().attr("from_numpy")(result.array.object, bfloat16, first_input_,
                                          checks_.function());
}

}  // namespace poolfold::python
