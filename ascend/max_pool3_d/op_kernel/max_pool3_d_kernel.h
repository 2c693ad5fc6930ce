// MaxPool3D on Ascend 910B. The tiling data defines the words tile, sweep, slice, piece and line.
//
// A core sweeps a tile through the input planes. It loads each piece once, reduces it, and folds
// the maxima into every open slice with a tap on that plane. A slice leaves once the sweep has
// passed its window. The queues let the next load and the last store run beside the vector unit.
//
// Working out a call takes the scalar unit longer than the call takes. So that is done for the
// first piece of each shape, and the others replay its calls. The tape and up to 12 shapes take
// under 24 KiB of the stack.
//
// A window of k taps takes about log2 k passes of Max, each of which doubles the taps covered. No
// data passes through Gather or the scalar unit, and bfloat16 is compared as float32. Where pieces
// are folded, the buffers start in the two halves of the bank groups in turn, which spares about
// half of the folds a conflict.
#pragma once

#include "max_pool3_d_copy.h"
#include "max_pool3_d_tile.h"
#include "max_pool3_d_vector.h"

namespace poolfold::kernels::pool3d {

template <class T, bool transposes>
class MaxPool3D {
 public:
  __aicore__ inline explicit MaxPool3D(const MaxPool3DTilingData& tiling)
      : t_(tiling), walk_(tiling), unit_(tape_), reducer_(tiling, unit_) {}

  __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, AscendC::TPipe& pipe) {
    if (t_.usedCores == 0) return;
    const int64_t core = AscendC::GetBlockIdx();
    slices_ = {FirstSlice(core), FirstSlice(core + 1)};
    x_.SetGlobalBuffer(reinterpret_cast<__gm__ Bits*>(x));
    y_.SetGlobalBuffer(reinterpret_cast<__gm__ Bits*>(y));
    pipe.InitBuffer(input_, kMaxPool3DQueueBuffers, t_.buffers.input);
    pipe.InitBuffer(output_, kMaxPool3DQueueBuffers, t_.buffers.output);
    pipe.InitBuffer(open_, t_.openSlices * t_.buffers.slice);
    spare_ = reducer_.LastSpare();
    if (t_.buffers.scratch == 0) return;
    pipe.InitBuffer(scratch_, t_.buffers.scratch);
    tape_.Bind(Buffer::scratch, scratch_.template Get<Bits>());
  }

  __aicore__ inline void Process() {
    if (slices_.Size() == 0) return;
    walk_.StartAt(slices_.begin / t_.sweep.windows);
    closed_ = slices_.begin % t_.sweep.windows;
    for (int64_t left = slices_.Size(); left > 0;) {
      if (closed_ == t_.sweep.windows) {
        walk_.NextTile();
        closed_ = 0;
      }
      const int64_t count = Least(Least(t_.runSlices, t_.sweep.windows - closed_), left);
      Sweep({closed_, closed_ + count});
      left -= count;
    }
  }

 private:
  using Unit = VectorUnit<T, transposes>;
  using Bits = typename Element<T>::Bits;
  static constexpr int64_t kBytes = sizeof(T);
  static constexpr int64_t kLanes = kBlockBytes / kBytes;
  static constexpr int32_t kRoutines = 12;

  // All that the pieces of one shape, and their tiles, have in common.
  struct Routine {
    Piece piece;
    Box tile;  // its counts of windows
    Box stored;
    Transfer<Direction::in, Bits> load;
    Transfer<Direction::out, Bits> store;
    Maxima maxima;
    Interval reduce, start, fold, finish, finishEmpty;  // recordings
  };

  __aicore__ inline int64_t FirstSlice(int64_t core) const {
    return core * t_.normalCoreOut + core * t_.balancedSplit / t_.usedCores * t_.splitQuantum;
  }

