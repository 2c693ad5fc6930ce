// The part of tiling that the SIMT kernels share.
#pragma once

#include <algorithm>

#include "core/integer.hpp"
#include "plan/launch.hpp"

namespace poolfold::ascend {

// An even share of the items for each core, but at least 1024 and in whole warps, decides how many
// cores are worth starting.
template <class TilingData>
Launch<TilingData> simt_launch(int64_t items, const Chip& chip) {
  constexpr int64_t kMinItemsPerCore = 1024;
  constexpr int64_t kWarp = 32;
  const int64_t share = round_up(std::max(ceil_div(items, chip.cores), kMinItemsPerCore), kWarp);
  Launch<TilingData> launch;
  launch.blocks = std::max<int64_t>(1, ceil_div(items, share));
  launch.workspace_bytes = chip.system_workspace_bytes;
  launch.dynamic_ub_bytes = std::max<int64_t>(0, chip.ub_bytes - kSimtCacheBytes);
  return launch;
}

}  // namespace poolfold::ascend
