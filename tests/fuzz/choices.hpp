// The fuzzer's bytes as arguments. Zeros give a small valid call, so that mutations reach far.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/integer.hpp"
#include "poolfold/poolfold.hpp"

namespace fuzz {

using poolfold::DType;
using poolfold::Shape;
using poolfold::ops::Ints;

class Choices {
 public:
  Choices(const std::uint8_t* data, size_t size) : bytes_(data, size) {}

  int64_t between(int64_t low, int64_t high) { return bytes_.ConsumeIntegralInRange(low, high); }
  bool flip() { return bytes_.ConsumeBool(); }
  bool rarely() { return between(0, 31) == 31; }

  // Mostly `least` or a little more, and otherwise near a power of two, or anything.
  int64_t number(int64_t least) {
    const int64_t kind = between(0, 255);
    if (kind < 176) return least + kind % 8;
    if (kind < 224) return between(-2, 253);
    if (kind < 252) return (poolfold::kInt64Max >> between(1, 62)) + between(-2, 2);
    if (kind < 255) return poolfold::kInt64Max - between(0, 7);
    return bytes_.ConsumeIntegral<int64_t>();
  }

  Ints list(size_t size, int64_t least) {
    Ints values(rarely() ? between(0, 7) : size);
    for (int64_t& value : values) value = number(least);
    return values;
  }

  std::string word(std::initializer_list<const char*> known) {
    return rarely() ? bytes_.ConsumeRandomLengthString(12)
                    : known.begin()[between(0, known.size() - 1)];
  }

  DType dtype(DType last) {
    return static_cast<DType>(between(0, static_cast<int>(rarely() ? DType::boolean : last)));
  }

 private:
  FuzzedDataProvider bytes_;
};

inline void require_no(const std::string& fault) {
  if (fault.empty()) return;
  std::fprintf(stderr, "fault: %s\n", fault.c_str());
  std::abort();
}

inline void require(bool holds, const char* otherwise) { require_no(holds ? "" : otherwise); }

// Few enough elements to run on.
inline bool is_small(const Shape& shape) {
  double elements = 1;
  for (const int64_t extent : shape) elements *= extent;
  return elements <= 4096;
}

// Each may throw poolfold::Error, and nothing else.
void general_functions(Choices& choose);
void adaptive_functions(Choices& choose);
void tiles(Choices& choose);
void max_pool_3d(Choices& choose);
void max_pool_v3_grad(Choices& choose);
void col2im_v2(Choices& choose);
void aclnn(Choices& choose);

poolfold::ops::MaxPool3DAttrs max_pool_3d_attrs(Choices& choose);

}  // namespace fuzz
