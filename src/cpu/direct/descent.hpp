// How `descend` goes through planes with stride 1. A strip is one vector of a row, in
// each row of a band. Its taps are unaligned loads, and what its rows share stays in registers.
#pragma once

#include "cpu/direct/lines.hpp"
#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::direct {

// The windows that lead from rows of x to rows of results.
struct Descent {
  Axis height, width;
  int64_t inner;

  explicit Descent(const Geometry& geometry)
      : height(geometry.axes[1]), width(geometry.axes[2]), inner(geometry.inner()) {}

  int64_t src_length() const { return width.extent * inner; }
  int64_t dst_length() const { return width.windows * inner; }

  // Where a tap of the vector at this lane starts in a row of x.
  int64_t column_of(int64_t lane, int64_t tap) const {
    return lane + (tap * width.dilation - width.before) * inner;
  }
};

// Adjacent strips of one band, in each of a few planes. All offsets are those of lane 0.
struct Strips {
  Line rows;
  Range lanes;        // of a row of results
  int64_t last_lane;  // to which a row's last vector moves back, so that it is whole
  Range planes;
  void* x;                                   // or a copy of its rows
  int64_t src, src_tap, src_row, src_plane;  // from the first tap in the first real row on
  int64_t dst, dst_row, dst_plane;
  int64_t src_ahead, dst_ahead;  // from where the call's tensors are prefetched, in their order
};

// Returns false if it met a NaN or a wrong y.
using StripKernel = bool (*)(const Call& call, const Pointers& tensors, const Descent& descent,
                             const Strips& strips);

struct StripKernels {
  int64_t lanes;
  StripKernel inside;   // for whole vectors whose taps all lie within a row
  StripKernel at_edge;  // also loads whole vectors, and drops the lanes outside the row
};

bool descend_tile(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch,
                  const StripKernels& kernels);

// Takes only square 2-D windows with stride 1, on rows that are not too long.
std::optional<Declined> check_descent(const Descriptor& descriptor, const PlanContext& context);

Plan plan_descent(const Descriptor& descriptor, const PlanContext& context, Kernel kernel);

}  // namespace poolfold::cpu::direct
