// Max pooling of channels-last windows with up to nine taps, whose offsets stay in registers. Each
// load then moves through x at one stride, which the hardware prefetches best.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/unrolled.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/rows.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::WindowRun;

// A window with fewer real taps repeats its last one, which then wins nothing. Without codes, the
// lanes of D are as narrow as T. `kNewTaps` of a window lie in no earlier one.
template <class T, class D, int64_t kTaps, bool kWithCodes, int64_t kNewTaps = kTaps>
class UnrolledPooler {
  using Key = SortKey<Max, T>;
  using Element = std::conditional_t<kWithCodes, Stored<T>, typename Key::Lane>;
  using W = Winner<D, kWithCodes>;

  // For a vector of results.
  static constexpr int64_t kPrefetches = ceil_div(kNewTaps * kLanes<D> * sizeof(T), kCacheLine);
  static constexpr int64_t kAheadInY = 2048 / sizeof(T);

 public:
  static bool pool(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
    const UnrolledPooler pooler(call, tensors);
    const auto pool_run = call.prefetches || pooler.streams_ ? &UnrolledPooler::pool_run<true>
                                                             : &UnrolledPooler::pool_run<false>;
    return direct::for_each_run(call, tile, scratch,
                                [&](const WindowRun& run) { return (pooler.*pool_run)(run); });
  }

 private:
  UnrolledPooler(const Call& call, const Pointers& tensors)
      : x_(memory_of<Element>(tensors[0], 0)),
        y_(memory_of<Element>(tensors[1], 0)),
        codes_(tensors[2]),
        coding_(call.codes),
        code_bytes_(call.code_bytes()),
        streams_(call.streams_pixels() && call.codes != Codes::match),
        pace_(call, call.geometry.inner(),
              ceil_div(call.geometry.inner(), kLanes<D>) * kPrefetches) {}

  template <bool kPrefetching>
  HWY_NOINLINE bool pool_run(const WindowRun& given) const {
    const UnrolledPooler self = *this;  // No store can change a copy, so it stays in registers.
    const WindowRun run = given;
    const D d;
    int64_t offsets[kTaps], codes[kTaps];
    const direct::Row* row = run.first_row;
    int64_t column = 0;
    POOLFOLD_EACH_BELOW(i, kTaps) {
      offsets[i] = row->offset + column * run.pitch;
      codes[i] = row->code + column * run.code_step;
      if (column + 1 < run.columns) {
        ++column;
      } else if (row + 1 != run.last_row) {
        ++row;
        column = 0;
      }
    }
    Poison<D> poison{hn::Zero(d)};
    const int64_t last = std::max<int64_t>(0, run.channels - kLanes<D>);
    const auto pool_all = [&](auto lanes, auto stores) POOLFOLD_INLINE {
      auto window = self.x_ + run.src;
      int64_t first_code = run.first_code;
      for (int64_t dst = run.dst, end = dst + run.windows * run.channels; dst != end;
           dst += run.channels) {
        const auto* fetched =
            reinterpret_cast<const std::byte*>(self.x_.data + self.pace_.start_for(dst));
        for (int64_t channel = 0;; channel = std::min(channel + kLanes<D>, last)) {
          const auto x = window + channel;
          hn::Vec<D> taps[kTaps];
          POOLFOLD_EACH_BELOW(i, kTaps) taps[i] = in_register(read(x, offsets[i], lanes));
          poison.add(taps);
          W best = candidate<kWithCodes>(d, taps[0], codes[0]);
          POOLFOLD_EACH_BELOW(i, kTaps - 1)
            best = first_max(best, candidate<kWithCodes>(d, taps[i + 1], codes[i + 1]));
          if constexpr (kPrefetching) {
            POOLFOLD_EACH_BELOW(i, kPrefetches) prefetch_near(fetched += self.pace_.step, 0);
            if (!std::is_same_v<decltype(stores), Streamed>)
              prefetch_near(self.y_.data, dst + channel + kAheadInY);
            if (kWithCodes)
              prefetch_near(static_cast<std::byte*>(self.codes_) + 2048,
                            (dst + channel) * self.code_bytes_);
          }
          self.write(best, dst + channel, first_code, stores, poison);
          if (channel == last) break;
        }
        window = window + run.src_step;
        first_code += run.index_step;
      }
    };
    if (kPrefetching && self.streams_) {
      pool_all(Whole{}, Streamed{});
    } else if constexpr (kIsa == Isa::avx512) {
      with_lanes(d, run.channels, [&](auto lanes) POOLFOLD_INLINE { pool_all(lanes, lanes); });
    } else {
      pool_all(Whole{}, Whole{});
    }
    return !poison.is_nan();
  }

  template <class Lanes>
  static HWY_INLINE hn::Vec<D> read(Memory<Element> x, int64_t at, Lanes lanes) {
    if constexpr (kWithCodes) {
      return Number<T>::read(D(), x, at, lanes);
    } else {
      return Key::from_bits(load(D(), x, at, lanes));
    }
  }

