// What MaxPool3D's tiling tells its kernel.
#pragma once

#include <cstdint>

struct MaxPool3DTilingData {
  int64_t splitQuantum;
  int64_t normalCoreOut;
  int64_t balancedSplit;
};
