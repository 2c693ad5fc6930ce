// The back end of a build without CUDA.
#include "cuda/backend.hpp"

namespace poolfold::cuda {
namespace {

[[noreturn]] void decline(const Checks& checks) { fail(checks, unavailable_reason()); }

}  // namespace

std::string unavailable_reason() {
  return "poolfold was built without CUDA; build it with -DPOOLFOLD_CUDA=ON";
}

void check_on_device(const Checks& checks, std::initializer_list<Operand>) { decline(checks); }

void launch_maxima(const Job& job, const void*, void*) { decline(job.checks); }
void launch_winners(const Job& job, const void*, void*, Codes<void>) { decline(job.checks); }
void launch_matches(const Job& job, const void*, const void*, Codes<void>) { decline(job.checks); }
void launch_gather(const Job& job, const void*, Codes<const void>, void*) { decline(job.checks); }
void launch_fold(const Job& job, Reduce, const void*, void*) { decline(job.checks); }
void launch_unfold(const Job& job, const void*, void*) { decline(job.checks); }

}  // namespace poolfold::cuda
