// Each thread keeps the plans of its recent calls.
#include <algorithm>
#include <list>

#include "cpu/implementations.hpp"

namespace poolfold::cpu {
namespace {

constexpr size_t kMaxPlans = 64;
constexpr int64_t kMaxBytes = 2 << 20;  // besides the newest plan

// A destructor that runs after the cache's own may still make a call.
thread_local bool cache_is_gone = false;

struct Cache {
  struct Entry {
    int64_t pixels;  // which tell most calls apart at once
    Descriptor descriptor;
    PlanContext context;
    const Implementation* forced;
    std::shared_ptr<const Plan> plan;
  };
  std::list<Entry> newest_first;

  ~Cache() { cache_is_gone = true; }

  void trim() {
    auto entry = std::next(newest_first.begin());
    int64_t bytes = 0;
    for (size_t count = 1; entry != newest_first.end() && count < kMaxPlans; ++entry, ++count) {
      if ((bytes += entry->plan->bytes) > kMaxBytes) break;
    }
    newest_first.erase(entry, newest_first.end());
  }
};

}  // namespace

std::shared_ptr<const Plan> choose_cached(const Descriptor& descriptor, const PlanContext& context,
                                          const Implementation* forced) {
  const auto anew = [&] {
    return std::make_shared<const Plan>(choose(descriptor, context, forced));
  };
  if (cache_is_gone) return anew();
  thread_local Cache cache;
  auto& entries = cache.newest_first;
  const int64_t pixels = descriptor.geometry.pixels();
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const Cache::Entry& entry) {
    return entry.pixels == pixels && entry.descriptor == descriptor &&
           entry.context.fields() == context.fields() && entry.forced == forced;
  });
  if (found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    entries.push_front({pixels, descriptor, context, forced, anew()});
    cache.trim();
  }
  return entries.front().plan;
}

}  // namespace poolfold::cpu
