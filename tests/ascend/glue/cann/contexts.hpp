// Stand-ins for the contexts that CANN passes to callbacks, for its platform and for its log.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cann/builder.hpp"
#include "host_library/ge_values.hpp"

namespace ge {
using graphStatus = std::uint32_t;
inline constexpr graphStatus GRAPH_SUCCESS = 0;
inline constexpr graphStatus GRAPH_FAILED = 0xffffffff;
}  // namespace ge

namespace fe {
struct PlatFormInfos {
  std::uint32_t cores;
  std::uint64_t ub_bytes;
  std::uint32_t system_workspace_bytes = 16 << 20;
};
}  // namespace fe

namespace platform_ascendc {

enum class CoreMemType : std::uint8_t { UB };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos* info) : info_(*info) {}

  std::uint32_t GetCoreNumAiv() const { return info_.cores; }
  void GetCoreMemSize(CoreMemType /*type*/, std::uint64_t& bytes) const { bytes = info_.ub_bytes; }
  std::uint32_t GetLibApiWorkSpaceSize() const { return info_.system_workspace_bytes; }

 private:
  fe::PlatFormInfos info_;
};

}  // namespace platform_ascendc

namespace gert {

// Also serves as CANN's tensor description and as its pair of shapes.
struct Tensor {
  ge::DataType type = ge::DT_UNDEFINED;
  Shape origin{};
  std::vector<std::uint8_t> bytes{};  // none unless the value is known
  ge::Format format = ge::FORMAT_ND;
  std::optional<Shape> storage{};  // where it differs from `origin`

  ge::DataType GetDataType() const { return type; }
  ge::Format GetStorageFormat() const { return format; }
  const Shape& GetOriginShape() const { return origin; }
  const Shape& GetStorageShape() const { return storage ? *storage : origin; }

  template <class T>
  const T* GetData() const {
    return bytes.empty() ? nullptr : reinterpret_cast<const T*>(bytes.data());
  }
};

// What every callback may ask of its node. Getters answer with null past the end of a list.
struct NodeContext {
  std::string name = "node";
  std::vector<Tensor> inputs{};
  std::vector<Tensor> outputs{};
  RuntimeAttrs attrs{};
  std::vector<std::int32_t> readable{};  // the inputs whose values the operator has asked for

  const char* GetNodeName() const { return name.c_str(); }
  const RuntimeAttrs* GetAttrs() const { return &attrs; }
  const Tensor* GetInputDesc(std::size_t i) const { return at(inputs, i); }
  const Tensor* GetOutputDesc(std::size_t i) const { return at(outputs, i); }
  const Tensor* GetInputTensor(std::size_t i) const {
    return std::count(readable.begin(), readable.end(), i) > 0 ? at(inputs, i) : nullptr;
  }

 private:
  static const Tensor* at(const std::vector<Tensor>& list, std::size_t i) {
    return i < list.size() ? &list[i] : nullptr;
  }
};

struct InferShapeContext : NodeContext {
  const Shape* GetInputShape(std::size_t i) const {
    return i < inputs.size() ? &inputs[i].origin : nullptr;
  }
  Shape* GetOutputShape(std::size_t i) { return i < outputs.size() ? &outputs[i].origin : nullptr; }
};

struct InferDataTypeContext : NodeContext {
  ge::DataType GetInputDataType(std::size_t i) const {
    return i < inputs.size() ? inputs[i].type : ge::DT_UNDEFINED;
  }
  ge::graphStatus SetOutputDataType(std::size_t i, ge::DataType type) {
    if (i >= outputs.size()) return ge::GRAPH_FAILED;
    outputs[i].type = type;
    return ge::GRAPH_SUCCESS;
  }
};

struct TilingParseContext : NodeContext {
  fe::PlatFormInfos* platform = nullptr;
  std::shared_ptr<void> compile_info{};

  fe::PlatFormInfos* GetPlatformInfo() const { return platform; }

