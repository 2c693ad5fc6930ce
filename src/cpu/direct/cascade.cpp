// Max pooling of long rows with stride 1, which reads x and writes y once, in the order of memory.
//
// An axis is a cascade of stages, each the maximum of three elements. The width looks along a
// padded copy of a piece of a row. The height and the depth look back, into rings of earlier rows.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/cascade.cpp"
#include <hwy/foreach_target.h>

#include <numeric>

#include "cpu/direct/delays.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Delay;
using direct::Stage;
using direct::Stages;

// Unless it keeps NaNs, which costs more, it fails on one.
template <class T, bool kKeepsNan>
class Cascade {
  using Key = SortKey<Max, T>;
  using D = typename Key::D;
  using V = hn::Vec<D>;
  using Lane = typename Key::Lane;
  static constexpr int64_t kN = kLanes<D>, kLine = kCacheLine / sizeof(T);
  static constexpr int64_t kAhead = 2048 / sizeof(T);

 public:
  HWY_INLINE Cascade(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch)
      : call_(call),
        tile_(tile),
        sizes_(call, extents_of(tile)),
        width_(call.geometry.axes[2]),
        inner_(call.geometry.inner()),
        length_(tile[kWidth].size() * inner_),
        x_(memory_of<Lane>(tensors[0], volume(image_extents(call.geometry)))),
        y_(static_cast<Lane*>(tensors[1])),
        piece_(reinterpret_cast<Lane*>(scratch)),
        padding_(reinterpret_cast<Lane*>(scratch + sizes_.buffer)),
        streams_(call.streams && length_ % kLine == 0 && call.y_pitches[kHeight] % kLine == 0 &&
                 tile[kWidth].begin * inner_ % kLine == 0) {
    std::fill_n(padding_, sizes_.buffer / sizeof(T), Max::kIdentity<Lane>);
    std::byte* ring = scratch + 2 * sizes_.buffer;
    const auto add_delays = [&](const Axis& axis, int64_t step) {
      for (const Stage stage : Stages(axis)) {
        delays_[count_] = Delay(ring, stage, step);
        ring = delays_[count_++].after();
      }
    };
    add_delays(call.geometry.axes[1], sizes_.row);
    count_in_height_ = count_;
    add_delays(call.geometry.axes[0], sizes_.row * tile[kHeight].size());
  }

  // Rows go in with their padding. What the rings held before reaches only results that are
  // dropped.
  bool pool(int64_t outer) {
    const Axis &depth = call_.geometry.axes[0], &height = call_.geometry.axes[1];
    const Pitches &x = call_.x_pitches, &y = call_.y_pitches;
    const Range planes = tile_[kDepth], rows = tile_[kHeight];
    for (int64_t d = planes.begin - (depth.span() - 1); d < planes.end; ++d) {
      const int64_t plane = d - depth.before + depth.span() - 1;  // the last of window d
      const bool is_real = Range{0, depth.extent}.contains(plane);
      for (int64_t h = rows.begin - (height.span() - 1); h < rows.end; ++h) {
        const int64_t row = h - height.before + height.span() - 1;
        const bool has_window = h >= rows.begin;
        const Lane* const src = is_real && Range{0, height.extent}.contains(row)
                                    ? x_.data + offset_of({outer, plane, row, 0, 0}, x)
                                    : nullptr;
        Lane* const dst = has_window && d >= planes.begin
                              ? y_ + offset_of({outer, d, h, tile_[kWidth].begin, 0}, y)
                              : nullptr;
        if (!push<direct::kMostDelays>(has_window ? count_ : count_in_height_, src, dst))
          return false;
      }
    }
    return true;
  }

 private:
  static HWY_INLINE V larger(V a, V b) {
    return kKeepsNan ? combine<Max>(D(), a, b) : hn::Max(a, b);
  }

  // One row through the first `delays` of the rings. False on a NaN.
  template <int64_t kDelays>
  HWY_INLINE bool push(int64_t delays, const Lane* src, Lane* dst) {
    if constexpr (kDelays > 0) {
      if (delays < kDelays) return push<kDelays - 1>(delays, src, dst);
    }
    return push_row<kDelays>(src, dst);
  }

