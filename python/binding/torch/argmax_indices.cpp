#include "torch/argmax_indices.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

namespace poolfold::python {
namespace {

using Position = std::array<int64_t, 3>;

constexpr int64_t kMinCodesPerThread = 1 << 14;

// How far a tap lies from the start of its window.
Position offset_of(const Axes& axes, int64_t tap) {
  Position offset{};
  for (size_t i = 3; i-- > 0; tap /= axes[i].kernel) {
    offset[i] = tap % axes[i].kernel * axes[i].dilation;
  }
  return offset;
}

int64_t index_of(const Axes& axes, const Position& start, const Position& offset) {
  int64_t index = 0;
  for (size_t i = 0; i < 3; ++i) {
    const int64_t at = start[i] + offset[i];
    if (at < 0 || at >= axes[i].extent) return -1;
    index = index * axes[i].extent + at;
  }
  return index;
}

// `decode(start, code)` gives the index for the window that starts there. A row is the windows
// along the width.
template <class Code, class Decode>
void decode_all(const Geometry& geometry, const void* argmax, int64_t* indices,
                const Executor& executor, const Decode& decode) {
  const Axes axes = geometry.axes;
  const int64_t inner = geometry.inner();
  const int64_t rows = geometry.outer() * axes[0].windows * axes[1].windows;
  const int64_t row_size = axes[2].windows * inner;
  if (rows == 0 || row_size == 0) return;
  const auto tasks = static_cast<int>(
      std::clamp<int64_t>(rows * row_size / kMinCodesPerThread, 1, executor.num_threads()));
  auto run = [&](int task) {
    const int64_t share = ceil_div(rows, int64_t{tasks});
    for (int64_t row = task * share; row < std::min(rows, (task + 1) * share); ++row) {
      Position start = {axes[0].start(row / axes[1].windows % axes[0].windows),
                        axes[1].start(row % axes[1].windows), 0};
      for (int64_t window = 0, at = row * row_size; window < axes[2].windows; ++window) {
        start[2] = axes[2].start(window);
        for (const int64_t end = at + inner; at < end; ++at) {
          indices[at] = decode(start, static_cast<const Code*>(argmax)[at]);
        }
      }
    }
  };
  executor.parallel_for(
      tasks,
      [](void* context, int task) noexcept { (*static_cast<decltype(run)*>(context))(task); },
      &run);
}

}  // namespace

void indices_from_argmax(const Geometry& geometry, const void* argmax, int64_t* indices,
                         const Executor& executor) {
  const Axes axes = geometry.axes;
  const int64_t taps = geometry.taps();
  const auto by_division = [axes, taps](const Position& start, int64_t tap) {
    return tap < taps ? index_of(axes, start, offset_of(axes, tap)) : -1;
  };
  switch (geometry.argmax_dtype()) {
    case DType::uint8: {
      std::array<Position, std::numeric_limits<std::uint8_t>::max()> offsets{};
      for (int64_t tap = 0; tap < taps; ++tap) offsets[tap] = offset_of(axes, tap);
      return decode_all<std::uint8_t>(geometry, argmax, indices, executor,
                                      [axes, taps, &offsets](const Position& start, int64_t tap) {
                                        return tap < taps ? index_of(axes, start, offsets[tap])
                                                          : -1;
                                      });
    }
    case DType::uint16:
      return decode_all<std::uint16_t>(geometry, argmax, indices, executor, by_division);
    case DType::uint32:
      return decode_all<std::uint32_t>(geometry, argmax, indices, executor, by_division);
    default:  // The widest codes are indices already.
      return decode_all<int64_t>(geometry, argmax, indices, executor,
                                 [&](const Position& /*start*/, int64_t index) {
                                   return index >= 0 && index < geometry.pixels() ? index : -1;
                                 });
  }
}

}  // namespace poolfold::python
