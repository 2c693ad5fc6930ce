// The objects that a client holds, so that a stale handle is an error and not a crash.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace poolfold::ascend::host {

template <class T>
class Handles {
 public:
  T* add(std::shared_ptr<T> object) {
    T* handle = object.get();
    const std::scoped_lock lock(mutex_);
    live_.emplace(handle, std::move(object));
    return handle;
  }

  // Null for a handle that is not live.
  std::shared_ptr<T> find(const void* handle) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = live_.find(handle);
    return entry != live_.end() ? entry->second : nullptr;
  }

  bool remove(const void* handle) {
    const std::scoped_lock lock(mutex_);
    return live_.erase(handle) == 1;
  }

 private:
  mutable std::mutex mutex_;
  std::map<const void*, std::shared_ptr<T>> live_;
};

// Never destroyed: a client may release its handles from a static destructor.
template <class T>
Handles<T>& handles() {
  static auto* const table = new Handles<T>;
  return *table;
}

}  // namespace poolfold::ascend::host
