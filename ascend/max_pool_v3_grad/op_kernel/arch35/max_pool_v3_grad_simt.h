// MaxPoolV3Grad on Ascend 950. Each path is a few passes over global memory, with a barrier over
// all cores at each bar:
//
//   NON_OVERLAP    zero the result | store each window's gradient
//   OVERLAP        zero float32 sums | add each window's gradient atomically | round the sums
//   DETERMINISTIC  note each window's tap | let each element sum its windows in order
//
// What is stored before a barrier is stored through a volatile pointer. A zero that lingered in one
// core's cache could otherwise overwrite another core's gradient, and a tap could arrive too late.
// A core also invalidates its cache before it reads what others wrote.
//
// Threads divide with UintDiv: three times a window, and on the deterministic path another three to
// five times an input element.
//
// Windows are always numbered in 32 bits. `Index` numbers the input's elements and coordinates, in
// 64 bits only where it must. Each divisor is followed by its magic number and shift.
#pragma once

#include "../max_pool_v3_grad_tiling_data.h"
#include "device/simt_device.h"
#include "simt/max_pool_grad.hpp"

namespace poolfold::kernels::pool_grad {

constexpr uint32_t THREAD_NUM = kMaxPoolV3GradThreads;

constexpr uint32_t kDirect = MAX_POOL_V3_GRAD_TPL_MODE_NON_OVERLAP;
constexpr uint32_t kAtomic = MAX_POOL_V3_GRAD_TPL_MODE_OVERLAP;
constexpr uint32_t kOrdered = MAX_POOL_V3_GRAD_TPL_MODE_DETERMINISTIC;

using Tap = MaxPoolV3GradTap;

// Zeros are stored as bits, as `half` may be a class, which has no volatile assignment.
template <class Bits, class Index>
__simt_vf__ __launch_bounds__(THREAD_NUM) inline void InitPass(GmPtr<volatile Bits> sums,
                                                               Index elements) {
  for (Index i = GridIndex(); i < elements; i += GridSize()) sums[i] = 0;
}

// Finds each window's first match. `target` is the result, the sums or the taps, by mode.
template <class T, class Target, uint32_t mode, class Index>
__simt_vf__ __launch_bounds__(THREAD_NUM) inline void RoutePass(
    GmPtr<const T> x, GmPtr<const T> y, GmPtr<const T> grad, GmPtr<Target> target, uint32_t windows,
    Index H, Index W, uint32_t kh, uint32_t kw, uint32_t sh, uint32_t sw, Index padTop,
    Index padLeft,                                    //
    uint32_t Ho, uint32_t HoMagic, uint32_t HoShift,  //
    uint32_t Wo, uint32_t WoMagic, uint32_t WoShift,  //
    uint32_t inner, uint32_t innerMagic, uint32_t innerShift) {
  for (uint32_t outPos = GridIndex(); outPos < windows; outPos += GridSize()) {
    const uint32_t window = Ascend950::divide(outPos, innerMagic, innerShift);
    const uint32_t row = Ascend950::divide(window, WoMagic, WoShift);
    const uint32_t outer = Ascend950::divide(row, HoMagic, HoShift);
    const Index plane = outer * H * W * inner + (outPos - window * inner);
    const Index top = Index{row - outer * Ho} * sh - padTop;
    const Index left = Index{window - row * Wo} * sw - padLeft;

    const uint32_t tap = simt::first_match<Ascend950>(x + plane, Ascend950::widen(y[outPos]), top,
                                                      left, kh, kw, H, W, inner);
    if constexpr (mode == kOrdered) {
      target[outPos] = static_cast<Tap>(tap);
    } else if (tap != simt::kNoTap) {
      const Index pixel = (top + simt::row_of(tap)) * W + left + simt::column_of(tap);
      const Index inPos = plane + pixel * inner;
      const T value = grad[outPos];
      if constexpr (mode == kAtomic) {
        asc_atomic_add(target + inPos, Ascend950::widen(value));
      } else {
        target[inPos] = value;
      }
    }
  }
}

template <class T, class Index>
__simt_vf__ __launch_bounds__(THREAD_NUM) inline void ConvertPass(GmPtr<const float> sums,
                                                                  GmPtr<T> out, Index elements) {
  for (Index i = GridIndex(); i < elements; i += GridSize()) out[i] = Narrow<T>(sums[i]);
}

template <class T, class Index>
__simt_vf__ __launch_bounds__(THREAD_NUM) inline void GatherPass(
    GmPtr<const Tap> taps, GmPtr<const T> grad, GmPtr<T> out, Index elements, uint32_t Ho,
    uint32_t Wo, uint32_t kh, uint32_t kw, Index padTop, Index padLeft,  //
    Index H, Index HMagic, uint32_t HShift,                              //
    Index W, Index WMagic, uint32_t WShift,                              //
    uint32_t inner, Index innerMagic, uint32_t innerShift,               //
    uint32_t sh, Index shMagic, uint32_t shShift,                        //
    uint32_t sw, Index swMagic, uint32_t swShift) {
  for (Index inPos = GridIndex(); inPos < elements; inPos += GridSize()) {
    const Index pixel = Ascend950::divide(inPos, innerMagic, innerShift);
    const Index row = Ascend950::divide(pixel, WMagic, WShift);
    const Index outer = Ascend950::divide(row, HMagic, HShift);
    const uint32_t plane = outer * Ho * Wo * inner + (inPos - pixel * inner);
    const Index h = row - outer * H + padTop;
    const Index w = pixel - row * W + padLeft;
    const uint32_t ho0 = simt::first_open_window<Ascend950>(h, kh, shMagic, shShift);
    const uint32_t wo0 = simt::first_open_window<Ascend950>(w, kw, swMagic, swShift);

    // The element is tap (i, j) of window (ho, wo). Before a window's start, a tap wraps.
    float sum = 0.0F;
    for (uint32_t ho = ho0, i = h - ho0 * sh; ho < Ho && i < kh; ++ho, i -= sh) {
      for (uint32_t wo = wo0, j = w - wo0 * sw; wo < Wo && j < kw; ++wo, j -= sw) {
        const uint32_t outPos = plane + (ho * Wo + wo) * inner;
        if (taps[outPos] == simt::tap_at(i, j)) sum += Ascend950::widen(grad[outPos]);
      }
    }
    out[inPos] = Narrow<T>(sum);
  }
}

__simt_vf__ __launch_bounds__(1) inline void InvalidatePass(GmPtr<uint8_t> anywhere) {
  asc_dcci_entire(anywhere);
}

// A barrier after which this core sees what the others put in the workspace. SyncAll leaves the
// cache as it is, with any older copy of a line, so the reader invalidates.
__aicore__ inline void SyncAndRefresh(GM_ADDR workspace) {
  AscendC::SyncAll();
  asc_vf_call<InvalidatePass>(dim3(1), GmPtr<uint8_t>(workspace));
  AscendC::PipeBarrier<PIPE_ALL>();
}

// The tiling data, in the types that threads take.
template <class Index>
struct Sizes {
  __aicore__ inline explicit Sizes(const MaxPoolV3GradTilingData& t)
      : elements(t.totalInputElements),
        H(t.HW / t.W),
        W(t.W),
        padTop(t.padTop),
        padLeft(t.padLeft),
        windows(t.totalOutputPos),
        Ho(t.Wo == 0 ? 0 : t.HoWo / t.Wo),
        Wo(t.Wo),
        inner(t.inputFormat == kMaxPoolV3GradNhwc ? t.C : 1),
        kh(t.kh),
        kw(t.kw),
        sh(t.sh),
        sw(t.sw) {}

