// Each thread remembers the plans of its recent calls. A network repeats a few shapes.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "cpu/plan/planners.hpp"

namespace poolfold::cpu {

enum class Algorithm : std::uint8_t { pooling, gradient, fold, unfold };

// Everything that a plan depends on.
using PlanKey = std::array<int64_t, 40>;

PlanKey plan_key(Algorithm algorithm, const Geometry& geometry, Machine machine,
                 std::initializer_list<int64_t> details);

// Null if `make` declines.
std::shared_ptr<const Plan> cached_plan(const PlanKey& key, const std::function<Plan()>& make);

}  // namespace poolfold::cpu
