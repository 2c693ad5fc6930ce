// Memory traffic that goes on, a few lines at a time, while the kernels work on a tile.
//
// A tile's passes would otherwise take turns at waiting for memory and at computing, and many
// passes touch more stretches of memory than the hardware's own prefetcher follows.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "cpu/runtime/isa.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu {

// Ranges of elements, counted from `base`, and the bytes that are left of the current one.
struct Ranges {
  const std::byte* base = nullptr;
  int64_t element_bytes = 0;
  const Range* next = nullptr;
  const Range* last = nullptr;
  const std::byte* at = nullptr;
  const std::byte* end = nullptr;

  Ranges() = default;
  Ranges(const std::byte* first, int64_t bytes, const Range* ranges, const Range* ranges_end)
      : base(first), element_bytes(bytes), next(ranges), last(ranges_end) {}
  Ranges(const std::byte* first, int64_t bytes, const std::vector<Range>& ranges)
      : Ranges(first, bytes, ranges.data(), ranges.data() + ranges.size()) {}

  // Moves on to the next range if the current one is used up. False after the last.
  bool has_bytes();
};

// Fetches the next tile's memory into the cache.
class Prefetcher {
 public:
  void queue(Ranges ranges);
  void advance(int64_t lines);
  void clear() { count_ = 0; }

 private:
  std::array<Ranges, 4> queued_;  // the last goes first
  size_t count_ = 0;
};

// Copies whole cache lines to an aligned address, with stores that bypass the cache.
using LineStreamer = void (*)(const std::byte* from, std::byte* to, int64_t lines);
LineStreamer line_streamer(Isa isa);

// Makes this thread's streamed lines visible to other threads.
void fence_streams();

// Writes the previous tile's results from a stream buffer to the output, past the cache.
class StreamWriter {
 public:
  explicit StreamWriter(LineStreamer streamer) : streamer_(streamer) {}

  // `buffer` holds the ranges' elements, one range after another.
  void queue(const std::byte* buffer, Ranges ranges);
  void advance(int64_t lines);

  // A line that a range shares with its neighbour takes ordinary stores, which would wait for it.
  static void prefetch_shared_lines(Ranges ranges);

 private:
  LineStreamer streamer_;
  const std::byte* buffer_ = nullptr;
  Ranges ranges_;
};

// Spreads the work of the prefetcher and the stream writer evenly over a tile's vector accesses.
class Transfers {
 public:
  explicit Transfers(LineStreamer streamer) : writer(streamer) {}

  Prefetcher prefetcher;
  StreamWriter writer;

  void start(int64_t accesses, int64_t prefetched_bytes, int64_t written_bytes);

  // Kernels count `accesses_left` down, and when it is negative call `catch_up` for a new count.
  int64_t accesses_left = 0;
  int64_t catch_up(int64_t accesses);
  void count(int64_t accesses) {
    if ((accesses_left -= accesses) < 0) accesses_left = catch_up(accesses_left);
  }

  // Completes the writing, and drops what is left to prefetch.
  void finish();

 private:
  int64_t accesses_per_turn_ = 0;
  int64_t prefetched_per_turn_ = 0;
  int64_t written_per_turn_ = 0;
};

}  // namespace poolfold::cpu
