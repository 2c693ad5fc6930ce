// A call, planned: its output cut into tiles, and for each kind of tile a program of sweeps.
//
// A plan depends on no data, so it is made once and reused. Running it involves no geometry.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "cpu/box.hpp"
#include "cpu/runtime/cache_size.hpp"
#include "cpu/simd/kernels.hpp"
#include "poolfold/runtime.hpp"

namespace poolfold::cpu {

// What a plan is made for, besides the call.
struct Machine {
  Isa isa;
  int64_t threads;
  Residence residence;
  bool aligned = false;  // the output starts on a cache line
};

// The first three are a thread's scratch. `padded` keeps its padding from tile to tile.
enum class Region : std::uint8_t { padded, ping, pong, input, output };
inline constexpr size_t kScratchRegions = 3;

struct Pass {
  Kernel kernel = nullptr;
  Region from = Region::input;
  Region to = Region::output;
  std::vector<Sweep> sweeps;
  std::vector<Range> reads{}, writes{};  // of the caller's memory, if it is worth prefetching
  int64_t streamed_bytes = 0;  // if not 0, it writes to an outbox, for the courier to deliver
};

struct Program {
  std::vector<Pass> passes;
  int64_t padding = -1;  // if not -1, programs with the same value have their padding in one place
  int64_t steps = 0;
  int64_t prefetched_bytes = 0;
};

// A stretch of one dimension. A tile is one piece of each, and their numbers add up to its own.
struct Piece {
  Range span;  // in the output
  int64_t src = 0;
  int64_t dst = 0;
  int64_t program = 0;
};

struct Plan {
  std::array<std::vector<Piece>, kDims> pieces;
  std::vector<Program> programs;
  std::vector<Tap> taps;
  Pass fill_padding;
  Options options;

  int64_t element_bytes = 0;
  int64_t lane_bytes = 0;
  bool scratch_has_codes = false;
  bool output_has_codes = false;  // if not, any codes of the caller's go with the input
  int64_t input_elements = 0;
  int64_t output_elements = 0;
  std::array<int64_t, kScratchRegions> scratch_elements{};
  bool streams = false;  // some results go past the caches
  int64_t outbox_bytes = 0;
  LineStreamer streamer = nullptr;
  int64_t own_bytes = 0;
  double steps = 0;  // vector loads and stores of the whole call

  int64_t scratch_bytes() const;
};

struct Tensors {
  const void* input = nullptr;
  const void* input_codes = nullptr;
  void* output = nullptr;
  void* output_codes = nullptr;
};

// Gets each finished tile while it is cached, and whether a kernel asked for a closer look.
using Epilogue = std::function<void(const Box& tile, bool unresolved)>;

void run(const Plan& plan, const Tensors& tensors, const Executor& executor,
         const Epilogue& epilogue = nullptr);

}  // namespace poolfold::cpu
