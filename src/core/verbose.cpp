#include "core/verbose.hpp"

#include <cstdio>
#include <cstdlib>

#include "core/remembered.hpp"

namespace poolfold {
namespace {

int level_from_environment() {
  const char* const value = std::getenv("POOLFOLD_VERBOSE");
  if (value == nullptr || *value == '\0') return 0;
  Checks("poolfold").word_in("POOLFOLD_VERBOSE", value, {"0", "1", "2"});
  return *value - '0';
}

}  // namespace

int verbosity() { return remembered<level_from_environment>(); }

void print_call(const Descriptor& descriptor, const std::string& outcome) {
  constexpr const char* kKindNames[] = {
      "pool",   "pool_grad", "pool_grad_from_argmax", "indices_from_argmax",   "fold",
      "unfold", "average",   "average_grad",          "pool_grad_from_indices"};
  constexpr const char* kCodeNames[] = {"none", "argmax", "indices", "match"};
  const Geometry& geometry = descriptor.geometry;
  const auto each = [&](int64_t Axis::*field) {
    std::string list = text(geometry.axes[3 - geometry.rank].*field);
    for (size_t i = 4 - geometry.rank; i < 3; ++i) list += "x" + text(geometry.axes[i].*field);
    return list;
  };
  const auto& [counts_pads, fixed] = descriptor.divisor;
  std::string more = geometry.is_evenly_spaced() ? "" : " spacing=adaptive";
  if (descriptor.kind == Kind::average || descriptor.kind == Kind::average_grad) {
    more += " divisor=" + (fixed ? text(*fixed) : counts_pads ? "padded_taps" : "real_taps");
  }
  const std::string line =
      std::string("poolfold: ") + descriptor.checks.function() +
      " kind=" + kKindNames[static_cast<int>(descriptor.kind)] +
      " dtype=" + name_of(descriptor.dtype) + " batch=" + text(geometry.batch) +
      " channels=" + text(geometry.channels) +
      " layout=" + (geometry.channels_last ? "channels_last" : "channels_first") +
      " size=" + each(&Axis::extent) + " kernel=" + each(&Axis::kernel) +
      " stride=" + each(&Axis::stride) + " dilation=" + each(&Axis::dilation) +
      " before=" + each(&Axis::before) + " after=" + each(&Axis::after) +
      " windows=" + each(&Axis::windows) +
      " reduction=" + kReductionNames[static_cast<int>(descriptor.reduction)] +
      " codes=" + kCodeNames[static_cast<int>(descriptor.codes)] + more + " " + outcome + "\n";
  std::fputs(line.c_str(), stderr);  // in one piece, as other threads may print too
}

}  // namespace poolfold
