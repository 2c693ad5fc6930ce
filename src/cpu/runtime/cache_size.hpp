// How much of a call's memory can be expected to stay in the caches.
#pragma once

#include <atomic>
#include <cstdint>

namespace poolfold::cpu {

inline constexpr std::int64_t kCacheLine = 64;

// What a process with that many CPUs can count on of the last-level cache that the system reports.
// A report of 0 or less means that the system does not know.
std::int64_t cache_share(std::int64_t reported_bytes, std::int64_t cpus);

// This process's share, which is negative until `residence_of` has asked the system. Tests set
// it to 0, so that small calls take the paths of large ones.
inline std::atomic<std::int64_t> cache_bytes{-1};

enum class Residence : std::uint8_t {
  core,    // in a core's own caches, with nothing to prefetch
  shared,  // in the last level, where the next operator will look for the result
  memory,  // beyond
};

Residence residence_of(std::int64_t bytes);

// Whether a call that moves that many bytes does better to write its result past the caches.
bool streaming_pays(std::int64_t bytes, std::int64_t result_bytes);

// Whether a call that moves that many bytes is quicker with the hardware's prefetching alone.
bool hardware_prefetch_suffices(std::int64_t bytes);

// Even lines that will have left it again before they are read. AMD's processors do.
bool prefetches_faster_into_first_level();

}  // namespace poolfold::cpu
