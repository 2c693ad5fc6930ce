// Checks on the memory of a call's tensors.
#pragma once

#include <initializer_list>

#include "core/checks.hpp"
#include "core/strided.hpp"

namespace poolfold {

struct Operand {
  const char* name;
  ViewRef view;
};

// Each view is well formed, and no output overlaps an input, another output or itself.
void check_memory(const Checks& checks, std::initializer_list<Operand> inputs,
                  std::initializer_list<Operand> outputs);

// An output has the type and shape of the result.
void check_output(const Checks& checks, const char* name, const View& output, DType dtype,
                  const Shape& shape);

}  // namespace poolfold
