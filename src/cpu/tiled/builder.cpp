#include "cpu/tiled/builder.hpp"

#include <algorithm>
#include <utility>

namespace poolfold::cpu {
namespace {

constexpr int64_t kMaxPlanBytes = 16 << 20;
constexpr int64_t kMaxStreamBufferBytes = 1 << 20;
constexpr int64_t kShortestStream = 4 * kCacheLine;
constexpr int64_t kShortestDirectStream = 2 * kCacheLine;
constexpr int64_t kAccessesPerSweep = 32;
constexpr int64_t kMaxScratchBytes = 32 << 20;

// One tap for each choice of a tap from every segment, in row-major order.
std::vector<Tap> product_of_taps(const std::vector<const Segment*>& segments) {
  std::vector<Tap> product = {Tap{}};
  for (const Segment* segment : segments) {
    std::vector<Tap> next;
    for (const Tap& outer : product) {
      for (const Tap& tap : segment->taps) {
        next.push_back({outer.offset + tap.offset, outer.code + tap.code, outer.dst + tap.dst,
                        outer.scan + tap.scan});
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

// A plan with its sizes and options, and nothing to run.
TilePlan blank_plan(const Descriptor& descriptor, Isa isa) {
  const Kind kind = descriptor.kind;
  const Geometry& geometry = descriptor.geometry;
  const bool from_image = kind == Kind::pool || kind == Kind::unfold;
  const bool has_codes = descriptor.codes != Codes::none || kind == Kind::pool_grad_from_argmax;
  TilePlan plan;
  plan.options.code_bytes = has_codes ? size_of(descriptor.output_dtype(1)) : 0;
  plan.options.key_flips = key_flips(descriptor.reduction, descriptor.dtype);
  plan.options.match = descriptor.codes == Codes::match;
  plan.options.mean = descriptor.reduction == Reduction::mean;
  plan.element_bytes = size_of(descriptor.dtype);
  plan.lane_bytes =
      from_image && !has_codes ? plan.element_bytes : number_lane_bytes(descriptor.dtype);
  plan.scratch_has_codes = has_codes;
  plan.output_has_codes = has_codes && from_image;
  plan.input_elements = volume(image_extents(geometry));
  plan.output_elements =
      volume(pooled_extents(geometry)) * (descriptor.is_pooling() ? 1 : geometry.taps());
  if (!from_image) std::swap(plan.input_elements, plan.output_elements);
  plan.streamer = line_streamer(isa);
  return plan;
}

}  // namespace

PlanBuilder::PlanBuilder(const Descriptor& descriptor, const PlanContext& context)
    : plan_(blank_plan(descriptor, context.isa)),
      residence_(context.residence),
      may_stream_(context.streams),
      prefetches_(context.prefetches),
      tiles_are_aligned_(context.streams_aligned),
      lanes_(lane_count(context.isa, plan_.lane_bytes)) {
  if (const auto declined = check_vector_geometry(descriptor)) throw Declined(*declined);
}

void PlanBuilder::reserve(Region region, Checked elements) {
  if (elements.value_or(kInt64Max) > kMaxScratchBytes / plan_.lane_bytes)
    throw Declined{"a tile needs too much scratch"};
  int64_t& reserved = plan_.scratch_elements[static_cast<size_t>(region)];
  reserved = std::max({reserved, *elements, int64_t{1}});  // an empty region needs an address too
}

void PlanBuilder::count_table_bytes(Checked bytes) {
  if (bytes.value_or(kInt64Max) > kMaxPlanBytes - plan_.own_bytes)
    throw Declined{"the plan is too large"};
  plan_.own_bytes += *bytes;
}

size_t PlanBuilder::add_taps(const std::vector<Tap>& taps) {
  count_table_bytes(taps.size() * sizeof(Tap));
  plan_.taps.insert(plan_.taps.end(), taps.begin(), taps.end());
  return plan_.taps.size() - taps.size();
}

Nest PlanBuilder::nest(const std::vector<const Segment*>& segments, LaneStrides strides) {
  Checked tap_bytes = sizeof(Tap);
  std::vector<Loop> loops;
  for (const Segment* segment : segments) {
    loops.insert(loops.end(), {segment->loop, segment->repeat});
    tap_bytes = checked_mul(tap_bytes, std::max<size_t>(segment->taps.size(), 1));
  }
  if (tap_bytes.value_or(kInt64Max) > kMaxPlanBytes) throw Declined{"a sweep has too many taps"};
  const std::vector<Tap> taps = product_of_taps(segments);
  Nest nest = nest_of(std::move(loops), taps, strides, lanes_);
  nest.first_tap = add_taps(taps);
  nest.tap_count = taps.size();
  for (const Segment* segment : segments) {
    nest.src += segment->src;
    nest.dst += segment->dst;
  }
  return nest;
}

// A nest's levels beyond the `kLevels` of one sweep become further sweeps.
void PlanBuilder::add_sweeps(Pass& pass, const Nest& nest, int64_t lanes) {
  const Sweep first = sweep_of(nest, lanes);
  const std::vector<Loop> rest(nest.levels.rbegin(),
                               nest.levels.rend() - std::min(nest.levels.size(), kLevels));
  std::vector<int64_t> counts(rest.size());
  std::transform(rest.begin(), rest.end(), counts.begin(), [](Loop loop) { return loop.count; });
  for_each_choice(counts, [&](const std::vector<int64_t>& index) {
    count_table_bytes(sizeof(Sweep));
    Sweep& sweep = pass.sweeps.emplace_back(first);
    for (size_t i = 0; i < rest.size(); ++i) {
      sweep.src += index[i] * rest[i].src;
      sweep.dst += index[i] * rest[i].dst;
    }
  });
}

Pass PlanBuilder::pass(Kernel kernel, Regions regions, const std::vector<Stencil>& stencils,
                       LaneStrides strides) {
  std::vector<int64_t> counts(stencils.size());
  for (size_t i = 0; i < stencils.size(); ++i) counts[i] = stencils[i].size();
  std::vector<const Segment*> segments(stencils.size());
  std::vector<Nest> nests;
  for_each_choice(counts, [&](const std::vector<int64_t>& index) {
    for (size_t i = 0; i < stencils.size(); ++i) {
      segments[i] = &stencils[i][index[i]];
      if (segments[i]->loop.count == 0) return;
    }
    if (nests.size() > kMaxPlanBytes / sizeof(Sweep)) throw Declined{"a pass has too many sweeps"};
    nests.push_back(nest(segments, strides));
    if (strides.interleaves) nests.back().blocked.reset();
  });

  Pass pass{kernel, regions, {}};
  if (regions.reads_input()) pass.reads = footprint(stencils, Side::source, strides);
  if (regions.writes_output()) {
    pass.writes = footprint(stencils, Side::destination, strides);
    stream(pass, nests, strides);
    if (!prefetches_ && pass.streamed_bytes == 0) pass.writes.clear();
    // A lone pass waits for nothing but memory. With more passes, the extra ranges cost
    // as much as they gain.
    if (regions.reads_input())
      pass.reads = round_robin(pass.reads, 8 * kCacheLine / plan_.element_bytes);
  }
  for (const Nest& each : nests) add_sweeps(pass, each, lanes_);
  return pass;
}

std::vector<Range> PlanBuilder::footprint(const std::vector<Stencil>& stencils, Side side,
                                          LaneStrides strides) {
  if (residence_ == Residence::core || (side == Side::source && !prefetches_)) return {};
  const int64_t gap = side == Side::source ? kCacheLine / plan_.element_bytes : 0;
  std::vector<Range> ranges = cpu::footprint(stencils, side, strides, gap);
  count_table_bytes(ranges.size() * sizeof(Range));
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

// Whole lines go past the caches straight from the kernel, and other results through a stream
// buffer. Results stay cached if an epilogue reads them, or if they are a small part of the
// traffic.
void PlanBuilder::stream(Pass& pass, std::vector<Nest>& nests, LaneStrides strides) {
  if (!may_stream_ || plan_.output_has_codes) return;
  if (plan_.output_elements < plan_.input_elements / 5) return;
  const auto whole_lines = [&](const Nest& nest) { return writes_whole_lines(nest); };
  if (!strides.interleaves && std::all_of(nests.begin(), nests.end(), whole_lines)) {
    for (Nest& nest : nests) nest.streams = plan_.streams = true;
    return pass.writes.clear();
  }
  int64_t bytes = 0;
  for (const Range& range : pass.writes) bytes += range.size() * plan_.element_bytes;
  const bool long_ranges = bytes >= kShortestStream * static_cast<int64_t>(pass.writes.size());
  if (bytes == 0 || !long_ranges || bytes > kMaxStreamBufferBytes) return;
  if (!pack_destination(nests, pass.writes)) return;
  plan_.streams = true;
  pass.streamed_bytes = bytes;
  plan_.stream_buffer_bytes = std::max(plan_.stream_buffer_bytes, round_up(bytes, kCacheLine));
}

void PlanBuilder::measure(Program& program) const {
  const int64_t bytes = plan_.element_bytes;
  const int64_t with_codes = bytes + plan_.options.code_bytes;
  for (const Pass& pass : program.passes) {
    for (const Sweep& sweep : pass.sweeps) {
      int64_t accesses = sweep.accesses;
      for (const BlockLoop& loop : sweep.loops) accesses *= loop.moves + 1;
      program.accesses += accesses;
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

TilePlan PlanBuilder::finish(Slicings slicings, Kernel fill,
                             const std::function<Program(const TileAxes&)>& build) {
  std::vector<int64_t> variants(kDims);
  std::array<std::vector<double>, kDims> uses;
  for (int64_t dim = kDims - 1, programs = 1; dim >= 0; programs *= variants[dim--]) {
    variants[dim] = slicings[dim].variants.size();
    count_table_bytes(checked_mul(checked_mul(programs, variants[dim]), sizeof(Program)));
    count_table_bytes(slicings[dim].slices.size() * sizeof(Slice));
    uses[dim].resize(variants[dim]);
    for (Slice& slice : slicings[dim].slices) {
      tiles_are_aligned_ &= slice.dst * plan_.element_bytes % kCacheLine == 0;
      ++uses[dim][slice.variant];
      slice.program = slice.variant * programs;
    }
    plan_.slices[dim] = std::move(slicings[dim].slices);
  }
  for_each_choice(variants, [&](const std::vector<int64_t>& variant) {
    TileAxes tile;
    double tiles = 1;
    for (size_t dim = 0; dim < kDims; ++dim) {
      tile[dim] = slicings[dim].variants[variant[dim]];
      tiles *= uses[dim][variant[dim]];
    }
    Program& program = plan_.programs.emplace_back(build(tile));
    program.padding = program.pads_rows ? variant[kWidth] : -1;
    measure(program);
    plan_.accesses += tiles * program.accesses;
    for (const Pass& pass : program.passes)
      plan_.accesses += tiles * kAccessesPerSweep * pass.sweeps.size();
  });
  const int64_t padded = plan_.scratch_elements[static_cast<size_t>(Region::padded)];
  if (padded > 0) {
    const Stencil everywhere = {Segment{0, 0, {padded, 1, 1}, {}}};
    plan_.fill_padding = pass(fill, {Region::padded, Region::padded}, {everywhere});
  }
  return std::move(plan_);
}

}  // namespace poolfold::cpu
