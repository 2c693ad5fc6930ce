#include "cpu/plan/builder.hpp"

#include <algorithm>
#include <utility>

namespace poolfold::cpu {
namespace {

constexpr int64_t kMaxDistance = 1 << 20;
constexpr int64_t kMaxPlanBytes = 16 << 20;
constexpr int64_t kMaxOutboxBytes = 1 << 20;
constexpr int64_t kShortestStream = 4 * kCacheLine;
constexpr int64_t kShortestDirectStream = 2 * kCacheLine;
constexpr int64_t kStepsPerSweep = 32;
constexpr int64_t kMaxScratchBytes = 32 << 20;

// In row-major order.
std::vector<Tap> product_of_taps(const std::vector<const Segment*>& segments) {
  std::vector<Tap> product = {Tap{}};
  for (const Segment* segment : segments) {
    std::vector<Tap> next;
    for (const Tap& outer : product) {
      for (const Tap& tap : segment->taps) {
        next.push_back({outer.offset + tap.offset, outer.code + tap.code, outer.part + tap.part});
      }
    }
    product = std::move(next);
  }
  return product;
}

// Calls `f(index)` for each index below the counts, the last moving fastest.
template <class F>
void for_each_choice(const std::vector<int64_t>& counts, F f) {
  if (std::count(counts.begin(), counts.end(), 0) > 0) return;
  std::vector<int64_t> index(counts.size());
  for (size_t dim = 0; dim != SIZE_MAX;) {
    f(index);
    for (dim = counts.size(); dim-- > 0 && ++index[dim] == counts[dim];) index[dim] = 0;
  }
}

}  // namespace

PlanBuilder::PlanBuilder(const Geometry& geometry, Machine machine, Plan plan)
    : plan_(std::move(plan)),
      residence_(machine.residence),
      tiles_are_aligned_(machine.aligned),
      lanes_(lane_count(machine.isa, plan_.lane_bytes)) {
  plan_.streamer = line_streamer(machine.isa);
  if (geometry.pixels() == 0 || geometry.windows() == 0) throw Declined{};
  for (const Axis& axis : geometry.axes) {
    if (std::max({axis.stride, axis.span(), axis.before}) > kMaxDistance) throw Declined{};
    if (axis.windows > (axis.extent + 2 * kMaxDistance) / axis.stride + 1) throw Declined{};
  }
  const int64_t elements = std::max(plan_.input_elements, plan_.output_elements);
  if (elements > kInt64Max / (16 * kMaxDistance)) throw Declined{};
}

void PlanBuilder::reserve(Region region, Checked elements) {
  if (elements.value_or(kInt64Max) > kMaxScratchBytes / plan_.lane_bytes) throw Declined{};
  int64_t& reserved = plan_.scratch_elements[static_cast<size_t>(region)];
  reserved = std::max({reserved, *elements, int64_t{1}});  // an empty region needs an address too
}

void PlanBuilder::spend(Checked bytes) {
  if (bytes.value_or(kInt64Max) > kMaxPlanBytes - plan_.own_bytes) throw Declined{};
  plan_.own_bytes += *bytes;
}

size_t PlanBuilder::add_taps(const std::vector<Tap>& taps) {
  spend(taps.size() * sizeof(Tap));
  plan_.taps.insert(plan_.taps.end(), taps.begin(), taps.end());
  return plan_.taps.size() - taps.size();
}

Nest PlanBuilder::nest(const std::vector<const Segment*>& segments, Run run) {
  Checked tap_bytes = sizeof(Tap);
  std::vector<Loop> loops;
  for (const Segment* segment : segments) {
    loops.insert(loops.end(), {segment->loop, segment->repeat});
    tap_bytes = checked_mul(tap_bytes, std::max<size_t>(segment->taps.size(), 1));
  }
  if (tap_bytes.value_or(kInt64Max) > kMaxPlanBytes) throw Declined{};
  const std::vector<Tap> taps = product_of_taps(segments);
  Nest nest = nest_of(std::move(loops), taps, run, lanes_);
  nest.first_tap = add_taps(taps);
  nest.tap_count = taps.size();
  for (const Segment* segment : segments) {
    nest.src += segment->src;
    nest.dst += segment->dst;
  }
  return nest;
}

// Levels beyond those that a sweep holds are written out.
void PlanBuilder::add_sweeps(Pass& pass, const Nest& nest, int64_t lanes) {
  const Sweep first = sweep_of(nest, lanes);
  const std::vector<Loop> rest(nest.levels.rbegin(),
                               nest.levels.rend() - std::min(nest.levels.size(), kLevels));
  std::vector<int64_t> counts(rest.size());
  std::transform(rest.begin(), rest.end(), counts.begin(), [](Loop loop) { return loop.count; });
  for_each_choice(counts, [&](const std::vector<int64_t>& index) {
    spend(sizeof(Sweep));
    Sweep& sweep = pass.sweeps.emplace_back(first);
    for (size_t i = 0; i < rest.size(); ++i) {
      sweep.src += index[i] * rest[i].src;
      sweep.dst += index[i] * rest[i].dst;
    }
  });
}

Pass PlanBuilder::pass(Kernel kernel, Region from, Region to, const std::vector<Filter>& filters,
                       Run run) {
  std::vector<int64_t> counts(filters.size());
  for (size_t i = 0; i < filters.size(); ++i) counts[i] = filters[i].size();
  std::vector<const Segment*> segments(filters.size());
  std::vector<Nest> nests;
  for_each_choice(counts, [&](const std::vector<int64_t>& index) {
    for (size_t i = 0; i < filters.size(); ++i) {
      segments[i] = &filters[i][index[i]];
      if (segments[i]->loop.count == 0) return;
    }
    if (nests.size() > kMaxPlanBytes / sizeof(Sweep)) throw Declined{};
    nests.push_back(nest(segments, run));
    if (run.weaves) nests.back().blocked.reset();
  });

  Pass pass{kernel, from, to, {}};
  if (from == Region::input) pass.reads = footprint(filters, Side::source, run);
  if (to == Region::output) {
    pass.writes = footprint(filters, Side::destination, run);
    stream(pass, nests, run);
    // A lone pass waits for nothing but memory. Elsewhere the extra ranges cost what they gain.
    if (from == Region::input)
      pass.reads = braided(pass.reads, 8 * kCacheLine / plan_.element_bytes);
  }
  for (const Nest& each : nests) add_sweeps(pass, each, lanes_);
  return pass;
}

std::vector<Range> PlanBuilder::footprint(const std::vector<Filter>& filters, Side side, Run run) {
  if (residence_ == Residence::core) return {};
  const int64_t gap = side == Side::source ? kCacheLine / plan_.element_bytes : 0;
  std::vector<Range> ranges = cpu::footprint(filters, side, run, gap);
  spend(ranges.size() * sizeof(Range));
  return ranges;
}

bool PlanBuilder::writes_whole_lines(const Nest& nest) const {
  const auto whole = [&](int64_t count) { return count * plan_.element_bytes % kCacheLine == 0; };
  const int64_t run = nest.levels[0].count * nest.levels[0].dst;
  return tiles_are_aligned_ && whole(nest.dst) && whole(run) &&
         run * plan_.element_bytes >= kShortestDirectStream &&
         std::all_of(nest.levels.begin() + 1, nest.levels.end(),
                     [&](Loop loop) { return whole(loop.dst); });
}

// Whole lines go straight from the kernel, and others through an outbox. Not results with codes,
// which an epilogue reads, nor those that are a small part of the traffic.
void PlanBuilder::stream(Pass& pass, std::vector<Nest>& nests, Run run) {
  if (residence_ != Residence::memory || plan_.output_has_codes) return;
  if (plan_.output_elements < plan_.input_elements / 5) return;
  const auto whole_lines = [&](const Nest& nest) { return writes_whole_lines(nest); };
  if (!run.weaves && std::all_of(nests.begin(), nests.end(), whole_lines)) {
    for (Nest& nest : nests) nest.streams = plan_.streams = true;
    return pass.writes.clear();
  }
  int64_t bytes = 0;
  for (const Range& range : pass.writes) bytes += range.size() * plan_.element_bytes;
  const bool long_ranges = bytes >= kShortestStream * static_cast<int64_t>(pass.writes.size());
  if (bytes == 0 || !long_ranges || bytes > kMaxOutboxBytes) return;
  if (!pack_destination(nests, pass.writes)) return;
  plan_.streams = true;
  pass.streamed_bytes = bytes;
  plan_.outbox_bytes = std::max(plan_.outbox_bytes, round_up(bytes, kCacheLine));
}

void PlanBuilder::measure(Program& program) const {
  const int64_t bytes = plan_.element_bytes;
  const int64_t with_codes = bytes + plan_.options.code_bytes;
  for (const Pass& pass : program.passes) {
    for (const Sweep& sweep : pass.sweeps) {
      int64_t steps = sweep.steps;
      for (const Walk& walk : sweep.walks) steps *= walk.moves + 1;
      program.steps += steps;
    }
    for (const Range& range : pass.reads) {
      program.prefetched_bytes +=
          range.size() * (plan_.output_has_codes ? bytes : with_codes) + kCacheLine;
    }
    if (pass.streamed_bytes > 0) continue;
    for (const Range& range : pass.writes) {
      program.prefetched_bytes +=
          range.size() * (plan_.output_has_codes ? with_codes : bytes) + kCacheLine;
    }
  }
}

Plan PlanBuilder::finish(Cuts cuts, Kernel fill,
                         const std::function<Program(const Parts&)>& build) {
  std::vector<int64_t> kinds(kDims);
  std::array<std::vector<double>, kDims> uses;
  for (int64_t dim = kDims - 1, programs = 1; dim >= 0; programs *= kinds[dim--]) {
    kinds[dim] = cuts[dim].kinds.size();
    spend(checked_mul(checked_mul(programs, kinds[dim]), sizeof(Program)));
    spend(cuts[dim].pieces.size() * sizeof(Piece));
    uses[dim].resize(kinds[dim]);
    for (Piece& piece : cuts[dim].pieces) {
      tiles_are_aligned_ &= piece.dst * plan_.element_bytes % kCacheLine == 0;
      ++uses[dim][piece.program];
      piece.program *= programs;
    }
    plan_.pieces[dim] = std::move(cuts[dim].pieces);
  }
  for_each_choice(kinds, [&](const std::vector<int64_t>& kind) {
    Parts parts;
    double tiles = 1;
    for (size_t dim = 0; dim < kDims; ++dim) {
      parts[dim] = cuts[dim].kinds[kind[dim]];
      tiles *= uses[dim][kind[dim]];
    }
    Program& program = plan_.programs.emplace_back(build(parts));
    if (program.padding != -1) program.padding = kind[kWidth];
    measure(program);
    plan_.steps += tiles * program.steps;
    for (const Pass& pass : program.passes)
      plan_.steps += tiles * kStepsPerSweep * pass.sweeps.size();
  });
  const int64_t padded = plan_.scratch_elements[static_cast<size_t>(Region::padded)];
  if (padded > 0) {
    const Filter everywhere = {Segment{0, 0, {padded, 1, 1}, {}}};
    plan_.fill_padding = pass(fill, Region::padded, Region::padded, {everywhere});
  }
  return std::move(plan_);
}

}  // namespace poolfold::cpu
