#include "cpu/runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <new>
#include <vector>

#include "cpu/runtime/ieee_mode.hpp"

namespace poolfold::cpu {
namespace {

// Below this, handing work to another thread costs more than it saves.
constexpr int64_t kMinCostPerThread = 192 << 10;
constexpr int64_t kChunksPerThread = 16;

// A processor that sees a stride prefetches many steps past the end of one thread's scratch, and
// would take the next thread's lines away from it. So an untouched gap parts them. Small
// scratch has short strides, and a wide gap would make it slower to allocate.
constexpr int64_t kWidestGap = 64 << 10;

// One thread's stretch of the items. A thread that is done helps with those of the others.
struct alignas(kCacheLine) Stretch {
  std::atomic<int64_t> next{0};
  int64_t end = 0;
};

struct Team {
  Body body;
  const void* context;
  std::byte* scratch;
  int64_t scratch_pitch;
  int64_t chunk;
  std::vector<Stretch> stretches;
};

void work_as_member(void* context, int member) noexcept {
  Team& team = *static_cast<Team*>(context);
  const IeeeMode ieee_mode;
  Worker worker{team.scratch + member * team.scratch_pitch};
  for (size_t i = 0; i < team.stretches.size(); ++i) {
    Stretch& stretch = team.stretches[(member + i) % team.stretches.size()];
    while (stretch.next.load(std::memory_order_relaxed) < stretch.end) {
      const int64_t begin = stretch.next.fetch_add(team.chunk, std::memory_order_relaxed);
      if (begin >= stretch.end) break;
      team.body(team.context, {begin, std::min(begin + team.chunk, stretch.end)}, worker);
    }
  }
}

}  // namespace

void share(const Executor& executor, const Work& work, Body body, const void* context) {
  if (work.items == 0) return;
  const int64_t threads = std::max<int64_t>(
      1, std::min({int64_t{executor.num_threads()}, work.items, work.cost / kMinCostPerThread}));
  const int64_t scratch_bytes = round_up(work.scratch_bytes, kCacheLine);
  const int64_t gap = std::min(kWidestGap, 8 * scratch_bytes), scratch_pitch = scratch_bytes + gap;
  const Buffer scratch(threads * scratch_pitch - gap);
  if (threads == 1) {
    const IeeeMode ieee_mode;
    Worker worker{scratch.data()};
    return body(context, {0, work.items}, worker);
  }

  const int64_t chunk = ceil_div(work.items, threads * kChunksPerThread);
  Team team{body, context, scratch.data(), scratch_pitch, chunk, std::vector<Stretch>(threads)};
  for (int64_t i = 0, begin = 0; i < threads; ++i) {
    team.stretches[i].next = begin;
    begin += work.items / threads + (i < work.items % threads ? 1 : 0);
    team.stretches[i].end = begin;
  }
  executor.parallel_for(static_cast<int>(threads), work_as_member, &team);
}

}  // namespace poolfold::cpu
