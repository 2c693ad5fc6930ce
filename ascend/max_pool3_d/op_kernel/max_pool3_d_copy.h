// Moves a box of channels, rows and pixels between global memory and the unified buffer.
#pragma once

#include "max_pool3_d_windows.h"

namespace poolfold::kernels::pool3d {

struct Box {
  int64_t channels;
  int64_t rows;
  int64_t pixels;
};

// One level of a loop over both memories.
struct Level {
  int64_t count;
  int64_t gmStep;
  int64_t ubStep;
};

// A box as bursts of `length` elements. One instruction covers `inner`.
struct Bursts {
  int64_t length;
  Level inner;
  Level outer;
};

__aicore__ inline Bursts BurstsOf(const Box& box, const MaxPool3DPlane& gm,
                                  const MaxPool3DPlane& ub) {
  const Level rows{box.rows, gm.row, ub.row};
  const bool channelsLast = ub.channel == 1;
  if (channelsLast && gm.pixel == box.channels && ub.pixel == box.channels) {
    return {box.pixels * box.channels, rows, {1, 0, 0}};
  }
  const int64_t length = channelsLast ? box.channels : box.pixels;
  const Level other = channelsLast ? Level{box.pixels, gm.pixel, ub.pixel}
                                   : Level{box.channels, gm.channel, ub.channel};
  return other.count > rows.count ? Bursts{length, other, rows} : Bursts{length, rows, other};
}

enum class Direction : uint8_t { in, out };

// A burst fills whole blocks of the buffer. On the way in it may start inside one, and both ends
// are then completed with `padding`.
template <Direction direction, class Bits>
__aicore__ inline void Move(const AscendC::GlobalTensor<Bits>& gm,
                            const AscendC::LocalTensor<Bits>& ub, int64_t ubStart,
                            const Bursts& bursts, Bits padding = 0) {
  constexpr int64_t kBytes = sizeof(Bits);
  constexpr int64_t kLanes = kBlockBytes / kBytes;
  constexpr int64_t kMaxBursts = 4095;
  constexpr int64_t kMaxGapBytes = 0xffffffff;

  const Level &inner = bursts.inner, &outer = bursts.outer;
  const int64_t left = ubStart % kLanes;
  const int64_t blocks = DivideUp(left + bursts.length, kLanes);
  const bool gapFits = inner.gmStep - bursts.length <= kMaxGapBytes / kBytes;
  const int64_t gmGap = gapFits ? (inner.gmStep - bursts.length) * kBytes : 0;
  const int64_t ubGap = inner.ubStep / kLanes - blocks;
  const int64_t perCall = gapFits ? kMaxBursts : 1;

  AscendC::DataCopyExtParams params;
  params.blockLen = bursts.length * kBytes;
  params.srcStride = direction == Direction::in ? gmGap : ubGap;
  params.dstStride = direction == Direction::in ? ubGap : gmGap;
  params.rsv = 0;
  AscendC::DataCopyPadExtParams<Bits> pad;
  pad.isPad = true;
  pad.leftPadding = left;
  pad.rightPadding = blocks * kLanes - left - bursts.length;
  pad.paddingValue = padding;

  for (int64_t o = 0; o < outer.count; ++o) {
    for (int64_t i = 0; i < inner.count; i += perCall) {
      params.blockCount = Least(perCall, inner.count - i);
      const int64_t gmAt = o * outer.gmStep + i * inner.gmStep;
      const int64_t ubAt = ubStart - left + o * outer.ubStep + i * inner.ubStep;
      if constexpr (direction == Direction::in) {
        AscendC::DataCopyPad(ub[ubAt], gm[gmAt], params, pad);
      } else {
        AscendC::DataCopyPad(gm[gmAt], ub[ubAt], params);
      }
    }
  }
}

}  // namespace poolfold::kernels::pool3d
