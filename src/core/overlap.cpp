// Two addresses coincide when a sum of strides times bounded indices hits a target. This file
// searches for such indices, largest stride first, which decides ordinary slices in a few steps.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "core/strided.hpp"

namespace poolfold {
namespace {

// `step` bytes, taken 0 to `most` times.
struct Term {
  int64_t step, most;
};

class SumSearch {
 public:
  explicit SumSearch(std::vector<Term> terms) {
    std::sort(terms.begin(), terms.end(), [](Term a, Term b) { return a.step < b.step; });
    for (const Term& term : terms) {
      if (term.step == 0 || term.most == 0) continue;
      if (levels_.back().term.step == term.step) {
        levels_.back().term.most += term.most;
        levels_.back().reach += term.step * term.most;
      } else {
        const Level below = levels_.back();
        levels_.push_back(
            {term, below.reach + term.step * term.most, std::gcd(below.divisor, term.step)});
      }
    }
  }

  bool reaches(int64_t target) { return reaches(target, levels_.size() - 1); }

 private:
  // A term, and what holds for the sums of it and all smaller ones.
  struct Level {
    Term term;
    int64_t reach, divisor;
  };

  bool reaches(int64_t target, size_t top) {
    const Level& level = levels_[top];
    if (target == 0 || --steps_left_ < 0) return true;
    if (target < 0 || target > level.reach || target % level.divisor != 0) return false;
    const auto [step, most] = level.term;
    const int64_t fewest = std::max<int64_t>(0, ceil_div(target - levels_[top - 1].reach, step));
    for (int64_t times = std::min(most, target / step); times >= fewest; --times) {
      if (reaches(target - times * step, top - 1)) return true;
    }
    return false;
  }

  std::vector<Level> levels_ = {{{0, 0}, 0, 0}};
  int64_t steps_left_ = 1 << 22;
};

// The first and last byte of a view that is not empty.
struct Footprint {
  std::uintptr_t first, last;
};

Footprint footprint(ViewRef view) {
  const int64_t size = size_of(view.dtype);
  int64_t below = 0;
  int64_t above = view.strides.empty() ? element_count(view.shape) - 1 : 0;
  for (size_t i = 0; i < view.strides.size(); ++i) {
    (view.strides[i] < 0 ? below : above) += view.strides[i] * (view.shape[i] - 1);
  }
  const auto origin = reinterpret_cast<std::uintptr_t>(view.data);
  return {origin + below * size, origin + above * size + size - 1};
}

void add_axes(ViewRef view, std::vector<Term>& terms) {
  const Strides strides = strides_of(view);
  for (size_t i = 0; i < strides.size(); ++i) {
    if (view.shape[i] == 1) continue;
    terms.push_back({std::abs(strides[i]) * size_of(view.dtype), view.shape[i] - 1});
  }
}

}  // namespace

bool overlap(ViewRef a, ViewRef b) {
  if (element_count(a.shape) == 0 || element_count(b.shape) == 0) return false;
  const Footprint in_a = footprint(a);
  const Footprint in_b = footprint(b);
  if (in_a.last < in_b.first || in_b.last < in_a.first) return false;
  // Walk up from the first byte of a and down from the last byte of b until the two meet.
  std::vector<Term> terms = {{1, size_of(a.dtype) - 1}, {1, size_of(b.dtype) - 1}};
  add_axes(a, terms);
  add_axes(b, terms);
  return SumSearch(terms).reaches(static_cast<int64_t>(in_b.last - in_a.first));
}

bool overlaps_itself(ViewRef view) {
  if (is_dense(view) || is_dense(view, kChannelsInnermost)) return false;
  std::vector<Term> axes;
  add_axes(view, axes);
  std::sort(axes.begin(), axes.end(), [](Term a, Term b) { return a.step < b.step; });
  // Two indices of one element differ by at least 1 on some last axis, and on those before it by
  // -most to +most, which is shifted here to start at 0.
  int64_t reach = 0;
  for (size_t last = 0; last < axes.size(); ++last) {
    const auto [step, most] = axes[last];
    if (step <= reach) {
      std::vector<Term> terms = {{step, most - 1}};
      for (size_t i = 0; i < last; ++i) terms.push_back({axes[i].step, 2 * axes[i].most});
      if (SumSearch(terms).reaches(reach - step)) return true;
    }
    reach += step * most;
  }
  return false;
}

}  // namespace poolfold
