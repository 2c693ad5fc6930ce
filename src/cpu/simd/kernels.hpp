// The vector kernels. All do one kind of job, a sweep: at each point of a small loop nest, combine
// the source elements at a fixed list of offsets (the taps) into one destination element.
//
// A kernel knows nothing of windows, edges or layouts. The planners turn those into sweeps.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/integer.hpp"
#include "cpu/runtime/isa.hpp"
#include "cpu/simd/courier.hpp"
#include "poolfold/view.hpp"

namespace poolfold::cpu {

// All offsets and steps count elements.
struct Loop {
  int64_t count = 1;
  int64_t src = 0;
  int64_t dst = 0;
};

struct Tap {
  int64_t offset = 0;
  int32_t code = 0;  // what an argmax calls this tap
  int32_t part = 0;  // which sum of a pair, or which scan, it belongs to
};

// Codes in scratch are 32 or 64 bits wide, and this one says that no element has won. It loses
// every tie, can take a tap's code on top without overflow, and truncates to all ones.
inline constexpr int32_t kNoCode = 0x3fffffff;

// Most kernels work on this many vectors at a time.
inline constexpr int64_t kBlock = 4;

// Where the vectors of a block are, from its first.
struct Block {
  int64_t src[kBlock] = {};
  int64_t dst[kBlock] = {};
  bool slides = false;  // from each vector to the next, all taps move on by one
};

// One level of a sweep's loops. Its last move may be shorter, so that there is no remainder:
// kernels may write the same result twice.
struct Walk {
  int64_t moves = 0;
  int64_t src = 0;
  int64_t dst = 0;
  int64_t last_src = 0;
  int64_t last_dst = 0;
};

inline constexpr size_t kLevels = 4;

struct Sweep {
  int64_t src = 0;
  int64_t dst = 0;
  size_t first_tap = 0;  // in the plan's list
  size_t tap_count = 0;
  int64_t steps = 1;     // about how many loads and stores each place of the walks costs
  Loop run;              // along the lanes
  bool streams = false;  // it writes whole cache lines, and may do so past the caches
  Block block;
  std::array<Walk, kLevels> walks;  // innermost first
};

// A partial vector may be read whole as long as it stays below `end`.
struct Array {
  std::byte* data = nullptr;
  const std::byte* end = nullptr;
};

// Values, and where they have them their codes, at the same element offsets.
struct Operand {
  Array values, codes;
};

struct Options {
  int64_t code_bytes = 0;  // of the caller's codes
  bool match = false;      // argmax: the destination's values are given, not written
  bool mean = false;       // sum: divide by the number of taps
};

struct Frame {
  Operand src, dst;
  const Tap* taps = nullptr;
  Options options;
  Courier* courier = nullptr;
};

// Returns whether it left a window with no code that a closer look may give one.
using Kernel = bool (*)(const Sweep& sweep, const Frame& frame);

// Whether each side is the caller's memory, in the element type, or scratch, in the lane type.
struct Ends {
  bool from_caller = false;
  bool to_caller = false;
};

// A run's source step may be up to this in the pooling kernels, from scratch to the caller. They
// may read whole vectors, so scratch needs this much slack.
inline constexpr int64_t kMaxLaneStride = 4;
inline constexpr int64_t kScratchSlack = kMaxLaneStride * 64;

// And up to this from the caller to the caller.
inline constexpr int64_t kMaxCallerStride = 2;

// The most phases that one weave takes, if a vector has as many lanes.
inline constexpr int64_t kMaxPhases = 16;

bool has_pooling_kernels(DType dtype);

// Sums and argmax work in float32 lanes, or float64 for float64.
inline int64_t number_lane_bytes(DType dtype) { return dtype == DType::float64 ? 8 : 4; }

// The largest tap, in lanes as wide as the element. With no taps, the lowest value.
Kernel maximum_kernel(Isa isa, DType dtype, Ends ends, int64_t lane_stride);

// Running maxima, to scratch. After each tap, the largest so far of its scan goes to the offset
// that the tap has for a code. A scan with an odd number also keeps what was there, if that is
// larger.
Kernel scan_kernel(Isa isa, DType dtype, bool from_caller);

// The largest tap and the least code among the taps that equal it. From scratch, a tap's code adds
// to the code stored with its element.
Kernel argmax_kernel(Isa isa, DType dtype, Ends ends, int64_t lane_stride);

// The sum of the taps, in their order. In pairs, which go to the caller, each step of the run has
// two sums and writes them side by side.
Kernel sum_kernel(Isa isa, DType dtype, Ends ends, bool pairs = false);

// The sum of those taps whose element has the tap's code. The caller's codes have one byte.
Kernel route_kernel(Isa isa, DType dtype, Ends ends, bool pairs);

// Copies the caller's values and one-byte codes to scratch, for `route_kernel`.
Kernel widen_kernel(Isa isa, DType dtype);

// Not a sweep like the others: adds each source element to the destination, at the offset of the
// tap that its code numbers, or of the last tap. One-byte codes need a tap for each value.
Kernel scatter_kernel(Isa isa, DType dtype);
inline constexpr size_t kByteCodes = 256;

// Its one tap, or with none 0.
Kernel copy_kernel(Isa isa, int64_t element_bytes);

// The weaves, between rows of pixels and one scratch row for each stride phase. Tap p is the
// offset of phase p in scratch, and belongs to pixel p of each step of the run.
Kernel interleave_kernel(Isa isa, DType dtype);
Kernel deinterleave_kernel(Isa isa, int64_t element_bytes);

}  // namespace poolfold::cpu