  template <class T>
  T* GetCompiledInfo() {
    return static_cast<T*>(compile_info.get());
  }
};

// What a tiling callback leaves for the launch. The first values are ones that no tiling gives.
struct TilingResult {
  std::vector<std::uint8_t> data{};
  std::uint64_t key = ~std::uint64_t{0};
  std::uint32_t blocks = 0;
  std::vector<std::size_t> workspaces{};
  std::uint32_t schedule_mode = 0;
  std::uint32_t dynamic_ub_bytes = 0;
};

struct TilingContext : NodeContext {
  fe::PlatFormInfos* platform = nullptr;
  std::shared_ptr<void> compile_info{};
  std::int32_t deterministic = 0;
  std::size_t data_capacity = 0;
  TilingResult result{};

  const Tensor* GetInputShape(std::size_t i) const { return GetInputDesc(i); }
  const Tensor* GetOutputShape(std::size_t i) const { return GetOutputDesc(i); }
  fe::PlatFormInfos* GetPlatformInfo() const { return platform; }
  std::int32_t GetDeterministic() const { return deterministic; }

  template <class T>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(compile_info.get());
  }

  template <class T>
  T* GetTilingData() {
    if (sizeof(T) > data_capacity) return nullptr;
    result.data.resize(sizeof(T));
    return reinterpret_cast<T*>(result.data.data());
  }
  std::size_t* GetWorkspaceSizes(std::size_t count) {
    result.workspaces.resize(count);
    return result.workspaces.data();
  }
  ge::graphStatus SetTilingKey(std::uint64_t key) { return set(result.key, key); }
  ge::graphStatus SetBlockDim(std::uint32_t blocks) { return set(result.blocks, blocks); }
  ge::graphStatus SetScheduleMode(std::uint32_t mode) { return set(result.schedule_mode, mode); }
  ge::graphStatus SetLocalMemorySize(std::uint32_t bytes) {
    return set(result.dynamic_ub_bytes, bytes);
  }

 private:
  template <class T>
  static ge::graphStatus set(T& field, T value) {
    field = value;
    return ge::GRAPH_SUCCESS;
  }
};

}  // namespace gert

namespace cann {

template <class Context>
using Callback = ge::graphStatus (*)(Context*);

// The callbacks of one operator type, which several files add to.
struct Callbacks : Builder<Callbacks> {
  Callback<gert::InferShapeContext> infer_shape = nullptr;
  Callback<gert::InferDataTypeContext> infer_dtype = nullptr;
  Callback<gert::TilingContext> tile = nullptr;
  Callback<gert::TilingParseContext> parse = nullptr;
  std::shared_ptr<void> (*new_compile_info)() = nullptr;
  std::vector<std::int32_t> inference_reads{};
  std::vector<std::int32_t> tiling_reads{};

  Callbacks& InferShape(Callback<gert::InferShapeContext> f) { return set(infer_shape, f); }
  Callbacks& InferDataType(Callback<gert::InferDataTypeContext> f) { return set(infer_dtype, f); }
  Callbacks& Tiling(Callback<gert::TilingContext> f) { return set(tile, f); }
  Callbacks& InputsDataDependency(std::initializer_list<std::int32_t> inputs) {
    return set(inference_reads, inputs);
  }
  Callbacks& TilingInputsDataDependency(std::initializer_list<std::int32_t> inputs) {
    return set(tiling_reads, inputs);
  }

  template <class CompileInfo>
  Callbacks& TilingParse(Callback<gert::TilingParseContext> f) {
    new_compile_info = []() -> std::shared_ptr<void> { return std::make_shared<CompileInfo>(); };
    return set(parse, f);
  }
};

Callbacks& callbacks(const std::string& type);

// The error log. Taking its lines empties it.
void log(const std::string& line);
void log(const char* kind, const std::string& node, const std::string& argument,
         const std::string& given, const std::string& expected);
std::string take_log();

}  // namespace cann

#define IMPL_OP(type) [[maybe_unused]] static const auto& type##_callbacks = cann::callbacks(#type)
#define IMPL_OP_INFERSHAPE IMPL_OP
#define IMPL_OP_OPTILING IMPL_OP

#define OP_LOGE(node, format, cause) cann::log(std::string(node) + ": " + (cause))
#define OP_LOGE_FOR_INVALID_VALUE(...) cann::log("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) cann::log("type", __VA_ARGS__)
