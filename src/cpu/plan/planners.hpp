// The planners, one for each algorithm. Any may throw Declined.
#pragma once

#include "cpu/backend.hpp"
#include "cpu/plan/plan.hpp"

namespace poolfold::cpu {

// What a plan is made for, besides the call.
struct Machine {
  Isa isa;
  int64_t threads;
};

// With Codes::indices, each code is relative to where its window starts.
Plan plan_pooling(const Pooling& pooling, Machine machine);

Plan plan_fold(const Geometry& geometry, DType dtype, Reduce reduce, Machine machine);

// The gradient in two ways. Each pixel gathers from the windows that it won, which costs a step
// for each tap, or each window adds to its winner, which can't use vectors.
Plan plan_gather(const Geometry& geometry, DType dtype, Machine machine);
Plan plan_scatter(const Geometry& geometry, DType dtype, Machine machine);

// `Plan::steps` of the latter.
double scatter_steps(const Geometry& geometry, int64_t lanes);

Plan plan_unfold(const Geometry& geometry, int64_t element_bytes, Machine machine);

}  // namespace poolfold::cpu
