// Max pooling of channels-last windows that overlap little, which reads x in the order of memory.
//
// A block of adjacent vectors goes through the taps of one window after another. Where the planes
// of a window would not stay cached, each is pooled alone, and scratch carries the maxima along.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/raster.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/batches.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Row;
using direct::Rows;
using direct::WindowRun;

// What one plane's maxima have to do with those of the planes before it.
template <class Lane>
struct Carry {
  Lane* maxima = nullptr;  // like y, from the first window of the tile on
  int64_t first = 0;       // that window's offset in the pooling of single planes
  int64_t to_y = 0;        // from there to its offset in y
  bool merges = false;     // A window is open.
  bool closes = true;      // It ends with this plane.
  bool opens = false;      // And the next starts with it.
};

// Without codes, the lanes are as narrow as T.
template <class T, bool kWithCodes, int64_t kVectors>
class RasterPooler {
  using Key = SortKey<Max, T>;
  using D = std::conditional_t<kWithCodes, typename Number<T>::D, typename Key::D>;
  using Element = std::conditional_t<kWithCodes, Stored<T>, typename Key::Lane>;
  using W = Winner<D, kWithCodes>;
  static constexpr int64_t kChannels = kVectors * kLanes<D>;
  static constexpr int64_t kLines = ceil_div(kChannels * sizeof(T), kCacheLine);
  static constexpr int64_t kAheadInY = 2048 / sizeof(T);

 public:
  using Lane = hn::TFromD<D>;

  static HWY_NOINLINE bool pool(const Call& call, const Pointers& tensors, const Box& tile,
                                const Carry<Lane>& carry, std::byte* scratch) {
    const int64_t channels = call.geometry.inner(), blocks = ceil_div(channels, kChannels);
    const direct::PrefetchPace pace(call, channels, 1.0 * blocks * kLines * call.geometry.taps());
    RasterPooler pooler(call, tensors, carry);
    return direct::for_each_run(call, tile, scratch, [&](const WindowRun& run) HWY_ATTR {
      pooler.pool_run(run, pace);
      return !pooler.poison_.is_nan();
    });
  }

 private:
  HWY_INLINE RasterPooler(const Call& call, const Pointers& tensors, const Carry<Lane>& carry)
      : x_(memory_of<Element>(tensors[0], 0)),
        y_(memory_of<Element>(tensors[1], 0)),
        codes_(tensors[2]),
        coding_(call.codes),
        code_bytes_(call.code_bytes()),
        streams_(call.streams && call.codes != Codes::match &&
                 kChannels * sizeof(T) % kCacheLine == 0 && call.geometry.inner() % kChannels == 0),
        prefetches_(call.prefetches),
        carry_(carry),
        poison_{hn::Zero(D())} {}

  static HWY_INLINE hn::Vec<D> read(Memory<Element> x, int64_t at) {
    if constexpr (kWithCodes) {
      return Number<T>::read(D(), x, at, Whole{});
    } else {
      return Key::from_bits(load(D(), x, at, Whole{}));
    }
  }

  HWY_INLINE void pool_run(WindowRun run, const direct::PrefetchPace& pace) {
    const int64_t last = run.channels - kChannels, step = pace.step, distance = pace.distance;
    const auto pool_all = [&](auto prefetch_line) POOLFOLD_INLINE {
      do {
        const auto* fetched = reinterpret_cast<const std::byte*>(x_.data + pace.start_for(run.dst));
        for (int64_t next = 0;; next += kChannels) {
          const int64_t channel = std::min(next, last);
          W best[kVectors]{};
          reduce(run, run.src + channel, best,
                 [&](const Element* line) POOLFOLD_INLINE { prefetch_line(line, fetched); });
          write(best, run.dst + channel);
          if (next >= last) break;
        }
        run.src += run.src_step;
        run.dst += run.channels;
        run.first_code += run.index_step;
      } while (--run.windows > 0);
    };
    if (!prefetches_) {
      pool_all([](const Element* /*line*/, const std::byte* /*fetched*/) POOLFOLD_INLINE {});
    } else if (step > 0) {
      pool_all([&](const Element* /*line*/, const std::byte*& fetched)
                   POOLFOLD_INLINE { prefetch_near(fetched += step, 0); });
    } else {
      pool_all([&](const Element* line, const std::byte* /*fetched*/)
                   POOLFOLD_INLINE { prefetch_near(line, distance); });
    }
  }

