// Max pooling with the taps of one window along the lanes, for long strides, and for long adaptive
// or global windows.
//
// Each window is first reduced to a piece of one vector in scratch. A tree of shuffles then turns
// a vector's worth of such pieces into one vector of maxima. Codes are searched for afterwards.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/taps.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <optional>
#include <utility>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/rows.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Row;
using direct::Rows;

// The pieces that start at these offsets, side by side.
template <int64_t kPiece, class D>
HWY_INLINE hn::Vec<D> load_pieces(D d, const hn::TFromD<D>* pieces, const int32_t* starts) {
  if constexpr (kLanes<D> == kPiece) {
    return hn::LoadU(d, pieces + *starts);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_pieces<kPiece>(half, pieces, starts + kLanes<D> / kPiece / 2),
                       load_pieces<kPiece>(half, pieces, starts));
  }
}

// Each level of the tree halves the lanes of a window, down to `kLeft`.
template <int64_t kPiece, int64_t kLeft, class D>
HWY_INLINE hn::Vec<D> reduce_pieces(D d, const hn::TFromD<D>* pieces, const int32_t* starts,
                                    hn::Mask<D> is_tap) {
  if constexpr (kLeft == kPiece) {
    return hn::IfThenElse(is_tap, load_pieces<kPiece>(d, pieces, starts), identity<Max>(d));
  } else {
    const auto low = reduce_pieces<kPiece, 2 * kLeft>(d, pieces, starts, is_tap);
    const auto high =
        reduce_pieces<kPiece, 2 * kLeft>(d, pieces, starts + kLanes<D> / kLeft / 2, is_tap);
    return combine<Max>(d, evens(d, low, high), odds(d, low, high));
  }
}

// The lanes that hold a tap of a window that starts at every `piece`-th lane.
template <class D>
HWY_INLINE hn::Mask<D> lanes_of_taps(D d, int64_t piece, int64_t span, int64_t dilation) {
  uint64_t bits = 0;
  for (int64_t first = 0; first < kLanes<D>; first += piece) {
    for (int64_t lane = 0; lane < span; lane += dilation) bits |= uint64_t{1} << (first + lane);
  }
  return hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits));
}

// `starts` is padded to whole vectors.
template <class Lane, int64_t kPiece = kLanes<hn::ScalableTag<Lane>>>
HWY_NOINLINE void reduce_windows(const Lane* pieces, const int32_t* starts, int64_t count,
                                 int64_t span, int64_t dilation, Lane* maxima) {
  const hn::ScalableTag<Lane> d;
  if constexpr (kPiece * sizeof(Lane) > 16) {
    if (2 * span <= kPiece)
      return reduce_windows<Lane, kPiece / 2>(pieces, starts, count, span, dilation, maxima);
  }
  const auto is_tap = lanes_of_taps(d, kPiece, span, dilation);
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    prefetch_next(pieces + starts[i] + 1024, kPiece * kLanes<decltype(d)>);
    hn::Store(reduce_pieces<kPiece, 1>(d, pieces, starts + i, is_tap), d, maxima + i);
  }
}

template <class T>
class TapPooler {
  using D = typename Number<T>::D;
  using Lane = typename Number<T>::Lane;
  using V = hn::Vec<D>;

 public:
  TapPooler(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch)
      : call_(call),
        tile_(tile),
        scratch_(scratch),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        extent_(call.geometry.axes[2].extent),
        span_(call.geometry.axes[2].span()),
        stride_(call.geometry.axes[2].stride),
        left_(call.geometry.axes[2].start(tile[kWidth].begin)),
        windows_(tile[kWidth].size()),
        length_((windows_ - 1) * stride_ + span_),
        step_(round_up(kLanes<D>, call.geometry.axes[2].dilation)),
        reach_(step_ - call.geometry.axes[2].dilation + 1) {}

