#include "cpu/average/tile_runner.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "cpu/direct/windows.hpp"

namespace poolfold::cpu::average {
namespace {

// A thread's runner starts its scratch, so that its tables last from one chunk of tiles to the
// next.
constexpr int64_t kRunnerBytes = 2048;

// Whether the key differs from the one that a table in scratch was made for, which it becomes.
template <class Key>
bool changes(std::optional<Key>& known, const Key& key) {
  return std::exchange(known, key) != key;
}

// `Sum` is float or double.
template <class Sum>
class TileRunner {
 public:
  TileRunner(const Job& job, const Pointers& tensors, std::byte* scratch)
      : job_(job),
        passes_(job.passes),
        input_(whole(tensors[0], passes_.source_extents)),
        output_(whole(tensors[1], passes_.output_extents)),
        scratch_(scratch) {}

  void run(const Box& outputs) {
    const Tile tile = passes_.tile_of(outputs);
    if (volume(extents_of(tile.real)) == 0) {
      const Range width = outputs[kWidth];
      return clear_padding(job_.kernels, part_of(output_, outputs), kWidth, {width.end, width.end});
    }
    Stage src = part_of(input_, tile.real);
    for (size_t i = 0; i < passes_.list.size(); ++i) {
      const Pass& pass = passes_.list[i];
      const Stage dst =
          i + 1 == passes_.list.size() ? part_of(output_, outputs) : stage(i, tile, src);
      if (pass.reads_padding) src = padded(i, src, tile.sources[pass.dim]);
      run(pass.method,
          {job_.kernels, pass.dim, src, dst, pass.divides ? divisors_of(dst.box) : DivisorTable{},
           block(job_.scratch.spare)});
      src = dst;
    }
  }

 private:
  using Int = std::conditional_t<sizeof(Sum) == 4, std::int32_t, int64_t>;
  using Pair = std::pair<int64_t, int64_t>;

  Stage whole(void* tensor, const Extents& extents) const {
    auto* const data = static_cast<std::byte*>(tensor);
    const std::byte* const end = data + volume(extents) * job_.element_bytes;
    return {{data, end, job_.element_bytes, true}, {}, dense_pitches(extents)};
  }

  static Stage part_of(const Stage& tensor, const Box& box) {
    return {tensor.corner + offset_of(corner_of(box), tensor.pitches), box, tensor.pitches};
  }

  Place block(int64_t offset) const {
    return {scratch_ + offset, scratch_ + job_.scratch.bytes, sizeof(Sum), false};
  }

  template <class T>
  T* table(int64_t offset) const {
    return reinterpret_cast<T*>(scratch_ + offset);
  }

  Stage stage(size_t i, const Tile& tile, const Stage& src) const {
    const Layout layout = passes_.layout_of(i, tile, src.box);
    return {block(job_.scratch.stages[i]) + layout.corner, layout.box, layout.pitches};
  }

  // The zeros last from tile to tile, unless a pass writes over them.
  Stage padded(size_t i, const Stage& src, Range sources) {
    const Pass& pass = passes_.list[i];
    const Range real = src.box[pass.dim];
    const Stage all = src.with(pass.dim, sources);
    const Pair pads{real.begin - sources.begin, sources.end - real.end};
    if (changes(cleared_[i], {extents_of(src.box), pads}) || pass.method == Method::levels) {
      clear_padding(job_.kernels, all, pass.dim, real);
    }
    return all;
  }

