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

class TileRunner {
 public:
  TileRunner(const Plan& plan, const Tensors& tensors, Worker& worker)
      : plan_(plan), tensors_(tensors), worker_(worker) {
    std::byte* next = worker.scratch;
    for (size_t region = 0; region < kScratchRegions; ++region) {
      const int64_t bytes = array_bytes(plan, region);
      const auto take = [&] { return Array{std::exchange(next, next + bytes), next}; };
      regions_[region].values = take();
      if (plan.scratch_has_codes) regions_[region].codes = take();
    }
  }

  void run_tile(const Index& index, const Epilogue& epilogue) {
    Piece tile;
    Box box;
    for (size_t dim = 0; dim < kDims; ++dim) {
      const Piece& piece = plan_.pieces[dim][index[dim]];
      tile.src += piece.src;
      tile.dst += piece.dst;
      tile.program += piece.program;
      box[dim] = piece.span;
    }
    region(Region::input) =
        operand(tensors_.input, tensors_.input_codes, tile.src, plan_.input_elements);
    region(Region::output) =
        operand(tensors_.output, tensors_.output_codes, tile.dst, plan_.output_elements);

    const Program& program = plan_.programs[tile.program];
    if (program.padding != -1 && program.padding != worker_.scratch_state) {
      run_pass(plan_.fill_padding);
    }
    worker_.scratch_state = program.padding;
    bool unresolved = false;
    for (const Pass& pass : program.passes) unresolved |= run_pass(pass);
    if (epilogue) epilogue(box, unresolved);
  }

 private:
  Operand& region(Region which) { return regions_[static_cast<size_t>(which)]; }

  Operand operand(const void* values, const void* codes, int64_t first, int64_t elements) const {
    return {array_from(values, first, elements, plan_.element_bytes),
            array_from(codes, first, elements, plan_.options.code_bytes)};
  }

  bool run_pass(const Pass& pass) {
    const Frame frame{region(pass.from), region(pass.to), plan_.taps.data(), plan_.options};
    bool unresolved = false;
    for (const Sweep& sweep : pass.sweeps) unresolved |= pass.kernel(sweep, frame);
    return unresolved;
  }

  const Plan& plan_;
  const Tensors& tensors_;
  Worker& worker_;
  std::array<Operand, kScratchRegions + 2> regions_{};
};

}  // namespace

int64_t Plan::scratch_bytes() const {
  int64_t bytes = 0;
  for (size_t region = 0; region < kScratchRegions; ++region) bytes += array_bytes(*this, region);
  return scratch_has_codes ? 2 * bytes : bytes;
}

void run(const Plan& plan, const Tensors& tensors, const Executor& executor,
         const Epilogue& epilogue) {
  Extents counts{};
  for (size_t dim = 0; dim < kDims; ++dim) counts[dim] = plan.pieces[dim].size();
  const int64_t moved = (plan.input_elements + plan.output_elements) * plan.element_bytes;
  const auto computed = static_cast<int64_t>(std::min(plan.steps * kBytesPerStep, 1e18));
  const Work work{volume(counts), std::max(moved, computed), plan.scratch_bytes()};

  share(executor, work, [&](Range tiles, Worker& worker) {
    TileRunner runner(plan, tensors, worker);
    Index index = index_at(tiles.begin, counts);
    for (int64_t left = tiles.size(); left > 0; --left) {
      runner.run_tile(index, epilogue);
      for (size_t dim = kDims; dim-- > 0 && ++index[dim] == counts[dim];) index[dim] = 0;
    }
  });
}

}  // namespace poolfold::cpu
