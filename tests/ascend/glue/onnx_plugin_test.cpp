// The shipped parser of ONNX's Col2Im, and the graph that it builds.
#include <gtest/gtest.h>

#include <numeric>

#include "cann/graph.hpp"
#include "cann/node.hpp"
#include "poolfold/functions.hpp"

namespace {

using cann::Ints;

std::string ints(const std::string& name, const std::string& values) {
  return R"({"name": ")" + name + R"(", "type": 7, "ints": [)" + values + "]}";
}

// A node without attributes has no JSON at all.
ge::Operator onnx_node(const std::string& attributes) {
  ge::Operator node("node", "Col2Im");
  if (!attributes.empty()) node.SetAttr("attribute", R"({"attribute": [)" + attributes + "]}");
  return node;
}

std::string refusal_of(const std::string& attributes) {
  ge::Operator call("node", "PartitionedCall");
  EXPECT_EQ(cann::parser().parse(onnx_node(attributes), call), domi::FAILED);
  EXPECT_TRUE(call.state->attrs.empty());
  return cann::take_log();
}

// The parsed node folds into 9 x 11 as the library does with `window`.
void expect_fold(const std::string& attributes, poolfold::Window window) {
  ge::Operator call("node", "PartitionedCall");
  ge::Graph graph("node");
  ASSERT_EQ(cann::parser().parse(onnx_node(attributes), call), domi::SUCCESS) << cann::take_log();
  ASSERT_EQ(cann::parser().expand(call, graph), domi::SUCCESS) << cann::take_log();
  EXPECT_EQ(std::get<std::string>(call.state->attrs.at("original_type")), "ai.onnx::18::Col2Im");
  EXPECT_EQ(call.state->dynamic_inputs.at("args"), graph.inputs.size());
  EXPECT_EQ(call.state->dynamic_outputs.at("output"), graph.outputs.size());

  window.kernel_size = {2, 3};
  const Ints image = {1, 2, 9, 11};
  const Ints shape = poolfold::unfold_shape(image, window);
  std::vector<float> columns(shape[1] * shape[2]);
  std::iota(columns.begin(), columns.end(), 1.0F);
  std::vector<float> expected(2 * 9 * 11);
  poolfold::fold({columns.data(), shape}, {9, 11}, window, {expected.data(), image});

  const std::vector<ge::Tensor> inputs = {ge::Tensor(cann::tensor(ge::DT_FLOAT, shape, columns)),
                                          ge::Tensor(cann::tensor(ge::DT_INT64, {2}, Ints{9, 11})),
                                          ge::Tensor(cann::tensor(ge::DT_INT64, {2}, Ints{2, 3}))};
  std::vector<ge::Tensor> outputs;
  ge::Session session({});
  session.AddGraph(0, graph);
  ASSERT_EQ(session.RunGraph(0, inputs, outputs), ge::SUCCESS) << cann::take_log();
  EXPECT_EQ(outputs.at(0).value.origin.extents, image);
  EXPECT_EQ(cann::values_of<float>(outputs[0].value.bytes), expected);
}

TEST(OnnxPlugin, RegistersForOpset18) {
  EXPECT_EQ(cann::parser().framework, domi::ONNX);
  EXPECT_EQ(cann::parser().origin_type, "ai.onnx::18::Col2Im");
  EXPECT_EQ(cann::parser().type, "PartitionedCall");
}

TEST(OnnxPlugin, GivesAbsentAttributesTheirDefaults) {
  expect_fold("", {});
  expect_fold(ints("strides", "2, 3"), {{}, {2, 3}});
}

TEST(OnnxPlugin, TakesFourEvenPadsOrTwo) {
  const std::string others = ints("dilations", "3, 2") + "," + ints("strides", "2, 4") + ",";
  expect_fold(others + ints("pads", "1, 5, 1, 5"), {{}, {2, 4}, {1, 5}, {3, 2}});
  expect_fold(others + ints("pads", "1, 5"), {{}, {2, 4}, {1, 5}, {3, 2}});
}

TEST(OnnxPlugin, NamesUnevenPads) {
  for (const std::string pads : {"1, 1, 2, 2", "0, 2, 1, 2", "1, 0, 1, 2"}) {
    EXPECT_EQ(refusal_of(ints("pads", pads)),
              "node: invalid value: pads is (" + pads +
                  "); expected even pads: top equal to bottom and left equal to right");
  }
}

TEST(OnnxPlugin, NamesOtherFaults) {
  EXPECT_EQ(refusal_of(ints("strides", "1, 1, 1")),
            "node: invalid value: strides is (1, 1, 1); expected 2 entries");
  EXPECT_EQ(refusal_of(ints("pads", "0, 0, 0, 0, 0, 0")),
            "node: invalid value: pads is (0, 0, 0, 0, 0, 0); expected 4 entries");
  EXPECT_EQ(refusal_of(R"({"name": "dilations", "type": 2, "i": 1})"),
            "node: invalid value: dilations is of ONNX attribute type 2; expected a list of "
            "integers");
  EXPECT_NE(refusal_of("{").find("parse error"), std::string::npos);
}

}  // namespace
