// Integer arithmetic that is right for negative numerators and near the ends of int64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

namespace poolfold {

using std::int64_t;
using std::size_t;

inline constexpr int64_t kInt32Max = std::numeric_limits<std::int32_t>::max();
inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();

// Divisors are positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// A value, or none once a step of its computation has overflowed.
using Checked = std::optional<int64_t>;

inline Checked checked_add(Checked a, Checked b) {
  int64_t sum = 0;
  if (!a || !b || __builtin_add_overflow(*a, *b, &sum)) return std::nullopt;
  return sum;
}

inline Checked checked_mul(Checked a, Checked b) {
  int64_t product = 0;
  if (!a || !b || __builtin_mul_overflow(*a, *b, &product)) return std::nullopt;
  return product;
}

// The half-open interval [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end > begin ? end - begin : 0; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(int64_t i) const { return begin <= i && i < end; }

  // The part that lies in [0, extent), never with its end before its beginning.
  constexpr Range within(int64_t extent) const {
    const int64_t first = begin < 0 ? 0 : begin > extent ? extent : begin;
    return {first, end < first ? first : end > extent ? extent : end};
  }
};

}  // namespace poolfold
