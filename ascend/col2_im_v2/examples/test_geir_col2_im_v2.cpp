// Col2ImV2 in a graph, on an Ascend 950: four overlapping 2 x 2 windows summed into a 3 x 3 image.
#include "col2_im_v2/op_graph/col2_im_v2_proto.h"
#include "glue/geir_example.hpp"

namespace {

ge::Operator pair(const char* name, int32_t height, int32_t width) {
  return example::constant(name, example::tensor<int32_t>(ge::DT_INT32, {2}, {height, width}));
}

bool sum_columns() {
  // A row for each place in the kernel and a column for each window.
  const ge::Tensor columns = example::tensor<float>(
      ge::DT_FLOAT, {1, 4, 4}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});
  ge::Operator x = example::input("x", 0, columns);
  ge::Operator output_size = pair("output_size", 3, 3);
  ge::Operator kernel_size = pair("kernel_size", 2, 2);

  ge::op::Col2ImV2 node("col2im_v2");
  node.set_input_x(x)
      .set_input_output_size(output_size)
      .set_input_kernel_size(kernel_size)
      .set_attr_dilation({1, 1})
      .set_attr_padding({0, 0})
      .set_attr_stride({1, 1});

  ge::Graph graph("example");
  graph.SetInputs({x}).SetOutputs(std::vector<ge::Operator>{node});
  return example::gives(graph, {columns}, {1, 7, 6, 12, 34, 22, 11, 27, 16});
}

}  // namespace

int main() { return example::run(sum_columns); }
