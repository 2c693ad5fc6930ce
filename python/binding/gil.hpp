// Running the library while other Python threads go on.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>

namespace poolfold::python {

inline void take_gil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // Before 3.14, CPython ends a daemon thread here at exit by unwinding its stack, which would
    // abort the process. Wait for the end instead, as later versions do.
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// Returns what `compute` threw, if anything.
template <class Compute>
std::exception_ptr without_gil(const Compute& compute) {
  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    compute();
  } catch (...) {
    failure = std::current_exception();
  }
  take_gil(thread);
  return failure;
}

}  // namespace poolfold::python