  // Where the pieces are that `starts` then lists.
  const Lane* find_pieces(Lane* pieces, int32_t* starts, int64_t count) const {
    const Axis& width = call_.geometry.axes[2];
    if (direct::is_short(width, kLanes<D>)) {
      if constexpr (std::is_same_v<T, Lane>) {
        if (const auto origin = list_runs(starts)) return x_.data + *origin;
      }
      pieces_from_rows(pieces, starts);
      return pieces;
    }
    // A run must fill its loads, and one chain of maxima would hold up a long one.
    const bool suits_runs =
        width.spacing == Spacing::even && reach_ <= span_ && span_ <= 16 * step_;
    if (const auto origin = suits_runs ? list_runs(starts) : std::nullopt) {
      pieces_from_runs(*origin, pieces, starts, count);
    } else {
      pieces_from_windows(pieces, starts);
    }
    return pieces;
  }

  // If each window is one run of x, with no padding and a vector to spare after it: lists where
  // they start, counted from the element that it returns.
  HWY_NOINLINE std::optional<int64_t> list_runs(int32_t* starts) const {
    if (left_ < 0 || left_ + length_ > extent_) return std::nullopt;
    Rows rows(call_, tile_, scratch_);
    const int64_t origin = rows.src + rows.begin()->offset + left_;
    const int64_t limit = std::min(x_.end - x_.data - origin, kInt32Max) - length_ - kLanes<D>;
    if (call_.geometry.windows() == 1) {  // Rows would go through these one at a time.
      const int64_t planes = tile_[kOuter].size(), pitch = call_.x_pitches[kOuter];
      if (rows.end() - rows.begin() > 1 || (planes - 1) * pitch >= limit) return std::nullopt;
      list_evenly(starts, planes, 0, pitch);
      return origin;
    }
    do {
      const int64_t first = rows.src + rows.begin()->offset + left_ - origin;
      if (rows.end() - rows.begin() > 1 || !Range{0, limit}.contains(first)) return std::nullopt;
      starts = list_starts(starts, first);
    } while (rows.advance());
    return origin;
  }

  // Long runs: reduces each to one vector, and lists that in its place.
  HWY_NOINLINE void pieces_from_runs(int64_t origin, Lane* pieces, int32_t* starts,
                                     int64_t count) const {
    const D d;
    const auto x = x_ + origin;
    const int64_t step = step_, last = span_ - reach_;
    for (int64_t i = 0; i < count; ++i) {
      const auto run = x + std::exchange(starts[i], i * kLanes<D>);
      V best = Number<T>::read(d, run, last, Whole{});
      for (int64_t at = 0; at < last; at += step) {
        prefetch(run.data + 1024, at);
        best = combine<Max>(d, best, Number<T>::read(d, run, at, Whole{}));
      }
      hn::Store(best, d, pieces + i * kLanes<D>);
    }
  }

  // Short windows: reduces the depth and the height into padded rows, which hold the pieces.
  HWY_NOINLINE void pieces_from_rows(Lane* pieces, int32_t* starts) const {
    const D d;
    const TapPooler self = *this;  // No store can change a copy, so it stays in registers.
    const int64_t ahead = direct::prefetch_distance(call_);
    const int64_t last_inside = self.extent_ - kLanes<D>;
    Lane* piece = pieces;
    Rows rows(call_, tile_, scratch_);
    do {
      starts = self.list_starts(starts, piece - pieces);
      const Row *const first = rows.begin(), *const last = rows.end();
      const int64_t src = rows.src;
      for (int64_t column = self.left_; column < self.left_ + self.length_; column += kLanes<D>) {
        const auto reduce = [&](auto read) POOLFOLD_INLINE {
          const auto fetch = [&](const Row* row) POOLFOLD_INLINE {
            prefetch_near(self.x_.data + ahead, src + column + row->offset);
            return read(src + column + row->offset);
          };
          V best = fetch(first);
          for (const Row* row = first + 1; row != last; ++row)
            best = combine<Max>(d, best, fetch(row));
          return best;
        };
        if (HWY_LIKELY(0 <= column && column <= last_inside)) {
          const auto read = [&](int64_t at) POOLFOLD_INLINE {
            return Number<T>::read(d, self.x_, at, Whole{});
          };
          hn::Store(reduce(read), d, piece);
        } else {
          const Clip<D> clip(column, self.extent_);
          const auto read = [&](int64_t at)
                                POOLFOLD_INLINE { return read_clipped<T>(d, self.x_, at, clip); };
          hn::Store(hn::IfThenElse(clip.mask, reduce(read), identity<Max>(d)), d, piece);
        }
        piece += kLanes<D>;
      }
    } while (rows.advance());
    hn::Store(identity<Max>(d), d, piece);  // The last piece may be read past its window.
  }

