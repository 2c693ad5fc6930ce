#include "cpu/simd/transfers.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/remembered.hpp"

namespace poolfold::cpu {
namespace {

constexpr int64_t kBytesPerTurn = 24 * kCacheLine;
constexpr int64_t kNever = kInt64Max / 2;

int64_t bytes_to_next_line(const std::byte* at) {
  return -reinterpret_cast<std::uintptr_t>(at) % kCacheLine;
}

}  // namespace

bool Ranges::has_bytes() {
  if (at < end) return true;
  if (next == last) return false;
  at = base + next->begin * element_bytes;
  end = base + next->end * element_bytes;
  ++next;
  return true;
}

void Prefetcher::queue(Ranges ranges) {
  if (ranges.base != nullptr && ranges.next != ranges.last) queued_[count_++] = ranges;
}

void Prefetcher::advance(int64_t lines) {
  const bool into_first_level = remembered<prefetches_faster_into_first_level>();
  while (lines > 0 && count_ > 0) {
    Ranges& ranges = queued_[count_ - 1];
    if (!ranges.has_bytes()) {
      --count_;
      continue;
    }
    const std::byte* at = ranges.at - reinterpret_cast<std::uintptr_t>(ranges.at) % kCacheLine;
    const std::byte* const end = std::min(ranges.end, at + lines * kCacheLine);
    // Clang 14 crashes at -O0 on one loop that chooses between the two.
    if (into_first_level) {
      for (; at < end; at += kCacheLine, --lines) __builtin_prefetch(at);
    } else {
      for (; at < end; at += kCacheLine, --lines) __builtin_prefetch(at, 0, 2);
    }
    ranges.at = at;
  }
}

void StreamWriter::queue(const std::byte* buffer, Ranges ranges) {
  buffer_ = buffer;
  ranges_ = ranges;
}

void StreamWriter::advance(int64_t lines) {
  while (lines > 0 && ranges_.has_bytes()) {
    auto* const to = const_cast<std::byte*>(ranges_.at);
    const int64_t left = ranges_.end - to;
    int64_t bytes = bytes_to_next_line(to);
    if (bytes == 0 && left >= kCacheLine) {
      const int64_t whole = std::min(lines, left / kCacheLine);
      streamer_(buffer_, to, whole);
      bytes = whole * kCacheLine;
      lines -= whole;
    } else {  // A neighbour owns the rest of this line.
      bytes = bytes == 0 ? left : std::min(bytes, left);
      std::memcpy(to, buffer_, bytes);
    }
    buffer_ += bytes;
    ranges_.at += bytes;
  }
}

void StreamWriter::prefetch_shared_lines(Ranges ranges) {
  for (; ranges.has_bytes(); ranges.at = ranges.end) {
    if (bytes_to_next_line(ranges.at) != 0) __builtin_prefetch(ranges.at, 0, 2);
    if (bytes_to_next_line(ranges.end) != 0) __builtin_prefetch(ranges.end - 1, 0, 2);
  }
}

void Transfers::start(int64_t accesses, int64_t prefetched_bytes, int64_t written_bytes) {
  const int64_t turns = ceil_div(prefetched_bytes + written_bytes, kBytesPerTurn);
  accesses_left = turns > 0 ? 0 : kNever;
  if (turns == 0) return;
  accesses_per_turn_ = std::max<int64_t>(1, accesses / turns);
  prefetched_per_turn_ = ceil_div(prefetched_bytes, turns * kCacheLine);
  written_per_turn_ = ceil_div(written_bytes, turns * kCacheLine);
}

int64_t Transfers::catch_up(int64_t accesses) {
  for (; accesses < 0; accesses += accesses_per_turn_) {
    prefetcher.advance(prefetched_per_turn_);
    writer.advance(written_per_turn_);
  }
  return accesses;
}

void Transfers::finish() {
  writer.advance(kNever);
  prefetcher.clear();
}

}  // namespace poolfold::cpu
