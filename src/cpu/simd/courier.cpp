#include "cpu/simd/courier.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace poolfold::cpu {
namespace {

constexpr int64_t kBytesPerTurn = 24 * kCacheLine;
constexpr int64_t kNever = kInt64Max / 2;

int64_t bytes_to_next_line(const std::byte* at) {
  return -reinterpret_cast<std::uintptr_t>(at) % kCacheLine;
}

}  // namespace

bool Courier::Cursor::ready(Ranges& ranges) {
  if (at < end) return true;
  if (ranges.next == ranges.last) return false;
  at = ranges.base + ranges.next->begin * ranges.element_bytes;
  end = ranges.base + ranges.next->end * ranges.element_bytes;
  ++ranges.next;
  return true;
}

void Courier::prefetch(Ranges ranges) {
  if (ranges.base != nullptr && ranges.next != ranges.last) wanted_[wanted_count_++] = ranges;
}

void Courier::prefetch_ends(Ranges ranges) {
  for (Cursor range; range.ready(ranges); range.at = range.end) {
    if (bytes_to_next_line(range.at) != 0) __builtin_prefetch(range.at, 0, 2);
    if (bytes_to_next_line(range.end) != 0) __builtin_prefetch(range.end - 1, 0, 2);
  }
}

void Courier::deliver(const std::byte* packed, Ranges ranges) {
  packed_ = packed;
  due_ = ranges;
}

void Courier::start(int64_t steps, int64_t prefetched_bytes, int64_t delivered_bytes) {
  const int64_t turns = ceil_div(prefetched_bytes + delivered_bytes, kBytesPerTurn);
  steps_left = turns > 0 ? 0 : kNever;
  if (turns == 0) return;
  steps_per_turn_ = std::max<int64_t>(1, steps / turns);
  fetched_per_turn_ = ceil_div(prefetched_bytes, turns * kCacheLine);
  delivered_per_turn_ = ceil_div(delivered_bytes, turns * kCacheLine);
}

int64_t Courier::catch_up(int64_t steps) {
  for (; steps < 0; steps += steps_per_turn_) {
    prefetch_lines(fetched_per_turn_);
    deliver_lines(delivered_per_turn_);
  }
  return steps;
}

void Courier::finish() {
  deliver_lines(kNever);
  wanted_count_ = 0;
  fetching_ = {};
}

void Courier::prefetch_lines(int64_t lines) {
  while (lines > 0 && wanted_count_ > 0) {
    if (!fetching_.ready(wanted_[wanted_count_ - 1])) {
      --wanted_count_;
      continue;
    }
    const std::byte* at =
        fetching_.at - reinterpret_cast<std::uintptr_t>(fetching_.at) % kCacheLine;
    const std::byte* const end = std::min(fetching_.end, at + lines * kCacheLine);
    for (; at < end; at += kCacheLine, --lines) __builtin_prefetch(at, 0, 2);
    fetching_.at = at;
  }
}

void Courier::deliver_lines(int64_t lines) {
  while (lines > 0 && delivering_.ready(due_)) {
    auto* const to = const_cast<std::byte*>(delivering_.at);
    const int64_t left = delivering_.end - to;
    int64_t bytes = bytes_to_next_line(to);
    if (bytes == 0 && left >= kCacheLine) {
      const int64_t whole = std::min(lines, left / kCacheLine);
      streamer_(packed_, to, whole);
      bytes = whole * kCacheLine;
      lines -= whole;
    } else {  // A neighbour owns the rest of this line.
      bytes = bytes == 0 ? left : std::min(bytes, left);
      std::memcpy(to, packed_, bytes);
    }
    packed_ += bytes;
    delivering_.at += bytes;
  }
}

}  // namespace poolfold::cpu
