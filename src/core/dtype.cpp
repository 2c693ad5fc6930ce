#include <array>
#include <string>

#include "poolfold/error.hpp"
#include "poolfold/view.hpp"

namespace poolfold {
namespace {

struct Description {
  const char* name;
  std::int64_t bytes;
};

const Description& describe(DType dtype) {
  static constexpr std::array<Description, 13> kInEnumOrder = {{{"float32", 4},
                                                                {"float16", 2},
                                                                {"bfloat16", 2},
                                                                {"float64", 8},
                                                                {"int8", 1},
                                                                {"int16", 2},
                                                                {"int32", 4},
                                                                {"int64", 8},
                                                                {"uint8", 1},
                                                                {"uint16", 2},
                                                                {"uint32", 4},
                                                                {"uint64", 8},
                                                                {"bool", 1}}};
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= kInEnumOrder.size()) {
    throw TypeError("poolfold", "dtype", std::to_string(index), "an enumerator of DType");
  }
  return kInEnumOrder[index];
}

}  // namespace

std::int64_t size_of(DType dtype) { return describe(dtype).bytes; }

const char* name_of(DType dtype) { return describe(dtype).name; }

}  // namespace poolfold
