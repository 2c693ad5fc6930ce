// What a process counts on of the caches.
#include "cpu/runtime/cache_size.hpp"

#include <gtest/gtest.h>

namespace poolfold::cpu {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

TEST(CacheShare, IsHalfOfASmallCache) {
  EXPECT_EQ(cache_share(6 * kMiB, 4), 3 * kMiB);
  EXPECT_EQ(cache_share(32 * kMiB, 64), 16 * kMiB);
}

TEST(CacheShare, OfAServerGrowsWithTheCpus) {
  EXPECT_EQ(cache_share(320 * kMiB, 2), 16 * kMiB);
  EXPECT_EQ(cache_share(320 * kMiB, 64), 64 * kMiB);
  EXPECT_EQ(cache_share(320 * kMiB, 256), 160 * kMiB);
}

TEST(CacheShare, IsTheUsualOneIfTheSystemDoesNotKnow) {
  EXPECT_EQ(cache_share(0, 64), 16 * kMiB);
  EXPECT_EQ(cache_share(-1, 1), 16 * kMiB);
}

TEST(Residence, InTheCoreDoesNotDependOnTheLastLevel) {
  const std::int64_t before = cache_bytes;
  for (const std::int64_t cache : {3 * kMiB, 160 * kMiB}) {
    cache_bytes = cache;
    EXPECT_EQ(residence_of(kMiB - 1), Residence::core);
    EXPECT_EQ(residence_of(kMiB), Residence::shared);
    EXPECT_EQ(residence_of(cache), Residence::memory);
    EXPECT_FALSE(streaming_pays(2 * cache, 2 * cache));
    EXPECT_TRUE(streaming_pays(2 * cache, cache / 2));
    EXPECT_TRUE(streaming_pays(3 * cache, 3 * cache));
  }
  cache_bytes = before;
}

// Intel's recent servers are the only processors whose last level is left to the hardware.
TEST(Residence, ACallThatOutgrowsACorePrefetches) {
#ifdef __x86_64__
  if (__builtin_cpu_is("intel")) GTEST_SKIP() << "the processor is Intel's";
#endif
  const std::int64_t before = cache_bytes.exchange(16 << 20);
  EXPECT_FALSE(hardware_prefetch_suffices(1 << 20));
  cache_bytes = before;
}

// The tests of the kernels rely on this to reach the paths of large calls.
TEST(Residence, WithNoCacheEvenATinyCallPrefetchesAndStreams) {
  const std::int64_t before = cache_bytes.exchange(0);
  EXPECT_FALSE(hardware_prefetch_suffices(8));
  EXPECT_TRUE(streaming_pays(8, 4));
  cache_bytes = before;
}

}  // namespace
}  // namespace poolfold::cpu
