// Fold of patches that lie several pixels apart. A few stride phases are summed in registers, with
// the steps along the lanes as the columns hold them. Each 16 bytes of those vectors are then
// transposed into short runs of pixels, which needs no shuffle across a whole vector.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/phase_fold.cpp"
#include <hwy/foreach_target.h>

#include <new>
#include <utility>

#include "cpu/direct/block_tables.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"
#include "cpu/direct/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::BlockTables;
using direct::FoldBlock;
using direct::FoldBlocks;
using direct::PixelTerms;
using direct::Square;

template <class T, class D, int64_t kPhases>
class PhaseFolder {
  using DI = hn::RebindToSigned<D>;
  using V = hn::Vec<D>;
  using Lane = hn::TFromD<D>;
  static constexpr int64_t kSteps = kLanes<D>;

 public:
  PhaseFolder(const FoldBlocks& blocks, const Pointers& tensors, std::byte* scratch)
      : blocks_(blocks),
        width_(blocks.axes[2]),
        per_tap_(tap_pitches(blocks.geometry)),
        cols_(memory_of<T>(tensors[0], blocks.geometry.outer() * per_tap_[kOuter])),
        image_(static_cast<Stored<T>*>(tensors[1])),
        tables_(*new (scratch) BlockTables),
        buffer_(reinterpret_cast<Lane*>(scratch + sizeof(BlockTables)), image_, blocks.streams),
        plane_pitch_(blocks.term_pitch(kDepth)),
        row_pitch_(blocks.term_pitch(kHeight)),
        column_pitch_(blocks.term_pitch(kWidth)) {}

  void fold(Range numbers) {
    FoldBlock next = blocks_[numbers.begin];
    for (int64_t number = numbers.begin; number < numbers.end; ++number) {
      const FoldBlock block = std::exchange(next, blocks_[number + 1]);
      tables_.list(blocks_, block, kPhases, kSteps);
      tables_.prefetch(blocks_, next, cols_.data, sizeof(T), transfers_);
      fold(block);
      transfers_.finish();
    }
    buffer_.finish();
    if (blocks_.streams) fence_streams();
  }

 private:
  void fold(const FoldBlock& block) {
    const Pitches per_pixel = dense_pitches(image_extents(blocks_.geometry));
    for (int64_t outer = block.planes.begin; outer < block.planes.end; ++outer) {
      for (const PixelTerms& planes : tables_.planes) {
        fold_rows(block.phases[2], outer * per_tap_[kOuter] + planes.first, planes.count,
                  offset_of({outer, planes.pixel, 0, 0, 0}, per_pixel));
      }
    }
  }

  HWY_NOINLINE void fold_rows(Range phases, int64_t src, int64_t planes, int64_t dst) {
    const int64_t pitch = phases.size();
    for (const PixelTerms& rows : tables_.rows) {
      const int64_t row = dst + rows.pixel * width_.extent;
      const Square* square = tables_.squares.begin();
      for (const direct::RowPart& part : tables_.parts) {
        Lane* const pixels = buffer_.open(row + part.pixels.begin);
        for (; square != part.end; ++square) {
          transfers_.count(BlockTables::kAccessesPerSquare);
          fold_square(*square, src + rows.first, planes, rows.count, pixels, pitch);
        }
        if (pitch == width_.phases()) {
          buffer_.close(part.pixels.end - part.pixels.begin);
        } else {
          write_each_step(pixels, image_ + row, phases, part.pixels);
        }
      }
    }
  }

  HWY_INLINE void fold_square(const Square& square, int64_t src, int64_t planes, int64_t rows,
                              Lane* pixels, int64_t pitch) const {
    V sums[kPhases];
    POOLFOLD_EACH_BELOW(i, kPhases) sums[i] = hn::Zero(D());
    for (int64_t d = planes; d > 0; --d, src += plane_pitch_) {
      for (int64_t h = rows, row = src; h > 0; --h, row += row_pitch_) add_row(square, row, sums);
    }
    if (HWY_UNLIKELY(blocks_.mean)) divide(square, planes * rows, sums);
    store_transposed(D(), sums, pixels + square.place, pitch, square.steps);
  }

  HWY_INLINE void add_row(const Square& square, int64_t row, V (&sums)[kPhases]) const {
    const D d;
    auto windows = hn::Iota(DI(), 0) + set(square.first_window);
    uint32_t phases = square.first_phases;
    for (int64_t left = square.shifts, at = row + square.first; left > 0; at += column_pitch_) {
      const auto is_window =
          hn::RebindMask(d, hn::And(windows > set(-1), windows < set(width_.windows)));
      int64_t pitch = per_tap_[kWidth];
      auto terms = cols_;
      Stored<T> copy[kPhases * kSteps];
      if (HWY_LIKELY(at >= 0 && at <= last_whole_) ||
          lie_in_columns(at, phases &= square.own_phases)) {
        terms.data += at;
      } else {
        copy_at_an_end(at, copy);
        terms.data = copy;
        pitch = kSteps;
      }
      const auto add = [&](uint32_t which) POOLFOLD_INLINE {
        POOLFOLD_EACH_BELOW(i, kPhases) {
          if (which >> i & 1)
            sums[i] = add_where(d, is_window, sums[i], Number<T>::read(d, terms, 0, Whole{}));
          terms = terms + pitch;
        }
      };
      phases == Square::kAll ? add(Square::kAll) : add(phases);
      phases = --left == 1 ? square.last_phases : Square::kAll;
      windows += set(-1);
    }
  }

