// What a tiling function is told about a chip, and what it answers.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace poolfold::ascend {

inline constexpr std::int64_t kSystemWorkspaceBytes = 16 << 20;
inline constexpr std::int64_t kMaxBlocks = 65535;

// Of a SIMT core's unified buffer, this much left unclaimed gives the largest data cache.
inline constexpr std::int64_t kSimtCacheBytes = 128 << 10;

struct Chip {
  std::string_view name;  // as in AddConfig
  std::int64_t cores;     // vector cores
  std::int64_t ub_bytes;  // the unified buffer of one core
  std::int64_t system_workspace_bytes = kSystemWorkspaceBytes;
};

// Each family also has parts with other core counts.
inline constexpr Chip kAscend910B{"ascend910b", 48, 196608};
inline constexpr Chip kAscend950{"ascend950", 64, 253952};
inline constexpr std::array<Chip, 2> kChips{kAscend910B, kAscend950};

struct LaunchSettings {
  std::uint64_t key = 0;
  std::uint32_t blocks = 1;            // at least 1, also for an empty result
  std::int64_t workspace_bytes = 0;    // the system's part and then the kernel's own
  std::uint32_t schedule_mode = 0;     // 1: start only when all blocks can, as SyncAll needs
  std::uint32_t dynamic_ub_bytes = 0;  // SIMT kernels only
};

template <class TilingData>
struct Launch : LaunchSettings {
  TilingData data{};
};

}  // namespace poolfold::ascend