  template <int64_t kDelays>
  HWY_NOINLINE bool push_row(const Lane* src, Lane* dst) {
    const D d;
    Poison<D> poison{hn::Zero(d)};
    const int64_t piece = sizes_.piece / sizeof(T);
    const int64_t ahead = std::max<int64_t>(kAhead, sizes_.buffer / sizeof(T));
    for (int64_t first = 0; first < length_; first += piece) {
      const int64_t count = std::min(piece, length_ - first);
      const Taps taps =
          src ? pool_width(src, first, count, poison) : Taps{padding_, padding_, padding_};
      const Lane* const later =
          src ? src + (tile_[kWidth].begin * inner_ + first + ahead) : padding_;
      Lane* const out = dst ? dst + first : piece_;
      if (streams_ && dst) {
        finish<kDelays>(taps, first, count, later, out, Streamed{});
      } else {
        finish<kDelays>(taps, first, count, later, out, Whole{});
      }
    }
    POOLFOLD_EACH_BELOW(i, kDelays) delays_[i].advance(sizes_.row);
    return kKeepsNan || !poison.is_nan();
  }

  // Of the width's last stage.
  struct Taps {
    const Lane *own, *near, *far;

    HWY_INLINE V max_at(int64_t i) const {
      return larger(larger(hn::LoadU(D(), own + i), hn::LoadU(D(), near + i)),
                    hn::LoadU(D(), far + i));
    }
  };

  // All but the last stage, for that many results from `first` on.
  HWY_INLINE Taps pool_width(const Lane* row, int64_t first, int64_t count, Poison<D>& poison) {
    const Axis& width = call_.geometry.axes[2];
    const int64_t column = (tile_[kWidth].begin - width.before) * inner_ + first;
    count += (width.span() - 1) * inner_;
    copy(row, {column & -kN, column + count}, poison);
    Lane* const piece = piece_;
    const Lane* own = piece + (column & (kN - 1));
    for (const Stage* stage = width_.begin();; ++stage, own = piece) {
      const Taps taps{own, own + stage->near * inner_, own + stage->far * inner_};
      if (stage + 1 >= width_.end()) return taps;
      count -= stage->far * inner_;
      for (int64_t i = 0; i < count; i += kLine) {
        POOLFOLD_EACH_BELOW(v, kLine / kN)
          hn::Store(taps.max_at(i + v * kN), D(), piece + i + v * kN);
      }
    }
  }

  // As keys, and with their padding. The columns begin at a whole vector.
  HWY_INLINE void copy(const Lane* row, Range columns, Poison<D>& poison) {
    const D d;
    const int64_t extent = call_.x_pitches[kHeight], end = std::min(columns.end, extent - kN + 1);
    Lane* const piece = piece_;
    const auto take = [&](int64_t at, V keys) POOLFOLD_INLINE {
      hn::Store(keys, d, piece + (at - columns.begin));
      return keys;
    };
    const auto take_whole = [&](int64_t at) POOLFOLD_INLINE {
      return take(at, Key::from_bits(in_register(hn::LoadU(d, row + at))));
    };
    int64_t at = columns.begin;
    for (; at < std::min<int64_t>(0, columns.end); at += kN) take(at, identity<Max>(d));
    for (; at + 3 * kN < end; at += 4 * kN) {
      poison.add(
          {take_whole(at), take_whole(at + kN), take_whole(at + 2 * kN), take_whole(at + 3 * kN)});
    }
    for (; at < end; at += kN) poison.add(take_whole(at));
    if (at < std::min(columns.end, extent)) {
      const V keys = Key::from_bits(load(d, x_, row - x_.data + at, Partial(extent - at)));
      poison.add(take(at, hn::IfThenElse(hn::FirstN(d, extent - at), keys, identity<Max>(d))));
      at += kN;
    }
    for (; at < columns.end; at += kN) take(at, identity<Max>(d));
  }

