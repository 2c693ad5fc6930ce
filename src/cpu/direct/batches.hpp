// How `direct::channels` goes through a tile: in batches of vectors that have the same real taps.
#pragma once

#include "cpu/direct/rows.hpp"

namespace poolfold::cpu::direct {

// The real taps of a row.
struct Columns {
  int64_t count, step;
  int32_t first_code, code_step;
};

struct Batch {
  static constexpr int64_t kUnit = 4, kMost = 64;

  // Some channels of one window. In a wide batch it stands for `kUnit` adjacent vectors.
  struct Vector {
    int64_t src;  // with a Row's offset, its first real tap
    int64_t dst;
    int64_t index;  // of the window's start, or 0 for an argmax
  };

  const Row *first_row, *last_row;
  Columns columns;
  int64_t lanes;                        // that hold a channel
  int64_t rows_in_run, columns_in_run;  // the taps that all vectors take before any goes on
  int64_t ahead;                        // from an element of x to one that is read later
  int64_t count;  // Unless wide, the last is repeated up to a multiple of `kUnit`.
  Vector vectors[kMost];
};

// Whether blocks of adjacent vectors cover the channels, and the last repeats few of them.
inline bool is_wide(int64_t channels, int64_t lanes) {
  const int64_t block = Batch::kUnit * lanes;
  return channels >= block && 4 * round_up(channels, block) <= 5 * round_up(channels, lanes);
}

// Whether 16-bit lanes hold the values and their codes, and the channels fill more than `lanes`.
inline bool has_short_codes(const Descriptor& descriptor, int64_t lanes) {
  return !is_float(descriptor.dtype) && size_of(descriptor.dtype) <= 2 &&
         descriptor.geometry.inner() > lanes && last_code(descriptor) <= 0x7fff;
}

using PoolBatch = void (*)(const Call& call, const Pointers& tensors, const Batch& batch);

// `scratch` is for the Rows.
void for_each_batch(const Call& call, const Pointers& tensors, const Box& tile, int64_t lanes,
                    std::byte* scratch, PoolBatch pool_narrow, PoolBatch pool_wide);

}  // namespace poolfold::cpu::direct