  // Of a square that starts or ends outside the columns.
  HWY_INLINE bool lie_in_columns(int64_t at, uint32_t phases) const {
    const int64_t first = __builtin_ctz(phases), last = 31 - __builtin_clz(phases);
    return at + first * per_tap_[kWidth] >= 0 &&
           at + last * per_tap_[kWidth] + kSteps <= cols_.end - cols_.data;
  }

  HWY_INLINE void copy_at_an_end(int64_t at, Stored<T>* copy) const {
    for (int64_t i = 0; i < kPhases * kSteps; ++i) {
      const int64_t from = at + i / kSteps * per_tap_[kWidth] + i % kSteps;
      copy[i] = Range{0, cols_.end - cols_.data}.contains(from) ? cols_.data[from] : Stored<T>{};
    }
  }

  HWY_INLINE void divide(const Square& square, int64_t rows, V (&sums)[kPhases]) const {
    const D d;
    const auto end = hn::Iota(DI(), 1) + set(square.first_window);
    POOLFOLD_EACH_BELOW(i, kPhases) {
      const int64_t first = ~square.first_phases >> i & 1;
      const int64_t last = square.shifts - (~square.last_phases >> i & 1);
      const auto columns = hn::Min(end, set(last)) - hn::Max(end - set(width_.windows), set(first));
      const V terms = hn::ConvertTo(d, columns) * hn::Set(d, static_cast<Lane>(rows));
      sums[i] /= hn::Max(terms, hn::Set(d, 1));
    }
  }

  // Where a block has only some phases, each step is a run of its own.
  HWY_NOINLINE void write_each_step(const Lane* sums, Stored<T>* row, Range phases,
                                    Range pixels) const {
    for (int64_t first = pixels.begin + phases.begin; first < pixels.end; first += width_.stride) {
      write_run<T>(sums, row + first, std::min(phases.size(), pixels.end - first), blocks_.streams);
      sums += phases.size();
    }
  }

  static HWY_INLINE hn::Vec<DI> set(int64_t value) {
    return hn::Set(DI(), static_cast<hn::TFromD<DI>>(value));
  }

  const FoldBlocks& blocks_;
  direct::SteppedAxis width_;
  Pitches per_tap_;
  Memory<Stored<T>> cols_;
  Stored<T>* image_;
  BlockTables& tables_;
  RunBuffer<T> buffer_;
  int64_t plane_pitch_, row_pitch_, column_pitch_;  // from one term of a pixel to the next
  // Where the last square starts that lies in the columns.
  int64_t last_whole_ = cols_.end - cols_.data - (kPhases - 1) * per_tap_[kWidth] - kSteps;
  Transfers transfers_{nullptr};
};

template <class T, class D, int64_t kPhases>
void fold_blocks(const FoldBlocks& blocks, const Pointers& tensors, Range numbers,
                 std::byte* scratch) {
  PhaseFolder<T, D, kPhases>(blocks, tensors, scratch).fold(numbers);
}

direct::FoldKernel choose_kernel(const Descriptor& descriptor) {
  const direct::SteppedAxis width(descriptor.geometry.axes[2]);
  return visit_float(descriptor.dtype, [&](auto type) -> direct::FoldKernel {
    using T = typename decltype(type)::type;
    using D = typename Number<T>::D;
    if (width.stride <= 4) return fold_blocks<T, D, 4>;
    if constexpr (kIsa == Isa::avx512) {
      if (2 * width.steps() <= kLanes<D>) return fold_blocks<T, hn::Half<D>, 8>;
    }
    return fold_blocks<T, D, 8>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome phase_fold(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const auto& [depth, height, width] = descriptor.geometry.axes;
  if (has_gaps(descriptor.geometry)) return Declined{"the window is dilated"};
  if (width.extent > kInt32Max / 2) return Declined{"a step needs over 30 bits"};
  // A mean's divisor is the product of two counts, each of which a float must hold.
  if (std::min(depth.kernel, depth.windows) * std::min(height.kernel, height.windows) > 1 << 24)
    return Declined{"too many rows cover a pixel"};
  // The other kernels set up each tap for the few windows that it has.
  const bool has_few_long_windows = width.kernel >= 256 && width.stride <= 2 &&
                                    width.windows >= (width.stride == 2 ? 2 : 8) &&
                                    width.windows < 32;
  if (!context.ignores_cost && !has_few_long_windows) {
    const bool has_many_terms = width.kernel >= 3 * width.stride ||
                                (width.kernel > 2 * width.stride && width.windows >= 24);
    const int64_t shortest = has_many_terms && context.isa == Isa::avx512 ? 3 : 5;
    if (width.stride < shortest) return Declined{"the stride is short"};
    if (width.windows == 1) return Declined{"a row has one window"};
    if (depth.extent * height.extent < 4 && (width.windows >= 16 || width.kernel <= width.stride))
      return Declined{"too few rows would share the tables"};
    if (width.kernel <= width.stride && width.windows >= 32)
      return Declined{"long rows of single terms are transposed faster whole"};
  }
  const FoldKernel kernel =
      POOLFOLD_CHOOSE(context.isa, choose_kernel, ChooseFoldKernel{})(descriptor);
  const FoldBlocks blocks(descriptor, context);
  const Work work{blocks.count(), 2 * bytes_moved(descriptor), kFoldScratchBytes};
  return Plan{[=](const Pointers& tensors, const Executor& executor) {
    share(executor, work,
          [&](Range numbers, Worker& worker) { kernel(blocks, tensors, numbers, worker.scratch); });
  }};
}

}  // namespace poolfold::cpu::direct
#endif
