#include "cpu/tiled/tiled.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "cpu/scalar/scalar.hpp"
#include "cpu/tiled/planners.hpp"

namespace poolfold::cpu::tiled {
namespace {

// The kernels give each index from the start of its window.
void add_window_starts(const Pooling& pooling, Box tile, int64_t* indices) {
  const Axes& axes = pooling.geometry.axes;
  const Range width = std::exchange(tile[kWidth], {0, 1});
  const Range inner = std::exchange(tile[kInner], {0, 1});
  const int64_t pitch = pooling.y_pitches[kWidth];
  const int64_t stride = axes[2].stride;
  // An index of -1 stays.
  const auto add = [](int64_t& index, int64_t start) { index += start & ~(index >> 63); };
  for_each_index(tile, [&, pitch, stride, width, inner](const Index& row) {
    const int64_t line = axes[0].start(row[kDepth]) * axes[1].extent + axes[1].start(row[kHeight]);
    const int64_t start = line * axes[2].extent + axes[2].start(0);
    int64_t* const at = indices + offset_of(row, pooling.y_pitches);
    if (pitch == 1) {
      for (int64_t w = width.begin; w < width.end; ++w) add(at[w], start + w * stride);
      return;
    }
    for (int64_t w = width.begin; w < width.end; ++w) {
      for (int64_t c = inner.begin; c < inner.end; ++c) add(at[w * pitch + c], start + w * stride);
    }
  });
}

std::optional<TilePlan> try_plan_search(const Pooling& pooling, const PlanContext& context) {
  try {
    return plan_search(pooling, context);
  } catch (const Declined&) {
    return {};
  }
}

// The stages find only a window's winner, so a given y that is less has to be searched for. The
// scalar loops take such windows one by one, until starting over with all windows costs less.
void run_matching(const Pooling& pooling, const PlanContext& context, const TilePlan& plan,
                  const Pointers& tensors, const Executor& executor) {
  const scalar::PoolData data(tensors);
  const Addresses addresses{data.x, nullptr, data.y, data.codes};
  const int64_t taps =
      checked_mul(plan.output_elements, pooling.geometry.taps()).value_or(kInt64Max);
  const int64_t search_reads = taps / lane_count(context.isa, plan.lane_bytes);
  const int64_t separable_reads = scalar::read_budget(pooling.geometry);
  std::atomic<int64_t> reads_left = std::min(search_reads, separable_reads);
  plan.run(addresses, executor, [&](const Box& tile, bool lacks_codes) {
    if (lacks_codes) reads_left -= scalar::finish_codes(pooling, data, tile, reads_left);
  });
  if (reads_left >= 0) return;
  if (search_reads <= separable_reads) {
    if (const auto search = try_plan_search(pooling, context))
      return search->run(addresses, executor);
  }
  scalar::run_separably(pooling, data, executor);
  last_implementation = scalar::kSeparable;
}

void run_pooling(const Pooling& pooling, const PlanContext& context, const TilePlan& plan,
                 const Pointers& tensors, const Executor& executor) {
  if (pooling.codes == Codes::match) return run_matching(pooling, context, plan, tensors, executor);
  const Addresses addresses{tensors[0], nullptr, tensors[1], tensors[2]};
  if (pooling.codes != Codes::indices) return plan.run(addresses, executor);
  plan.run(addresses, executor, [&](const Box& tile, bool /*lacks_codes*/) {
    add_window_starts(pooling, tile, static_cast<int64_t*>(addresses.output_codes));
  });
}

// `make()` gives a TilePlan, and `run(plan, tensors, executor)` runs it.
template <class Make, class Run>
Outcome outcome_of(const Make& make, Run run) {
  try {
    TilePlan plan = make();
    const int64_t bytes = plan.own_bytes;
    return Plan{[run, plan = std::move(plan)](const Pointers& tensors, const Executor& executor) {
                  run(plan, tensors, executor);
                },
                bytes};
  } catch (const Declined& declined) {
    return declined;
  }
}

void run_gradient(const TilePlan& plan, const Pointers& tensors, const Executor& executor) {
  plan.run({tensors[0], tensors[1], tensors[2]}, executor);
}

void run_columns(const TilePlan& plan, const Pointers& tensors, const Executor& executor) {
  plan.run({tensors[0], nullptr, tensors[1]}, executor);
}

}  // namespace

Outcome pool(const Descriptor& descriptor, const PlanContext& context) {
  // Stages overlap, and so do the two scans of a window.
  if (!repeats_are_harmless(descriptor.reduction)) return Declined{"a tap may not count twice"};
  const Pooling pooling{descriptor};
  const auto make = [&] {
    TilePlan plan = plan_pooling(pooling, context);
    // Indices are widened and moved one by one, which may be most of what threads could share.
    if (pooling.codes == Codes::indices) plan.accesses += 2.0 * plan.output_elements;
    return plan;
  };
  return outcome_of(make, [=](const auto&... rest) { run_pooling(pooling, context, rest...); });
}

Outcome gather(const Descriptor& descriptor, const PlanContext& context) {
  const auto make = [&] {
    TilePlan plan = plan_gather(descriptor, context);
    const int64_t lanes = lane_count(context.isa, plan.lane_bytes);
    if (context.ignores_cost || plan.accesses <= scatter_accesses(descriptor.geometry, lanes))
      return plan;
    throw Declined{"a scatter costs less"};
  };
  return outcome_of(make, run_gradient);
}

Outcome scatter(const Descriptor& descriptor, const PlanContext& context) {
  return outcome_of([&] { return plan_scatter(descriptor, context); }, run_gradient);
}

Outcome fold(const Descriptor& descriptor, const PlanContext& context) {
  return outcome_of([&] { return plan_fold(descriptor, context); }, run_columns);
}

Outcome unfold(const Descriptor& descriptor, const PlanContext& context) {
  return outcome_of([&] { return plan_unfold(descriptor, context); }, run_columns);
}

}  // namespace poolfold::cpu::tiled
