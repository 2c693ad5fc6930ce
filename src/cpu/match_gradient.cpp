// The gradient from x and y: finds the winners of a slab of `outer` entries, then sends that slab's
// gradient to them while their codes are cached. A y below its window's maximum is searched for: by
// the scalar loops in a few windows, and otherwise by a second plan that compares every tap.
#include <algorithm>

#include "cpu/plan.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu {
namespace {

constexpr int64_t kCodeBytesPerThread = 512 << 10;

struct SlabPlans {
  Plan match, gradient;
};

}  // namespace

Outcome plan_match_then(Planner match, Planner gradient, const Descriptor& descriptor,
                        const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t outer = geometry.outer();
  const int64_t windows = geometry.windows() * geometry.inner();
  const int64_t image_bytes = geometry.pixels() * geometry.inner() * size_of(descriptor.dtype);
  const int64_t pooled_bytes = windows * size_of(descriptor.dtype);
  const int64_t code_bytes = windows * size_of(geometry.argmax_dtype());
  const int64_t most =
      std::max<int64_t>(1, kCodeBytesPerThread * context.threads / (code_bytes + 1));
  const int64_t entries = ceil_div(outer, ceil_div(outer, most));
  PlanContext slab_context = context;
  slab_context.streams_aligned &= entries == outer || entries * image_bytes % kCacheLine == 0;

  std::array<SlabPlans, 2> plans;  // for whole slabs, and for a shorter last one
  int64_t bytes = 0;
  for (size_t last = 0; last < (outer % entries == 0 ? 1 : 2); ++last) {
    Geometry slab = geometry;
    slab.batch = last ? outer % entries : entries;
    if (!slab.channels_last) slab.channels = 1;
    Descriptor matching{descriptor.with(Codes::match), descriptor.dtype, slab};
    matching.kind = Kind::pool;
    Outcome second = gradient({kGradFromArgmax, descriptor.dtype, slab}, slab_context);
    if (std::holds_alternative<Declined>(second)) return second;
    Outcome first = match(matching, slab_context);
    if (std::holds_alternative<Declined>(first)) return first;
    plans[last] = {std::get<Plan>(std::move(first)), std::get<Plan>(std::move(second))};
    bytes += plans[last].match.bytes + plans[last].gradient.bytes;
  }

  auto run = [=, plans = std::move(plans)](const Pointers& tensors, const Executor& executor) {
    const Buffer codes(entries * code_bytes);
    for (int64_t first = 0; first < outer; first += entries) {
      const auto slab_of = [&](size_t tensor, int64_t entry_bytes) {
        return static_cast<std::byte*>(tensors[tensor]) + first * entry_bytes;
      };
      const SlabPlans& slab = plans[first + entries > outer];
      slab.match.run({slab_of(0, image_bytes), slab_of(1, pooled_bytes), codes.data()}, executor);
      slab.gradient.run({slab_of(2, pooled_bytes), codes.data(), slab_of(3, image_bytes)},
                        executor);
    }
  };
  return Plan{std::move(run), bytes};
}

}  // namespace poolfold::cpu
