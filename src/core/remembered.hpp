// Facts about the process that are found at their first use.
#pragma once

#include <atomic>
#include <cstdint>

namespace poolfold {

// What `kFind` returns, which must not be negative. A static's initialiser runs under a lock, on
// which a child that is forked meanwhile would hang. Here threads that come together each ask.
template <auto kFind>
auto remembered() {
  static std::atomic<std::int64_t> known{-1};
  std::int64_t value = known.load(std::memory_order_relaxed);
  if (value < 0) {
    value = kFind();
    known.store(value, std::memory_order_relaxed);
  }
  return static_cast<decltype(kFind())>(value);
}

}  // namespace poolfold