  Index elements, H, W, padTop, padLeft;
  uint32_t windows, Ho, Wo, inner, kh, kw, sh, sw;
};

template <class T, class Target, uint32_t mode, class Index>
__aicore__ inline void Route(GM_ADDR x, GM_ADDR y, GM_ADDR grad, GM_ADDR target,
                             const Sizes<Index>& s) {
  const Divisor<uint32_t> Ho(s.Ho), Wo(s.Wo), inner(s.inner);
  asc_vf_call<RoutePass<T, Target, mode, Index>>(
      dim3(THREAD_NUM), GmPtr<const T>(x), GmPtr<const T>(y), GmPtr<const T>(grad),
      GmPtr<Target>(target), s.windows, s.H, s.W, s.kh, s.kw, s.sh, s.sw, s.padTop, s.padLeft,  //
      s.Ho, Ho.magic, Ho.shift,                                                                 //
      s.Wo, Wo.magic, Wo.shift,                                                                 //
      s.inner, inner.magic, inner.shift);
}

template <class T, class Index>
__aicore__ inline void Gather(GM_ADDR taps, GM_ADDR grad, GM_ADDR out, const Sizes<Index>& s) {
  const Divisor<Index> H(s.H), W(s.W), inner(s.inner), sh(s.sh), sw(s.sw);
  asc_vf_call<GatherPass<T, Index>>(dim3(THREAD_NUM), GmPtr<const Tap>(taps), GmPtr<const T>(grad),
                                    GmPtr<T>(out), s.elements, s.Ho, s.Wo, s.kh, s.kw, s.padTop,
                                    s.padLeft,                          //
                                    s.H, H.magic, H.shift,              //
                                    s.W, W.magic, W.shift,              //
                                    s.inner, inner.magic, inner.shift,  //
                                    s.sh, sh.magic, sh.shift,           //
                                    s.sw, sw.magic, sw.shift);
}

template <class T, class Index>
__aicore__ inline void Zero(GM_ADDR sums, Index elements) {
  if constexpr (sizeof(T) == sizeof(uint16_t)) {
    asc_vf_call<InitPass<uint16_t, Index>>(dim3(THREAD_NUM), GmPtr<volatile uint16_t>(sums),
                                           elements);
  } else {
    asc_vf_call<InitPass<uint32_t, Index>>(dim3(THREAD_NUM), GmPtr<volatile uint32_t>(sums),
                                           elements);
  }
}

template <class T, uint32_t mode, class Index>
__aicore__ inline void RunPasses(GM_ADDR x, GM_ADDR y, GM_ADDR grad, GM_ADDR out, GM_ADDR workspace,
                                 const Sizes<Index>& s) {
  if (s.windows == 0) return Zero<T>(out, s.elements);
  if constexpr (mode == kDirect) {
    Zero<T>(out, s.elements);
    AscendC::SyncAll();
    Route<T, T, mode>(x, y, grad, out, s);
  } else if constexpr (mode == kAtomic) {
    Zero<float>(workspace, s.elements);
    AscendC::SyncAll();
    Route<T, float, mode>(x, y, grad, workspace, s);
    SyncAndRefresh(workspace);
    asc_vf_call<ConvertPass<T, Index>>(dim3(THREAD_NUM), GmPtr<const float>(workspace),
                                       GmPtr<T>(out), s.elements);
  } else {
    Route<T, volatile Tap, mode>(x, y, grad, workspace, s);
    SyncAndRefresh(workspace);
    Gather<T>(workspace, grad, out, s);
  }
}

// Whether every element and every padded coordinate is in range of the 32-bit division.
__aicore__ inline bool FitsInt32(const Sizes<uint64_t>& s) {
  constexpr uint64_t kLimit = 0x7fffffff;
  return s.elements <= kLimit && uint64_t{s.Ho} * s.sh + s.kh <= kLimit &&
         uint64_t{s.Wo} * s.sw + s.kw <= kLimit;
}

template <class T, uint32_t mode>
__aicore__ inline void Process(GM_ADDR x, GM_ADDR y, GM_ADDR grad, GM_ADDR out, GM_ADDR workspace,
                               const MaxPoolV3GradTilingData& t) {
  // All cores take the same branches, so no barrier is left waiting.
  if (t.totalInputElements == 0) return;
  const Sizes<uint64_t> wide(t);
  if (FitsInt32(wide)) {
    RunPasses<T, mode>(x, y, grad, out, workspace, Sizes<uint32_t>(t));
  } else {
    RunPasses<T, mode>(x, y, grad, out, workspace, wide);
  }
}

}  // namespace poolfold::kernels::pool_grad
