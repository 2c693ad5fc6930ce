// What the MaxPoolV3Grad kernel supports.
#include "glue/op_def.hpp"

namespace ops {

class MaxPoolV3Grad : public OpDef {
 public:
  explicit MaxPoolV3Grad(const char* name) : OpDef(name) {
    const std::vector<ge::DataType> types = {ge::DT_FLOAT16, ge::DT_FLOAT};
    const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
    required(Input("orig_input"), types, formats).AutoContiguous();
    required(Input("orig_output"), types, formats).AutoContiguous();
    required(Input("grad"), types, formats).AutoContiguous();
    required(Output("out_grad"), types, formats).AutoContiguous();

    Attr("ksize").AttrType(REQUIRED).ListInt();
    Attr("strides").AttrType(REQUIRED).ListInt();
    Attr("padding_mode").AttrType(OPTIONAL).String("CALCULATED");
    Attr("pads").AttrType(OPTIONAL).ListInt({0, 0, 0, 0});
    Attr("data_format").AttrType(OPTIONAL).String("NCHW");
    Attr("global_pooling").AttrType(OPTIONAL).Bool(false);
    Attr("ceil_mode").AttrType(OPTIONAL).Bool(false);

    OpAICoreConfig config = any_shape_config("max_pool_v3_grad");
    AICore().AddConfig("ascend950", config);
  }
};

OP_ADD(MaxPoolV3Grad);

}  // namespace ops
