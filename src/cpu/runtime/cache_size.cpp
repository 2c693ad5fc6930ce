#include "cpu/runtime/cache_size.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/remembered.hpp"
#include "cpu/runtime/cpu_count.hpp"

namespace poolfold::cpu {
namespace {

constexpr std::int64_t kUsualShare = 16 << 20;
constexpr std::int64_t kSharePerCpu = 1 << 20;
constexpr std::int64_t kCoreBytes = 1 << 20;  // whatever the size of the last level

std::int64_t reported_cache_bytes() {
#ifdef _SC_LEVEL3_CACHE_SIZE
  return sysconf(_SC_LEVEL3_CACHE_SIZE);
#else
  return 0;
#endif
}

// Below this size, software prefetches only slow a call down. That holds in the last level of
// Intel's servers from Sapphire Rapids on, and in a core of Zen 5, which is AMD's first with
// VP2INTERSECT. Its last level would gain too if a call were repeated, but between a model's other
// layers some tensors have left it, and pooling then takes up to twice as long.
std::int64_t bytes_left_to_hardware() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_is("intel") && __builtin_cpu_supports("avx512bf16"))
    return std::max<std::int64_t>(0, reported_cache_bytes() / 2);
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vp2intersect")) return kCoreBytes;
#endif
  return 0;
}

}  // namespace

// Half of the cache is left to other data. A server reports the cache of a whole socket, even to a
// virtual machine on two of its cores, so a share above the usual one has to come with the CPUs.
std::int64_t cache_share(std::int64_t reported_bytes, std::int64_t cpus) {
  if (reported_bytes <= 0) return kUsualShare;
  return std::min(reported_bytes / 2, std::max(kUsualShare, cpus * kSharePerCpu));
}

Residence residence_of(std::int64_t bytes) {
  std::int64_t cache = cache_bytes.load(std::memory_order_relaxed);
  if (cache < 0) {
    cache = cache_share(reported_cache_bytes(), usable_cpus());
    cache_bytes.store(cache, std::memory_order_relaxed);
  }
  if (bytes < std::min(cache, kCoreBytes)) return Residence::core;
  return bytes < cache ? Residence::shared : Residence::memory;
}

// Plain stores are up to three times as fast while much of the result stays in the last level, even
// beyond this process's share. The inputs push it out, so they count twice.
bool streaming_pays(std::int64_t bytes, std::int64_t result_bytes) {
  return residence_of(bytes / 3 + (bytes - result_bytes) / 3) == Residence::memory;
}

bool hardware_prefetch_suffices(std::int64_t bytes) {
  return bytes < remembered<bytes_left_to_hardware>() &&
         cache_bytes.load(std::memory_order_relaxed) != 0;
}

bool prefetches_faster_into_first_level() {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace poolfold::cpu
