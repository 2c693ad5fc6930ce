// The execution provider of one session: it chooses nodes and offers the kernels for them.
#pragma once

#include "host.hpp"

namespace poolfold::onnx {

class Provider : public OrtEp {
 public:
  // `kernels` must outlive the session.
  Provider(const OrtKernelRegistry* kernels, const OrtSessionOptions* options,
           const OrtLogger* logger);

 private:
  void claim_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const;

  const OrtKernelRegistry* kernels_;
  Ort::Logger logger_;
  bool claim_all_;
};

}  // namespace poolfold::onnx
