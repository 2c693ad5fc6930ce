// What the Col2ImV2 kernel supports.
#include "glue/op_def.hpp"

namespace ops {

class Col2ImV2 : public OpDef {
 public:
  explicit Col2ImV2(const char* name) : OpDef(name) {
    const std::vector<ge::DataType> types = {ge::DT_FLOAT, ge::DT_FLOAT16};
    const std::vector<ge::DataType> sizes(types.size(), ge::DT_INT32);
    const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
    required(Input("x"), types, formats).AutoContiguous();
    required(Input("output_size"), sizes, formats).ValueDepend(REQUIRED);
    required(Input("kernel_size"), sizes, formats).ValueDepend(REQUIRED);
    required(Output("y"), types, formats);

    Attr("dilation").AttrType(REQUIRED).ListInt();
    Attr("padding").AttrType(REQUIRED).ListInt();
    Attr("stride").AttrType(REQUIRED).ListInt();

    OpAICoreConfig config = any_shape_config("col2_im_v2");
    AICore().AddConfig("ascend950", config);
  }
};

OP_ADD(Col2ImV2);

}  // namespace ops
