// The checks that tiling adds to an operator's own.
#pragma once

#include "core/checks.hpp"
#include "core/strided.hpp"
#include "plan/launch.hpp"

namespace poolfold::ascend {

// `chip` is a part of the family that the operator's kernel is written for.
inline void check_chip(const Checks& checks, const Chip& chip, const Chip& family) {
  constexpr int64_t kMinUbBytes = 4 << 10;
  constexpr int64_t kMaxUbBytes = 256 << 10;
  checks.word_in("the chip", chip.name, {family.name});
  if (chip.cores < 1 || chip.cores > kMaxBlocks) {
    checks.refuse("the chip's core count", text(chip.cores), "1 to " + text(kMaxBlocks));
  }
  if (chip.ub_bytes < kMinUbBytes || chip.ub_bytes > kMaxUbBytes) {
    checks.refuse("the chip's unified buffer", text(chip.ub_bytes) + " bytes",
                  text(kMinUbBytes) + " to " + text(kMaxUbBytes));
  }
}

// No device holds more, and tiling and the kernels may then add to a size or count it in bytes.
inline void check_fits_device(const Checks& checks, const char* argument, const Shape& shape) {
  if (element_count(shape) <= int64_t{1} << 48) return;
  checks.refuse(std::string("the shape of ") + argument, text(shape), "at most 2^48 elements");
}

}  // namespace poolfold::ascend
