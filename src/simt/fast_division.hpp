// Division by a multiplication and a shift (Granlund and Montgomery, 1994).
#pragma once

#include <cstdint>

#include "simt/callee.hpp"

namespace poolfold::simt {

// The limit of dividend and divisor. Beyond it the sum in `divide` can wrap.
constexpr uint32_t kMaxDivisionOperand = 0x7fffffff;

POOLFOLD_SIMT_CALLEE uint32_t division_shift(uint32_t divisor) {
  uint32_t shift = 0;
  while ((uint64_t{1} << shift) < divisor) ++shift;
  return shift;
}

POOLFOLD_SIMT_CALLEE uint32_t division_magic(uint32_t divisor) {
  const uint64_t excess = (uint64_t{1} << division_shift(divisor)) - divisor;
  return static_cast<uint32_t>((excess << 32) / divisor + 1);
}

POOLFOLD_SIMT_CALLEE uint32_t divide(uint32_t dividend, uint32_t magic, uint32_t shift) {
  return (dividend + static_cast<uint32_t>((uint64_t{dividend} * magic) >> 32)) >> shift;
}

}  // namespace poolfold::simt
