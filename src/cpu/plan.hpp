// What a CPU implementation makes of a descriptor: a plan, or its reason to decline.
//
// A plan trusts its tensors: they are aligned to their type and laid out as the descriptor says,
// and no output is empty or overlaps an input.
#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "core/descriptor.hpp"
#include "cpu/box.hpp"
#include "cpu/runtime/cache_size.hpp"
#include "cpu/runtime/isa.hpp"

namespace poolfold::cpu {

// What a plan depends on, besides the descriptor.
struct PlanContext {
  Isa isa;
  int64_t threads;
  Residence residence;
  bool streams_aligned = false;  // The call streams, and its result starts on a cache line.
  bool prefetches = true;        // in software, as the hardware would fall behind
  bool streams = false;          // results past the caches
  bool ignores_cost = false;     // take the call even if a later implementation is faster
  bool expects_nan = false;      // or a y that is not its window's maximum

  auto fields() const {
    const auto& [a, b, c, d, e, f, g, h] = *this;
    return std::tie(a, b, c, d, e, f, g, h);
  }
};

// A plan depends on no data, so it is made once and run many times.
struct Plan {
  std::function<void(const Pointers& tensors, const Executor& executor)> run;
  int64_t bytes = 0;           // of its tables
  const char* name = nullptr;  // of its implementation
};

// The implementation that gave this thread's last result. A plan that hands its whole call to
// another implementation says so here.
inline thread_local const char* last_implementation = nullptr;

struct Declined {
  const char* reason;
};

inline constexpr Declined kUnevenWindows{"the windows are not evenly spaced"};

// Declines tensors that are empty, or so large that the vector kernels' offsets could overflow.
std::optional<Declined> check_vector_sizes(const Descriptor& descriptor);

// Also windows that are not evenly spaced, or that reach so far.
std::optional<Declined> check_vector_geometry(const Descriptor& descriptor);

// The bytes of all of a call's tensors but its codes, or the most that int64 holds.
int64_t bytes_moved(const Descriptor& descriptor);

// Those of them that are its result.
int64_t bytes_written(const Descriptor& descriptor);

using Outcome = std::variant<Plan, Declined>;
using Planner = Outcome (*)(const Descriptor& descriptor, const PlanContext& context);

// A descriptor of `Kind::pool`, with the pitches of its tensors.
struct Pooling : Descriptor {
  Pitches x_pitches = pitches_of(image_extents(geometry));
  Pitches y_pitches = pitches_of(pooled_extents(geometry));  // also those of the codes

  Pitches pitches_of(Extents extents) const {
    if (depth_outermost) std::swap(extents[kOuter], extents[kDepth]);
    Pitches pitches = dense_pitches(extents);
    if (depth_outermost) std::swap(pitches[kOuter], pitches[kDepth]);
    return pitches;
  }
};

// `Kind::pool_grad`, from a planner of `Codes::match` and one of the gradient from an argmax.
Outcome plan_match_then(Planner match, Planner gradient, const Descriptor& descriptor,
                        const PlanContext& context);

}  // namespace poolfold::cpu
