#include "cpu/plan/builder.hpp"

#include <algorithm>
#include <utility>

namespace poolfold::cpu {
namespace {

constexpr int64_t kMaxKernel = 1 << 16;
constexpr int64_t kMaxDistance = 1 << 20;
constexpr int64_t kMaxPlanBytes = 16 << 20;
constexpr int64_t kMaxScratchBytes = 32 << 20;

// Innermost first in the destination, with neighbours joined where both sides are contiguous.
std::vector<Loop> loop_nest(const std::vector<const Segment*>& segments) {
  std::vector<Loop> loops;
  for (const Segment* segment : segments) {
    if (segment->loop.count > 1) loops.push_back(segment->loop);
    if (segment->repeat.count > 1) loops.push_back(segment->repeat);
  }
  std::sort(loops.begin(), loops.end(), [](const Loop& a, const Loop& b) { return a.dst < b.dst; });
  std::vector<Loop> joined;
  for (const Loop& loop : loops) {
    Loop* const inner = joined.empty() ? nullptr : &joined.back();
    if (inner != nullptr && loop.src == inner->count * inner->src &&
        loop.dst == inner->count * inner->dst) {
      inner->count *= loop.count;
    } else {
      joined.push_back(loop);
    }
  }
  return joined;
}

// In row-major order.
std::vector<Tap> product_of_taps(const std::vector<const Segment*>& segments) {
  std::vector<Tap> product = {Tap{}};
  for (const Segment* segment : segments) {
    std::vector<Tap> next;
    for (const Tap& outer : product) {
      for (const Tap& tap : segment->taps) {
        next.push_back({outer.offset + tap.offset, outer.code + tap.code});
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

double steps_of(const Program& program, int64_t lanes) {
  constexpr double kStepsPerSweep = 16;
  double steps = 0;
  for (const Pass& pass : program.passes) {
    for (const Sweep& sweep : pass.sweeps) {
      double vectors = ceil_div(sweep.run.count, lanes);
      for (const Loop& loop : sweep.loops) vectors *= loop.count;
      steps += kStepsPerSweep + vectors * (sweep.tap_count + 1);
    }
  }
  return steps;
}

}  // namespace

PlanBuilder::PlanBuilder(const Geometry& geometry, Isa isa, Plan plan)
    : plan_(std::move(plan)), lanes_(lane_count(isa, plan_.lane_bytes)) {
  if (geometry.pixels() == 0 || geometry.windows() == 0) throw Declined{};
  for (const Axis& axis : geometry.axes) {
    if (axis.kernel > kMaxKernel) throw Declined{};
    if (std::max({axis.stride, axis.span(), axis.before}) > kMaxDistance) throw Declined{};
    if (axis.windows > (axis.extent + 2 * kMaxDistance) / axis.stride + 1) throw Declined{};
  }
  const int64_t elements = std::max(plan_.input_elements, plan_.output_elements);
  if (elements > kInt64Max / (16 * kMaxDistance)) throw Declined{};
}

void PlanBuilder::reserve(Region region, Checked elements) {
  if (elements.value_or(kInt64Max) > kMaxScratchBytes / plan_.lane_bytes) throw Declined{};
  int64_t& reserved = plan_.scratch_elements[static_cast<size_t>(region)];
  reserved = std::max(reserved, *elements);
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

void PlanBuilder::add_sweeps(Pass& pass, const std::vector<const Segment*>& segments,
                             Loop lane_steps) {
  Sweep sweep;
  Checked tap_bytes = sizeof(Tap);
  for (const Segment* segment : segments) {
    if (segment->loop.count == 0) return;
    sweep.src += segment->src;
    sweep.dst += segment->dst;
    tap_bytes = checked_mul(tap_bytes, std::max<size_t>(segment->taps.size(), 1));
  }
  if (tap_bytes.value_or(kInt64Max) > kMaxPlanBytes) throw Declined{};
  const std::vector<Tap> taps = product_of_taps(segments);
  sweep.first_tap = add_taps(taps);
  sweep.tap_count = taps.size();

  std::vector<Loop> loops = loop_nest(segments);
  const auto along_lanes = std::find_if(loops.begin(), loops.end(), [&](const Loop& loop) {
    return loop.src == lane_steps.src && loop.dst == lane_steps.dst;
  });
  sweep.run = along_lanes == loops.end() ? lane_steps : *along_lanes;
  if (along_lanes != loops.end()) loops.erase(along_lanes);
  const size_t held = std::min(loops.size(), sweep.loops.size());
  std::copy_n(loops.begin(), held, sweep.loops.begin());

  // Loops beyond those that a sweep holds are written out.
  const std::vector<Loop> rest(loops.rbegin(), loops.rend() - held);
  std::vector<int64_t> counts(rest.size());
  std::transform(rest.begin(), rest.end(), counts.begin(), [](Loop loop) { return loop.count; });
  for_each_choice(counts, [&](const std::vector<int64_t>& index) {
    spend(sizeof(Sweep));
    Sweep& copy = pass.sweeps.emplace_back(sweep);
    for (size_t i = 0; i < rest.size(); ++i) {
      copy.src += index[i] * rest[i].src;
      copy.dst += index[i] * rest[i].dst;
    }
  });
}

Pass PlanBuilder::pass(Kernel kernel, Region from, Region to, const std::vector<Filter>& filters,
                       Loop lane_steps) {
  Pass pass{kernel, from, to, {}};
  std::vector<int64_t> counts(filters.size());
  for (size_t i = 0; i < filters.size(); ++i) counts[i] = filters[i].size();
  std::vector<const Segment*> segments(filters.size());
  for_each_choice(counts, [&](const std::vector<int64_t>& index) {
    for (size_t i = 0; i < filters.size(); ++i) segments[i] = &filters[i][index[i]];
    add_sweeps(pass, segments, lane_steps);
  });
  return pass;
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
    plan_.steps += tiles * steps_of(program, lanes_);
  });
  const int64_t padded = plan_.scratch_elements[static_cast<size_t>(Region::padded)];
  if (padded > 0) {
    const Filter everywhere = {Segment{0, 0, {padded, 1, 1}, {}}};
    plan_.fill_padding = pass(fill, Region::padded, Region::padded, {everywhere});
  }
  return std::move(plan_);
}

}  // namespace poolfold::cpu
