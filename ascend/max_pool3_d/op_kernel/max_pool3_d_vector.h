// The vector unit's share: maxima over strided runs, offset tables and fills.
#pragma once

#include "max_pool3_d_windows.h"

namespace poolfold::kernels::pool3d {

using AscendC::LocalTensor;

constexpr int64_t kMaxRepeats = 255;
constexpr int64_t kMaxVectorStride = 255;  // in blocks

// Goes between vector calls of which one depends on the other.
__aicore__ inline void AwaitVector() { AscendC::PipeBarrier<PIPE_V>(); }

// Runs that start `step` elements apart, each on a block.
template <class T>
struct Runs {
  LocalTensor<T> first;
  int64_t step;
};

// dst = max(a, b) for `repeats` repeats of `lanes` lanes, starting `at` elements into a run. A
// repeat takes its blocks from eight runs if `across`, and otherwise from one.
template <class T>
__aicore__ inline void MaxRepeats(const Runs<T>& dst, const Runs<T>& a, const Runs<T>& b,
                                  bool across, int64_t firstRun, int64_t at, int64_t repeats,
                                  int64_t lanes) {
  constexpr int64_t kLanes = kBlockBytes / sizeof(T);
  const int64_t runsPerRepeat = across ? kRepeatBlocks : 1;
  AscendC::BinaryRepeatParams params;
  params.dstBlkStride = across ? dst.step / kLanes : 1;
  params.src0BlkStride = across ? a.step / kLanes : 1;
  params.src1BlkStride = across ? b.step / kLanes : 1;
  params.dstRepStride = runsPerRepeat * dst.step / kLanes;
  params.src0RepStride = runsPerRepeat * a.step / kLanes;
  params.src1RepStride = runsPerRepeat * b.step / kLanes;
  for (int64_t done = 0; done < repeats; done += kMaxRepeats) {
    const int64_t run = firstRun + done * runsPerRepeat;
    AscendC::Max(dst.first[run * dst.step + at], a.first[run * a.step + at],
                 b.first[run * b.step + at], static_cast<uint64_t>(lanes),
                 Least(kMaxRepeats, repeats - done), params);
  }
}

// dst = max(a, b) over `count` runs of `length` elements, in the form that takes fewest repeats.
template <class T>
__aicore__ inline void MaxRuns(const Runs<T>& dst, const Runs<T>& a, const Runs<T>& b,
                               int64_t count, int64_t length) {
  constexpr int64_t kLanes = kBlockBytes / sizeof(T);
  constexpr int64_t kRepeatLanes = kRepeatBlocks * kLanes;
  const int64_t widest = Most(dst.step, Most(a.step, b.step));
  const int64_t repeatsPerRun = DivideUp(length, kRepeatLanes);
  const int64_t repeatsAcross = length / kLanes * DivideUp(count, kRepeatBlocks);

  if (widest == length) {
    AscendC::Max(dst.first, a.first, b.first, count * length);
  } else if (length < kRepeatLanes && repeatsAcross < count &&
             kRepeatBlocks * widest <= kMaxVectorStride * kLanes) {
    const int64_t rest = count % kRepeatBlocks;
    for (int64_t at = 0; at < length; at += kLanes) {
      MaxRepeats(dst, a, b, true, 0, at, count / kRepeatBlocks, kRepeatLanes);
      if (rest > 0) MaxRepeats(dst, a, b, true, count - rest, at, 1, rest * kLanes);
    }
  } else if (repeatsPerRun < count && widest <= kMaxVectorStride * kLanes) {
    for (int64_t at = 0; at < length; at += kRepeatLanes) {
      MaxRepeats(dst, a, b, false, 0, at, count, Least(kRepeatLanes, length - at));
    }
  } else {
    for (int64_t run = 0; run < count; ++run) {
      AscendC::Max(dst.first[run * dst.step], a.first[run * a.step], b.first[run * b.step], length);
    }
  }
}

// One axis of a reduction: `count` results, `dstStep` apart, from windows `srcStep` apart.
struct Sweep {
  int64_t count;
  int64_t dstStep;
  int64_t srcStep;
};

// The maximum over `taps` shifted views of `src`, for lines of runs of `length` elements.
template <class T>
__aicore__ inline void MaxOfTaps(const LocalTensor<T>& dst, const LocalTensor<T>& src, Sweep lines,
                                 Sweep runs, int64_t length, int64_t taps, int64_t tapStep) {
  // The first call takes two taps, or a single one twice.
  const int64_t second = Least(1, taps - 1);
  for (int64_t tap = second; tap < taps; ++tap) {
    for (int64_t line = 0; line < lines.count; ++line) {
      const Runs<T> result{dst[line * lines.dstStep], runs.dstStep};
      const Runs<T> first{src[line * lines.srcStep], runs.srcStep};
      const Runs<T> next{first.first[tap * tapStep], runs.srcStep};
      MaxRuns(result, next, tap == second ? first : result, runs.count, length);
    }
    AwaitVector();
  }
}

// Repeats the first `size` offsets of a table `times` times, each time `step` further, by doubling.
__aicore__ inline void ExtendOffsets(const LocalTensor<int32_t>& table, int64_t size, int64_t times,
                                     int64_t step) {
  for (int64_t have = 1; have < times; have *= 2) {
    AscendC::Adds(table[have * size], table, static_cast<int32_t>(have * step),
                  Least(have, times - have) * size);
    AwaitVector();
  }
}

// Tells whether there was anything to fill.
template <class Bits>
__aicore__ inline bool Fill(const LocalTensor<Bits>& dst, Interval part, Bits value) {
  if (part.Size() > 0) AscendC::Duplicate(dst[part.begin], value, part.Size());
  return part.Size() > 0;
}

// Zeroes the lanes from `first` on of each pixel of 8 or 16 `lanes`, over whole repeats.
template <class Bits>
__aicore__ inline void ZeroLanes(const LocalTensor<Bits>& dst, int64_t size, int64_t first,
                                 int64_t lanes) {
  constexpr int64_t kRepeatLanes = kRepeatBlocks * kBlockBytes / sizeof(Bits);
  uint64_t pattern = (uint64_t{1} << lanes) - (uint64_t{1} << first);
  for (int64_t width = lanes; width < 64; width *= 2) pattern |= pattern << width;
  uint64_t mask[2] = {pattern, kRepeatLanes > 64 ? pattern : 0};
  const int64_t repeats = size / kRepeatLanes;
  for (int64_t done = 0; done < repeats; done += kMaxRepeats) {
    AscendC::Duplicate(dst[done * kRepeatLanes], Bits{0}, mask, Least(kMaxRepeats, repeats - done),
                       1, kRepeatBlocks);
  }
}

}  // namespace poolfold::kernels::pool3d
