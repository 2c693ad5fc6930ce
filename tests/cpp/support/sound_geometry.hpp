// Checks a geometry that the library accepts against arithmetic in 128 bits.
#pragma once

#include <string>

#include "core/integer.hpp"
#include "support/random_case.hpp"

namespace reference {

// Empty if every count is the contract's and every index that a kernel forms fits int64.
// Throws the library's refusal, if there is one.
std::string fault_in_geometry(const Problem& problem, Use use);

}  // namespace reference
