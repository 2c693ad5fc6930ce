// Moves memory a little at a time while the kernels work on a tile: it prefetches the next tile,
// and streams the last one's results from scratch to the output, past the cache.
//
// A tile's passes would otherwise take turns at waiting for memory and at computing, and many
// touch more streams than the hardware follows.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "cpu/runtime/isa.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu {

// Ranges of elements, counted from `base`.
struct Ranges {
  const std::byte* base = nullptr;
  int64_t element_bytes = 0;
  const Range* next = nullptr;
  const Range* last = nullptr;

  Ranges() = default;
  Ranges(const std::byte* first, int64_t bytes, const std::vector<Range>& ranges)
      : base(first), element_bytes(bytes), next(ranges.data()), last(next + ranges.size()) {}
};

// Copies whole cache lines to an aligned place, with stores that bypass the cache.
using LineStreamer = void (*)(const std::byte* from, std::byte* to, int64_t lines);
LineStreamer line_streamer(Isa isa);

// Makes this thread's streamed lines visible to the others.
void fence_streams();

class Courier {
 public:
  explicit Courier(LineStreamer streamer) : streamer_(streamer) {}

  void prefetch(Ranges ranges);

  // `packed` holds the ranges' elements, one range after another.
  void deliver(const std::byte* packed, Ranges ranges);

  // Lines that a delivery shares with its neighbours take ordinary stores, which would wait.
  static void prefetch_ends(Ranges ranges);

  // Spreads what it was given over this many vector steps.
  void start(int64_t steps, int64_t prefetched_bytes, int64_t delivered_bytes);

  // Kernels count this down, and when it is negative call `catch_up` for a new count.
  int64_t steps_left = 0;
  int64_t catch_up(int64_t steps);

  // Completes the delivery and forgets the rest.
  void finish();

 private:
  struct Cursor {
    const std::byte* at = nullptr;
    const std::byte* end = nullptr;

    // Moves on to the next range if this one is done. False if that was the last.
    bool ready(Ranges& ranges);
  };

  void prefetch_lines(int64_t lines);
  void deliver_lines(int64_t lines);

  LineStreamer streamer_;
  int64_t steps_per_turn_ = 0;

  std::array<Ranges, 4> wanted_;  // the last one first
  size_t wanted_count_ = 0;
  Cursor fetching_;
  int64_t fetched_per_turn_ = 0;

  Ranges due_;
  const std::byte* packed_ = nullptr;
  Cursor delivering_;
  int64_t delivered_per_turn_ = 0;
};

}  // namespace poolfold::cpu
