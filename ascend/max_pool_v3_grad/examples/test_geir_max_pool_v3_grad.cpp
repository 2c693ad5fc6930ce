// MaxPoolV3Grad in a graph, on an Ascend 950: four overlapping 2 x 2 windows of a 3 x 3 image.
#include "glue/geir_example.hpp"
#include "max_pool_v3_grad/op_graph/max_pool_v3_grad_proto.h"

namespace {

bool route_gradients() {
  // The centre wins three windows. In the last it ties with the corner, and comes first.
  const std::vector<ge::Tensor> tensors = {
      example::tensor<float>(ge::DT_FLOAT, {1, 1, 3, 3}, {1, 2, 9, 4, 7, 6, 3, 5, 7}),
      example::tensor<float>(ge::DT_FLOAT, {1, 1, 2, 2}, {7, 9, 7, 7}),
      example::tensor<float>(ge::DT_FLOAT, {1, 1, 2, 2}, {1, 2, 4, 8})};
  std::vector<ge::Operator> inputs = {example::input("orig_input", 0, tensors[0]),
                                      example::input("orig_output", 1, tensors[1]),
                                      example::input("grad", 2, tensors[2])};

  ge::op::MaxPoolV3Grad node("max_pool_v3_grad");
  node.set_input_orig_input(inputs[0])
      .set_input_orig_output(inputs[1])
      .set_input_grad(inputs[2])
      .set_attr_ksize({1, 1, 2, 2})
      .set_attr_strides({1, 1, 1, 1});

  ge::Graph graph("example");
  graph.SetInputs(inputs).SetOutputs(std::vector<ge::Operator>{node});
  return example::gives(graph, tensors, {0, 0, 2, 0, 13, 0, 0, 0, 0});
}

}  // namespace

int main() { return example::run(route_gradients); }
