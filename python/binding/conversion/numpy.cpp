#include "conversion/numpy.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "conversion/arguments.hpp"
#include "core/strided.hpp"
#include "cpu/runtime/cache_size.hpp"
#include "lazy_object.hpp"

namespace poolfold::python {
namespace {

using cpu::kCacheLine;

// NumPy aligns to 16 bytes. Large results start on a cache line, so that no store splits one.
constexpr int64_t kAlignFromBytes = int64_t{1} << 14;

constexpr size_t kDTypeCount = static_cast<size_t>(DType::boolean) + 1;

// Never released: these must outlive every call, and the interpreter is gone before static objects.
struct {
  nb::handle ndarray, empty, dtype_attribute, view_method;
  LazyObject bfloat16;  // that of ml_dtypes, once an array of it has come
  std::array<nb::handle, kDTypeCount> dtypes;
} numpy;

nb::handle storage_type(DType dtype) { return numpy.dtypes[static_cast<size_t>(dtype)]; }

class Buffer {
 public:
  Buffer(nb::handle array, int flags)
      : open_(PyObject_GetBuffer(array.ptr(), &buffer_, flags) == 0) {
    if (!open_) PyErr_Clear();
  }
  ~Buffer() {
    if (open_) PyBuffer_Release(&buffer_);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  explicit operator bool() const { return open_; }
  const Py_buffer* operator->() const { return &buffer_; }
  bool is_row_major() const { return PyBuffer_IsContiguous(&buffer_, 'C') != 0; }

 private:
  Py_buffer buffer_{};
  bool open_;
};

// `code` is a format of the struct module, without its byte order.
std::optional<DType> dtype_from(const char* code, int64_t bytes) {
  if (code[0] == '\0' || code[1] != '\0') return std::nullopt;
  const auto sized = [&](DType one, DType two, DType four, DType eight) {
    return bytes == 1 ? one : bytes == 2 ? two : bytes == 4 ? four : eight;
  };
  if (*code == 'f') return DType::float32;
  if (*code == 'e') return DType::float16;
  if (*code == 'd') return DType::float64;
  if (*code == '?') return DType::boolean;
  if (std::strchr("bhilq", *code) != nullptr) {
    return sized(DType::int8, DType::int16, DType::int32, DType::int64);
  }
  if (std::strchr("BHILQ", *code) != nullptr) {
    return sized(DType::uint8, DType::uint16, DType::uint32, DType::uint64);
  }
  return std::nullopt;
}

void* data_of(nb::handle array) {
  const Buffer buffer(array, PyBUF_STRIDES);
  if (!buffer) throw std::bad_alloc();
  return buffer->buf;
}

nb::object new_array(DType dtype, const Shape& shape, Strides strides, int64_t bytes) {
  if (strides.empty() && bytes < kAlignFromBytes) {
    return numpy.empty(to_tuple(shape), storage_type(dtype));
  }
  const nb::object block = numpy.empty(bytes + kCacheLine, storage_type(DType::uint8));
  const auto offset = -reinterpret_cast<std::uintptr_t>(data_of(block)) % kCacheLine;
  if (strides.empty()) strides = dense_strides(shape);
  for (int64_t& stride : strides) stride *= size_of(dtype);
  return numpy.ndarray(to_tuple(shape), storage_type(dtype), block, offset, to_tuple(strides));
}

}  // namespace

void import_numpy() {
  const nb::module_ module = nb::module_::import_("numpy");
  numpy.ndarray = nb::getattr(module, "ndarray").release();
  numpy.empty = nb::getattr(module, "empty").release();
  numpy.dtype_attribute = PyUnicode_InternFromString("dtype");
  numpy.view_method = PyUnicode_InternFromString("view");
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    const char* name = name_of(dtype == DType::bfloat16 ? DType::int16 : dtype);
    numpy.dtypes[i] = module.attr("dtype")(name).release();
  }
}

bool is_plain_ndarray(nb::handle value) { return value.type().is(numpy.ndarray); }

std::optional<NumpyArray> describe(nb::handle ndarray) {
  // The buffer protocol has no format for it.
  const nb::handle known = numpy.bfloat16.get();
  const bool bfloat16 = known.is_valid() && nb::getattr(ndarray, numpy.dtype_attribute).is(known);
  const Buffer buffer(ndarray, bfloat16 ? PyBUF_STRIDES : PyBUF_RECORDS_RO);
  if (!buffer) return std::nullopt;
  const char* format = bfloat16 ? "" : buffer->format;
  const bool swapped = *format == (PY_LITTLE_ENDIAN ? '>' : '<');
  const int64_t size = buffer->itemsize;
  const std::optional<DType> dtype =
      bfloat16 ? DType::bfloat16 : dtype_from(format + std::strspn(format, "@=<>^"), size);
  if (!dtype) return std::nullopt;

  NumpyArray array{nb::borrow(ndarray), *dtype, buffer->readonly == 0, true,
                   View(buffer->buf, *dtype, Shape(buffer->shape, buffer->shape + buffer->ndim))};
  array.byte_swapped = swapped;
  // A view without strides takes the short way through the library's checks.
  if (buffer.is_row_major()) return array;
  View& view = array.view;
  view.strides.assign(buffer->strides, buffer->strides + buffer->ndim);
  for (size_t i = 0; i < view.shape.size(); ++i) {
    if (view.shape[i] > 1 && (view.strides[i] & (size - 1)) != 0) array.direct = false;
  }
  if (array.direct) {
    for (int64_t& stride : view.strides) stride /= size;
  } else if (bfloat16) {
    return std::nullopt;  // NumPy would convert its values when it copies them to int16
  } else {
    view.dtype = DType::uint8;
    view.shape.push_back(size);
    view.strides.push_back(1);
  }
  return array;
}

void remember_bfloat16(nb::handle ndarray) {
  if (numpy.bfloat16.get().is_valid()) return;
  nb::object dtype = nb::getattr(ndarray, numpy.dtype_attribute);
  // A scalar has the shared instance, in native byte order.
  if (dtype.is(dtype.attr("type")(0).attr("dtype")))
    numpy.bfloat16.get_or_find([&] { return dtype; });
}

nb::object viewed_as_bfloat16(nb::handle ndarray) {
  const nb::handle known = numpy.bfloat16.get();
  return known.is_valid() ? ndarray.attr(numpy.view_method)(known) : nb::object();
}

NumpyArray allocate(const Checks& checks, const char* what, DType dtype, const Shape& shape,
                    const Strides& strides) {
  // NumPy needs the size to fit even when an extent of 0 makes the array empty.
  Checked reach = size_of(dtype);
  for (const int64_t extent : shape) reach = checked_mul(reach, std::max<int64_t>(extent, 1));
  if (checked_add(reach, kCacheLine)) {
    try {
      nb::object array = new_array(dtype, shape, strides, element_count(shape) * size_of(dtype));
      void* data = data_of(array);
      return {std::move(array), dtype, true, true, View(data, dtype, shape, strides)};
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_MemoryError)) throw;
    }
  }
  raise_memory_error(checks, std::string(what) + ", " + name_of(dtype) + " of shape " +
                                 text(shape) + " (" +
                                 (reach ? text(*reach) : "over " + text(kInt64Max)) + " bytes)");
}

void raise_memory_error(const Checks& checks, const std::string& what) {
  PyErr_Format(PyExc_MemoryError, "%s: can't allocate %s", checks.function(), what.c_str());
  throw nb::python_error();
}

}  // namespace poolfold::python
