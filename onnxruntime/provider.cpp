#include "provider.hpp"

#include <optional>
#include <string>

#include "core/checks.hpp"
#include "kernels.hpp"
#include "layouts.hpp"
#include "support.hpp"

namespace poolfold::onnx {
namespace {

// ONNX Runtime files a provider's options among the session's, under the provider's name.
bool read_claim_all(const OrtSessionOptions* options) {
  const std::string prefix = "ep.poolfoldexecutionprovider.";
  constexpr Checks checks(kProviderName);
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(options, &entries));
  bool claim_all = false;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.compare(0, prefix.size(), prefix) != 0) continue;
    checks.word_in("an option", key.substr(prefix.size()), {"claim_all"});
    checks.word_in("claim_all", value, {"0", "1"});
    claim_all = value == "1";
  }
  return claim_all;
}

}  // namespace

Provider::Provider(const OrtKernelRegistry* kernels, const OrtSessionOptions* options,
                   const OrtLogger* logger)
    : OrtEp{}, kernels_(kernels), logger_(logger), claim_all_(read_claim_all(options)) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded(
        [&] { static_cast<Provider*>(self)->claim_nodes(Ort::ConstGraph(graph), claims); });
  };
  GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** registry) noexcept -> OrtStatus* {
    *registry = static_cast<Provider*>(self)->kernels_;
    return nullptr;
  };
}

void Provider::claim_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const {
  const OrtEpApi& api = Ort::GetEpApi();
  const auto nodes = graph.GetNodes();
  const HostLayouts layouts(nodes);
  const auto why_left = [&](Ort::ConstNode node) -> std::optional<std::string> {
    const OrtKernelDef* kernel = nullptr;
    Ort::ThrowOnError(api.EpGraphSupportInfo_LookUpKernel(claims, node, &kernel));
    if (kernel == nullptr) return "there is no kernel for its version and element type";
    if (auto reason = why_unsupported(node)) return reason;
    if (claim_all_ || !layouts.cover(node)) return std::nullopt;
    return "ONNX Runtime keeps it in a layout of its own; claim_all overrides this";
  };

  for (const Ort::ConstNode& node : nodes) {
    if (!has_kernel_named(node.GetOperatorType()) || !node.GetEpName().empty()) continue;
    if (const auto reason = why_left(node)) {
      const std::string message = "poolfold leaves node " + quote(node.GetName()) + ": " + *reason;
      ORT_CXX_LOG_NOEXCEPT(logger_, ORT_LOGGING_LEVEL_INFO, message.c_str());
    } else {
      Ort::ThrowOnError(api.EpGraphSupportInfo_AddSingleNode(claims, node));
    }
  }
}

}  // namespace poolfold::onnx
