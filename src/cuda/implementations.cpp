// Each family's last implementation is general: a thread for each element of the result, with
// 64-bit indices where 32 bits are too few. Most thresholds between the others come from counts of
// instructions, and were checked against times on an H200 alone.
//
// A thread loads 16 bytes at once along the channels, or in many kernels along W, if
// alignment and the extents allow. From sm_80 on, 16-bit maxima are taken in pairs. Division by an
// extent is a multiplication and a shift.
#include "cuda/implementations.hpp"

#include <algorithm>

#include "core/strided.hpp"

namespace poolfold::cuda {
namespace {

const Implementations& implementations_of(const Descriptor& descriptor) {
  switch (descriptor.kind) {
    case Kind::pool:
      return descriptor.geometry.is_evenly_spaced() ? selections() : adaptive_selections();
    case Kind::pool_grad:
      return gradients_from_y();
    case Kind::pool_grad_from_argmax:
      return gradients_from_argmax();
    case Kind::indices_from_argmax:
      return argmax_decoders();
    case Kind::fold:
      return folds();
    case Kind::unfold:
      return unfolds();
    case Kind::pool_grad_from_indices:
      return gradients_from_indices();
    default:
      return averages();
  }
}

}  // namespace

const char* launch_kernels(const Job& job) {
  if (element_count(job.output_shape()) == 0) return "none";
  const Implementations& all = implementations_of(job);
  const auto first = choice == Choice::fastest ? all.begin() : all.end() - 1;
  const auto launches = [&](const Implementation& one) { return one.launch(job); };
  return std::find_if(first, all.end(), launches)->name;
}

}  // namespace poolfold::cuda
