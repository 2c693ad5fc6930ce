// What `direct::phase_fold` needs to know about a block, so that its loops compute no index.
#pragma once

#include "cpu/direct/blocks.hpp"
#include "cpu/direct/sizes.hpp"
#include "cpu/simd/transfers.hpp"

namespace poolfold::cpu::direct {

// A list in scratch.
template <class T, size_t kMost>
class Table {
 public:
  const T* begin() const { return entries_; }
  const T* end() const { return entries_ + size_; }
  bool is_full() const { return size_ == kMost; }
  void add(const T& entry) { entries_[size_++] = entry; }
  void clear() { size_ = 0; }

 private:
  size_t size_ = 0;
  T entries_[kMost];
};

// One pixel of the depth or the height, and where its terms on that axis start in the columns.
struct PixelTerms {
  int64_t pixel, first, count;
};

// A few phases of the width by one vector of steps.
struct Square {
  static constexpr uint32_t kAll = 0xff;

  int64_t first;  // in a row of the columns: the first lane's term at the first shift
  int32_t first_window, shifts;
  int32_t place;  // of the first sum, among those of its part
  int32_t steps;  // from the first to the end of its part
  // A bit for each phase that has a tap at the first shift, and at the last. All have those
  // between.
  uint32_t first_phases, last_phases;
  uint32_t own_phases;  // The last square of a step may have fewer than the others.
};

// Whole steps of a row, whose sums are collected together.
struct RowPart {
  Range pixels;
  const Square* end;
};

class BlockTables {
 public:
  static constexpr int64_t kAccessesPerSquare = 64;

  // A square has that many phases and steps.
  void list(const FoldBlocks& blocks, const FoldBlock& block, int64_t phases, int64_t steps);

  // Spreads the prefetches of the next block's terms over the accesses of the listed one.
  void prefetch(const FoldBlocks& blocks, const FoldBlock& next, const void* cols,
                int64_t element_bytes, Transfers& transfers);

  Table<PixelTerms, FoldBlocks::kMostRows> planes, rows;
  Table<Square, FoldBlocks::kMostColumns / 16> squares;
  Table<RowPart, 2 * FoldBlocks::kMostColumns / kBufferedLanes> parts;

 private:
  void list_squares(const FoldBlocks& blocks, Range phases, Range steps, int64_t square_phases,
                    int64_t square_steps);
  void list_stretches(const FoldBlocks& blocks, const FoldBlock& block);

  int64_t accesses_ = 0;
  Table<Range, 512> stretches_;
};

// The tables, and a buffer with room for one more part of a row and for what that spills.
inline constexpr int64_t kFoldScratchBytes =
    sizeof(BlockTables) + (2 * kBufferedLanes + 32 * FoldBlocks::kMostPhases) * sizeof(double);

}  // namespace poolfold::cpu::direct
