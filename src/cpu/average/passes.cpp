// `chains` sums any axis across the lanes, and a width at a stride of up to 4. One call of its
// kernel adds up to eight rows, for all outputs whose terms repeat with a period. In `levels`, long
// windows that overlap share their sums of 8, 64, ... terms. In `windows`, shuffles put each eighth
// term in one vector.
#include "cpu/average/passes.hpp"

#include "cpu/average/average.hpp"
#include "cpu/direct/tiles.hpp"

namespace poolfold::cpu::average {
namespace {

// Such a pass writes evenly spaced rows of sums: it can't leave room for padding, divide or round.
bool writes_rows(const Pass& pass) {
  return pass.method == Method::windows || pass.method == Method::spread ||
         pass.method == Method::untranspose;
}

// `by_chains` counts the loads of that method, for one row.
Pass cheapest_sum(const AxisSum& sum, size_t dim, double by_chains) {
  const int64_t terms = sum.most_terms();
  if (terms <= kRadix || sum.period().outputs > 1) return {Method::chains, dim};
  const auto [per_source, per_output] = level_loads(terms);
  const auto outputs = static_cast<double>(sum.outputs());
  const double copy_loads = dim == kWidth ? 0 : 6;  // to a stage that has the padding
  const double by_levels =
      sum.most_sources(sum.outputs()) * (per_source + copy_loads) + outputs * per_output;
  return by_levels < 1.1 * by_chains ? Pass{Method::levels, dim, true} : Pass{Method::chains, dim};
}

// Across the lanes, chains skip the padding.
Pass across_lanes(const AxisSum& sum, size_t dim) {
  const double terms = std::min(sum.most_terms(), ceil_div(sum.sources(), sum.axis().dilation));
  return cheapest_sum(sum, dim, terms * sum.outputs());
}

bool has_little_padding(const Axis& axis) {
  return axis.span() + axis.before <= 4 * axis.extent + 64;
}

// Chains set each output up anew that has padding among many terms. On few lanes, that takes longer
// than adding the zeros.
Pass with_cheap_edges(Pass pass, const AxisSum& sum, int64_t vectors) {
  constexpr int64_t kMostLoads = 512;  // for one output
  const int64_t terms = sum.most_terms();
  if (terms > kRadix && vectors <= kMostLoads / terms && sum.axis().spacing == Spacing::even)
    pass.reads_padding |= has_little_padding(sum.axis());
  return pass;
}

// For a width whose elements are adjacent. `across` would sum it once the rows are the lanes.
std::vector<Pass> along_lanes(const AxisSum& sum, Pass across, bool adjoint, int64_t lanes,
                              int64_t rows) {
  const Axis& axis = sum.axis();
  const auto [period, shift] = sum.period();
  const bool little_padding = has_little_padding(axis);
  const bool dense = axis.dilation == 1;
  if (axis.spacing == Spacing::even && period == 1 && shift <= kMaxRunStride && little_padding) {
    const double loads =
        static_cast<double>(round_up(sum.outputs(), lanes)) * sum.most_terms() * shift;
    return {{cheapest_sum(sum, kWidth, loads).method, kWidth, true}};
  }
  if (adjoint && dense) {
    const int64_t stride = axis.spacing == Spacing::even ? axis.stride : axis.extent / axis.windows;
    const bool in_long_stretches = axis.windows == 1 || stride >= 2 * lanes;
    if (in_long_stretches) return {{Method::chains}};
    if (sum.most_terms() <= kRadix &&
        (axis.spacing == Spacing::even || axis.windows <= axis.extent) && little_padding) {
      return {{Method::spread, kWidth, true}};
    }
  }
  // Few rows would fill few lanes of a transposition.
  const int64_t shortest = rows >= lanes / 2 ? 64 : axis.spacing == Spacing::even ? 16 : 1;
  if (!adjoint && dense && across.method == Method::chains && axis.kernel >= shortest)
    return {{Method::windows}};
  return {{Method::transpose}, across, {Method::untranspose}};
}

}  // namespace

Passes::Passes(const Descriptor& descriptor, const PlanContext& context)
    : geometry(without_identities(descriptor.geometry)),
      divisor(descriptor.divisor),
      adjoint(descriptor.kind == Kind::average_grad),
      lanes(direct::lanes_of(descriptor, context)),
      sums(axis_sums(geometry.axes, adjoint)),
      source_extents(adjoint ? pooled_extents(geometry) : image_extents(geometry)),
      output_extents(adjoint ? image_extents(geometry) : pooled_extents(geometry)) {
  if (adjoint) list.push_back({});
  for (size_t i = 0; i < 3; ++i) {
    const size_t dim = adjoint ? kWidth - i : kDepth + i;
    if (dim != kWidth && sum_on(dim).axis().is_identity()) continue;
    const Extents windows = pooled_extents(geometry);
    const int64_t lines = volume(windows) / windows[dim];  // that are summed side by side
    Pass across = across_lanes(sum_on(dim), dim);
    if (adjoint) across = with_cheap_edges(across, sum_on(dim), ceil_div(lines, lanes));
    for (const Pass& pass : dim == kWidth && geometry.inner() == 1 && lanes > 1
                                ? along_lanes(sum_on(dim), across, adjoint, lanes, lines)
                                : std::vector{across}) {
      if (pass.reads_padding && (list.empty() || writes_rows(list.back()))) list.push_back({});
      list.push_back(pass);
    }
  }
  if (writes_rows(list.back())) list.push_back({});
  (adjoint ? list.front() : list.back()).divides = true;
}

Tile Passes::tile_of(const Box& outputs) const {
  Tile tile{outputs, outputs, outputs};
  for (size_t dim = kDepth; dim <= kWidth; ++dim) {
    tile.sources[dim] = sum_on(dim).sources_of(outputs[dim]);
    tile.real[dim] = tile.sources[dim].within(source_extents[dim]);
  }
  return tile;
}

Tile Passes::largest_tile(const Extents& outputs) const {
  Tile tile{};
  for (size_t dim = 0; dim < kDims; ++dim) {
    const bool is_summed = dim != kOuter && dim != kInner;
    tile.outputs[dim] = {0, outputs[dim]};
    tile.sources[dim] = {0, is_summed ? sum_on(dim).most_sources(outputs[dim]) : outputs[dim]};
    tile.real[dim] = tile.sources[dim].within(source_extents[dim]);
  }
  return tile;
}

Layout Passes::layout_of(size_t i, const Tile& tile, const Box& source) const {
  const Pass& pass = list[i];
  Box box = source;
  if (pass.method == Method::transpose) {
    box = {Range{0, 1}, {0, 1}, {0, 1}, box[kWidth], {0, round_up(rows_of(box), lanes)}};
  } else if (pass.method == Method::untranspose) {
    box = adjoint ? tile.real : tile.outputs;
    box[kWidth] = source[kWidth];
  } else if (pass.method != Method::copy) {
    box[pass.dim] = tile.outputs[pass.dim];
  }
  Extents extents = extents_of(box);
  const Pass next = i + 1 < list.size() ? list[i + 1] : Pass{};
  if (next.reads_padding) extents[next.dim] = tile.sources[next.dim].size();
  // Each row's real elements start a vector, and a transposition writes whole vectors.
  const bool pads_rows = next.reads_padding && next.dim == kWidth && extents[kInner] == 1;
  const bool aligns_rows =
      next.method == Method::levels && extents[kInner] == 1 && extents[kWidth] > 2 * lanes;
  if (pads_rows || aligns_rows || (pass.method == Method::untranspose && extents[kWidth] > 1)) {
    extents[kWidth] = round_up(extents[kWidth], lanes);
  }
  const Pitches pitches = dense_pitches(extents);
  const int64_t lead = next.reads_padding ? box[next.dim].begin - tile.sources[next.dim].begin : 0;
  return {box, pitches, round_up(lead * pitches[next.dim], lanes), volume(extents) + lanes};
}

}  // namespace poolfold::cpu::average
