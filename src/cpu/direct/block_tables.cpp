#include "cpu/direct/block_tables.hpp"

namespace poolfold::cpu::direct {
namespace {

void list_pixels(const FoldBlocks& blocks, const FoldBlock& block, size_t dim,
                 Table<PixelTerms, FoldBlocks::kMostRows>& table) {
  const SteppedAxis& axis = blocks.axes[dim - kDepth];
  const Range phases = block.phases[dim - kDepth], steps = block.steps[dim - kDepth];
  const int64_t per_tap = tap_pitches(blocks.geometry)[dim];
  const int64_t per_window = window_pitches(blocks.geometry)[dim];
  table.clear();
  for (int64_t step = steps.begin; step < steps.end; ++step) {
    const int64_t first = step * axis.stride, end = std::min(phases.end, axis.extent - first);
    for (int64_t phase = phases.begin; phase < end; ++phase) {
      const Range shifts = axis.shifts({phase, phase + 1}, {step, step + 1});
      const int64_t term = shifts.empty() ? 0
                                          : axis.tap(phase, shifts.begin) * per_tap +
                                                (step - shifts.begin) * per_window;
      table.add({first + phase, term, shifts.size()});
    }
  }
}

// The sums past the last phase are never used, so any terms will do for them.
uint32_t phases_with_a_tap(const SteppedAxis& axis, Range phases, int64_t shift) {
  const int64_t tap = axis.tap(phases.begin, shift);
  const Range real = Range{-tap, axis.kernel - tap}.within(phases.size());
  if (real.size() == phases.size()) return Square::kAll;
  return (1U << real.end) - (1U << real.begin);
}

}  // namespace

void BlockTables::list(const FoldBlocks& blocks, const FoldBlock& block, int64_t phases,
                       int64_t steps) {
  list_pixels(blocks, block, kDepth, planes);
  list_pixels(blocks, block, kHeight, rows);
  squares.clear();
  parts.clear();
  const Axis& width = blocks.axes[2];
  const Range all = block.steps[2];
  const int64_t steps_in_part = round_up(kBufferedLanes / block.phases[2].size(), steps);
  for (int64_t first = all.begin; first < all.end; first += steps_in_part) {
    const Range some{first, std::min(first + steps_in_part, all.end)};
    list_squares(blocks, block.phases[2], some, phases, steps);
    const Range pixels = Range{first * width.stride, some.end * width.stride}.within(width.extent);
    parts.add({pixels, squares.end()});
  }
  accesses_ = block.planes.size() * (planes.end() - planes.begin()) * (rows.end() - rows.begin()) *
              (squares.end() - squares.begin()) * kAccessesPerSquare;
}

// A square's stores may spill into later pixels, so the phases go backwards and the steps forwards.
void BlockTables::list_squares(const FoldBlocks& blocks, Range phases, Range steps,
                               int64_t square_phases, int64_t square_steps) {
  const SteppedAxis& axis = blocks.axes[2];
  const int64_t per_tap = blocks.geometry.windows();
  const auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
  for (int64_t first = (phases.size() - 1) & -square_phases; first >= 0; first -= square_phases) {
    const int64_t phase = phases.begin + first;
    const Range some{phase, std::min(phase + square_phases, phases.end)};
    for (int64_t step = steps.begin; step < steps.end; step += square_steps) {
      const Range shifts = axis.shifts(some, {step, step + square_steps});
      const int64_t window = step - shifts.begin;
      squares.add({shifts.empty() ? 0 : axis.tap(phase, shifts.begin) * per_tap + window,
                   narrow(window), narrow(shifts.size()),
                   narrow((step - steps.begin) * phases.size() + first), narrow(steps.end - step),
                   phases_with_a_tap(axis, some, shifts.begin),
                   phases_with_a_tap(axis, some, shifts.end - 1), (1U << some.size()) - 1});
    }
  }
}

void BlockTables::prefetch(const FoldBlocks& blocks, const FoldBlock& next, const void* cols,
                           int64_t element_bytes, Transfers& transfers) {
  stretches_.clear();
  if (blocks.prefetches) list_stretches(blocks, next);
  int64_t bytes = 0;
  for (const Range& stretch : stretches_) bytes += stretch.size() * element_bytes + kCacheLine;
  transfers.prefetcher.queue(
      {static_cast<const std::byte*>(cols), element_bytes, stretches_.begin(), stretches_.end()});
  transfers.start(accesses_, bytes, 0);
}

// As many as the table holds.
void BlockTables::list_stretches(const FoldBlocks& blocks, const FoldBlock& block) {
  constexpr int64_t kMostShifts = 16;
  const Pitches per_tap = tap_pitches(blocks.geometry),
                per_window = window_pitches(blocks.geometry);
  Box shifts = {block.planes, {}, {}, {}, Range{0, 1}};
  bool has_all_phases = true, has_all_steps = true;
  for (size_t i = 0; i < 3; ++i) {
    const Range all = blocks.axes[i].shifts(block.phases[i], block.steps[i]);
    shifts[kDepth + i] = {all.begin, std::min(all.end, all.begin + kMostShifts)};
    has_all_phases &= block.phases[i].size() == blocks.axes[i].phases();
    has_all_steps &= block.steps[i].size() == blocks.axes[i].steps();
  }
  if (has_all_phases && has_all_steps) {
    return stretches_.add(
        {block.planes.begin * per_tap[kOuter], block.planes.end * per_tap[kOuter]});
  }
  for_each_index(shifts, [&](const Index& shift) {
    if (stretches_.is_full()) return;
    Box taps = {Range{shift[kOuter], shift[kOuter] + 1}, {}, {}, {}, Range{0, 1}};
    Range windows{0, 1};
    for (size_t i = 0, dim = kDepth; i < 3; ++i, ++dim) {
      const SteppedAxis& axis = blocks.axes[i];
      const Range phases = block.phases[i], steps = block.steps[i];
      taps[dim] =
          Range{axis.tap(phases.begin, shift[dim]), axis.tap(phases.end, shift[dim])}.within(
              axis.kernel);
      const Range own =
          Range{steps.begin - shift[dim], steps.end - shift[dim]}.within(axis.windows);
      windows.begin += own.begin * per_window[dim];
      windows.end += (own.end - 1) * per_window[dim];
    }
    if (has_all_steps && !taps[kWidth].empty()) {  // The taps of a row are one stretch.
      windows.end += (taps[kWidth].size() - 1) * per_tap[kWidth];
      taps[kWidth].end = taps[kWidth].begin + 1;
    }
    for_each_index(taps, [&](const Index& tap) {
      const int64_t row = offset_of(tap, per_tap);
      if (!stretches_.is_full()) stretches_.add({row + windows.begin, row + windows.end});
    });
  });
}

}  // namespace poolfold::cpu::direct
