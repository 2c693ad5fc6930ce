// A legal node of each operator. Its attributes differ from each other, so that a mix-up shows.
#pragma once

#include "cann/node.hpp"

namespace samples {

inline gert::Tensor pair(std::int32_t height, std::int32_t width) {
  return cann::tensor<std::int32_t>(ge::DT_INT32, {2}, {height, width});
}

inline cann::Node max_pool_v3_grad() {
  cann::Node node("MaxPoolV3Grad");
  node.input("orig_input") = {ge::DT_FLOAT16, {{2, 40, 51, 9}}};
  node.input("orig_output") = node.input("grad") = {ge::DT_FLOAT16, {{2, 14, 14, 9}}};
  node.set("ksize", {1, 5, 6, 1}).set("strides", {1, 3, 4, 1}).set("pads", {1, 2, 3, 1});
  node.set("data_format", "NHWC").set("ceil_mode", gert::Attr(true));
  return node;
}

inline cann::Node max_pool_3d() {
  cann::Node node("MaxPool3D");
  node.input("x") = {ge::DT_BF16, {{2, 20, 17, 30, 41}}};
  node.set("ksize", {2, 3, 4}).set("strides", {3, 4, 5}).set("dilation", {4, 2, 3});
  node.set("padding", "CALCULATED").set("pads", {1, 0, 2, 3, 4, 5});
  node.set("ceil_mode", gert::Attr(std::int64_t{2})).set("data_format", "NCDHW");
  return node;
}

inline cann::Node col2im_v2() {
  cann::Node node("Col2ImV2");
  node.input("x") = {ge::DT_FLOAT, {{2, 60, 72}}};
  node.input("output_size") = pair(40, 51);
  node.input("kernel_size") = pair(3, 4);
  node.set("dilation", {1, 2}).set("padding", {2, 3}).set("stride", {5, 7});
  return node;
}

inline const std::map<std::string, cann::Node (*)()> kByType = {
    {"Col2ImV2", col2im_v2}, {"MaxPool3D", max_pool_3d}, {"MaxPoolV3Grad", max_pool_v3_grad}};

}  // namespace samples
