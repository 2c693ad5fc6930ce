// Runs a plan's tiles on the executor's threads.
//
// Between a kernel's blocks, a prefetcher fetches the next tile. A call that exceeds the process's
// share of the last-level cache writes its results past the cache, unless they have codes or are
// under a fifth of the input: straight from the kernel where rows are whole cache lines, and
// otherwise from the previous tile's stream buffer.
#include <algorithm>
#include <atomic>
#include <utility>

#include "cpu/runtime/parallel.hpp"
#include "cpu/tiled/tile_plan.hpp"

namespace poolfold::cpu {
namespace {

// The bytes that memory delivers in the time of one vector access.
constexpr double kBytesPerAccess = 6;

int64_t array_bytes(const TilePlan& plan, size_t region) {
  if (plan.scratch_elements[region] == 0) return 0;
  return round_up(plan.scratch_elements[region] * plan.lane_bytes + kScratchSlack, kCacheLine);
}

// An input or an output, from the element `first` on.
Array array_from(const void* tensor, int64_t first, int64_t elements, int64_t element_bytes) {
  if (tensor == nullptr) return {};
  auto* const data = static_cast<std::byte*>(const_cast<void*>(tensor));
  return {data + first * element_bytes, data + elements * element_bytes};
}

struct Tile {
  Box box;
  const Program* program;
  Arrays input, output;

  Tile(const TilePlan& plan, const Addresses& addresses, const Index& index) {
    Slice sum;
    for (size_t dim = 0; dim < kDims; ++dim) {
      const Slice& slice = plan.slices[dim][index[dim]];
      box[dim] = slice.span;
      sum.src += slice.src;
      sum.dst += slice.dst;
      sum.program += slice.program;
    }
    const auto arrays_from = [&](const void* values, const void* codes, int64_t first,
                                 int64_t count) {
      return Arrays{array_from(values, first, count, plan.element_bytes),
                    array_from(codes, first, count, plan.options.code_bytes)};
    };
    program = &plan.programs[sum.program];
    input = arrays_from(addresses.input, addresses.input_codes, sum.src, plan.input_elements);
    output = arrays_from(addresses.output, addresses.output_codes, sum.dst, plan.output_elements);
  }
};

// One thread's scratch and transfers.
class TileRunner {
 public:
  // All runners of a call share `met_nan`.
  TileRunner(const TilePlan& plan, Worker& worker, std::atomic<bool>& met_nan)
      : plan_(plan),
        worker_(worker),
        met_nan_(met_nan),
        options_(plan.options),
        transfers_(plan.streamer) {
    std::byte* next = worker.scratch;
    const auto take = [&](int64_t bytes) { return Array{std::exchange(next, next + bytes), next}; };
    for (size_t region = 0; region < kScratchRegions; ++region) {
      regions_[region].values = take(array_bytes(plan, region));
      if (plan.scratch_has_codes) regions_[region].codes = take(array_bytes(plan, region));
    }
    for (Array& buffer : stream_buffers_) buffer = take(plan.stream_buffer_bytes);
  }

  // Returns whether a kernel left a window without its code.
  bool run(const Tile& tile, const Tile* next) {
    const Program& program = *tile.program;
    if (next != nullptr) prefetch(*next);
    transfers_.start(program.accesses, next != nullptr ? next->program->prefetched_bytes : 0,
                     buffered_bytes_);
    if (program.padding != -1 && program.padding != worker_.scratch_state) run(plan_.fill_padding);
    worker_.scratch_state = program.padding;

    std::swap(stream_buffers_[0], stream_buffers_[1]);
    buffered_bytes_ = program.passes.back().streamed_bytes;
    region(Region::input) = tile.input;
    region(Region::output) = buffered_bytes_ > 0 ? Arrays{stream_buffers_[0], {}} : tile.output;
    const Ranges results(tile.output.values.data, plan_.element_bytes,
                         program.passes.back().writes);
    if (buffered_bytes_ > 0) StreamWriter::prefetch_shared_lines(results);
    options_.nans_in_scratch |= met_nan_.load(std::memory_order_relaxed);
    bool lacks_codes = run(program);
    // Only the last pass looks for NaN, until it finds one. Later tiles are then likely to have
    // more.
    if (lacks_codes && !options_.match) {
      options_.nans_in_scratch = true;
      met_nan_.store(true, std::memory_order_relaxed);
      lacks_codes = run(program);
    }

    transfers_.finish();
    if (buffered_bytes_ > 0) transfers_.writer.queue(stream_buffers_[0].data, results);
    return lacks_codes;
  }

