// CANN's types, shapes and attributes as poolfold's.
#pragma once

#include <string>

#include "core/checks.hpp"
#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/shape.h"
#include "graph/types.h"
#include "poolfold/ops.hpp"

namespace poolfold::ascend {

// Any of CANN's getters may answer with null.
template <class T>
T& present(const Checks& checks, const char* argument, T* pointer) {
  if (pointer == nullptr) checks.refuse(argument, "missing", "a value");
  return *pointer;
}

// Which of these types an operator takes is for its own checks to say.
inline DType dtype_from(const Checks& checks, const char* argument, ge::DataType type) {
  switch (type) {
    case ge::DT_FLOAT:
      return DType::float32;
    case ge::DT_FLOAT16:
      return DType::float16;
    case ge::DT_BF16:
      return DType::bfloat16;
    case ge::DT_DOUBLE:
      return DType::float64;
    case ge::DT_INT8:
      return DType::int8;
    case ge::DT_UINT8:
      return DType::uint8;
    case ge::DT_INT32:
      return DType::int32;
    case ge::DT_INT64:
      return DType::int64;
    default:
      checks.refuse_type(std::string("the type of ") + argument, "CANN's type " + text(type),
                         "one that the operator's prototype lists");
  }
}

inline Shape shape_from(const gert::Shape& shape) {
  Shape extents(shape.GetDimNum());
  for (size_t i = 0; i < extents.size(); ++i) extents[i] = shape.GetDim(i);
  return extents;
}

inline gert::Shape cann_shape(const Shape& extents) {
  gert::Shape shape;
  for (const int64_t extent : extents) shape.AppendDim(extent);
  return shape;
}

inline bool is_ndc1hwc0(ge::Format format) {
  return ge::GetPrimaryFormat(format) == ge::FORMAT_NDC1HWC0;
}

// A node's attributes. CANN knows them by their place in the prototype; names are for messages.
class Attributes {
 public:
  Attributes(const Checks& checks, const gert::RuntimeAttrs* attrs)
      : checks_(checks), attrs_(present(checks, "the attribute list", attrs)) {}

  ops::Ints ints(size_t index, const char* name) const {
    const auto& list = present(checks_, name, attrs_.GetListInt(index));
    return {list.GetData(), list.GetData() + list.GetSize()};
  }
  int64_t integer(size_t index, const char* name) const {
    return present(checks_, name, attrs_.GetInt(index));
  }
  bool flag(size_t index, const char* name) const {
    return present(checks_, name, attrs_.GetBool(index));
  }
  std::string word(size_t index, const char* name) const {
    return &present(checks_, name, attrs_.GetStr(index));
  }

 private:
  const Checks& checks_;
  const gert::RuntimeAttrs& attrs_;
};

}  // namespace poolfold::ascend
