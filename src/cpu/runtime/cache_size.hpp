// How much of a call's memory can be expected to stay in the caches.
#pragma once

#include <atomic>
#include <cstdint>

namespace poolfold::cpu {

inline constexpr std::int64_t kCacheLine = 64;

// What a process can count on of a shared last-level cache. Tests lower it, so that small calls
// take the paths of large ones.
inline std::atomic<std::int64_t> cache_bytes{16 << 20};

enum class Residence : std::uint8_t {
  core,    // in a core's own caches, with nothing to prefetch
  shared,  // in the last level, where the next operator will look for the result
  memory,  // beyond, so that results are better written past the caches
};

inline Residence residence_of(std::int64_t bytes) {
  const std::int64_t cache = cache_bytes.load(std::memory_order_relaxed);
  return bytes < cache / 16 ? Residence::core
         : bytes < cache    ? Residence::shared
                            : Residence::memory;
}

}  // namespace poolfold::cpu