  // Long windows: reduces each to one vector.
  HWY_NOINLINE void pieces_from_windows(Lane* pieces, int32_t* starts) const {
    const D d;
    const auto x = x_;
    const int64_t step = step_, reach = reach_;
    const int64_t ahead = direct::prefetch_distance(call_);
    int32_t used = 0;
    for_each_window([&](const Rows& rows, int64_t /*start*/, Range real) POOLFOLD_INLINE {
      V even = identity<Max>(d), odd = even;
      const int64_t last = real.size() - reach;
      for (const Row& row : rows) {
        const auto first = x + (rows.src + row.offset + real.begin);
        prefetch_near(first.data + ahead, 0);
        if (HWY_UNLIKELY(last < 0)) {
          const V some = Number<T>::read(d, first, 0, Partial(real.size()));
          even = combine<Max>(d, even, hn::IfThenElse(hn::FirstN(d, real.size()), some, odd));
          continue;
        }
        int64_t at = 0;
        for (; at + step < last; at += 2 * step) {
          prefetch_next(first.data + ahead + at + step, 2 * kLanes<D>);
          even = combine<Max>(d, even, Number<T>::read(d, first, at, Whole{}));
          odd = combine<Max>(d, odd, Number<T>::read(d, first, at + step, Whole{}));
        }
        if (at < last) even = combine<Max>(d, even, Number<T>::read(d, first, at, Whole{}));
        prefetch_near(first.data + ahead, real.size() - 1);
        with_lanes(d, reach, [&](auto lanes) POOLFOLD_INLINE {
          odd = combine<Max>(d, odd, Number<T>::read(d, first, last, lanes));
        });
      }
      hn::Store(combine<Max>(d, even, odd), d, pieces + used);
      *starts++ = used;
      used += kLanes<D>;
    });
  }

  // `search`, in fewer steps, if each window is one short run and its code is a tap.
  HWY_NOINLINE bool search_runs(const Lane* values, int32_t* codes, int64_t count) const {
    const bool are_taps = call_.codes != Codes::indices || call_.geometry.is_global();
    if (!are_taps || span_ > 63 || call_.geometry.taps() != span_) return false;
    const std::optional<int64_t> origin = list_runs(codes);
    if (!origin) return false;
    const D d;
    const auto x = x_ + *origin;
    const int64_t span = span_;
    const uint64_t taps = Partial(span).bits;
    for (int64_t i = 0; i < count; ++i) {
      const auto taps_where = [&, run = x + codes[i]](auto holds) POOLFOLD_INLINE {
        uint64_t bits = bits_of(d, holds(Number<T>::read(d, run, 0, Whole{})));
        for (int64_t at = kLanes<D>; at < span; at += kLanes<D>)
          bits |= bits_of(d, holds(Number<T>::read(d, run, at, Whole{}))) << at;
        return bits & taps;
      };
      const V wanted = hn::Set(d, values[i]);
      if (const uint64_t equal = taps_where([&](V v) POOLFOLD_INLINE { return v == wanted; })) {
        codes[i] = __builtin_ctzll(equal);
      } else if (call_.codes == Codes::match) {
        codes[i] = -1;
      } else {
        codes[i] = 63 - __builtin_clzll(taps_where([](V v) POOLFOLD_INLINE { return is_nan(v); }));
      }
    }
    return true;
  }

