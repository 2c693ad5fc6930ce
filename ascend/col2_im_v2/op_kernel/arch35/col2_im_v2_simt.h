// Col2ImV2 on Ascend 950. A thread owns a pixel and sums its entries in the order of the kernel's
// taps, so there are no atomics and the result is exact.
#pragma once

#include "../col2_im_v2_tiling_data.h"
#include "device/simt_device.h"
#include "simt/fold.hpp"

namespace poolfold::kernels::col2im {

constexpr uint32_t THREAD_NUM = kCol2ImV2Threads;

// Each divisor is followed by its magic number and shift.
template <class T>
__simt_vf__ __launch_bounds__(THREAD_NUM) inline void FoldPass(
    GmPtr<const T> x, GmPtr<T> y, uint32_t totalLength, uint32_t colH, uint32_t colW,
    uint32_t kernelH, uint32_t kernelW, uint32_t dilationH, uint32_t dilationW, uint32_t padH,
    uint32_t padW,                                                   //
    uint32_t outH, uint32_t outHMagic, uint32_t outHShift,           //
    uint32_t outW, uint32_t outWMagic, uint32_t outWShift,           //
    uint32_t strideH, uint32_t strideHMagic, uint32_t strideHShift,  //
    uint32_t strideW, uint32_t strideWMagic, uint32_t strideWShift) {
  for (int64_t idx = GridIndex(); idx < totalLength; idx += GridSize()) {
    const auto pixel = static_cast<uint32_t>(idx);
    const uint32_t row = Ascend950::divide(pixel, outWMagic, outWShift);
    const uint32_t cIm = Ascend950::divide(row, outHMagic, outHShift);  // batch and channel
    const uint32_t hIm = row - cIm * outH + padH;
    const uint32_t wIm = pixel - row * outW + padW;

    float sum = 0.0F;
    for (uint32_t hK = 0; hK < kernelH; ++hK) {
      const uint32_t hCol = simt::covering_window<Ascend950>(hIm, hK * dilationH, colH, strideH,
                                                             strideHMagic, strideHShift);
      if (hCol == simt::kNoWindow) continue;
      for (uint32_t wK = 0; wK < kernelW; ++wK) {
        const uint32_t wCol = simt::covering_window<Ascend950>(wIm, wK * dilationW, colW, strideW,
                                                               strideWMagic, strideWShift);
        if (wCol == simt::kNoWindow) continue;
        const uint64_t tap = (static_cast<uint64_t>(cIm) * kernelH + hK) * kernelW + wK;
        sum += Ascend950::widen(x[(tap * colH + hCol) * colW + wCol]);
      }
    }
    y[idx] = Narrow<T>(sum);
  }
}

struct Divisor {
  __aicore__ inline explicit Divisor(uint32_t divisor) {
    AscendC::GetUintDivMagicAndShift(magic, shift, divisor);
  }
  uint32_t magic = 0;
  uint32_t shift = 0;
};

template <class T>
__aicore__ inline void Process(GM_ADDR x, GM_ADDR y, const Col2ImV2TilingData& t) {
  if (t.totalLength == 0) return;
  const Divisor outH(t.outH), outW(t.outW), strideH(t.strideH), strideW(t.strideW);
  asc_vf_call<FoldPass<T>>(dim3(THREAD_NUM), GmPtr<const T>(x), GmPtr<T>(y), t.totalLength, t.colH,
                           t.colW, t.kernelH, t.kernelW, t.dilationH, t.dilationW, t.padH,
                           t.padW,                                   //
                           t.outH, outH.magic, outH.shift,           //
                           t.outW, outW.magic, outW.shift,           //
                           t.strideH, strideH.magic, strideH.shift,  //
                           t.strideW, strideW.magic, strideW.shift);
}

}  // namespace poolfold::kernels::col2im
