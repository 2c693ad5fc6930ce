// One node of a graph, taken through the shipped callbacks as CANN would take it.
//
// Tests name inputs and attributes, and only the shipped OpDef turns a name into an index. So a
// callback that reads another index gets another value, or none.
#pragma once

#include <cstring>
#include <limits>

#include "cann/contexts.hpp"
#include "cann/declarations.hpp"

namespace cann {

using Ints = std::vector<std::int64_t>;

template <class T>
gert::Tensor tensor(ge::DataType type, const Ints& shape, const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {type, {shape}, {first, first + values.size() * sizeof(T)}};
}

template <class T>
std::vector<T> values_of(const std::vector<std::uint8_t>& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return values;
}

class Node {
 public:
  // Optional attributes start at their defaults.
  explicit Node(const std::string& type);

  gert::Tensor& input(const std::string& name);
  gert::Tensor& output() { return context.outputs.at(0); }

  // Throws for a name or a kind that the OpDef does not declare.
  Node& set(const std::string& name, const gert::Attr& value);
  Node& set(const std::string& name, const char* word) { return set(name, ge::attr_of(word)); }
  Node& set(const std::string& name, std::initializer_list<std::int64_t> list) {
    return set(name, gert::ListInt{list});
  }

  // Each says whether its callback succeeded.
  bool infer_dtype();
  bool infer_shape();
  bool parse_platform();
  bool tile();

  // Both kinds of inference, then tiling.
  bool compile() { return infer_dtype() && infer_shape() && tile(); }

  template <class TilingData>
  TilingData tiling_data() const {
    return values_of<TilingData>(tiling.data).at(0);
  }

  gert::NodeContext context;
  std::optional<fe::PlatFormInfos> platform;  // at first, a usual part of the operator's chip
  std::int32_t deterministic = std::numeric_limits<std::int32_t>::max();  // CANN's "not known"
  std::size_t tiling_capacity = 2048;
  gert::TilingResult tiling;

 private:
  template <class Context>
  bool infer(Callback<Context> callback);

  const ops::OpDef* definition_;
  const Callbacks* callbacks_;
  std::shared_ptr<void> compile_info_;
};

}  // namespace cann
