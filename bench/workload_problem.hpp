// A workload as a problem of the tests' reference.
#pragma once

#include "support/reference.hpp"
#include "workloads.hpp"

namespace bench {

inline reference::Problem problem_of(const Workload& w, poolfold::DType dtype, bool channels_last) {
  reference::Problem problem{dtype, w.shape[0], w.shape[1], {}};
  problem.channels_last = channels_last;
  for (size_t i = 0; i < w.kernel.size(); ++i) {
    problem.slides.push_back(
        {w.shape[i + 2], w.kernel[i], w.stride[i], w.dilation[i], w.pad[i], w.pad[i]});
  }
  return problem;
}

}  // namespace bench