  DivisorTable divisors_of(const Box& windows) {
    const Axes& axes = passes_.geometry.axes;
    Extents counts = {1, 1, 1, 1, 1};
    const Sum* factors[3];
    bool changed = false;
    for (size_t i = 0; i < 3; ++i) {
      const Range range = is_constant(passes_.divisor, axes, i) ? Range{0, 1} : windows[kDepth + i];
      Sum* const factor = table<Sum>(job_.scratch.factors[i]);
      factors[i] = factor;
      counts[kDepth + i] = range.size();
      if (!changes(factors_[i], {range.begin, range.end})) continue;
      changed = true;
      // The windows without padding have one factor, which may be needed anew for each tile.
      const Range whole = direct::alike_windows(axes[i]);
      for (int64_t window = range.begin, end = 0; window < range.end; window = end) {
        end = whole.contains(window) ? std::min(whole.end, range.end) : window + 1;
        std::fill(factor + (window - range.begin), factor + (end - range.begin),
                  static_cast<Sum>(divisor_factor(passes_.divisor, axes, i, window)));
      }
    }
    const bool by_lanes = counts[kWidth] > 1 && passes_.geometry.inner() == 1 && passes_.lanes > 1;
    if (by_lanes) counts[kWidth] = 1;
    Sum* row = table<Sum>(job_.scratch.row_divisors);
    DivisorTable divisors{{scratch_ + job_.scratch.row_divisors,
                           by_lanes ? scratch_ + job_.scratch.factors[2] : nullptr},
                          dense_pitches(counts)};
    for (size_t dim = 0; dim < kDims; ++dim) divisors.pitches[dim] *= counts[dim] > 1;
    for (int64_t d = 0; changed && d < counts[kDepth]; ++d) {
      for (int64_t h = 0; h < counts[kHeight]; ++h) {
        const Sum area = factors[0][d] * factors[1][h];
        for (int64_t w = 0; w < counts[kWidth]; ++w)
          *row++ = by_lanes ? area : area * factors[2][w];
      }
    }
    return divisors;
  }

  // A table takes far longer to fill than to use, so a row's short last tile keeps the others'.
  void prepare_spread(const AxisSum& sum, Range outputs, int64_t first_source) {
    if (sum.axis().spacing == Spacing::even) outputs.end = outputs.begin + job_.tile[kWidth];
    if (!changes(spread_for_, {outputs.begin % sum.period().outputs, outputs.size()})) return;
    const int64_t lanes = passes_.lanes, size = round_up(outputs.size(), lanes);
    Int* const places = table<Int>(job_.scratch.spread_places);
    Int* const counts = table<Int>(job_.scratch.spread_counts);
    // Terms cost divisions, so they are found once for each stretch of the first period.
    const auto [period, shift] = sum.period();
    const int64_t found = std::min(period, outputs.size());
    spread_.most_terms = 0;
    for (int64_t x = 0; x < found;) {
      const Terms terms = sum.terms(outputs.begin + x);
      spread_.most_terms = std::max(spread_.most_terms, terms.count);
      for (const int64_t end = x + std::min(terms.outputs, found - x); x < end; ++x) {
        places[x] = terms.first - first_source;
        counts[x] = terms.count;
      }
    }
    for (int64_t x = found; x < outputs.size(); ++x) {
      places[x] = places[x - period] + shift;
      counts[x] = counts[x - period];
    }
    std::fill(counts + outputs.size(), counts + size, 0);
    for (int64_t first = 0; first < size; first += lanes) {
      const int64_t start =
          sum.sources_of({outputs.begin + first, outputs.end}).begin - first_source;
      spread_.starts[first / lanes] = start;
      for (int64_t x = first; x < first + lanes; ++x)
        places[x] = counts[x] == 0 ? 0 : places[x] - start;
    }
  }

  // The passes along the lanes have sources and results whose rows are evenly spaced.
  void run(Method method, const AxisPass& pass) {
    const AxisSum& sum = passes_.sum_on(pass.dim);
    const Kernels& kernels = job_.kernels;
    const Stage &src = pass.src, &dst = pass.dst;
    const Range outputs = dst.box[kWidth], held = src.box[kWidth];
    const Loop rows{rows_of(src.box), src.pitches[kHeight], dst.pitches[kHeight]};
    switch (method) {
      case Method::copy:
        return copy(pass);
      case Method::chains:
        return sum_by_chains(pass, sum);
      case Method::levels:
        return sum_by_levels(pass, sum);
      case Method::transpose:
        return kernels.transpose[src.corner.is_tensor](
            src.corner, dst.corner, {rows.count, rows.src, dst.pitches[kWidth]}, held.size());
      case Method::untranspose:
        if (outputs.size() == 1) {
          std::copy_n(src.corner.data, rows_of(dst.box) * sizeof(Sum), dst.corner.data);
          return;
        }
        return kernels.transpose[0](src.corner, dst.corner,
                                    {outputs.size(), src.pitches[kWidth], rows.dst},
                                    rows_of(dst.box));
      case Method::windows:
        for (int64_t x = 0; x < outputs.size(); ++x) {
          const Terms terms = sum.terms(outputs.begin + x);
          const Range real = terms.within(held);
          const int64_t first = real.empty() ? 0 : terms.first + real.begin - held.begin;
          kernels.window[src.corner.is_tensor](src.corner + first, dst.corner + x, rows,
                                               terms.count, real);
        }
        return;
      case Method::spread:
        prepare_spread(sum, outputs, held.begin);
        return kernels.spread(src.corner, dst.corner, rows, outputs.size(), spread_);
    }
  }

