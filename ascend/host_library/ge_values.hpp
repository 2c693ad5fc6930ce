// CANN's value types, as far as the operators' host code uses them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace ge {

enum DataType : std::int32_t {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_UINT8 = 4,
  DT_INT64 = 9,
  DT_DOUBLE = 11,
  DT_BF16 = 27,
  DT_UNDEFINED = 28,
};

enum Format : std::int32_t {
  FORMAT_ND = 2,
  FORMAT_NDHWC = 27,
  FORMAT_NCDHW = 30,
  FORMAT_NDC1HWC0 = 32,
};

// The higher bytes of a format hold details such as C0.
inline std::int32_t GetPrimaryFormat(std::int32_t format) { return format & 0xff; }

}  // namespace ge

namespace gert {

struct Shape {
  std::vector<std::int64_t> extents;

  std::size_t GetDimNum() const { return extents.size(); }
  std::int64_t GetDim(std::size_t axis) const { return extents[axis]; }
  void AppendDim(std::int64_t extent) { extents.push_back(extent); }
};

struct ListInt {
  std::vector<std::int64_t> values;

  const std::int64_t* GetData() const { return values.data(); }
  std::size_t GetSize() const { return values.size(); }
  bool operator==(const ListInt& other) const { return values == other.values; }
};

using Attr = std::variant<ListInt, std::string, std::int64_t, bool>;

// Stricter than CANN's, which would reinterpret an attribute of another kind: that gives null.
struct RuntimeAttrs {
  std::vector<Attr> values;

  const ListInt* GetListInt(std::size_t index) const { return get<ListInt>(index); }
  const std::int64_t* GetInt(std::size_t index) const { return get<std::int64_t>(index); }
  const bool* GetBool(std::size_t index) const { return get<bool>(index); }
  const char* GetStr(std::size_t index) const {
    const auto* word = get<std::string>(index);
    return word != nullptr ? word->c_str() : nullptr;
  }

  template <class T>
  const T* get(std::size_t index) const {
    return index < values.size() ? std::get_if<T>(&values[index]) : nullptr;
  }
};

}  // namespace gert
