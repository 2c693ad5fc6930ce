// What the inference and tiling callbacks share.
#pragma once

#include "glue/cann_values.hpp"
#include "glue/log_failure.hpp"
#include "register/op_impl_registry.h"

namespace poolfold::ascend {

// A function that throws its refusals, as a callback that CANN can call.
template <auto kFunction, class Context>
ge::graphStatus callback(Context* context) {
  if (context == nullptr) return ge::GRAPH_FAILED;
  const bool done = succeeds(context->GetNodeName(), [&] { kFunction(*context); });
  return done ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

// One of a prototype's inputs or outputs.
struct Port {
  const Checks& checks;
  size_t index;
  const char* name;
};

template <class Context>
DType input_dtype(const Context& context, const Port& input) {
  const auto& desc = present(input.checks, input.name, context.GetInputDesc(input.index));
  return dtype_from(input.checks, input.name, desc.GetDataType());
}

}  // namespace poolfold::ascend
