// Fold of small patches that lie up to four pixels apart, a row of pixels at a time.
//
// A vector of steps has one sum for each stride phase, and a table lists the terms that each row of
// windows gives it. A term costs one load and one prefetch, which keeps memory busy.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/row_fold.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/phases-inl.hpp"
#include "cpu/direct/row_terms.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::RowSources;
using direct::RowTerms;

// How the columns are read.
enum class Reading : uint8_t {
  in_order,   // while the next channel's are prefetched from start to end
  by_taps,    // while each tap is prefetched further along, as a channel's would not stay cached
  at_an_end,  // where a vector may reach out of them
};

template <class T, int64_t kStride>
class RowFolder {
  using D = typename Number<T>::D;
  using Lane = typename Number<T>::Lane;

  struct Term {
    // GCC would compile an implicit constructor without the target's features.
    HWY_INLINE Term() = default;

    hn::Mask<D> is_window;
    int32_t offset;
  };

 public:
  HWY_INLINE RowFolder(const Call& call, void* cols, const RowSources& sources,
                       const RowTerms& terms)
      : sources_(sources),
        per_vector_(terms.per_vector),
        count_(terms.count),
        width_(call.geometry.axes[2].extent),
        cols_(memory_of<T>(cols, call.geometry.outer() * tap_pitches(call.geometry)[kOuter])) {
    for (int64_t i = 0; i < terms.count; ++i) {
      terms_[i].is_window = Clip<D>(terms.windows[i], call.geometry.axes[2].windows).mask;
      terms_[i].offset = terms.offsets[i];
    }
  }

  // In order, each term moves `fetched` on by `ahead` bytes, and that is returned. By taps, each
  // prefetches `ahead` bytes after itself.
  template <Reading kReading>
  HWY_NOINLINE const std::byte* fold(int64_t first, Range rows, const std::byte* fetched,
                                     int64_t ahead, Lane* pixels) const {
    const D d;
    const auto cols = cols_ + first;
    const int64_t per_vector = per_vector_, width = width_;
    const Term* const last_term = terms_ + count_;
    const int32_t* const offsets = sources_.offsets;
    for (const int32_t *row = sources_.firsts + rows.begin, *end = row + rows.size(); row != end;
         ++row, pixels += width) {
      const int32_t *const first_source = offsets + row[0], *const last_source = offsets + row[1];
      Lane* to = pixels;
      for (const Term* vector = terms_; vector != last_term;
           vector += per_vector, to += kStride * kLanes<D>) {
        hn::Vec<D> sums[kStride];
        POOLFOLD_EACH_BELOW(phase, kStride) sums[phase] = hn::Zero(d);
        for (const int32_t* source = first_source; source != last_source; ++source) {
          const auto entries = cols + *source;
          const Term* term = vector;
          do {
            POOLFOLD_EACH_BELOW(phase, kStride) {
              const int64_t at = term[phase].offset;
              if (kReading == Reading::in_order) prefetch_near(fetched += ahead, 0);
              if (kReading == Reading::by_taps)
                prefetch_near(reinterpret_cast<const std::byte*>(entries.data) + ahead,
                              at * sizeof(T));
              const auto value = kReading == Reading::at_an_end
                                     ? read_at_an_end(first + *source + at)
                                     : Number<T>::read(d, entries, at, Whole{});
              sums[phase] = add_where(d, term[phase].is_window, sums[phase], value);
            }
          } while ((term += kStride) != vector + per_vector);
        }
        store_interleaved(d, sums, to);
      }
    }
    return fetched;
  }

 private:
  HWY_INLINE hn::Vec<D> read_at_an_end(int64_t at) const {
    const int64_t end = cols_.end - cols_.data;
    if (HWY_LIKELY(at >= 0 && at + kLanes<D> <= end))
      return Number<T>::read(D(), cols_, at, Whole{});
    return read_clipped<T>(D(), cols_, at, Clip<D>(at, end));
  }

  const RowSources& sources_;
  int64_t per_vector_, count_, width_;
  Memory<Stored<T>> cols_;
  Term terms_[RowTerms::kMost];
};

