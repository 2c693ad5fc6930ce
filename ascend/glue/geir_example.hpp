// What the GEIR examples share: making inputs, and running a graph on device 0.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

#include "ge/ge_api.h"
#include "graph/graph.h"
#include "graph/operator_factory.h"
#include "graph/tensor.h"

namespace example {

template <class T>
ge::Tensor tensor(ge::DataType type, const std::vector<int64_t>& shape,
                  const std::vector<T>& values) {
  const ge::TensorDesc desc(ge::Shape(shape), ge::FORMAT_ND, type);
  return {desc, reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

// The graph's input number `index`, of the type and shape of `like`.
inline ge::Operator input(const char* name, int64_t index, const ge::Tensor& like) {
  ge::Operator data = ge::OperatorFactory::CreateOperator(name, "Data");
  data.SetAttr("index", index);
  data.UpdateInputDesc("x", like.GetTensorDesc());
  data.UpdateOutputDesc("y", like.GetTensorDesc());
  return data;
}

inline ge::Operator constant(const char* name, const ge::Tensor& value) {
  ge::Operator node = ge::OperatorFactory::CreateOperator(name, "Const");
  node.SetAttr("value", value);
  node.UpdateOutputDesc("y", value.GetTensorDesc());
  return node;
}

inline bool failed(const char* step) {
  std::fprintf(stderr, "%s failed: %s\n", step, ge::GEGetErrorMsgV2().GetString());
  return false;
}

// Whether the graph's one float32 output is `expected`.
inline bool gives(const ge::Graph& graph, const std::vector<ge::Tensor>& inputs,
                  const std::vector<float>& expected) {
  ge::Session session(std::map<ge::AscendString, ge::AscendString>{});
  std::vector<ge::Tensor> outputs;
  if (session.AddGraph(0, graph) != ge::SUCCESS) return failed("AddGraph");
  if (session.RunGraph(0, inputs, outputs) != ge::SUCCESS) return failed("RunGraph");

  std::vector<float> result(outputs.at(0).GetSize() / sizeof(float));
  std::memcpy(result.data(), outputs[0].GetData(), result.size() * sizeof(float));
  for (const float value : result) std::printf("%g ", value);
  std::puts(result == expected ? "(as expected)" : "(WRONG)");
  return result == expected;
}

// An example's `main`. Operators can be created only once the engine has loaded their prototypes.
inline int run(bool (*body)()) {
  const std::map<ge::AscendString, ge::AscendString> options = {{"ge.exec.deviceId", "0"},
                                                                {"ge.graphRunMode", "1"}};
  const bool right = ge::GEInitialize(options) == ge::SUCCESS ? body() : failed("GEInitialize");
  ge::GEFinalize();
  return right ? 0 : 1;
}

}  // namespace example