  const Job& job_;
  const Passes& passes_;
  Stage input_, output_;
  std::byte* scratch_;
  Spread spread_{table<int64_t>(job_.scratch.spread_starts), scratch_ + job_.scratch.spread_places,
                 scratch_ + job_.scratch.spread_counts, 0};

  // What the tables and the zeros in scratch were made for.
  std::array<std::optional<std::pair<Extents, Pair>>, kMaxPasses> cleared_;
  std::array<std::optional<Pair>, 3> factors_;
  std::optional<Pair> spread_for_;
};

template <class Sum>
void run_each(const Job& job, const Pointers& tensors, Range tiles, Worker& worker) {
  static_assert(sizeof(TileRunner<Sum>) <= kRunnerBytes);
  static_assert(std::is_trivially_destructible_v<TileRunner<Sum>>);
  if (std::exchange(worker.scratch_state, 0) != 0) {
    new (worker.scratch) TileRunner<Sum>(job, tensors, worker.scratch);
  }
  auto& runner = *std::launder(reinterpret_cast<TileRunner<Sum>*>(worker.scratch));
  const Extents& extents = job.passes.output_extents;
  const Extents counts = tile_counts(extents, job.tile);
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    runner.run(tile_at(index_at(tile, counts), extents, job.tile));
  }
}

}  // namespace

ScratchMap::ScratchMap(const Passes& passes, const Extents& outputs, int64_t sum_bytes) {
  const auto reserve = [&](int64_t count, int64_t each) {
    return std::exchange(bytes, bytes + round_up(count * each + kSlackBytes, kCacheLine));
  };
  reserve(1, kRunnerBytes);
  const Tile tile = passes.largest_tile(outputs);
  Layout src{tile.real, {}, 0, 0};
  int64_t spare_size = 0;
  for (size_t i = 0; i < passes.list.size(); ++i) {
    const Pass& pass = passes.list[i];
    const Layout dst = passes.layout_of(i, tile, src.box);
    if (i + 1 < passes.list.size()) stages[i] = reserve(dst.size, sum_bytes);
    if (pass.method == Method::levels) spare_size = std::max(spare_size, src.size);
    if (pass.method == Method::chains) {
      const int64_t copies = spare_stages(passes.sum_on(pass.dim).most_terms());
      spare_size = std::max(spare_size, copies * dst.size);
    }
    if (pass.method == Method::spread) {
      spread_starts = reserve(outputs[kWidth] / passes.lanes, sizeof(int64_t));
      spread_places = reserve(outputs[kWidth], sum_bytes);
      spread_counts = reserve(outputs[kWidth], sum_bytes);
    }
    src = dst;
  }
  const Box& windows = passes.adjoint ? tile.real : tile.outputs;
  int64_t divisors = 1;
  for (size_t i = 0; i < 3; ++i) {
    const bool varies = !is_constant(passes.divisor, passes.geometry.axes, i);
    factors[i] = reserve(varies ? windows[kDepth + i].size() : 1, sum_bytes);
    divisors *= varies ? windows[kDepth + i].size() : 1;
  }
  row_divisors = reserve(divisors, sum_bytes);
  spare = reserve(spare_size, sum_bytes);
}

void run_tiles(const Job& job, const Pointers& tensors, Range tiles, Worker& worker) {
  (job.element_bytes == 8 ? run_each<double> : run_each<float>)(job, tensors, tiles, worker);
}

}  // namespace poolfold::cpu::average
