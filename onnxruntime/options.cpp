#include "options.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string_view>

#include "core/checks.hpp"
#include "core/remembered.hpp"
#include "cpu/runtime/cpu_count.hpp"

namespace poolfold::onnx {
namespace {

constexpr Checks kChecks(kProviderName);
constexpr const char* kThreads = "intra_op_num_threads";

// ONNX Runtime files a provider's options among the session's, under the provider's name.
std::optional<std::string> option_in(const std::string& key) {
  constexpr std::string_view kPrefix = "ep.poolfoldexecutionprovider.";
  if (key.compare(0, kPrefix.size(), kPrefix) != 0) return std::nullopt;
  return key.substr(kPrefix.size());
}

// -1 for anything but a whole number.
int count_in(std::string_view text) {
  int count = -1;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, count).ptr == end ? count : -1;
}

int most_cores() { return cpu::physical_cores().value_or(std::numeric_limits<int>::max()); }

// ONNX Runtime's default pool has a thread for each core, however few the process may use.
int default_threads() {
  const char* variable = std::getenv("ORT_INTRA_OP_NUM_THREADS");
  if (const int count = count_in(variable != nullptr ? variable : ""); count > 0) return count;
  return std::min(cpu::usable_cpus(), remembered<most_cores>());
}

}  // namespace

Options::Options(Ort::ConstSessionOptions session) : threads_(default_threads()) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    const std::optional<std::string> option = option_in(key);
    if (!option) continue;
    kChecks.word_in("an option", *option, {"claim_all", "exact", kThreads});
    if (*option == kThreads) {
      update(key, value);
    } else {
      kChecks.word_in(option->c_str(), value, {"0", "1"});
      (*option == "exact" ? exact_ : claim_all_) = value == "1";
    }
  }
}

void Options::update(const std::string& key, const std::string& value) {
  const std::optional<std::string> option = option_in(key);
  if (!option) return;
  kChecks.word_in("an option of an open session", *option, {kThreads});
  const int count = count_in(value);
  if (count < 0) kChecks.refuse(kThreads, quote(value), "a whole number, or 0 for the default");
  threads_ = count > 0 ? count : default_threads();
}

}  // namespace poolfold::onnx
