// Global windows that are fewer than the threads: pools stretches of each plane, and then their
// winners. The stretches are in row-major order, so the same element wins as in one pass.
#include <algorithm>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tiles.hpp"
#include "cpu/implementations.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu::direct {
namespace {

constexpr int64_t kPartsPerThread = 8;
constexpr int64_t kShortestPart = 64;
constexpr int64_t kLongestPart = 128 << 10;  // A tile program holds several copies of one.
constexpr int64_t kMostChannels = 16 << 10;

// The planes as sequences of that many pixels, under windows that lie side by side.
Descriptor in_stretches(Descriptor descriptor, int64_t pixels, int64_t stretch) {
  descriptor.geometry.rank = 1;
  descriptor.geometry.axes = {Axis{}, Axis{},
                              Axis{pixels, stretch, stretch, 1, 0, ceil_div(pixels, stretch)}};
  if (descriptor.codes != Codes::none) descriptor.codes = Codes::indices;
  return descriptor;
}

// In a global window, the argmax is the index.
void write_code(void* codes, int64_t code_bytes, int64_t at, int64_t index) {
  if (code_bytes == 1) {
    static_cast<uint8_t*>(codes)[at] = static_cast<uint8_t>(index);
  } else if (code_bytes == 2) {
    static_cast<uint16_t*>(codes)[at] = static_cast<uint16_t>(index);
  } else if (code_bytes == 4) {
    static_cast<uint32_t*>(codes)[at] = static_cast<uint32_t>(index);
  } else {
    static_cast<int64_t*>(codes)[at] = index;
  }
}

}  // namespace

Outcome parts(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t outer = geometry.outer(), inner = geometry.inner(), pixels = geometry.pixels();
  if (!geometry.is_global()) return Declined{"a window is not the whole plane"};
  if (outer >= context.threads) return Declined{"each thread has a plane of its own"};
  if (const auto declined = check_lanes(descriptor, context)) return *declined;
  if (descriptor.codes == Codes::match) return Declined{"the call has a y to match"};
  if (descriptor.depth_outermost) return Declined{"a plane is not dense"};
  if (inner > kMostChannels) return Declined{"the winners would outgrow the cache"};
  const int64_t stretch =
      std::clamp(ceil_div(pixels, ceil_div(kPartsPerThread * context.threads, outer)),
                 kShortestPart, kLongestPart);
  const int64_t count = ceil_div(pixels, stretch);
  if (count == 1 || (!context.ignores_cost && context.residence == Residence::core))
    return Declined{"a plane is small"};
  if (!context.ignores_cost && inner > 1) {
    if (inner < 8 || inner * size_of(descriptor.dtype) < 32)
      return Declined{"a tile program would take such narrow pixels, and copy each stretch"};
    if (inner * outer >= 512 * context.threads) return Declined{"the threads can share channels"};
  }

  PlanContext in_buffers = context;
  in_buffers.streams = in_buffers.streams_aligned = false;
  Plan first = choose(in_stretches(descriptor, pixels, stretch), in_buffers, nullptr);
  in_buffers.residence = Residence::core;
  in_buffers.threads = 1;
  Plan second = choose(in_stretches(descriptor, count, count), in_buffers, nullptr);

  const int64_t bytes = first.bytes + second.bytes;
  const int64_t results = outer * inner, code_bytes = descriptor.code_bytes();
  const int64_t value_bytes = results * count * size_of(descriptor.dtype);
  const int64_t index_count = code_bytes > 0 ? results * (count + 1) : 0;
  auto run = [=, first = std::move(first), second = std::move(second)](const Pointers& tensors,
                                                                       const Executor& executor) {
    const Buffer values(value_bytes), indices(index_count * int64_t{sizeof(int64_t)});
    auto* const winning_parts = reinterpret_cast<int64_t*>(indices.data());
    int64_t* const winners = code_bytes > 0 ? winning_parts + results : nullptr;
    const char* const name = last_implementation;
    first.run({tensors[0], values.data(), winners}, executor);
    second.run({values.data(), tensors[1], winning_parts}, executor);
    last_implementation = name;  // A NaN hands either phase to a plan that gives its own.
    for (int64_t at = 0; code_bytes > 0 && at < results; ++at) {
      const int64_t part = at / inner * count + winning_parts[at];
      write_code(tensors[2], code_bytes, at, winners[part * inner + at % inner]);
    }
  };
  return Plan{std::move(run), bytes};
}

}  // namespace poolfold::cpu::direct