  template <class Prefetch>
  HWY_INLINE void reduce(const WindowRun& run, int64_t src, W (&best)[kVectors],
                         Prefetch prefetch_line) {
    const D d;
    POOLFOLD_EACH_BELOW(v, kVectors)
      best[v] = candidate<kWithCodes>(d, identity<Max>(d), run.first_row->code + run.first_code);
    const Row* row = run.first_row;
    do {
      auto tap = x_ + (src + row->offset);
      int64_t code = row->code + run.first_code, left = run.columns;
      do {
        POOLFOLD_EACH_BELOW(line, kLines) prefetch_line(tap.data + line * kCacheLine / sizeof(T));
        hn::Vec<D> values[kVectors];
        POOLFOLD_EACH_BELOW(v, kVectors) values[v] = in_register(read(tap, v * kLanes<D>));
        poison_.add(values);  // Any later, and GCC keeps the poison on the stack.
        POOLFOLD_EACH_BELOW(v, kVectors)
          best[v] = first_max(best[v], candidate<kWithCodes>(d, values[v], code));
        tap = tap + run.pitch;
        code += run.code_step;
      } while (--left > 0);
    } while (++row != run.last_row);
  }

  HWY_INLINE void write(W (&best)[kVectors], int64_t dst) {
    const D d;
    if constexpr (!kWithCodes) {
      if (carry_.maxima != nullptr) {
        Lane* const maxima = carry_.maxima + (dst - carry_.first);
        POOLFOLD_EACH_BELOW(v, kVectors) {
          const auto own = best[v].value;
          if (carry_.merges) best[v].value = hn::Max(own, hn::LoadU(d, maxima + v * kLanes<D>));
          if (!carry_.closes) hn::StoreU(best[v].value, d, maxima + v * kLanes<D>);
          if (carry_.opens) hn::StoreU(own, d, maxima + v * kLanes<D>);
        }
        if (!carry_.closes) return;
        dst += carry_.to_y;
      }
    }
    const auto write_values = [&](auto lanes) POOLFOLD_INLINE {
      POOLFOLD_EACH_BELOW(v, kVectors) {
        const int64_t at = dst + v * kLanes<D>;
        if constexpr (!kWithCodes) {
          store(Key::to_bits(best[v].value), d, y_.data + at, lanes);
        } else if constexpr (std::is_same_v<decltype(lanes), Whole>) {
          write_winner<T>(best[v], y_, codes_, coding_, code_bytes_, at, lanes, poison_);
        } else {
          Number<T>::write(best[v].value, d, y_.data + at, lanes);
          write_codes(hn::RebindToSigned<D>(), best[v].code, codes_, code_bytes_, at, Whole{});
        }
      }
    };
    for (int64_t at = 0; kWithCodes && at < kChannels * code_bytes_; at += kCacheLine)
      prefetch_near(static_cast<std::byte*>(codes_) + 2048, dst * code_bytes_ + at);
    if (streams_) return write_values(Streamed{});
    prefetch_next(y_.data + dst + kAheadInY, kChannels);
    write_values(Whole{});
  }

  Memory<Element> x_, y_;
  void* codes_;
  Codes coding_;
  int64_t code_bytes_;
  bool streams_, prefetches_;
  Carry<Lane> carry_;
  Poison<D> poison_;
};

template <class Pooler>
bool pool_raster(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  if (!direct::carries_depth(call)) return Pooler::pool(call, tensors, tile, {}, scratch);
  const Axis& depth = call.geometry.axes[0];
  Call planes = call;
  planes.geometry.axes[0] = {depth.extent, 1, 1, 1, 0, depth.extent};
  planes.y_pitches = dense_pitches(pooled_extents(planes.geometry));
  Carry<typename Pooler::Lane> carry{reinterpret_cast<typename Pooler::Lane*>(
      scratch + round_up(Rows::scratch_bytes(call.geometry), kCacheLine))};
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    int64_t pooled = 0;  // planes
    for (int64_t window = tile[kDepth].begin; window < tile[kDepth].end; ++window) {
      const Range own = depth.elements_under({window, window + 1});
      for (int64_t plane = std::max(own.begin, pooled); plane < own.end; pooled = ++plane) {
        const Box part = {
            Range{outer, outer + 1}, {plane, plane + 1}, tile[kHeight], tile[kWidth], tile[kInner]};
        carry.first = offset_of(corner_of(part), planes.y_pitches);
        carry.to_y =
            offset_of({outer, window, tile[kHeight].begin, tile[kWidth].begin, 0}, call.y_pitches) -
            carry.first;
        carry.merges = plane > own.begin;
        carry.closes = plane + 1 == own.end;
        carry.opens = carry.closes && plane == depth.start(window + 1);
        if (!Pooler::pool(planes, tensors, part, carry, scratch)) return false;
      }
    }
  }
  return true;
}