  // Each window's code, from its maximum or its given y.
  HWY_NOINLINE void search(const Lane* values, int32_t* codes) const {
    const D d;
    const auto x = x_;
    const bool indices = call_.codes == Codes::indices, match = call_.codes == Codes::match;
    // A branch on each vector would be a guess, so it waits for up to 64 columns, from tap to tap.
    const int64_t dilation = call_.geometry.axes[2].dilation;
    const int64_t step = std::max(dilation, 64 - 64 % dilation);
    uint64_t taps = 0;
    for (int64_t at = 0; at < std::min<int64_t>(step, 64); at += dilation)
      taps |= uint64_t{1} << at;
    for_each_window([&](const Rows& rows, int64_t start, Range real) POOLFOLD_INLINE {
      const Lane value = *values++;
      const auto code_of = [&](const Row& row, int64_t column) POOLFOLD_INLINE {
        if (indices) return rows.index + row.code + column;
        return row.code + (dilation == 1 ? column - start : (column - start) / dilation);
      };
      const auto find = [&]() POOLFOLD_INLINE -> int64_t {
        if constexpr (std::is_floating_point_v<Lane>) {
          if (HWY_UNLIKELY(std::isnan(value))) {
            if (match) return -1;
            const Tap tap = last_nan(rows, real);
            return code_of(*tap.row, tap.column);
          }
        }
        const V wanted = hn::Set(d, value);
        for (const Row& row : rows) {
          for (int64_t column = real.begin; column < real.end; column += step) {
            const auto first = x + (rows.src + row.offset + column);
            const int64_t count = std::min<int64_t>(real.end - column, 64);
            const auto matches = [&](int64_t at, auto lanes) POOLFOLD_INLINE {
              return bits_of(d, Number<T>::read(d, first, at, lanes) == wanted);
            };
            uint64_t found = 0;
            int64_t at = 0;
            for (; at + kLanes<D> < count; at += kLanes<D>) found |= matches(at, Whole{}) << at;
            const Partial lanes(count - at);
            found = (found | (matches(at, lanes) & lanes.bits) << at) & taps;
            if (found != 0) return code_of(row, column + __builtin_ctzll(found));
          }
        }
        return -1;
      };
      *codes++ = static_cast<int32_t>(find());
    });
  }

 private:
  struct Tap {
    const Row* row;
    int64_t column;
  };

  // Calls `f(rows, start, real)` with each window's first column, and the columns from its first
  // real tap to its last.
  template <class F>
  HWY_INLINE void for_each_window(F f) const {
    const TapPooler self = *this;
    const Axis& width = call_.geometry.axes[2];
    const int64_t dilation = width.dilation;
    std::optional<direct::AdaptiveWalk> first;
    if (width.spacing == Spacing::adaptive)
      first.emplace(width.extent, width.windows, tile_[kWidth].begin);
    Rows rows(call_, tile_, scratch_);
    do {
      auto walk = first;
      for (int64_t i = 0, start = self.left_; i < self.windows_; ++i, start += self.stride_) {
        const Range all = walk ? walk->next() : Range{start, start + self.span_};
        Range real{std::max<int64_t>(all.begin, 0), std::min(all.end, self.extent_)};
        if (dilation > 1 && real.size() < self.span_) {
          real = {start + round_up(real.begin - start, dilation),
                  real.end - (real.end - 1 - start) % dilation};
        }
        f(rows, all.begin, real);
      }
    } while (rows.advance());
  }

  // It may write a vector's worth more.
  static HWY_INLINE void list_evenly(int32_t* starts, int64_t count, int64_t first, int64_t apart) {
    const hn::Rebind<int32_t, D> di;
    const auto set = [&](int64_t n)
                         POOLFOLD_INLINE { return hn::Set(di, static_cast<int32_t>(n)); };
    auto next = hn::Iota(di, 0) * set(apart) + set(first);
    for (int64_t i = 0; i < count; i += kLanes<D>) {
      hn::StoreU(next, di, starts + i);
      next += set(apart * kLanes<D>);
    }
  }

