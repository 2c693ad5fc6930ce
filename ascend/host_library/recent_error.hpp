// The message behind aclGetRecentErrMsg.
#pragma once

namespace poolfold::ascend::host {

// Keeps `cause` for this thread and returns `status`.
int fail(int status, const char* cause) noexcept;

}  // namespace poolfold::ascend::host
