#include "core/checks.hpp"

#include <algorithm>
#include <utility>

namespace poolfold {
namespace {

// "a", "a or b", "a, b or c".
template <class T, class Show>
std::string alternatives(std::initializer_list<T> items, Show show) {
  std::string out;
  size_t left = items.size();
  for (const T& item : items) {
    out += show(item);
    --left;
    if (left > 0) out += left == 1 ? " or " : ", ";
  }
  return out;
}

std::string shape_of(const char* argument) { return std::string("the shape of ") + argument; }
std::string type_of(const char* argument) { return std::string("the type of ") + argument; }

}  // namespace

std::string text(int64_t value) { return std::to_string(value); }

std::string text(const std::vector<int64_t>& values) {
  std::string out = "(";
  for (const int64_t value : values) out += (out.size() > 1 ? ", " : "") + text(value);
  return out + (values.size() == 1 ? ",)" : ")");
}

std::string quote(std::string_view word) { return '"' + std::string(word) + '"'; }

void Checks::refuse(std::string argument, std::string given, std::string expected) const {
  throw Error(function_, std::move(argument), std::move(given), std::move(expected));
}

void Checks::refuse_type(std::string argument, std::string given, std::string expected) const {
  throw TypeError(function_, std::move(argument), std::move(given), std::move(expected));
}

void Checks::dtype_in(const char* argument, DType given,
                      std::initializer_list<DType> allowed) const {
  if (std::find(allowed.begin(), allowed.end(), given) != allowed.end()) return;
  refuse_type(type_of(argument), name_of(given), alternatives(allowed, name_of));
}

void Checks::float_dtype(const char* argument, DType given) const {
  dtype_in(argument, given, {DType::float32, DType::float16, DType::bfloat16, DType::float64});
}

void Checks::word_in(const char* argument, std::string_view given,
                     std::initializer_list<std::string_view> allowed) const {
  if (std::find(allowed.begin(), allowed.end(), given) != allowed.end()) return;
  refuse(argument, quote(given), alternatives(allowed, quote));
}

void Checks::same_dtype(const char* argument, DType given, DType expected,
                        const char* source) const {
  if (given == expected) return;
  refuse_type(type_of(argument), name_of(given), std::string(name_of(expected)) + ", " + source);
}

void Checks::same_shape(const char* argument, const Shape& given, const Shape& expected,
                        const char* source) const {
  if (given != expected) refuse(shape_of(argument), text(given), text(expected) + ", " + source);
}

void Checks::shape(const char* argument, const Shape& given) const {
  if (std::any_of(given.begin(), given.end(), [](int64_t extent) { return extent < 0; })) {
    refuse(shape_of(argument), text(given), "extents of at least 0");
  }
  partial_shape(argument, given);
}

void Checks::partial_shape(const char* argument, const Shape& given) const {
  Checked elements = 1;
  for (const int64_t extent : given) {
    if (extent < kUnknownExtent) {
      refuse(shape_of(argument), text(given), "extents of at least 0, or -1 for an unknown one");
    }
    elements = checked_mul(elements, std::max<int64_t>(extent, 1));
  }
  if (!elements) refuse(shape_of(argument), text(given), "a size that does not overflow int64");
}

}  // namespace poolfold
