// A proxy for the work of MaxPool3D's scalar code, which the model's estimate leaves out.
//
// The kernel is compiled for the host at -O2. Its instructions are not the device's, and leave out
// the bodies of the calls and of the queues. Short runs do worst, as a core then meets few pieces
// of each shape and has little to replay.
#pragma once

#include "max_pool3_d/op_host/max_pool3_d_plan.hpp"

namespace bench {

// The instructions that this CPU runs for the launch's middle core, with empty Ascend C calls.
// It single-steps a child process, so it needs Linux and leave to use ptrace.
std::int64_t scalar_instructions(const poolfold::ascend::Launch<MaxPool3DTilingData>& launch,
                                 poolfold::DType dtype);

}  // namespace bench
