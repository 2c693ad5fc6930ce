// The direct implementations. Each is one kernel for one sort of window, which reads the geometry
// itself, so its plan is only the size of a tile.
#pragma once

#include "cpu/plan.hpp"

namespace poolfold::cpu::direct {

// Chains two other poolings, so that the threads share a global window.
Outcome parts(const Descriptor& descriptor, const PlanContext& context);

// Max pooling, named for what lies along the lanes of a vector or for how the windows move.
Outcome neighbours(const Descriptor& descriptor, const PlanContext& context);
Outcome flat(const Descriptor& descriptor, const PlanContext& context);
Outcome axiswise(const Descriptor& descriptor, const PlanContext& context);
Outcome cascade(const Descriptor& descriptor, const PlanContext& context);
Outcome descend(const Descriptor& descriptor, const PlanContext& context);
Outcome rolling(const Descriptor& descriptor, const PlanContext& context);
Outcome scan(const Descriptor& descriptor, const PlanContext& context);
Outcome slide(const Descriptor& descriptor, const PlanContext& context);
Outcome halve(const Descriptor& descriptor, const PlanContext& context);
Outcome pairs(const Descriptor& descriptor, const PlanContext& context);
Outcome unrolled(const Descriptor& descriptor, const PlanContext& context);
Outcome raster(const Descriptor& descriptor, const PlanContext& context);
Outcome channels(const Descriptor& descriptor, const PlanContext& context);
Outcome strided(const Descriptor& descriptor, const PlanContext& context);
Outcome spaced(const Descriptor& descriptor, const PlanContext& context);
Outcome bins(const Descriptor& descriptor, const PlanContext& context);
Outcome taps(const Descriptor& descriptor, const PlanContext& context);
Outcome adaptive(const Descriptor& descriptor, const PlanContext& context);

// The gradient from an argmax.
Outcome row_gather(const Descriptor& descriptor, const PlanContext& context);
Outcome halve_grad(const Descriptor& descriptor, const PlanContext& context);
Outcome gather(const Descriptor& descriptor, const PlanContext& context);
Outcome channel_gather(const Descriptor& descriptor, const PlanContext& context);
Outcome channel_scatter(const Descriptor& descriptor, const PlanContext& context);
Outcome unpool(const Descriptor& descriptor, const PlanContext& context);

// Whether a channels-last gradient has so few terms that `unpool` beats the kernels before it.
bool has_few_terms(const Descriptor& descriptor, const PlanContext& context);

Outcome scatter(const Descriptor& descriptor, const PlanContext& context);

// The gradient from indices.
Outcome route(const Descriptor& descriptor, const PlanContext& context);

Outcome indices(const Descriptor& descriptor, const PlanContext& context);

// Fold or unfold.
Outcome sparse(const Descriptor& descriptor, const PlanContext& context);
Outcome listed(const Descriptor& descriptor, const PlanContext& context);

Outcome row_fold(const Descriptor& descriptor, const PlanContext& context);
Outcome patch_fold(const Descriptor& descriptor, const PlanContext& context);
Outcome comb_fold(const Descriptor& descriptor, const PlanContext& context);
Outcome phase_fold(const Descriptor& descriptor, const PlanContext& context);
Outcome transposed_fold(const Descriptor& descriptor, const PlanContext& context);
// Takes any fold, so it comes after the tile programs, which ask whether to leave it the call.
Outcome accumulate(const Descriptor& descriptor, const PlanContext& context);
bool accumulate_costs_less(const Descriptor& descriptor, const PlanContext& context);
Outcome spaced_unfold(const Descriptor& descriptor, const PlanContext& context);
Outcome row_unfold(const Descriptor& descriptor, const PlanContext& context);
Outcome transposed_unfold(const Descriptor& descriptor, const PlanContext& context);

}  // namespace poolfold::cpu::direct
