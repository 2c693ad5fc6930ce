// What a graph says about a value before anything runs.
#pragma once

#include <optional>

#include "host.hpp"
#include "poolfold/view.hpp"

namespace poolfold::onnx {

// None if even the rank is unknown. An unknown extent is -1.
inline std::optional<Shape> known_shape(Ort::ConstValueInfo value) {
  const auto tensor = value.TypeInfo().GetTensorTypeAndShapeInfo();
  if (!tensor.HasShape()) return std::nullopt;
  return tensor.GetShape();
}

inline ONNXTensorElementDataType element_type(Ort::ConstValueInfo value) {
  return value.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType();
}

}  // namespace poolfold::onnx