  // Of one row of windows.
  HWY_INLINE int32_t* list_starts(int32_t* starts, int64_t first) const {
    list_evenly(starts, windows_, first, stride_);
    return starts + windows_;
  }

  // Also for integers.
  static HWY_INLINE hn::Mask<D> is_nan(V v) {
    return hn::Not(v == v);  // NOLINT(misc-redundant-expression)
  }

  HWY_NOINLINE Tap last_nan(const Rows& rows, Range real) const {
    const int64_t dilation = call_.geometry.axes[2].dilation;
    for (const Row* row = rows.end(); row-- != rows.begin();) {
      for (int64_t end = real.end; end > real.begin; end -= kLanes<D>) {
        const int64_t column = std::max(real.begin, end - kLanes<D>);
        const Partial lanes(end - column);
        const V next = Number<T>::read(D(), x_, rows.src + row->offset + column, lanes);
        for (uint64_t found = bits_of(D(), is_nan(next)) & lanes.bits; found != 0;) {
          const int64_t lane = 63 - __builtin_clzll(found);
          if (dilation == 1 || (column + lane - real.begin) % dilation == 0)
            return {row, column + lane};
          found ^= uint64_t{1} << lane;
        }
      }
    }
    __builtin_unreachable();
  }

  const Call& call_;
  const Box& tile_;
  std::byte* scratch_;
  Memory<Stored<T>> x_;
  int64_t extent_, span_, stride_;   // of the width
  int64_t left_, windows_, length_;  // of the tile's rows: first column, windows, columns spanned
  // Each load of a long window starts at a tap, so that the gaps stay in the same lanes.
  int64_t step_;   // from one load to the next
  int64_t reach_;  // from a load's first tap to just past its last
};

