// What the operator definitions share. CANN's code generator compiles these on their own, so they
// use nothing else of poolfold.
#pragma once

#include <vector>

#include "register/op_def_registry.h"

namespace ops {

// Entry i of every tensor's lists forms one supported combination, and one kernel binary.
inline OpParamDef& required(OpParamDef& tensor, const std::vector<ge::DataType>& types,
                            const std::vector<ge::Format>& formats) {
  return tensor.ParamType(REQUIRED).DataType(types).Format(formats).UnknownShapeFormat(formats);
}

// One binary serves every shape. `stem` names the kernel's file and its entry.
inline OpAICoreConfig any_shape_config(const char* stem) {
  OpAICoreConfig config;
  config.DynamicCompileStaticFlag(true)
      .DynamicFormatFlag(false)
      .DynamicRankSupportFlag(true)
      .DynamicShapeSupportFlag(true)
      .NeedCheckSupportFlag(false)
      .PrecisionReduceFlag(true)
      .ExtendCfgInfo("opFile.value", stem);
  return config;
}

}  // namespace ops