  void finish() {
    transfers_.finish();
    if (plan_.streams) fence_streams();
  }

 private:
  Arrays& region(Region which) { return regions_[static_cast<size_t>(which)]; }

  void prefetch(const Tile& tile) {
    const Program& program = *tile.program;
    if (program.prefetched_bytes == 0) return;
    const auto add = [&](const Arrays& arrays, const std::vector<Range>& ranges) {
      transfers_.prefetcher.queue({arrays.codes.data, plan_.options.code_bytes, ranges});
      transfers_.prefetcher.queue({arrays.values.data, plan_.element_bytes, ranges});
    };
    if (program.passes.back().streamed_bytes == 0) add(tile.output, program.passes.back().writes);
    for (const Pass& pass : program.passes) add(tile.input, pass.reads);
  }

  bool run(const Program& program) {
    bool lacks_codes = false;
    for (const Pass& pass : program.passes) lacks_codes |= run(pass);
    return lacks_codes;
  }

  bool run(const Pass& pass) {
    const KernelArgs args{region(pass.regions.from), region(pass.regions.to), plan_.taps.data(),
                          options_, &transfers_};
    bool lacks_codes = false;
    for (const Sweep& sweep : pass.sweeps) lacks_codes |= pass.kernel(sweep, args);
    return lacks_codes;
  }

  const TilePlan& plan_;
  Worker& worker_;
  std::atomic<bool>& met_nan_;
  Options options_;
  Transfers transfers_;
  std::array<Arrays, kScratchRegions + 2> regions_{};
  std::array<Array, 2> stream_buffers_{};  // one is filled while the other is written out
  int64_t buffered_bytes_ = 0;
};

}  // namespace

int64_t TilePlan::scratch_bytes() const {
  int64_t bytes = 0;
  for (size_t region = 0; region < kScratchRegions; ++region) bytes += array_bytes(*this, region);
  return (scratch_has_codes ? 2 * bytes : bytes) + 2 * stream_buffer_bytes;
}

void TilePlan::run(const Addresses& addresses, const Executor& executor,
                   const Epilogue& epilogue) const {
  Extents counts{};
  for (size_t dim = 0; dim < kDims; ++dim) counts[dim] = slices[dim].size();
  const int64_t moved = (input_elements + output_elements) * element_bytes;
  const auto computed = static_cast<int64_t>(std::min(accesses * kBytesPerAccess, 1e18));
  const Work work{volume(counts), std::max(moved, computed), scratch_bytes()};

  std::atomic<bool> met_nan = false;
  share(executor, work, [&](Range tiles, Worker& worker) {
    TileRunner runner(*this, worker, met_nan);
    Index index = index_at(tiles.begin, counts);
    Tile next(*this, addresses, index);
    for (int64_t i = tiles.begin; i < tiles.end; ++i) {
      for (size_t dim = kDims; dim-- > 0 && ++index[dim] == counts[dim];) index[dim] = 0;
      const Tile tile = std::exchange(next, Tile(*this, addresses, index));
      const bool lacks_codes = runner.run(tile, i + 1 < work.items ? &next : nullptr);
      if (epilogue) epilogue(tile.box, lacks_codes);
    }
    runner.finish();
  });
}

}  // namespace poolfold::cpu
