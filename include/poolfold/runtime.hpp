// Threads and instruction sets. Neither changes a result.
#pragma once

#include <string>
#include <vector>

#include "poolfold/export.hpp"

namespace poolfold {

/// A parallel-for. Implement it to run poolfold on the threads of your own program.
class POOLFOLD_API Executor {
 public:
  using Task = void (*)(void* context, int index) noexcept;

  virtual ~Executor() = default;

  /// How many tasks are worth starting at once.
  virtual int num_threads() const = 0;

  /// Calls `task(context, i)` once for each i in [0, count) and returns when all have finished.
  /// Tasks never wait for each other, so any order and any number of threads will do.
  virtual void parallel_for(int count, Task task, void* context) const = 0;
};

/// The library's own pool. Any number of threads may use it at once, also in a forked child.
/// Its workers start on first use and sleep when idle.
POOLFOLD_API const Executor& default_executor();

/// Sets the size of the default pool, the calling thread included.
POOLFOLD_API void set_num_threads(int n);

/// The size of the default pool. Until it is set, that is POOLFOLD_NUM_THREADS, else
/// OMP_NUM_THREADS, else the number of CPUs that the process may use.
POOLFOLD_API int get_num_threads();

struct Info {
  std::string version;
  std::string isa;  ///< The instruction set in use: POOLFOLD_ISA, else the best available.
  std::vector<std::string> available_isas;  ///< Those that this machine runs, best first.
  int num_threads = 0;
};

POOLFOLD_API Info info();

}  // namespace poolfold
