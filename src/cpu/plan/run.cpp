// Runs a plan's tiles on the executor's threads.
#include <algorithm>
#include <utility>

#include "cpu/plan/plan.hpp"
#include "cpu/runtime/parallel.hpp"

namespace poolfold::cpu {
namespace {

// The bytes that memory delivers in the time of one vector step.
constexpr double kBytesPerStep = 6;

int64_t array_bytes(const Plan& plan, size_t region) {
  if (plan.scratch_elements[region] == 0) return 0;
  return round_up(plan.scratch_elements[region] * plan.lane_bytes + kScratchSlack, kCacheLine);
}

// One tensor of the caller's, from an element on.
Array array_from(const void* tensor, int64_t first, int64_t elements, int64_t element_bytes) {
  if (tensor == nullptr) return {};
  auto* const data = static_cast<std::byte*>(const_cast<void*>(tensor));
  return {data + first * element_bytes, data + elements * element_bytes};
}

struct Tile {
  Box box;
  const Program* program;
  Operand input, output;

  Tile(const Plan& plan, const Tensors& tensors, const Index& index) {
    Piece sum;
    for (size_t dim = 0; dim < kDims; ++dim) {
      const Piece& piece = plan.pieces[dim][index[dim]];
      box[dim] = piece.span;
      sum.src += piece.src;
      sum.dst += piece.dst;
      sum.program += piece.program;
    }
    const auto operand = [&](const void* values, const void* codes, int64_t first, int64_t count) {
      return Operand{array_from(values, first, count, plan.element_bytes),
                     array_from(codes, first, count, plan.options.code_bytes)};
    };
    program = &plan.programs[sum.program];
    input = operand(tensors.input, tensors.input_codes, sum.src, plan.input_elements);
    output = operand(tensors.output, tensors.output_codes, sum.dst, plan.output_elements);
  }
};

class TileRunner {
 public:
  TileRunner(const Plan& plan, Worker& worker)
      : plan_(plan), worker_(worker), courier_(plan.streamer) {
    std::byte* next = worker.scratch;
    const auto take = [&](int64_t bytes) { return Array{std::exchange(next, next + bytes), next}; };
    for (size_t region = 0; region < kScratchRegions; ++region) {
      regions_[region].values = take(array_bytes(plan, region));
      if (plan.scratch_has_codes) regions_[region].codes = take(array_bytes(plan, region));
    }
    for (Array& outbox : outboxes_) outbox = take(plan.outbox_bytes);
  }

  // Returns whether a kernel asked for a closer look.
  bool run(const Tile& tile, const Tile* next) {
    const Program& program = *tile.program;
    if (next != nullptr) prefetch(*next);
    courier_.start(program.steps, next != nullptr ? next->program->prefetched_bytes : 0,
                   undelivered_);
    if (program.padding != -1 && program.padding != worker_.scratch_state) run(plan_.fill_padding);
    worker_.scratch_state = program.padding;

    std::swap(outboxes_[0], outboxes_[1]);
    region(Region::input) = tile.input;
    region(Region::output) =
        program.passes.back().streamed_bytes > 0 ? Operand{outboxes_[0], {}} : tile.output;
    const Ranges results(tile.output.values.data, plan_.element_bytes,
                         program.passes.back().writes);
    if (program.passes.back().streamed_bytes > 0) Courier::prefetch_ends(results);
    bool unresolved = false;
    for (const Pass& pass : program.passes) unresolved |= run(pass);

    courier_.finish();
    undelivered_ = program.passes.back().streamed_bytes;
    if (undelivered_ > 0) courier_.deliver(outboxes_[0].data, results);
    return unresolved;
  }

  void finish() {
    courier_.finish();
    if (plan_.streams) fence_streams();
  }

 private:
  Operand& region(Region which) { return regions_[static_cast<size_t>(which)]; }

  void prefetch(const Tile& tile) {
    const Program& program = *tile.program;
    if (program.prefetched_bytes == 0) return;
    const auto add = [&](const Operand& operand, const std::vector<Range>& ranges) {
      courier_.prefetch({operand.codes.data, plan_.options.code_bytes, ranges});
      courier_.prefetch({operand.values.data, plan_.element_bytes, ranges});
    };
    if (program.passes.back().streamed_bytes == 0) add(tile.output, program.passes.back().writes);
    for (const Pass& pass : program.passes) add(tile.input, pass.reads);
  }

  bool run(const Pass& pass) {
    const Frame frame{region(pass.from), region(pass.to), plan_.taps.data(), plan_.options,
                      &courier_};
    bool unresolved = false;
    for (const Sweep& sweep : pass.sweeps) unresolved |= pass.kernel(sweep, frame);
    return unresolved;
  }

  const Plan& plan_;
  Worker& worker_;
  Courier courier_;
  std::array<Operand, kScratchRegions + 2> regions_{};
  std::array<Array, 2> outboxes_{};  // one is filled while the other is delivered
  int64_t undelivered_ = 0;
};

}  // namespace

int64_t Plan::scratch_bytes() const {
  int64_t bytes = 0;
  for (size_t region = 0; region < kScratchRegions; ++region) bytes += array_bytes(*this, region);
  return (scratch_has_codes ? 2 * bytes : bytes) + 2 * outbox_bytes;
}

void run(const Plan& plan, const Tensors& tensors, const Executor& executor,
         const Epilogue& epilogue) {
  Extents counts{};
  for (size_t dim = 0; dim < kDims; ++dim) counts[dim] = plan.pieces[dim].size();
  const int64_t moved = (plan.input_elements + plan.output_elements) * plan.element_bytes;
  const auto computed = static_cast<int64_t>(std::min(plan.steps * kBytesPerStep, 1e18));
  const Work work{volume(counts), std::max(moved, computed), plan.scratch_bytes()};

  share(executor, work, [&](Range tiles, Worker& worker) {
    TileRunner runner(plan, worker);
    Index index = index_at(tiles.begin, counts);
    Tile next(plan, tensors, index);
    for (int64_t i = tiles.begin; i < tiles.end; ++i) {
      for (size_t dim = kDims; dim-- > 0 && ++index[dim] == counts[dim];) index[dim] = 0;
      const Tile tile = std::exchange(next, Tile(plan, tensors, index));
      const bool unresolved = runner.run(tile, i + 1 < work.items ? &next : nullptr);
      if (epilogue) epilogue(tile.box, unresolved);
    }
    runner.finish();
  });
}

}  // namespace poolfold::cpu
