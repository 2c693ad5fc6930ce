#include "api/check_indices.hpp"

#include <atomic>
#include <cstring>

#include "cpu/runtime/parallel.hpp"

namespace poolfold {
namespace {

// Calls `f(address)` for each element, from this axis on.
template <class F>
void for_each_element(const std::byte* first, const Shape& shape, const Strides& strides,
                      size_t axis, const F& f) {
  for (int64_t i = 0; i < shape[axis]; ++i) {
    const std::byte* const at = first + i * strides[axis] * int64_t{sizeof(int64_t)};
    axis + 1 == shape.size() ? f(at) : for_each_element(at, shape, strides, axis + 1, f);
  }
}

// With no comparison and no branch, which a compiler turns into vectors on any processor.
bool are_all_places(const std::byte* indices, int64_t count, int64_t pixels) {
  std::uint64_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    std::uint64_t index = 0;
    std::memcpy(&index, indices + i * sizeof(index), sizeof(index));
    signs |= (index + 1) | (static_cast<std::uint64_t>(pixels) - (index + 1));
  }
  return signs >> 63 == 0;
}

// On all threads, so that each has those indices in its cache that it will most likely route.
bool are_all_places(const std::byte* indices, int64_t count, int64_t pixels,
                    const Executor& executor) {
  constexpr int64_t kBytes = sizeof(int64_t);
  std::atomic<bool> all = true;
  cpu::share(executor, {count, count * kBytes}, [&](Range some, cpu::Worker& /*worker*/) {
    if (!are_all_places(indices + some.begin * kBytes, some.size(), pixels)) all = false;
  });
  return all;
}

}  // namespace

void check_indices(const Checks& checks, ViewRef indices, bool is_byte_swapped, int64_t pixels,
                   const Executor& executor) {
  const int64_t count = element_count(indices.shape);
  if (count == 0) return;
  const auto check = [&](const std::byte* element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, sizeof(bits));
    const auto index = static_cast<int64_t>(is_byte_swapped ? __builtin_bswap64(bits) : bits);
    if (index >= -1 && index < pixels) return;
    checks.refuse("an entry of indices", text(index),
                  "-1, or a place among the " + text(pixels) + " of a plane of input_shape");
  };
  const auto* const first = static_cast<const std::byte*>(indices.data);
  if (is_dense(indices) || is_dense(indices, kChannelsInnermost)) {
    if (!is_byte_swapped && are_all_places(first, count, pixels, executor)) return;
    for (int64_t i = 0; i < count; ++i) check(first + i * sizeof(int64_t));
  } else {
    for_each_element(first, indices.shape, indices.strides, 0, check);
  }
}

}  // namespace poolfold
