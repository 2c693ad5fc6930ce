// CANN wants each operator declared three times: in its prototype, its OpDef and its binary.json.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "samples.hpp"

namespace {

using nlohmann::json;

struct Shipped {
  std::string type;
  std::string stem;
  std::string chip;
};

const Shipped kShipped[] = {{"Col2ImV2", "col2_im_v2", "ascend950"},
                            {"MaxPool3D", "max_pool3_d", "ascend910b"},
                            {"MaxPoolV3Grad", "max_pool_v3_grad", "ascend950"}};

void expect_narrowed(const std::deque<ops::OpParamDef>& defined,
                     const std::deque<ops::OpParamDef>& prototype) {
  ASSERT_EQ(defined.size(), prototype.size());
  for (std::size_t i = 0; i < defined.size(); ++i) {
    EXPECT_EQ(defined[i].name, prototype[i].name);
    EXPECT_TRUE(defined[i].required) << defined[i].name;
    EXPECT_TRUE(defined[i].dynamic_formats == defined[i].formats) << defined[i].name;
    const auto& allowed = prototype[i].types;
    for (const ge::DataType type : defined[i].types) {
      EXPECT_EQ(std::count(allowed.begin(), allowed.end(), type), 1) << defined[i].name;
    }
  }
}

TEST(Declarations, PrototypesAgreeWithDefinitions) {
  for (const Shipped& op : kShipped) {
    SCOPED_TRACE(op.type);
    const ops::OpDef& definition = cann::definitions().at(op.type);
    const ops::OpDef& prototype = cann::prototypes().at(op.type);
    expect_narrowed(definition.inputs, prototype.inputs);
    expect_narrowed(definition.outputs, prototype.outputs);
    EXPECT_TRUE(definition.attrs == prototype.attrs);
  }
}

TEST(Declarations, InputsAreDenseOrElseConstantsThatCallbacksMayRead) {
  for (const Shipped& op : kShipped) {
    const auto& inputs = cann::definitions().at(op.type).inputs;
    std::vector<std::int32_t> constants;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_NE(inputs[i].constant, inputs[i].contiguous) << inputs[i].name;
      if (inputs[i].constant) constants.push_back(i);
    }
    EXPECT_EQ(cann::callbacks(op.type).inference_reads, constants) << op.type;
    EXPECT_EQ(cann::callbacks(op.type).tiling_reads, constants) << op.type;
  }
}

TEST(Declarations, DefinitionsNameTheirChipAndKernel) {
  for (const Shipped& op : kShipped) {
    const auto& chips = cann::definitions().at(op.type).chips;
    EXPECT_EQ(chips.size(), 1U);
    const auto& settings = chips.at(op.chip).settings;
    const std::string kernel = op.stem + "/op_kernel/" + settings.at("opFile.value") + ".cpp";
    EXPECT_TRUE(std::filesystem::exists(POOLFOLD_ASCEND_DIR "/" + kernel)) << kernel;
    for (const char* flag : {"dynamic_rank", "dynamic_shape", "precision_reduce"}) {
      EXPECT_EQ(settings.at(flag), "on") << op.type << " " << flag;
    }
  }
}

json tensors_in_row(const std::deque<ops::OpParamDef>& tensors, std::size_t row) {
  const std::map<ge::DataType, const char*> types = {{ge::DT_FLOAT, "float32"},
                                                     {ge::DT_FLOAT16, "float16"},
                                                     {ge::DT_BF16, "bfloat16"},
                                                     {ge::DT_INT32, "int32"}};
  const std::map<ge::Format, const char*> formats = {{ge::FORMAT_ND, "ND"},
                                                     {ge::FORMAT_NDC1HWC0, "NDC1HWC0"}};
  json list = json::array();
  for (const ops::OpParamDef& tensor : tensors) {
    list.push_back({{"name", tensor.name},
                    {"index", list.size()},
                    {"dtype", types.at(tensor.types.at(row))},
                    {"format", formats.at(tensor.formats.at(row))},
                    {"paramType", "required"},
                    {"shape", json::array({-2})}});
  }
  return list;
}

json attrs_of(const ops::OpDef& definition) {
  constexpr const char* kKinds[] = {"list_int", "string", "int", "bool"};  // as in gert::Attr
  json list = json::array();
  for (const ops::OpAttrDef& attr : definition.attrs) {
    list.push_back(
        {{"name", attr.name}, {"dtype", kKinds[attr.value.index()]}, {"value", nullptr}});
  }
  return list;
}

TEST(Declarations, BinaryJsonHasEachCombinationOfTheDefinition) {
  for (const Shipped& op : kShipped) {
    const ops::OpDef& definition = cann::definitions().at(op.type);
    std::ifstream file(POOLFOLD_ASCEND_DIR "/" + op.stem + "/op_host/config/" + op.chip + "/" +
                       op.stem + "_binary.json");
    const json binaries = json::parse(file);
    EXPECT_EQ(binaries.at("op_type"), op.type);

    const json& rows = binaries.at("op_list");
    std::set<std::string> names;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      names.insert(rows[row].at("bin_filename"));
      EXPECT_EQ(rows[row].at("inputs").dump(), tensors_in_row(definition.inputs, row).dump());
      EXPECT_EQ(rows[row].at("outputs").dump(), tensors_in_row(definition.outputs, row).dump());
      EXPECT_EQ(rows[row].at("attrs").dump(), attrs_of(definition).dump());
    }
    EXPECT_EQ(names.size(), definition.outputs[0].types.size()) << op.type;
  }
}

}  // namespace
