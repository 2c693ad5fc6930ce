// Parses ONNX's Col2Im (opset 18). Its two sizes are int64 and Col2ImV2 takes int32, so the node
// becomes a small graph, whose casts CANN folds into the constants.
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "glue/log_failure.hpp"
#include "graph/graph.h"
#include "graph/operator_factory.h"
#include "ops/attributes.hpp"
#include "register/register.h"

namespace poolfold::ascend {
namespace {

constexpr Checks kChecks("Col2Im");
constexpr const char* kOnnxType = "ai.onnx::18::Col2Im";

std::string node_name(const ge::Operator& node) {
  ge::AscendString name;
  const bool named = node.GetName(name) == ge::GRAPH_SUCCESS && name.GetString() != nullptr;
  return named ? name.GetString() : kChecks.function();
}

// CANN hands over a node's attributes as the JSON form of their protobuf messages.
nlohmann::json onnx_attributes(const ge::Operator& node) {
  ge::AscendString json;
  if (node.GetAttr("attribute", json) != ge::GRAPH_SUCCESS) return nlohmann::json::array();
  return nlohmann::json::parse(json.GetString()).value("attribute", nlohmann::json::array());
}

ops::Ints ints_or(const nlohmann::json& attributes, const char* name, ops::Ints fallback) {
  constexpr int kOnnxInts = 7;  // AttributeProto.INTS
  for (const nlohmann::json& attribute : attributes) {
    if (attribute.at("name") != name) continue;
    if (attribute.at("type") != kOnnxInts) {
      kChecks.refuse(name, "of ONNX attribute type " + attribute.at("type").dump(),
                     "a list of integers");
    }
    return attribute.value("ints", ops::Ints{});
  }
  return fallback;
}

ops::Ints pair_or_ones(const nlohmann::json& attributes, const char* name) {
  ops::Ints pair = ints_or(attributes, name, {1, 1});
  ops::check_length(kChecks, name, pair, 2);
  return pair;
}

// ONNX lists top, left, bottom, right; Col2ImV2 has one pad for both ends of an axis.
ops::Ints even_padding(const ops::Ints& pads) {
  if (pads.size() == 2) return pads;  // not ONNX, but the form that CANN's own parser takes
  ops::check_length(kChecks, "pads", pads, 4);
  if (pads[0] != pads[2] || pads[1] != pads[3]) {
    kChecks.refuse("pads", text(pads), "even pads: top equal to bottom and left equal to right");
  }
  return {pads[0], pads[1]};
}

void parse_attributes(const ge::Operator& onnx, ge::Operator& call) {
  const nlohmann::json attributes = onnx_attributes(onnx);
  const ops::Ints dilation = pair_or_ones(attributes, "dilations");
  const ops::Ints padding = even_padding(ints_or(attributes, "pads", {0, 0, 0, 0}));
  const ops::Ints stride = pair_or_ones(attributes, "strides");
  call.SetAttr("dilation", dilation).SetAttr("padding", padding).SetAttr("stride", stride);
  call.SetAttr("original_type", kOnnxType);
  call.DynamicInputRegister("args", 3);
  call.DynamicOutputRegister("output", 1);
}

void expand(const ge::Operator& call, ge::Graph& graph) {
  const auto create = [prefix = node_name(call) + "/"](const std::string& name, const char* type) {
    ge::Operator node = ge::OperatorFactory::CreateOperator((prefix + name).c_str(), type);
    if (node.IsEmpty()) throw std::runtime_error(std::string("CANN knows no operator ") + type);
    return node;
  };

  ge::Operator col2im = create("col2im", "Col2ImV2");
  std::vector<ge::Operator> inputs;
  for (const char* name : {"x", "output_size", "kernel_size"}) {
    ge::Operator source = create(name, "Data");
    source.SetAttr("index", static_cast<int64_t>(inputs.size()));
    inputs.push_back(source);
    if (inputs.size() > 1) {
      source = create(std::string(name) + "_int32", "Cast");
      source.SetInput("x", inputs.back()).SetAttr("dst_type", int64_t{ge::DT_INT32});
    }
    col2im.SetInput(name, source);
  }
  for (const char* name : {"dilation", "padding", "stride"}) {
    ops::Ints pair;
    if (call.GetAttr(name, pair) != ge::GRAPH_SUCCESS) kChecks.refuse(name, "missing", "a pair");
    col2im.SetAttr(name, pair);
  }
  const std::vector<std::pair<ge::Operator, std::vector<size_t>>> outputs = {{col2im, {0}}};
  graph.SetInputs(inputs).SetOutputs(outputs);
}

template <auto kStep, class Result>
domi::Status parser(const ge::Operator& node, Result& result) {
  const bool done = succeeds(node_name(node).c_str(), [&] { kStep(node, result); });
  return done ? domi::SUCCESS : domi::FAILED;
}

}  // namespace
}  // namespace poolfold::ascend

namespace domi {

namespace plugin = poolfold::ascend;

REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(ONNX)
    .OriginOpType(plugin::kOnnxType)
    .ParseParamsByOperatorFn(plugin::parser<plugin::parse_attributes, ge::Operator>)
    .ParseOpToGraphFn(plugin::parser<plugin::expand, ge::Graph>)
    .ImplyType(ImplyType::TVM);

}  // namespace domi
