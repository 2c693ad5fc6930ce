// The key under which poolfold.torch keeps a prepared call. A tuple of the arguments would not do,
// as Python takes 2.0 for 2 and True for 1, and poolfold refuses those.
#include <array>
#include <cstdint>
#include <cstring>

#include "tensors/eager.hpp"
#include "tensors/view.hpp"

namespace poolfold::python {
namespace {

class Key {
 public:
  // False unless the value is made of Python's own constants, and fits.
  bool add(Any value) {
    PyObject* const object = value.ptr();
    if (PyLong_CheckExact(object)) {
      int overflow = 0;
      const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
      return overflow == 0 && add(Tag::integer, number);
    }
    if (object == Py_None || PyBool_Check(object)) return add_identity(value);
    if (PyUnicode_CheckExact(object)) return add_word(value);
    if (PyList_CheckExact(object)) return add(nb::tuple(value));
    if (!PyTuple_Check(object)) return false;
    const Py_ssize_t count = PyTuple_Size(object);
    bool fits = add(Tag::list, count);
    for (Py_ssize_t i = 0; fits && i < count; ++i) fits = add(PyTuple_GetItem(object, i));
    return fits;
  }

  // Of an object that lives for good.
  bool add_identity(Any value) {
    return add(Tag::identity, reinterpret_cast<std::intptr_t>(value.ptr()));
  }

  nb::bytes bytes() const { return nb::bytes(bytes_.data(), size_); }

 private:
  enum class Tag : std::uint8_t { integer, identity, list, word, letter };

  bool add(Tag tag, int64_t number) {
    if (size_ + 1 + sizeof(number) > bytes_.size()) return false;
    bytes_[size_] = static_cast<char>(tag);
    std::memcpy(&bytes_[size_ + 1], &number, sizeof(number));
    size_ += 1 + sizeof(number);
    return true;
  }

  bool add_word(Any word) {
    const Py_ssize_t count = PyUnicode_GetLength(word.ptr());
    bool fits = add(Tag::word, count);
    for (Py_ssize_t i = 0; fits && i < count; ++i)
      fits = add(Tag::letter, PyUnicode_ReadChar(word.ptr(), i));
    return fits;
  }

  std::array<char, 512> bytes_;  // Its size also ends a list that holds itself.
  size_t size_ = 0;
};

// None unless the call is ordinary, and for a CUDA tensor `takes_cuda`. Empty if the arguments hold
// an array, or anything else that may change unseen.
nb::object call_key(Any tensor, Any arguments, bool takes_cuda) {
  const Device device = ordinary_device(tensor);
  const bool is_on_gpu = device == Device::cuda;
  if (device == Device::none || (is_on_gpu && !takes_cuda)) return nb::none();
  Key key;
  const bool is_constant = key.add_identity(dtype_of(tensor)) && key.add(shape_of(tensor)) &&
                           key.add(stride_of(tensor)) && key.add(arguments) &&
                           key.add(nb::bool_(is_recorded(tensor))) &&
                           (!is_on_gpu || key.add(device_number_of(tensor)));
  return is_constant ? key.bytes() : nb::bytes("");
}

}  // namespace

void bind_call_key(nb::module_& module) { define(module, "call_key", call_key); }

}  // namespace poolfold::python
