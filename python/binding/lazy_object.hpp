// A Python object that is looked up at its first use, and never released.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>

namespace poolfold::python {

// A static initialiser's lock could deadlock with the interpreter's own. Threads that race here
// each find the same object.
class LazyObject {
 public:
  // Not valid before the first `get_or_find`.
  nanobind::handle get() const { return object_.load(std::memory_order_acquire); }

  template <class Find>
  nanobind::handle get_or_find(Find find) {
    if (!get().is_valid()) object_.store(find().release().ptr(), std::memory_order_release);
    return get();
  }

 private:
  std::atomic<PyObject*> object_ = nullptr;
};

}  // namespace poolfold::python
