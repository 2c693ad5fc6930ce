// One call of each general function, with its operands and the reference's answer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/averages.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {

struct Call {
  std::string name;
  DType dtype;
  Shape shape;
  Values expected;
  std::function<void(const poolfold::View& out, const poolfold::Executor& executor)> run;

  // Runs it, and gives the first difference from `expected`, if there is one.
  std::string difference(const poolfold::Executor& executor = poolfold::default_executor(),
                         Against side = Against::end) const;
};

// `avg_pool` and `avg_pool_grad`. Their inputs lie against that side.
std::vector<Call> average_calls(const Problem& problem, const Divisor& divisor, RandomCase& random,
                                Against side = Against::end);

// The adaptive maximum, and its values and indices together. For a float type also its
// gradient from indices and from an argmax, and the adaptive average with its own.
std::vector<Call> adaptive_calls(const Adaptive& problem, RandomCase& random,
                                 Against side = Against::end);

// `problem` has a float type. Adaptive pooling is left out, as are fold and unfold if they would
// refuse it.
std::vector<Call> every_call(const Problem& problem);

}  // namespace reference