  // For consecutive slices of the tile.
  __aicore__ inline void Sweep(Interval run) {
    const Interval planes = walk_.Live() ? ElementsUnder(t_.sweep, run) : Interval{0, 0};
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      Interval slices = Intersect(WindowsOver(t_.sweep, plane), run);
      while (slices.Size() > 0 && !HasTapOn(t_.sweep, slices.end - 1, plane)) --slices.end;
      if (slices.Size() == 0) continue;
      FoldPlane(plane, slices);
    }
    if (walk_.TakeChange()) ChooseRoutine();
    CloseUpTo(run.end);
  }

  // The last of `slices` has a tap on the plane.
  __aicore__ inline void FoldPlane(int64_t plane, Interval slices) {
    bool firstPiece = true;
    do {
      if (walk_.TakeChange()) ChooseRoutine();
      CopyIn(plane);
      CloseUpTo(slices.begin);  // while the load runs
      Compute(plane, slices, firstPiece);
      firstPiece = false;
    } while (walk_.NextPiece());
  }

  __aicore__ inline void ChooseRoutine() {
    for (routine_ = routines_; routine_ != routines_ + known_; ++routine_) {
      if (walk_.HasShapeOf(routine_->piece.spans)) return;
    }
    // Neighbouring tiles have few shapes, so the old ones can all go at once.
    if (known_ == kRoutines || tape_.Position() > Tape<T>::kCalls * 3 / 4) {
      known_ = 0;
      tape_.Rewind();
    }
    routine_ = &routines_[known_++];
    Prepare(*routine_);
  }

  __aicore__ inline void Prepare(Routine& routine) const {
    for (int32_t axis = 0; axis < kMaxPool3DAxes; ++axis) {
      routine.piece.spans[axis] = walk_.SpanAlong(axis);
      routine.tile.counts[axis] = walk_.SpanAlong(axis).windows;
    }
    routine.piece.LayOut(t_, kLanes);
    routine.stored = OutputBox(t_, kLanes, routine.tile);
    routine.load.Plan(Bursts(routine.piece.box, t_.x));
    routine.store.Plan(Bursts(routine.stored, t_.y));
    routine.reduce = routine.start = routine.fold = routine.finish = routine.finishEmpty = {0, 0};
  }

  __aicore__ inline void CopyIn(int64_t plane) {
    const LocalTensor<Bits> input = input_.template AllocTensor<Bits>();
    routine_->load.Move(x_[walk_.InputStart() + plane * t_.x.sweep], input);
    input_.EnQue(input);
  }

  // The last slice is the likeliest to start here, and then it takes the maxima without a copy.
  __aicore__ inline void Compute(int64_t plane, Interval slices, bool firstPiece) {
    LocalTensor<Bits> input = input_.template DeQue<Bits>();
    tape_.Bind(Buffer::input, input);
    const bool startsLast = firstPiece && IsFirstRealTap(t_.sweep, slices.end - 1, plane);
    tape_.Bind(Buffer::newSlice, startsLast ? Slice(--slices.end) : tape_.Bound(spare_));
    ReducePiece();
    for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
      if (!HasTapOn(t_.sweep, slice, plane)) continue;
      tape_.Bind(Buffer::slice, Slice(slice));
      FoldMaxima(firstPiece && IsFirstRealTap(t_.sweep, slice, plane));
    }
    AscendC::PipeBarrier<PIPE_V>();
    input_.FreeTensor(input);
  }

  __aicore__ inline void ReducePiece() {
    Routine& routine = *routine_;
    if (tape_.Replay(routine.reduce)) return;
    routine.reduce.begin = tape_.Position();
    routine.maxima = reducer_.Reduce(routine.piece, true);
    routine.reduce.end = tape_.Position();
  }

  __aicore__ inline void FoldMaxima(bool startsSlice) {
    Interval& recording = startsSlice ? routine_->start : routine_->fold;
    if (tape_.Replay(recording)) return;
    recording.begin = tape_.Position();
    reducer_.FoldIntoSlice(routine_->maxima, startsSlice);
    recording.end = tape_.Position();
  }

  __aicore__ inline void FinishSlice(bool empty) {
    Routine& routine = *routine_;
    Interval& recording = empty ? routine.finishEmpty : routine.finish;
    if (tape_.Replay(recording)) return;
    recording.begin = tape_.Position();
    if (empty) {
      reducer_.FinishEmpty(routine.tile, routine.stored);
    } else {
      reducer_.Finish(routine.piece, routine.tile, routine.stored);
    }
    recording.end = tape_.Position();
  }

  __aicore__ inline LocalTensor<Bits> Slice(int64_t slice) {
    return open_.template Get<Bits>()[slice % t_.openSlices * (t_.buffers.slice / kBytes)];
  }

  __aicore__ inline void CloseUpTo(int64_t end) {
    for (; closed_ < end; ++closed_) {
      const LocalTensor<Bits> output = output_.template AllocTensor<Bits>();
      tape_.Bind(Buffer::output, output);
      tape_.Bind(Buffer::slice, Slice(closed_));
      FinishSlice(!walk_.Live() || !HasRealTap(t_.sweep, closed_));
      output_.EnQue(output);
      CopyOut(closed_);
    }
  }

  __aicore__ inline void CopyOut(int64_t slice) {
    LocalTensor<Bits> output = output_.template DeQue<Bits>();
    routine_->store.Move(y_[walk_.OutputStart() + slice * t_.y.sweep], output);
    output_.FreeTensor(output);
  }

  const MaxPool3DTilingData& t_;
  AscendC::GlobalTensor<Bits> x_, y_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> input_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> output_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> scratch_, open_;
  TileWalk walk_;
  Tape<T> tape_;
  Unit unit_;
  Reducer<Unit> reducer_;

  Buffer spare_ = Buffer::scratch;
  Interval slices_{};   // this core's
  int64_t closed_ = 0;  // the tile's first slice that has not left
  Routine routines_[kRoutines];
  int32_t known_ = 0;
  Routine* routine_ = nullptr;  // that of the latest piece
};

}  // namespace poolfold::kernels::pool3d