  template <int64_t kDelays, class Lanes>
  HWY_INLINE void finish(Taps taps, int64_t first, int64_t count, const Lane* later, Lane* out,
                         Lanes whole) const {
    const D d;
    [[maybe_unused]] Lane *near[kDelays + 1], *far[kDelays + 1];
    POOLFOLD_EACH_BELOW(i, kDelays) {
      near[i] = reinterpret_cast<Lane*>(delays_[i].near) + first;
      far[i] = reinterpret_cast<Lane*>(delays_[i].far) + first;
      asm("" : "+r"(near[i]), "+r"(far[i]));
    }
    const auto finish_vector = [&](int64_t at, auto lanes) POOLFOLD_INLINE {
      V best = taps.max_at(at);
      POOLFOLD_EACH_BELOW(i, kDelays) {
        const V earlier = larger(hn::Load(d, near[i] + at), hn::Load(d, far[i] + at));
        hn::Store(best, d, far[i] + at);
        best = larger(best, earlier);
      }
      store(Key::to_bits(best), d, out + at, lanes);
    };
    int64_t at = 0;
    for (; at + kLine <= count; at += kLine) {
      asm("" : "+r"(at));  // One index serves all addresses.
      prefetch_near(later, at);
      if (std::is_same_v<Lanes, Whole>) prefetch_near(out, at + kAhead);
      POOLFOLD_EACH_BELOW(v, kLine / kN) finish_vector(at + v * kN, whole);
    }
    for (; std::is_same_v<Lanes, Whole> && at < count; at += kN)
      with_lanes(d, count - at, [&](auto lanes) POOLFOLD_INLINE { finish_vector(at, lanes); });
  }

  const Call& call_;
  const Box& tile_;
  direct::CascadeSizes sizes_;
  Stages width_;
  int64_t inner_, length_;
  Memory<Lane> x_;
  Lane *y_, *piece_, *padding_;
  bool streams_;
  Delay delays_[direct::kMostDelays];  // of the height, and then of the depth
  int64_t count_ = 0, count_in_height_ = 0;
};

template <class T, bool kKeepsNan>
bool cascade(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  Cascade<T, kKeepsNan> rows(call, tensors, tile, scratch);
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    if (!rows.pool(outer)) return false;
  }
  return true;
}

