// MaxPool3D through CANN's two-phase interface.
#pragma once

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Phase 1: checks the call and prepares it. No tensor's memory is touched.
///
/// `x` and `out` are float32, float16 or bfloat16 views with any strides, which must not overlap.
/// One of 5 axes is in `dataFormatOptional`, and one of 6 is NDC1HWC0. A null optional argument
/// means no pads, no dilation and "NDHWC". Any `ceilMode` but 0 rounds up.
///
/// Returns 0, 161001 for a null pointer or 161002 for any other refusal. `aclGetRecentErrMsg` has
/// the cause.
__attribute__((visibility("default"))) aclnnStatus aclnnMaxPool3DGetWorkspaceSize(
    const aclTensor* x, const aclIntArray* ksize, const aclIntArray* strides, const char* padding,
    const aclIntArray* padsOptional, const aclIntArray* dilationOptional, int64_t ceilMode,
    const char* dataFormatOptional, aclTensor* out, uint64_t* workspaceSize,
    aclOpExecutor** executor);

/// Phase 2: queues the work on `stream` and, unless it was made repeatable, frees `executor`.
/// `workspace` is device memory of the size that phase 1 gave, and may be null if that is 0.
__attribute__((visibility("default"))) aclnnStatus aclnnMaxPool3D(void* workspace,
                                                                  uint64_t workspaceSize,
                                                                  aclOpExecutor* executor,
                                                                  aclrtStream stream);

#ifdef __cplusplus
}
#endif
