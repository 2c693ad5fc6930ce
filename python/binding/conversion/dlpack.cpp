// NumPy reads DLPack but has no bfloat16, so such a tensor is handed to it as int16.
#include <nanobind/ndarray.h>

#include <cstdint>

#include "module.hpp"

namespace poolfold::python {
namespace {

// DLManagedTensorVersioned of DLPack 1. The older DLManagedTensor starts with its tensor.
struct VersionedTensor {
  std::uint32_t major, minor;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

nb::dlpack::dltensor* tensor_in(nb::handle capsule) {
  const auto content = [&](const char* name) {
    return PyCapsule_IsValid(capsule.ptr(), name) != 0 ? PyCapsule_GetPointer(capsule.ptr(), name)
                                                       : nullptr;
  };
  if (auto* versioned = static_cast<VersionedTensor*>(content("dltensor_versioned"))) {
    return versioned->major == 1 ? &versioned->tensor : nullptr;
  }
  return static_cast<nb::dlpack::dltensor*>(content("dltensor"));
}

// Returns whether the capsule held bfloat16.
bool relabel_bfloat16(nb::handle capsule) {
  using Code = nb::dlpack::dtype_code;
  nb::dlpack::dltensor* tensor = tensor_in(capsule);
  if (tensor == nullptr || tensor->dtype.code != static_cast<std::uint8_t>(Code::Bfloat) ||
      tensor->dtype.bits != 16) {
    return false;
  }
  tensor->dtype.code = static_cast<std::uint8_t>(Code::Int);
  return true;
}

}  // namespace

void bind_dlpack(nb::module_& module) { define(module, "relabel_bfloat16", relabel_bfloat16); }

}  // namespace poolfold::python
