// What the instructions of Atlas A2 cost, in cycles of one core. The model's estimate, tiling and
// the kernel's choice of instructions all use these prices. They come from CANN's manuals and
// samples; none has been measured here.
#pragma once

#include <cstdint>

namespace poolfold::cycles {

// From the 910B's platform file. Loads and stores share one path to global memory.
constexpr int64_t kBusBytesPerCycle = 32;

// Our choice. CANN's `data_copy` sample loses 8% on aligned bursts of 128 bytes, and 22% on
// unaligned ones of 2 KiB; this price gives 50% and 6%.
constexpr int64_t kBurstStart = 4;
constexpr int64_t kLeastCopy = 20;  // from that sample's loop of 128-byte copies

// Max, Duplicate and Cast take one cycle for each repeat of 256 bytes, after this start-up. In
// CANN's `bank_conflict_ub` sample, 1000 calls of 64 repeats take 2390 ticks of the 50 MHz system
// counter. At the 910B1's 1850 MHz a tick is 37 cycles, so a call takes 88.
constexpr int64_t kVectorStart = 24;

// From the API manual's table of vector throughput, as is the cycle for each repeat above.
constexpr int64_t kTransposeRepeat = 2;
constexpr int64_t kGatherElementsPerCycle = 5;

// Consecutive blocks of the unified buffer lie in consecutive bank groups, and each group serves
// one block a cycle, as the guide's page on bank conflicts says. With both sources of Max in the
// same groups, that sample takes 4167 ticks, or 154 cycles a call; this price gives 152. That a
// block which both read counts once is our choice. A conflict between a read and a write, 3751
// ticks there, has no price.
constexpr int64_t kBankGroups = 16;

// One copy instruction.
__aicore__ inline int64_t Copy(int64_t bursts, int64_t burstBytes) {
  const int64_t each = kBurstStart + (burstBytes + kBusBytesPerCycle - 1) / kBusBytesPerCycle;
  return bursts * each > kLeastCopy ? bursts * each : kLeastCopy;
}

// Blocks that start `stride` blocks apart meet only every so many of the bank groups.
__aicore__ inline int64_t GroupsApart(int64_t stride) {
  const int64_t wrapped = stride | kBankGroups;
  return stride == 0 ? 1 : wrapped & -wrapped;
}

// One repeat's access to `blocks` blocks that start `stride` blocks apart.
__aicore__ inline int64_t BankAccess(int64_t blocks, int64_t stride) {
  return (blocks * GroupsApart(stride) + kBankGroups - 1) / kBankGroups;
}

}  // namespace poolfold::cycles
