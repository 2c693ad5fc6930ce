// The copy instructions of Atlas A2. Parameters are wider than the device's, so that a value which
// the device would silently truncate is seen.
#pragma once

#include "model/chip/global_memory.hpp"

namespace poolfold::ascend::model {

// A stride is the gap between bursts: bytes in global memory, blocks in the unified buffer.
struct DataCopyExtParams {
  int64_t blockCount = 1;
  int64_t blockLen = 0;
  int64_t srcStride = 0;
  int64_t dstStride = 0;
  int64_t rsv = 0;
};

struct BurstPadding {
  int64_t left = 0;  // in elements
  int64_t right = 0;
  const void* value = nullptr;  // or garbage
};

void copy_in(const UbPointer& dst, const GmPointer& src, int64_t element_bytes,
             const DataCopyExtParams& params, const BurstPadding& padding);
void copy_out(const GmPointer& dst, const UbPointer& src, int64_t element_bytes,
              const DataCopyExtParams& params);

// DataCopy, which moves whole blocks.
void copy_blocks(const UbPointer& dst, const GmPointer& src, int64_t bytes);
void copy_blocks(const GmPointer& dst, const UbPointer& src, int64_t bytes);
void copy_blocks(const UbPointer& dst, const UbPointer& src, int64_t bytes);

// GetValue and SetValue.
void scalar_load(void* value, const UbPointer& src, int64_t bytes);
void scalar_store(const UbPointer& dst, const void* value, int64_t bytes);

}  // namespace poolfold::ascend::model