template <class T, bool kWithCodes>
direct::Kernel kernel_for(const Descriptor& descriptor) {
  const int64_t channels = descriptor.geometry.inner();
  constexpr int64_t kCount =
      kWithCodes ? kLanes<typename Number<T>::D> : kLanes<typename SortKey<Max, T>::D>;
  [[maybe_unused]] const bool is_wide = direct::carries_depth(descriptor)
                                            ? channels % (4 * kCount) == 0
                                            : direct::is_wide(channels, kCount);
  // Four winners with their codes spill from AVX2's 16 registers. So it takes two vectors, unless
  // those are less than a cache line of x.
  if constexpr (!kWithCodes || kIsa != Isa::avx2 || 2 * kCount * sizeof(T) < kCacheLine) {
    if (is_wide) return pool_raster<RasterPooler<T, kWithCodes, 4>>;
  }
  return channels >= 2 * kCount ? pool_raster<RasterPooler<T, kWithCodes, 2>> : nullptr;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    return descriptor.codes == Codes::none ? kernel_for<T, false>(descriptor)
                                           : kernel_for<T, true>(descriptor);
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

std::optional<Declined> check_cost(const Descriptor& descriptor, const PlanContext& context) {
  if (context.ignores_cost) return std::nullopt;
  const Geometry& geometry = descriptor.geometry;
  const bool has_codes = descriptor.codes != Codes::none;
  const int64_t pixel_bytes = descriptor.pixel_bytes();
  if (has_codes && context.residence == Residence::memory && pixel_bytes >= 1 << 10 &&
      std::max(geometry.axes[1].kernel, geometry.axes[2].kernel) * pixel_bytes >= 20 << 10 &&
      geometry.taps() > 8 && !windows_overlap(geometry))
    return Declined{"a block of channels would take long strides through memory"};
  if (descriptor.codes == Codes::indices && context.isa == Isa::avx2 && pixel_bytes >= 256 &&
      context.residence == Residence::shared && geometry.taps() <= 49)
    return Declined{"`channels` searches twice as many vectors at a time"};
  const bool taps_share_sets = pixel_bytes > 2 << 10;
  // Other kernels pay more for indices.
  if (descriptor.codes == Codes::indices && geometry.taps() <= (taps_share_sets ? 27 : 49) &&
      visits_per_element(geometry) <= (context.residence == Residence::memory ? 27 : 16))
    return std::nullopt;
  const bool searches_wide_pixels =
      has_codes && pixel_bytes >= 256 && visits_per_element(geometry) <= 4;
  if (4 * geometry.windows() > 3 * geometry.pixels() && !searches_wide_pixels)
    return Declined{"a tile program joins windows that lie side by side"};
  // On AVX-512, a search of any size gains most from having x prefetched in order.
  if (context.isa == Isa::avx512 && has_codes && !windows_overlap(geometry) &&
      pixel_bytes <= 4 << 10 && is_prefetched_in_order({descriptor}))
    return std::nullopt;
  const bool is_large =
      geometry.taps() > std::max<int64_t>(has_codes ? 49 : 27, geometry.axes[2].kernel);
  if (is_large || visits_per_element(geometry) > (has_codes ? 16 : 4))
    return Declined{"the windows are large or overlap far"};
  if (taps_share_sets)
    return Declined{"the taps of such wide pixels would share a set of the cache"};
  if (geometry.taps() > 64 && pixel_bytes >= 1 << 10)
    return Declined{"a long window of wide pixels goes faster in runs of taps"};
  return std::nullopt;
}

}  // namespace

Outcome raster(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kCarriedBytes = 320 << 10;
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (const auto declined = Rows::check(geometry)) return *declined;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"the channels fill no two vectors"};
  if (const auto declined = check_cost(descriptor, context)) return *declined;
  const Extents windows = pooled_extents(geometry);
  Extents tile = tile_of_whole_pixels(descriptor, context, windows);
  int64_t scratch = Rows::scratch_bytes(geometry);
  if (carries_depth(descriptor)) {
    const int64_t row_bytes = windows[kWidth] * windows[kInner] * size_of(descriptor.dtype);
    tile = windows;
    tile[kHeight] = even_part(windows[kHeight], kCarriedBytes / row_bytes);
    const Axis& depth = geometry.axes[0];
    const int64_t share = fair_share(descriptor, context, volume(windows));
    tile = shrink_tile(
        tile, share, {1, depth.kernel > depth.stride ? 4 : 1, 8, windows[kWidth], windows[kInner]},
        {1, 1, 1, 1, 1});
    scratch += kCacheLine + tile[kHeight] * row_bytes;
  }
  return plan_tiles(descriptor, context, kernel, {windows, tile, scratch, 1});
}

}  // namespace poolfold::cpu::direct
#endif
