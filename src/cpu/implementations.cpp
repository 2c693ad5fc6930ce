#include "cpu/implementations.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "core/verbose.hpp"
#include "cpu/average/average.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/scalar/scalar.hpp"
#include "cpu/tiled/tiled.hpp"

namespace poolfold::cpu {
namespace {

Outcome plan_any(const Descriptor& descriptor, const PlanContext& context) {
  return choose(descriptor, context, forced_implementation);
}

Outcome plan_in_vectors(const Descriptor& descriptor, const PlanContext& context) {
  Plan plan = choose(descriptor, context, forced_implementation);
  if (std::string_view(plan.name).rfind("scalar", 0) == 0)
    return Declined{"no vector kernel takes one of the two phases"};
  return plan;
}

template <Planner planner>
Outcome match_then(const Descriptor& descriptor, const PlanContext& context) {
  return plan_match_then(planner, planner, descriptor, context);
}

Outcome fold_by_programs(const Descriptor& descriptor, const PlanContext& context) {
  if (!context.ignores_cost && direct::accumulate_costs_less(descriptor, context))
    return Declined{"a tile of sums costs less"};
  return tiled::fold(descriptor, context);
}

// The kernels take a bool as a byte, so the minimum of no elements would be 255 and not `true`.
Plan with_proper_booleans(const Descriptor& descriptor, Plan plan) {
  const Axes& axes = descriptor.geometry.axes;
  if (descriptor.dtype != DType::boolean || descriptor.reduction != Reduction::min ||
      std::none_of(axes.begin(), axes.end(), std::mem_fn(&Axis::may_have_empty_windows))) {
    return plan;
  }
  plan.run = [pool = std::move(plan.run), count = volume(pooled_extents(descriptor.geometry))](
                 const Pointers& tensors, const Executor& executor) {
    pool(tensors, executor);
    auto* const y = static_cast<std::uint8_t*>(tensors[1]);
    std::replace(y, y + count, Min::kIdentity<std::uint8_t>, std::uint8_t{1});
  };
  return plan;
}

// A signal often comes as an image of one column. With such axes first, its long axis lies along
// the lanes, and no element, code or term changes its place.
Descriptor with_unit_axes_first(Descriptor descriptor) {
  const auto is_unit = [](const Axis& axis) { return axis.extent == 1 && axis.is_global(); };
  Axes& axes = descriptor.geometry.axes;
  const auto first = axes.begin() + (descriptor.depth_outermost ? 1 : 0);  // That depth can't move.
  for (auto axis = first; axis != axes.end(); ++axis) {
    if (!is_unit(*axis)) continue;
    *axis = {};  // Its stride and trailing pad mean nothing.
    std::rotate(first, axis, axis + 1);
  }
  return descriptor;
}

}  // namespace

// The last of each kind takes whatever the public functions ask and the others decline.
std::initializer_list<Implementation> implementations() {
  static const std::initializer_list<Implementation> list = {
      {"direct_parts", Kind::pool, direct::parts},
      {"direct_neighbours", Kind::pool, direct::neighbours},
      {"direct_flat", Kind::pool, direct::flat},
      {"direct_axiswise", Kind::pool, direct::axiswise},
      {"direct_scan", Kind::pool, direct::scan},
      {"direct_cascade", Kind::pool, direct::cascade},
      {"direct_descend", Kind::pool, direct::descend},
      {"direct_rolling", Kind::pool, direct::rolling},
      {"direct_slide", Kind::pool, direct::slide},
      {"direct_halve", Kind::pool, direct::halve},
      {"direct_pairs", Kind::pool, direct::pairs},
      {"direct_unrolled", Kind::pool, direct::unrolled},
      {"direct_raster", Kind::pool, direct::raster},
      {"direct_channels", Kind::pool, direct::channels},
      {"direct_strided", Kind::pool, direct::strided},
      {"direct_spaced", Kind::pool, direct::spaced},
      {"direct_bins", Kind::pool, direct::bins},
      {"direct_taps", Kind::pool, direct::taps},
      {"direct_adaptive", Kind::pool, direct::adaptive},
      {"simd_pool", Kind::pool, tiled::pool},
      {"scalar_pool", Kind::pool, scalar::pool},
      {scalar::kSeparable, Kind::pool, scalar::pool_separably},

      {"direct_row_gather", Kind::pool_grad_from_argmax, direct::row_gather},
      {"direct_halve_grad", Kind::pool_grad_from_argmax, direct::halve_grad},
      {"direct_gather", Kind::pool_grad_from_argmax, direct::gather},
      {"direct_channel_gather", Kind::pool_grad_from_argmax, direct::channel_gather},
      {"direct_channel_scatter", Kind::pool_grad_from_argmax, direct::channel_scatter},
      {"direct_unpool", Kind::pool_grad_from_argmax, direct::unpool},
      {"direct_scatter", Kind::pool_grad_from_argmax, direct::scatter},
      {"simd_gather", Kind::pool_grad_from_argmax, tiled::gather},
      {"simd_scatter", Kind::pool_grad_from_argmax, tiled::scatter},
      {"scalar_scatter", Kind::pool_grad_from_argmax, scalar::scatter},

      {"simd_match", Kind::pool_grad, match_then<plan_in_vectors>},
      {"scalar_match", Kind::pool_grad, match_then<plan_any>},

      {"direct_indices", Kind::indices_from_argmax, direct::indices},
      {"scalar_indices", Kind::indices_from_argmax, scalar::indices},

      {"direct_listed_fold", Kind::fold, direct::listed},
      {"direct_sparse_fold", Kind::fold, direct::sparse},
      {"direct_row_fold", Kind::fold, direct::row_fold},
      {"direct_patch_fold", Kind::fold, direct::patch_fold},
      {"direct_comb_fold", Kind::fold, direct::comb_fold},
      {"direct_phase_fold", Kind::fold, direct::phase_fold},
      {"direct_transposed_fold", Kind::fold, direct::transposed_fold},
      {"simd_fold", Kind::fold, fold_by_programs},
      {"direct_accumulate", Kind::fold, direct::accumulate},
      {"scalar_fold", Kind::fold, scalar::fold},

      {"direct_listed_unfold", Kind::unfold, direct::listed},
      {"direct_sparse_unfold", Kind::unfold, direct::sparse},
      {"direct_spaced_unfold", Kind::unfold, direct::spaced_unfold},
      {"direct_transposed_unfold", Kind::unfold, direct::transposed_unfold},
      {"direct_row_unfold", Kind::unfold, direct::row_unfold},
      {"simd_unfold", Kind::unfold, tiled::unfold},
      {"scalar_unfold", Kind::unfold, scalar::unfold},

      {"direct_sequence_average", Kind::average, average::sequences},
      {"direct_average_global", Kind::average, average::global},
      {"direct_average_pairs", Kind::average, average::pairs},
      {"direct_average_stencil", Kind::average, average::stencil},
      {"direct_uneven_average", Kind::average, average::uneven},
      {"direct_long_average", Kind::average, average::long_windows},
      {"direct_narrow_average", Kind::average, average::narrow},
      {"direct_small_average", Kind::average, average::small_windows},
      {"direct_column_average", Kind::average, average::columns},
      {"direct_channel_average", Kind::average, average::channels},
      {"simd_average", Kind::average, average::plan},
      {"scalar_average", Kind::average, scalar::average},

      {"direct_average_global_grad", Kind::average_grad, average::global},
      {"direct_average_pairs_grad", Kind::average_grad, average::pairs},
      {"direct_average_stencil_grad", Kind::average_grad, average::stencil},
      {"direct_uneven_average_grad", Kind::average_grad, average::uneven},
      {"direct_spaced_average_grad", Kind::average_grad, average::spaced},
      {"direct_disjoint_average_grad", Kind::average_grad, average::disjoint},
      {"direct_shares_average_grad", Kind::average_grad, average::shares},
      {"simd_average_grad", Kind::average_grad, average::plan},
      {"scalar_average_grad", Kind::average_grad, scalar::average},

      {"direct_route", Kind::pool_grad_from_indices, direct::route},
  };
  return list;
}

Plan choose(const Descriptor& given, PlanContext context, const Implementation* forced) {
  const Descriptor descriptor = with_unit_axes_first(given);
  if (element_count(descriptor.output_shape()) == 0)
    return {[](const auto&...) {}, 0, kNothingToDo};
  for (const bool first_round : {true, false}) {
    context.ignores_cost = first_round;
    for (const Implementation& each : implementations()) {
      if (each.kind != descriptor.kind || (&each == forced) != first_round) continue;
      Outcome outcome = each.planner(descriptor, context);
      if (auto* plan = std::get_if<Plan>(&outcome)) {
        plan->name = each.name;
        return with_proper_booleans(descriptor, std::move(*plan));
      }
      if (verbosity() < 2) continue;
      std::fprintf(stderr, "poolfold: %s declines: %s\n", each.name,
                   std::get<Declined>(outcome).reason);
    }
  }
  throw std::logic_error(std::string(descriptor.checks.function()) + ": no implementation");
}

PlanContext context_for(const Descriptor& descriptor, int threads, const void* output) {
  const int64_t bytes = bytes_moved(descriptor);
  const bool streams = streaming_pays(bytes, bytes_written(descriptor));
  // Only calls that stream care, so the others keep one plan for any address.
  const bool aligned = streams && reinterpret_cast<std::uintptr_t>(output) % kCacheLine == 0;
  return {active_isa(),
          std::max(1, threads),
          residence_of(bytes),
          aligned,
          !hardware_prefetch_suffices(bytes),
          streams};
}

const char* run(const Descriptor& descriptor, const Pointers& tensors, const Executor& executor) {
  const void* const output = tensors[descriptor.signature().inputs];
  const PlanContext context = context_for(descriptor, executor.num_threads(), output);
  const auto plan = choose_cached(descriptor, context, forced_implementation);
  last_implementation = plan->name;
  plan->run(tensors, executor);
  return last_implementation;
}

}  // namespace poolfold::cpu
