// What the MaxPool3D kernel supports.
#include "glue/op_def.hpp"

namespace ops {

class MaxPool3D : public OpDef {
 public:
  explicit MaxPool3D(const char* name) : OpDef(name) {
    std::vector<ge::DataType> types;
    std::vector<ge::Format> x_formats;
    std::vector<ge::Format> y_formats;
    for (const ge::DataType type : {ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_BF16}) {
      types.insert(types.end(), 3, type);
      x_formats.insert(x_formats.end(), {ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_NDC1HWC0});
      y_formats.insert(y_formats.end(), {ge::FORMAT_ND, ge::FORMAT_NDC1HWC0, ge::FORMAT_NDC1HWC0});
    }
    required(Input("x"), types, x_formats).AutoContiguous();
    required(Output("y"), types, y_formats);

    Attr("ksize").AttrType(REQUIRED).ListInt();
    Attr("strides").AttrType(REQUIRED).ListInt();
    Attr("padding").AttrType(REQUIRED).String();
    Attr("pads").AttrType(OPTIONAL).ListInt({0, 0, 0, 0, 0, 0});
    Attr("dilation").AttrType(OPTIONAL).ListInt({1, 1, 1, 1, 1});
    Attr("ceil_mode").AttrType(OPTIONAL).Int(0);
    Attr("data_format").AttrType(OPTIONAL).String("NDHWC");

    OpAICoreConfig config = any_shape_config("max_pool3_d");
    AICore().AddConfig("ascend910b", config);
  }
};

OP_ADD(MaxPool3D);

}  // namespace ops
