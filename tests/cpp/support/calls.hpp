// One call of each general function, with its operands and the reference's answer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/memory.hpp"

namespace reference {

struct Call {
  std::string name;
  DType dtype;
  Shape shape;
  Values expected;
  std::function<void(const poolfold::View& out, const poolfold::Executor& executor)> run;

  // Runs it, and gives the first difference from `expected`, if there is one.
  std::string difference(const poolfold::Executor& executor = poolfold::default_executor()) const;
};

// `problem` has a float type. Fold and unfold are left out if they would refuse it.
std::vector<Call> every_call(const Problem& problem);

}  // namespace reference
