#include "cpu/plan/cache.hpp"

#include <algorithm>
#include <list>

#include "cpu/plan/builder.hpp"

namespace poolfold::cpu {
namespace {

constexpr size_t kMaxPlans = 64;
constexpr int64_t kMaxBytes = 2 << 20;  // besides the newest plan

// A destructor that runs after the cache's own may still make a call.
thread_local bool cache_is_gone = false;

struct Cache {
  struct Entry {
    PlanKey key;
    std::shared_ptr<const Plan> plan;
  };
  std::list<Entry> newest_first;

  ~Cache() { cache_is_gone = true; }

  void trim() {
    auto entry = std::next(newest_first.begin());
    int64_t bytes = 0;
    for (size_t count = 1; entry != newest_first.end() && count < kMaxPlans; ++entry, ++count) {
      if (entry->plan && (bytes += entry->plan->own_bytes) > kMaxBytes) break;
    }
    newest_first.erase(entry, newest_first.end());
  }
};

std::shared_ptr<const Plan> try_to(const std::function<Plan()>& make) {
  try {
    return std::make_shared<const Plan>(make());
  } catch (const Declined&) {
    return nullptr;
  }
}

}  // namespace

PlanKey plan_key(Algorithm algorithm, const Geometry& geometry, Machine machine,
                 std::initializer_list<int64_t> details) {
  PlanKey key{};
  auto* next = key.data();
  const auto add = [&](std::initializer_list<int64_t> values) {
    next = std::copy(values.begin(), values.end(), next);
  };
  add({static_cast<int64_t>(algorithm), geometry.outer(), geometry.inner()});
  for (const Axis& a : geometry.axes)
    add({a.extent, a.kernel, a.stride, a.dilation, a.before, a.windows});
  add({static_cast<int64_t>(machine.isa), machine.threads, static_cast<int64_t>(machine.residence),
       machine.aligned});
  add(details);
  return key;
}

std::shared_ptr<const Plan> cached_plan(const PlanKey& key, const std::function<Plan()>& make) {
  if (cache_is_gone) return try_to(make);
  thread_local Cache cache;
  auto& entries = cache.newest_first;
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const Cache::Entry& entry) { return entry.key == key; });
  if (found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    entries.push_front({key, try_to(make)});
    cache.trim();
  }
  return entries.front().plan;
}

}  // namespace poolfold::cpu
