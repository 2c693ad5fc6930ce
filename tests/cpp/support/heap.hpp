// Watches operator new, which heap.cpp replaces in the program that links it.
#pragma once

#include <atomic>
#include <cstdint>

namespace reference::heap {

extern std::atomic<std::int64_t> live_bytes;
extern std::atomic<std::int64_t> peak_bytes;  // a test may lower it

// How many more requests succeed before one throws std::bad_alloc. None does if it is negative.
extern std::atomic<std::int64_t> grants_left;

// Every request of this thread throws.
extern thread_local bool thread_is_starved;

}  // namespace reference::heap