  template <class Stores>
  HWY_INLINE void write(W& best, int64_t at, [[maybe_unused]] int64_t first_code, Stores stores,
                        [[maybe_unused]] Poison<D>& poison) const {
    if constexpr (kWithCodes) {
      const hn::RebindToSigned<D> di;
      best.code += hn::Set(di, static_cast<hn::TFromD<decltype(di)>>(first_code));
      if constexpr (std::is_same_v<Stores, Streamed>) {
        Number<T>::write(best.value, D(), y_.data + at, stores);
        write_codes(di, best.code, codes_, code_bytes_, at, Whole{});
      } else {
        write_winner<T>(best, y_, codes_, coding_, code_bytes_, at, stores, poison);
      }
    } else {
      store(Key::to_bits(best.value), D(), y_.data + at, stores);
    }
  }

  Memory<Element> x_, y_;
  void* codes_;
  Codes coding_;
  int64_t code_bytes_;
  bool streams_;
  direct::PrefetchPace pace_;
};

template <class T, class D, bool kWithCodes>
direct::Kernel kernel_for(const Geometry& geometry) {
  if (kIsa != Isa::avx512 && geometry.inner() < kLanes<D>) return nullptr;  // It has no masks.
  if (geometry.taps() <= 2) return UnrolledPooler<T, D, 2, kWithCodes>::pool;
  if (geometry.taps() == 3) return UnrolledPooler<T, D, 3, kWithCodes>::pool;
  if (geometry.taps() == 4) return UnrolledPooler<T, D, 4, kWithCodes>::pool;
  if (geometry.taps() <= 8) return UnrolledPooler<T, D, 8, kWithCodes>::pool;
  if (direct::pixels_per_stride(geometry) > 4) return UnrolledPooler<T, D, 9, kWithCodes>::pool;
  return UnrolledPooler<T, D, 9, kWithCodes, 4>::pool;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  return visit_float(descriptor.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    if (descriptor.codes != Codes::none)
      return kernel_for<T, typename Number<T>::D, true>(geometry);
    using D = typename SortKey<Max, T>::D;
    if constexpr (sizeof(hn::Vec<D>) > 16) {
      if (suits_half_vectors(D(), geometry.inner()))
        return kernel_for<T, hn::Half<D>, false>(geometry);
    }
    return kernel_for<T, D, false>(geometry);
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

namespace {

// Each row of windows has a fixed cost, and twice that with padding. Other kernels share maxima
// between windows, fill their lanes with several pixels, or pay more for indices.
std::optional<Declined> check_cost(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  const bool has_indices = descriptor.codes == Codes::indices;
  const int64_t vectors = width.windows * ceil_div(geometry.inner(), lanes_of(descriptor, context));
  if (vectors < (has_indices ? 4 : 8) * (has_padded_windows(width) ? 2 : 1))
    return Declined{"the rows are short"};
  const int64_t pixel_bytes = descriptor.pixel_bytes();
  const double visits = visits_per_element(geometry);
  const bool only_reads = descriptor.codes == Codes::none && visits < 1.1;
  const bool is_joined = width.stride == 1 && geometry.inner() < 4;  // by a tile program
  if (pixel_bytes < (only_reads ? 8 : 16) || is_joined)
    return Declined{"the channels would fill few lanes"};
  const bool is_wide = pixel_bytes >= (has_indices ? 32 : 128);
  const bool searches_often = has_indices && context.isa == Isa::avx512;
  if (visits > (!is_wide ? 2.4 : searches_often ? 9 : 4.1))
    return Declined{"the windows overlap far"};
  // The hardware follows a few planes that are each read in order and in whole lines.
  const bool reads_planes = descriptor.codes == Codes::none &&
                            has_pixels_of_whole_lines(descriptor) &&
                            geometry.taps() == geometry.axes[0].kernel;
  if (context.residence != Residence::core && pixels_per_stride(geometry) > 2 * geometry.taps())
    return Declined{"most prefetches would be of pixels between the windows"};
  if (context.residence == Residence::memory && !reads_planes &&
      !is_prefetched_in_order({descriptor}))
    return kNotInOrder;
  return std::nullopt;
}

}  // namespace

Outcome unrolled(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (geometry.taps() > 9) return Declined{"a window has over nine taps"};
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (geometry.inner() == 1 || kernel == nullptr) return Declined{"the channels fill no vector"};
  if (const auto declined = check_cost(descriptor, context); declined && !context.ignores_cost)
    return *declined;
  const Extents windows = pooled_extents(geometry);
  return plan_tiles(
      descriptor, context, kernel,
      {windows, tile_of_whole_pixels(descriptor, context, windows), Rows::scratch_bytes(geometry)});
}

}  // namespace poolfold::cpu::direct
#endif
