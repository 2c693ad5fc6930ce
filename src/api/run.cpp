#include "api/run.hpp"

#include <algorithm>

#include "api/check_indices.hpp"
#include "core/verbose.hpp"
#include "cpu/implementations.hpp"

namespace poolfold {
namespace {

Layout layout_for(const Descriptor& descriptor, const Tensors& tensors) {
  if (!descriptor.is_pooling()) return {};
  return cheapest_layout(descriptor.geometry.channels_last, tensors);
}

}  // namespace

void run(Descriptor descriptor, const Tensors& tensors, const Executor& executor, ByteSwaps swaps) {
  check_tensors(descriptor, tensors);
  if (descriptor.kind == Kind::pool_grad_from_indices) {
    check_indices(descriptor.checks, tensors[1], swaps[1], descriptor.geometry.pixels(), executor);
  }
  const Layout layout = layout_for(descriptor, tensors);
  descriptor.geometry.channels_last = layout.memory_last;
  run_verbosely(descriptor, &executor,
                [&] { return run_densely(descriptor, tensors, layout, swaps, executor); });
}

std::optional<Layout> layout_in_place(const Descriptor& descriptor, const Tensors& tensors) {
  const Layout layout = layout_for(descriptor, tensors);
  const auto is_usable = [&](ViewRef tensor) { return is_usable_in_place(tensor, layout); };
  if (!std::all_of(tensors.begin(), tensors.end(), is_usable)) return std::nullopt;
  return layout;
}

void run_in_place(Descriptor descriptor, Layout layout, const Pointers& tensors,
                  const Executor& executor) {
  descriptor.geometry.channels_last = layout.memory_last;
  run_verbosely(descriptor, &executor, [&] { return cpu::run(descriptor, tensors, executor); });
}

}  // namespace poolfold
