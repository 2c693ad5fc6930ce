// What Col2ImV2's tiling tells its kernel. Every value is at most INT32_MAX.
#pragma once

#include <cstdint>

// The one tiling key.
#define COL2_IM_V2_TPL_MODE_DEFAULT 0

constexpr uint32_t kCol2ImV2Threads = 1024;

struct Col2ImV2TilingData {
  uint32_t totalLength;  // n * c * outH * outW
  uint32_t outH;
  uint32_t outW;
  uint32_t colH;  // windows
  uint32_t colW;
  uint32_t kernelH;
  uint32_t kernelW;
  uint32_t dilationH;
  uint32_t dilationW;
  uint32_t padH;
  uint32_t padW;
  uint32_t strideH;
  uint32_t strideW;
};
