// The planners, one for each algorithm. Any may throw Declined.
#pragma once

#include "cpu/backend.hpp"
#include "cpu/plan/plan.hpp"

namespace poolfold::cpu {

// With Codes::indices, each code is relative to where its window starts.
Plan plan_pooling(const Pooling& pooling, Machine machine);

Plan plan_fold(const Geometry& geometry, DType dtype, Reduce reduce, Machine machine);

// The gradient in two ways. Each pixel gathers from the windows that it won, which costs a step
// for each tap, or each window adds to its winner, which can't use vectors.
Plan plan_gather(const Geometry& geometry, DType dtype, Machine machine);
Plan plan_scatter(const Geometry& geometry, DType dtype, Machine machine);

// What the latter costs, to set against `Plan::steps` of the former.
double scatter_steps(const Geometry& geometry, int64_t lanes);

Plan plan_unfold(const Geometry& geometry, int64_t element_bytes, Machine machine);

}  // namespace poolfold::cpu