// A tile's rows are one stretch of each channel.
template <class T, int64_t kStride>
bool fold_rows(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using Lane = typename Number<T>::Lane;
  constexpr int64_t kBytesInFlight = 24 << 10;
  const Geometry& geometry = call.geometry;
  const RowSources sources(geometry, tile);
  const RowTerms terms(geometry, kLanes<typename Number<T>::D>);
  const RowFolder<T, kStride> folder(call, tensors[0], sources, terms);
  RunBuffer<T> buffer(reinterpret_cast<Lane*>(scratch), static_cast<Stored<T>*>(tensors[1]),
                      call.streams);
  const int64_t entries = tap_pitches(geometry)[kOuter], bytes = entries * sizeof(T);
  const int64_t width = geometry.axes[2].extent, run = ceil_div(direct::kBufferedLanes / 2, width);
  const bool in_order =
      sources.rows * width == geometry.pixels() && bytes <= direct::kMostBytesInOrder;
  const int64_t ahead =
      in_order ? ceil_div(bytes, std::max<int64_t>(1, sources.firsts[sources.rows] * terms.count))
               : std::clamp<int64_t>(kBytesInFlight / geometry.taps(), 512, 2048);
  const auto is_readable = [&](int64_t first, Range offsets) {
    return first + offsets.begin + terms.reach.begin >= 0 &&
           first + offsets.end + terms.reach.end <= geometry.outer() * entries;
  };
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    const int64_t first = outer * entries;
    const int64_t dst =
        offset_of({outer, tile[kDepth].begin, tile[kHeight].begin, 0, 0}, call.x_pitches);
    const bool is_inside = is_readable(first, {0, entries});
    const auto* fetched =
        static_cast<const std::byte*>(tensors[0]) + outer * bytes + std::max<int64_t>(bytes, 4096);
    for (int64_t row = 0; row < sources.rows; row += run) {
      const Range rows{row, std::min(row + run, sources.rows)};
      Lane* const pixels = buffer.open(dst + row * width);
      if (!is_inside && !is_readable(first, sources.offsets_of(rows))) {
        folder.template fold<Reading::at_an_end>(first, rows, fetched, ahead, pixels);
      } else if (in_order) {
        fetched = folder.template fold<Reading::in_order>(first, rows, fetched, ahead, pixels);
      } else {
        folder.template fold<Reading::by_taps>(first, rows, fetched, ahead, pixels);
      }
      buffer.close(rows.size() * width);
    }
  }
  buffer.finish();
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    constexpr direct::Kernel kByStride[direct::kLongestRowStride] = {
        fold_rows<T, 1>, fold_rows<T, 2>, fold_rows<T, 3>, fold_rows<T, 4>};
    return kByStride[descriptor.geometry.axes[2].stride - 1];
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

namespace {

// Tile programs join short rows, plainly interleave single terms, and have their lists ready.
bool beats_tile_programs(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const double visits = visits_per_element(geometry);
  if (visits <= 1 && width.stride <= 2) return false;
  if (is_sequence(geometry) && width.extent < 48 && width.kernel <= 8) return false;
  if (width.is_identity() && geometry.taps() >= 8) return false;
  if (width.stride > 1 && width.windows <= 2) return false;
  if (width.stride == 1 && width.kernel <= 2 && width.extent <= 20 &&
      (width.kernel == 1 || geometry.taps() == 2))
    return false;
  const double terms_per_listed_row = visits * width.extent * geometry.outer();
  return terms_per_listed_row >= 1536 && bytes_moved(descriptor) >= 64 << 10;
}

}  // namespace

Outcome row_fold(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  if (descriptor.reduction == Reduction::mean) return Declined{"the reduction is a mean"};
  const int64_t lanes = lanes_of(descriptor, context);
  if (const auto declined = check_row_terms(geometry, lanes)) return *declined;
  if (!context.ignores_cost) {
    if (!beats_tile_programs(descriptor)) return Declined{"a tile program costs less"};
    const bool has_many_edges = width.stride == 2 && width.before > 0 && width.kernel <= 32;
    if (geometry.taps() > 125 && !has_many_edges && accumulate_costs_less(descriptor, context))
      return Declined{"a tile of sums costs less"};
  }
  Extents rows = image_extents(geometry);
  rows[kWidth] = 1;
  Extents tile = contiguous_tile(rows, fair_share(descriptor, context, volume(rows)));
  if (tile[kDepth] * tile[kHeight] > most_rows_of_sources(geometry))
    tile = contiguous_tile(rows, most_rows_of_sources(geometry));
  // A full buffer and the next rows, the last vector's spill, and a vector that is read past that.
  const int64_t scratch = (2 * kBufferedLanes + width.extent + (width.stride + 1) * lanes) *
                          number_lane_bytes(descriptor.dtype);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {rows, tile, scratch, 1});
}

}  // namespace poolfold::cpu::direct
#endif