// The keys of a 16-bit float keep NaNs at no cost.
direct::Kernel choose_kernel(const Descriptor& descriptor, bool expects_nan) {
  return visit(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    return expects_nan ? cascade<T, std::is_floating_point_v<T>> : cascade<T, false>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// Planes that are pooled in depth alone are long rows.
Descriptor with_planes_as_rows(Descriptor descriptor) {
  const auto [depth, height, width] = descriptor.geometry.axes;
  if (!height.is_identity() || !width.is_identity() || descriptor.depth_outermost)
    return descriptor;
  const int64_t pixels = height.extent * width.extent;
  descriptor.geometry.axes = {Axis{}, depth, Axis{pixels, 1, 1, 1, 0, pixels}};
  return descriptor;
}

constexpr Declined kRollingLoadsLess{"four rows at a time load less"};

// Each row has a fixed cost, and so has each row of padding. Other kernels hold a small window's
// maxima in registers.
std::optional<Declined> check_cost(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const int64_t bytes = size_of(descriptor.dtype);
  const int64_t vectors = width.windows * geometry.inner() / lane_count(context.isa, bytes);
  const bool is_small = std::max(height.kernel, width.kernel) <= 5;
  if (vectors < (is_small || bytes == 1 ? 28 : 12)) return Declined{"the rows are short"};
  if (lane_count(context.isa, bytes) >= 8 && has_plain_squares(descriptor) &&
      !context.expects_nan) {
    const bool waits =
        width.kernel == 3 && (context.residence == Residence::memory || width.windows > 768);
    if (!waits && (depth.kernel == 1 || width.windows <= 384)) return kRollingLoadsLess;
  }
  const int64_t pixel_bytes = geometry.inner() * bytes;
  const bool is_cached = context.residence != Residence::memory;
  if (is_cached && is_float(descriptor.dtype) && !context.expects_nan && geometry.taps() <= 4 &&
      pixel_bytes >= 2 * kCacheLine)
    return Declined{"each tap of a wide pixel is one load"};
  // On wide pixels, `rolling` reads a vector of each, which only on AVX-512 is a whole cache line.
  const bool rolls = is_small && is_cached && !crowds_cache_sets(descriptor) &&
                     descriptor.dtype == DType::float32 &&
                     (context.isa == Isa::avx512 || geometry.inner() < 64 || width.kernel > 3);
  if (rolls && has_odd_squares(descriptor) && pixel_bytes >= kCacheLine && !context.expects_nan)
    return kRollingLoadsLess;
  if (descriptor.dtype == DType::float32 && geometry.inner() == 1 && !context.expects_nan &&
      geometry.taps() == width.kernel && width.kernel <= 3)
    return Declined{"each tap of a short row is one load"};
  // One pass waits for memory better, but reads each element again, and turns it into a key anew.
  const bool rereads_slowly = (bytes == 2 || context.isa == Isa::avx512) && geometry.taps() > 2 &&
                              bytes_moved(descriptor) < 32 << 20;
  if (width.kernel == 1 && geometry.taps() <= 4 && !rereads_slowly)
    return Declined{"one pass does all"};
  if (geometry.taps() == width.kernel && width.span() * pixel_bytes > 8 << 10)
    return Declined{"a piece of a sequence outgrows the cache"};
  for (const Axis& axis : geometry.axes) {
    if (axis.windows < (rolls ? 6 : 2) * (axis.span() - 1)) return Declined{"the halo is large"};
  }
  return std::nullopt;
}

Extents choose_tile(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kRingBytes = 768 << 10, kShortestRunBytes = 4 << 10, kLongRunBytes = 32 << 10;
  const Geometry& geometry = descriptor.geometry;
  const Axes& axes = geometry.axes;
  const int64_t pixel_bytes = descriptor.pixel_bytes();
  const auto times_the_halo = [&](int64_t times) {
    Extents sizes = {1, 1, 1, 1 + kShortestRunBytes / pixel_bytes, geometry.inner()};
    for (size_t i = 0; i < 3; ++i) sizes[kDepth + i] += times * (axes[i].span() - 1);
    return sizes;
  };
  const Extents windows = pooled_extents(geometry), least = times_the_halo(4);
  const Extents unit = {1, 1, 1, kCacheLine / std::gcd(kCacheLine, pixel_bytes), 1};
  const int64_t planes = axes[0].span() - 1, rows = std::min(least[kHeight], windows[kHeight]);
  const int64_t columns = kRingBytes / (axes[1].span() + planes * rows) / pixel_bytes;
  Extents tile = windows;
  tile[kWidth] = std::min(
      windows[kWidth], even_part(windows[kWidth], std::max(least[kWidth], columns), unit[kWidth]));
  if (planes > 0) {
    const int64_t fitting = kRingBytes / planes / (tile[kWidth] * pixel_bytes);
    tile[kHeight] = even_part(windows[kHeight], std::max(fitting, rows));
  }
  // A thread gets several tiles where their halos cost little, and otherwise one.
  Extents cheap = times_the_halo(24);
  cheap[kWidth] += kLongRunBytes / pixel_bytes;
  tile = shrink_tile(tile, fair_share(descriptor, context, volume(windows)), cheap, unit);
  return shrink_tile(tile, ceil_div(volume(windows), context.threads), times_the_halo(2), unit);
}

}  // namespace

Outcome cascade(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kMostScratch = 3 << 20, kLongestSpan = 1024;
  if (const auto declined = check_pooling(given, context)) return *declined;
  if (given.codes != Codes::none) return Declined{"the call has codes"};
  const Descriptor descriptor = with_planes_as_rows(given);
  const Geometry& geometry = descriptor.geometry;
  for (const Axis& axis : geometry.axes) {
    if (axis.stride > 1) return Declined{"a stride is above 1"};
    if (axis.kernel > Stages::kLongestKernel || axis.span() > kLongestSpan)
      return Declined{"the window is long"};
  }
  if (Stages(geometry.axes[0]).size() + Stages(geometry.axes[1]).size() > kMostDelays)
    return Declined{"the window needs many rings"};
  if (geometry.inner() > kMostScratch) return Declined{"a pixel outgrows the rings"};
  if (!context.ignores_cost) {
    if (const auto declined = check_cost(descriptor, context)) return *declined;
  }
  const Extents tile = choose_tile(descriptor, context);
  const int64_t scratch = CascadeSizes(descriptor, tile).scratch;
  if (scratch > kMostScratch) return Declined{"the rings are large"};
  using Choose = Kernel (*)(const Descriptor&, bool);
  const Kernel kernel =
      POOLFOLD_CHOOSE(context.isa, choose_kernel, Choose{})(descriptor, context.expects_nan);
  return plan_tiles(descriptor, context, kernel, {pooled_extents(geometry), tile, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