// A tile is one stretch of y.
template <class T>
bool pool_taps(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using D = typename Number<T>::D;
  using Lane = typename Number<T>::Lane;
  const D d;
  const Axis& width = call.geometry.axes[2];
  const int64_t first = offset_of(corner_of(tile), call.y_pitches);
  const int64_t count = volume(extents_of(tile));
  const int64_t padded = round_up(count + kLanes<D>, kCacheLine);
  auto* const values = reinterpret_cast<Lane*>(scratch);
  auto* const starts = reinterpret_cast<int32_t*>(values + padded);
  auto* const pieces = reinterpret_cast<Lane*>(starts + padded);
  const auto y = memory_of<T>(tensors[1], first + count) + first;
  const TapPooler<T> pooler(call, tensors, tile,
                            reinterpret_cast<std::byte*>(pieces + padded * kLanes<D>));

  if (call.codes != Codes::match) {
    const Lane* const found = pooler.find_pieces(pieces, starts, count);
    std::fill_n(starts + count, kLanes<D>, 0);
    const int64_t span = direct::is_short(width, kLanes<D>) ? width.span() : kLanes<D>;
    reduce_windows(found, starts, count, span, width.dilation, values);
  }
  for (int64_t i = 0; i < count; i += kLanes<D>) {
    with_lanes(d, count - i, [&](auto lanes) POOLFOLD_INLINE {
      if (call.codes == Codes::match)
        return hn::Store(Number<T>::read(d, y, i, lanes), d, values + i);
      Number<T>::write(hn::Load(d, values + i), d, y.data + i, lanes);
    });
  }
  if (call.codes == Codes::none) return true;
  int32_t* const codes = starts;
  if (!pooler.search_runs(values, codes, count)) pooler.search(values, codes);
  visit_bits(call.code_bytes(), [&](auto bits) {
    std::copy_n(codes, count, static_cast<typename decltype(bits)::type*>(tensors[2]) + first);
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit(descriptor.dtype, [](auto type) -> direct::Kernel {
    return pool_taps<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// Tile programs shuffle strides up to 4, and reduce rows in narrow lanes with no search for codes.
bool beats_tile_programs(const Descriptor& descriptor, Isa isa, int64_t lanes) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const bool is_plain = descriptor.codes == Codes::none && size_of(descriptor.dtype) >= 4;
  // A search also reads the gaps, which narrow vectors make up for only in long windows.
  const int64_t taps_in_vector = lanes / width.dilation;
  if (descriptor.codes != Codes::none && isa != Isa::avx512 && width.dilation > 1 &&
      width.kernel < ceil_div(24 * width.dilation, std::max<int64_t>(1, taps_in_vector)))
    return false;
  if (geometry.windows() == 1) {
    if (descriptor.codes != Codes::none)
      return geometry.taps() >= (isa != Isa::avx512 && size_of(descriptor.dtype) <= 2 ? 9 : 5);
    return geometry.taps() >= (is_plain ? 3 : isa == Isa::avx512 ? 16 : 9);
  }
  if (geometry.taps() > width.kernel)
    return width.stride > (is_plain && visits_per_element(geometry) <= 2 ? 4 : 32);
  if (isa == Isa::avx512 && descriptor.codes != Codes::none && width.stride >= 3 &&
      width.kernel > 4 && width.windows <= 12)
    return true;
  const int64_t longest_tiled = !is_plain ? 4 : size_of(descriptor.dtype) == 4 ? 3 : 2;
  return width.stride > longest_tiled || (width.windows <= 2 && width.kernel > 4);
}

// `adaptive` has a plane in each lane, and this kernel a tap.
bool beats_transposing(const Descriptor& descriptor, Isa isa, int64_t lanes) {
  const Geometry& geometry = descriptor.geometry;
  const int64_t planes = std::min(lanes, geometry.outer());
  if (planes == 1) return true;
  const bool has_long_rows = geometry.axes[1].kernel > 1 && geometry.axes[2].kernel > lanes;
  if (has_long_rows && (descriptor.codes == Codes::none || isa == Isa::avx512)) return true;
  return geometry.axes[2].kernel >=
         (descriptor.codes == Codes::none ? std::min<int64_t>(2 * planes, 16) : 4 * planes);
}

}  // namespace

Outcome taps(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kPieceLanes = 4096;          // in one tile
  constexpr int64_t kSearchedBytes = 128 << 10;  // The search reads a tile again, from the cache.
  if (const auto declined = check_adaptive_pooling(given, context)) return *declined;
  if (given.geometry.inner() > 1 || given.depth_outermost)
    return Declined{"the taps of a row are not adjacent"};
  const Descriptor descriptor = with_whole_rows_merged(given);
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const int64_t lanes = lanes_of(descriptor, context);
  if (const auto declined = Rows::check(geometry)) return *declined;
  if (!context.ignores_cost) {
    if (!geometry.is_evenly_spaced()) {
      if (!beats_transposing(descriptor, context.isa, lanes))
        return Declined{"planes fill the lanes better"};
    } else if (!beats_tile_programs(descriptor, context.isa, lanes)) {
      return Declined{"a tile program costs less"};
    }
    if (visits_per_element(geometry) > 8) return Declined{"the windows overlap too far"};
    if (width.dilation > 1 && !is_short(width, lanes) &&
        (geometry.taps() > width.kernel || width.kernel < 8 || width.span() > 4 * width.stride)) {
      return Declined{"the gaps would be read too often"};
    }
  }
  const Extents windows = pooled_extents(geometry);
  int64_t most = std::min(kPieceLanes / lanes, fair_share(descriptor, context, volume(windows)));
  if (descriptor.codes != Codes::none)
    most = std::min(most, kSearchedBytes / size_of(descriptor.dtype) / geometry.taps());
  const Extents tile = contiguous_tile(windows, most);
  // A value, a start or code, and at most one vector of pieces for each window.
  const int64_t scratch =
      round_up(volume(tile) + lanes, kCacheLine) * (2 + lanes) * 8 + Rows::scratch_bytes(geometry);
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  return plan_tiles(descriptor, context, kernel, {windows, tile, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
