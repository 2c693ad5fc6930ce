// The boundary between poolfold, which throws, and CANN, which wants a status and a log line.
#pragma once

#include <exception>

#include "op_common/log/log.h"
#include "poolfold/error.hpp"

namespace poolfold::ascend {

// Runs `work` and says whether it finished. If not, the log has the cause under the node's name.
template <class Work>
bool succeeds(const char* node, Work work) noexcept {
  if (node == nullptr) node = "an unnamed node";
  try {
    try {
      work();
      return true;
    } catch (const TypeError& error) {
      OP_LOGE_FOR_INVALID_DTYPE(node, error.argument(), error.given(), error.expected());
    } catch (const Error& error) {
      OP_LOGE_FOR_INVALID_VALUE(node, error.argument(), error.given(), error.expected());
    } catch (const std::exception& error) {
      OP_LOGE(node, "%s", error.what());
    }
    return false;
  } catch (...) {  // logging allocates too
    return false;
  }
}

}  // namespace poolfold::ascend
