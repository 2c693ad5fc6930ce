// Stand-ins for OpDef and REG_OP. Both record what an operator declares.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cann/builder.hpp"
#include "host_library/ge_values.hpp"

namespace ops {

enum Option : std::uint8_t { OPTIONAL, REQUIRED };

struct OpParamDef : cann::Builder<OpParamDef> {
  std::string name;
  bool required = false;
  bool contiguous = false;
  bool constant = false;
  std::vector<ge::DataType> types{};
  std::vector<ge::Format> formats{};
  std::vector<ge::Format> dynamic_formats{};

  OpParamDef& ParamType(Option option) { return set(required, option == REQUIRED); }
  OpParamDef& AutoContiguous() { return set(contiguous, true); }
  OpParamDef& ValueDepend(Option option) { return set(constant, option == REQUIRED); }
  OpParamDef& DataType(const std::vector<ge::DataType>& list) { return set(types, list); }
  OpParamDef& Format(const std::vector<ge::Format>& list) { return set(formats, list); }
  OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>& list) {
    return set(dynamic_formats, list);
  }
};

struct OpAttrDef {
  std::string name;
  bool required = false;
  gert::Attr value{};  // the default, or else a blank of the attribute's kind

  OpAttrDef& AttrType(Option option) {
    required = option == REQUIRED;
    return *this;
  }
  void ListInt(std::vector<std::int64_t> list = {}) { value = gert::ListInt{std::move(list)}; }
  void String(const char* word = "") { value = std::string(word); }
  void Int(std::int64_t number = 0) { value = number; }
  void Bool(bool flag = false) { value = flag; }

  bool operator==(const OpAttrDef& other) const {
    return name == other.name && required == other.required && value == other.value;
  }
};

struct OpAICoreConfig {
  std::map<std::string, std::string> settings;

  OpAICoreConfig& DynamicCompileStaticFlag(bool on) { return flag("compile_static", on); }
  OpAICoreConfig& DynamicFormatFlag(bool on) { return flag("dynamic_format", on); }
  OpAICoreConfig& DynamicRankSupportFlag(bool on) { return flag("dynamic_rank", on); }
  OpAICoreConfig& DynamicShapeSupportFlag(bool on) { return flag("dynamic_shape", on); }
  OpAICoreConfig& NeedCheckSupportFlag(bool on) { return flag("check_support", on); }
  OpAICoreConfig& PrecisionReduceFlag(bool on) { return flag("precision_reduce", on); }
  OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) {
    settings[key] = value;
    return *this;
  }

 private:
  OpAICoreConfig& flag(const char* key, bool on) { return ExtendCfgInfo(key, on ? "on" : "off"); }
};

struct OpDef {
  std::deque<OpParamDef> inputs;
  std::deque<OpParamDef> outputs;
  std::deque<OpAttrDef> attrs;
  std::map<std::string, OpAICoreConfig> chips;

  explicit OpDef(const char* /*type*/) {}

  OpParamDef& Input(const char* name) { return inputs.emplace_back(OpParamDef{{}, name}); }
  OpParamDef& Output(const char* name) { return outputs.emplace_back(OpParamDef{{}, name}); }
  OpAttrDef& Attr(const char* name) { return attrs.emplace_back(OpAttrDef{name}); }
  OpDef& AICore() { return *this; }
  void AddConfig(const char* chip, const OpAICoreConfig& config) { chips[chip] = config; }
};

}  // namespace ops

namespace cann {

// By operator type.
std::map<std::string, ops::OpDef>& definitions();
std::map<std::string, ops::OpDef>& prototypes();

// Collects one REG_OP, a clause at a time.
class Prototype {
 public:
  explicit Prototype(const char* type);

  Prototype input(const char* name, const std::vector<ge::DataType>& types) const;
  Prototype output(const char* name, const std::vector<ge::DataType>& types) const;
  Prototype attr(const char* name, ops::Option option, gert::Attr value) const;
  bool end() const { return true; }

 private:
  ops::OpDef* declared_;
};

}  // namespace cann

namespace ge {

struct TensorType : std::vector<DataType> {
  using vector::vector;

  static TensorType RealNumberType() {
    return {DT_FLOAT, DT_FLOAT16, DT_BF16, DT_DOUBLE, DT_INT8, DT_UINT8, DT_INT32, DT_INT64};
  }
};

// An attribute's C++ type, under the name that REG_OP gives its kind.
namespace kind {
using ListInt = std::vector<std::int64_t>;
using String = std::string;
using Int = std::int64_t;
using Bool = bool;
}  // namespace kind

template <class T>
gert::Attr attr_of(const T& value) {
  return value;
}
inline gert::Attr attr_of(const kind::ListInt& values) { return gert::ListInt{values}; }
inline gert::Attr attr_of(const char* word) { return std::string(word); }

}  // namespace ge

#define OP_ADD(type) \
  static const bool type##_added = cann::definitions().emplace(#type, type(#type)).second

// Each clause follows a dot, so it first ends the initialiser that the one before it left open.
// clang-format off
#define REG_OP(type) \
  namespace op { struct type; } \
  struct op::type : Operator { \
    explicit type(const char* name) : Operator(name, #type) {} \
    static cann::Prototype prototype() { return cann::Prototype(#type); } \
    static inline const bool begun = prototype()
#define INPUT(name, ...) end(); \
    auto& set_input_##name(const Operator& source) { SetInput(#name, source); return *this; } \
    static inline const bool has_##name = prototype().input(#name, __VA_ARGS__)
#define OUTPUT(name, ...) end(); \
    static inline const bool has_##name = prototype().output(#name, __VA_ARGS__)
#define ANY_ATTR(name, Kind, option, value) end(); \
    auto& set_attr_##name(const kind::Kind& given) { SetAttr(#name, given); return *this; } \
    static inline const bool has_##name = prototype().attr(#name, option, attr_of(value))
#define REQUIRED_ATTR(name, Kind) ANY_ATTR(name, Kind, ::ops::REQUIRED, kind::Kind())
#define ATTR(name, Kind, ...) ANY_ATTR(name, Kind, ::ops::OPTIONAL, kind::Kind(__VA_ARGS__))
#define OP_END_FACTORY_REG(type) end(); };
// clang-format on
