// Col2ImV2 on Ascend 950. A thread owns a pixel and sums its entries in the order of the kernel's
// taps, so there are no atomics and the result is exact. It visits only the taps that cover it,
// and solves for the first with four divisions a pixel, or six with dilation.
#pragma once

#include "../col2_im_v2_tiling_data.h"
#include "device/simt_device.h"
#include "simt/fold.hpp"

namespace poolfold::kernels::col2im {

constexpr uint32_t THREAD_NUM = kCol2ImV2Threads;

// Each divisor is followed by its magic number and shift. With 1024 threads each has 32 registers,
// so the common, undilated form is compiled apart: it reads no argument from `dilationH` on.
template <class T, bool dilated>
__simt_vf__ __launch_bounds__(THREAD_NUM) inline void FoldPass(
    GmPtr<const T> x, GmPtr<T> y, uint32_t totalLength, uint32_t colH, uint32_t colW,
    uint32_t kernelH, uint32_t kernelW, uint32_t padH, uint32_t padW,      //
    uint32_t outH, uint32_t outHMagic, uint32_t outHShift,                 //
    uint32_t outW, uint32_t outWMagic, uint32_t outWShift,                 //
    uint32_t strideH, uint32_t strideHMagic, uint32_t strideHShift,        //
    uint32_t strideW, uint32_t strideWMagic, uint32_t strideWShift,        //
    uint32_t dilationH, uint32_t dilationHMagic, uint32_t dilationHShift,  //
    uint32_t dilationW, uint32_t dilationWMagic, uint32_t dilationWShift,  //
    uint32_t tapStepH, uint32_t colStepH, uint64_t phaseH,                 //
    uint32_t tapStepW, uint32_t colStepW, uint64_t phaseW) {
  if constexpr (!dilated) {
    tapStepH = strideH;
    tapStepW = strideW;
    colStepH = colStepW = 1;
  }
  for (uint32_t idx = GridIndex(); idx < totalLength; idx += GridSize()) {
    const uint32_t row = Ascend950::divide(idx, outWMagic, outWShift);
    const uint32_t cIm = Ascend950::divide(row, outHMagic, outHShift);  // batch and channel
    const uint32_t hIm = row - cIm * outH + padH;
    const uint32_t wIm = idx - row * outW + padW;

    uint32_t hCol0 = simt::last_started_window<Ascend950>(hIm, colH, strideHMagic, strideHShift);
    uint32_t wCol0 = simt::last_started_window<Ascend950>(wIm, colW, strideWMagic, strideWShift);
    uint32_t hK0 = hIm - hCol0 * strideH;
    uint32_t wK0 = wIm - wCol0 * strideW;
    if constexpr (dilated) {
      hCol0 = simt::aligned_window(hCol0, hK0, phaseH, colStepH);
      wCol0 = simt::aligned_window(wCol0, wK0, phaseW, colStepW);
      hK0 = simt::dilated_tap<Ascend950>(hIm - hCol0 * strideH, dilationH, dilationHMagic,
                                         dilationHShift);
      wK0 = simt::dilated_tap<Ascend950>(wIm - wCol0 * strideW, dilationW, dilationWMagic,
                                         dilationWShift);
    }

    // A window before the first wraps past the last. Only x can have more than 2^31 elements.
    float sum = 0.0F;
    for (uint32_t hK = hK0, hCol = hCol0; hK < kernelH && hCol < colH;
         hK += tapStepH, hCol -= colStepH) {
      for (uint32_t wK = wK0, wCol = wCol0; wK < kernelW && wCol < colW;
           wK += tapStepW, wCol -= colStepW) {
        const uint64_t tap = (uint64_t{cIm} * kernelH + hK) * kernelW + wK;
        sum += Ascend950::widen(x[(tap * colH + hCol) * colW + wCol]);
      }
    }
    y[idx] = Narrow<T>(sum);
  }
}

template <class T, bool dilated>
__aicore__ inline void Fold(GM_ADDR x, GM_ADDR y, const Col2ImV2TilingData& t) {
  const Divisor<uint32_t> outH(t.outH), outW(t.outW), strideH(t.strideH), strideW(t.strideW);
  const Divisor<uint32_t> dilationH(t.dilationH), dilationW(t.dilationW);
  asc_vf_call<FoldPass<T, dilated>>(dim3(THREAD_NUM), GmPtr<const T>(x), GmPtr<T>(y), t.totalLength,
                                    t.colH, t.colW, t.kernelH, t.kernelW, t.padH, t.padW,  //
                                    t.outH, outH.magic, outH.shift,                        //
                                    t.outW, outW.magic, outW.shift,                        //
                                    t.strideH, strideH.magic, strideH.shift,               //
                                    t.strideW, strideW.magic, strideW.shift,               //
                                    t.dilationH, dilationH.magic, dilationH.shift,         //
                                    t.dilationW, dilationW.magic, dilationW.shift,         //
                                    t.stepsH.tap, t.stepsH.col, t.stepsH.phase,            //
                                    t.stepsW.tap, t.stepsW.col, t.stepsW.phase);
}

template <class T>
__aicore__ inline void Process(GM_ADDR x, GM_ADDR y, const Col2ImV2TilingData& t) {
  if (t.totalLength == 0) return;
  if (t.dilationH == 1 && t.dilationW == 1) {
    Fold<T, false>(x, y, t);
  } else {
    Fold<T, true>(x, y, t);
  }
}

}  // namespace poolfold::kernels::col2im
