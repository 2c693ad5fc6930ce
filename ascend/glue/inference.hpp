// Reading and writing CANN's inference contexts.
#pragma once

#include "glue/callback.hpp"

namespace poolfold::ascend {

// CANN writes an unknown rank as a shape with this one extent.
inline constexpr int64_t kUnknownRank = -2;

inline ops::PartialShape input_shape(const gert::InferShapeContext& context, const Port& input) {
  Shape shape = shape_from(present(input.checks, input.name, context.GetInputShape(input.index)));
  if (shape == Shape{kUnknownRank}) return std::nullopt;
  return shape;
}

inline void set_shape(gert::InferShapeContext& context, const Port& output,
                      const ops::PartialShape& shape) {
  present(output.checks, output.name, context.GetOutputShape(output.index)) =
      cann_shape(shape.value_or(Shape{kUnknownRank}));
}

inline DType input_dtype(const gert::InferDataTypeContext& context, const Port& input) {
  return dtype_from(input.checks, input.name, context.GetInputDataType(input.index));
}

inline void copy_dtype(gert::InferDataTypeContext& context, const Port& input, const Port& output) {
  const ge::DataType type = context.GetInputDataType(input.index);
  if (context.SetOutputDataType(output.index, type) != ge::GRAPH_SUCCESS) {
    output.checks.refuse(output.name, "missing", "an output");
  }
}

}  // namespace poolfold::ascend
