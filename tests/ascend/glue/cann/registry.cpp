// The tables that the shipped files fill as they load, and the log.
#include <utility>

#include "cann/contexts.hpp"
#include "cann/declarations.hpp"
#include "cann/graph.hpp"

namespace cann {
namespace {

std::string log_lines;

}  // namespace

std::map<std::string, ops::OpDef>& definitions() {
  static std::map<std::string, ops::OpDef> table;
  return table;
}

std::map<std::string, ops::OpDef>& prototypes() {
  static std::map<std::string, ops::OpDef> table;
  return table;
}

Callbacks& callbacks(const std::string& type) {
  static std::map<std::string, Callbacks> table;
  return table[type];
}

Parser& parser() {
  static Parser only;
  return only;
}

Prototype::Prototype(const char* type)
    : declared_(&prototypes().try_emplace(type, type).first->second) {}

Prototype Prototype::input(const char* name, const std::vector<ge::DataType>& types) const {
  declared_->Input(name).DataType(types);
  return *this;
}

Prototype Prototype::output(const char* name, const std::vector<ge::DataType>& types) const {
  declared_->Output(name).DataType(types);
  return *this;
}

Prototype Prototype::attr(const char* name, ops::Option option, gert::Attr value) const {
  declared_->Attr(name).AttrType(option).value = std::move(value);
  return *this;
}

void log(const std::string& line) { log_lines += (log_lines.empty() ? "" : "\n") + line; }

void log(const char* kind, const std::string& node, const std::string& argument,
         const std::string& given, const std::string& expected) {
  log(node + ": invalid " + kind + ": " + argument + " is " + given + "; expected " + expected);
}

std::string take_log() { return std::exchange(log_lines, {}); }

}  // namespace cann
