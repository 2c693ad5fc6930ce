#include "support/heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace reference::heap {

std::atomic<std::int64_t> live_bytes{0};
std::atomic<std::int64_t> peak_bytes{0};
std::atomic<std::int64_t> grants_left{-1};
thread_local bool thread_is_starved = false;

namespace {

void* take(size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  void* block = nullptr;
  if (thread_is_starved || grants_left-- == 0 ||
      posix_memalign(&block, static_cast<size_t>(alignment), std::max<size_t>(bytes, 1)) != 0) {
    throw std::bad_alloc();
  }
  const std::int64_t live = live_bytes += malloc_usable_size(block);
  if (live > peak_bytes) peak_bytes = live;
  return block;
}

void* try_to_take(size_t bytes) noexcept try { return take(bytes); } catch (const std::bad_alloc&) {
  return nullptr;
}

void give_back(void* block) noexcept {
  live_bytes -= malloc_usable_size(block);
  std::free(block);
}

}  // namespace
}  // namespace reference::heap

// A sanitizer defines each form by itself, so all that the library uses are replaced.
using namespace reference::heap;
void* operator new(size_t bytes) { return take(bytes); }
void* operator new[](size_t bytes) { return take(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment) { return take(bytes, alignment); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return try_to_take(bytes); }
void operator delete(void* block) noexcept { give_back(block); }
void operator delete[](void* block) noexcept { give_back(block); }
void operator delete(void* block, size_t) noexcept { give_back(block); }
void operator delete[](void* block, size_t) noexcept { give_back(block); }
void operator delete(void* block, std::align_val_t) noexcept { give_back(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { give_back(block); }
