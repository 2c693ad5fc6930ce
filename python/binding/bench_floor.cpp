// The benchmark's memory floor.
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "cpu/runtime/parallel.hpp"
#include "floor.hpp"
#include "module.hpp"

namespace poolfold::python {
namespace {

using Array = nb::ndarray<std::uint8_t, nb::c_contig, nb::device::cpu>;

bench::Bytes bytes_of(const Array& array) {
  if (reinterpret_cast<std::uintptr_t>(array.data()) % cpu::kCacheLine != 0) {
    throw std::invalid_argument("the floor needs arrays that start on a cache line");
  }
  return {reinterpret_cast<std::byte*>(array.data()), static_cast<int64_t>(array.size())};
}

// Holds its arrays, so that a call converts no argument.
class Floor {
 public:
  Floor(std::vector<Array> inputs, Array output, bool streaming)
      : arrays_(std::move(inputs)), output_(bytes_of(output)), streaming_(streaming) {
    for (const Array& array : arrays_) inputs_.push_back(bytes_of(array));
    arrays_.push_back(std::move(output));
  }

  void operator()() const { bench::move_bytes(inputs_, output_, streaming_); }

 private:
  std::vector<Array> arrays_;
  std::vector<bench::Bytes> inputs_;
  bench::Bytes output_;
  bool streaming_;
};

}  // namespace

void bind_floor(nb::module_& module) {
  nb::class_<Floor>(module, "Floor")
      .def(nb::init<std::vector<Array>, Array, bool>(), nb::arg().noconvert(),
           nb::arg().noconvert(), nb::arg())
      .def("__call__", &Floor::operator());
}

}  // namespace poolfold::python
