#include "cann/graph.hpp"

#include <stdexcept>

namespace ge {
namespace {

template <class T>
const T* find(const Operator::State& node, const char* name) {
  const auto entry = node.attrs.find(name);
  return entry != node.attrs.end() ? std::get_if<T>(&entry->second) : nullptr;
}

}  // namespace

graphStatus Operator::GetName(AscendString& name) const {
  name.assign(state->name);
  return GRAPH_SUCCESS;
}

graphStatus Operator::GetAttr(const char* name, AscendString& value) const {
  const auto* word = find<std::string>(*state, name);
  if (word == nullptr) return GRAPH_FAILED;
  value.assign(*word);
  return GRAPH_SUCCESS;
}

graphStatus Operator::GetAttr(const char* name, kind::ListInt& value) const {
  const auto* list = find<gert::ListInt>(*state, name);
  if (list == nullptr) return GRAPH_FAILED;
  value = list->values;
  return GRAPH_SUCCESS;
}

Operator OperatorFactory::CreateOperator(const char* name, const char* type) {
  const std::string_view word = type;
  const bool built_in = word == "Data" || word == "Const" || word == "Cast";
  return built_in || cann::prototypes().count(type) > 0 ? Operator(name, type) : Operator();
}

Graph& Graph::SetInputs(const std::vector<Operator>& nodes) {
  inputs = nodes;
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<Operator>& nodes) {
  outputs = nodes;
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, std::vector<std::size_t>>>& ports) {
  for (const auto& [node, indices] : ports) {
    if (indices != std::vector<std::size_t>{0}) throw std::out_of_range("a node has one output");
    outputs.push_back(node);
  }
  return *this;
}

}  // namespace ge
