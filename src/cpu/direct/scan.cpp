// Max pooling with codes and stride 1 on small images, at a cost that does not grow with the
// window.
//
// Lanes hold channels, which channels-first planes are transposed into. Each axis is cut into
// blocks as long as the window, so a window is the end of one block and the start of the next. The
// width comes first, so that ties go to the first element in row-major order.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/scan.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/transpose-inl.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// The winners of a block of channels.
template <class D>
struct Winners {
  static constexpr int64_t kVectors =
      direct::scanned_bytes(sizeof(hn::Vec<D>)) / sizeof(hn::Vec<D>);
  Winner<D, true> of[kVectors];
};

template <class D>
HWY_INLINE Winners<D> first_maxima(Winners<D> earlier, const Winners<D>& later) {
  POOLFOLD_EACH_BELOW(v, Winners<D>::kVectors)
    earlier.of[v] = first_max(earlier.of[v], later.of[v]);
  return earlier;
}

// Calls `emit(winners)` for each window in turn. `ends` has room for a block.
template <class D, class Fetch, class Emit>
HWY_INLINE void scan_axis(const Axis& axis, Winners<D>* ends, Fetch fetch, Emit emit) {
  for (int64_t first = 0; first < axis.windows; first += axis.kernel) {
    const int64_t start = first - axis.before, count = std::min(axis.kernel, axis.windows - first);
    const int64_t begin = std::max<int64_t>(start, 0),
                  end = std::min(start + axis.kernel, axis.extent);
    Winners<D> best = ends[end - 1 - begin] = fetch(end - 1);
    for (int64_t i = end - 2; i >= begin; --i)
      ends[i - begin] = best = first_maxima(fetch(i), best);
    const bool has_next = end < axis.extent;
    Winners<D> next = has_next ? fetch(end) : ends[end - 1 - begin];
    for (int64_t i = 1;; ++i) {
      emit(best);
      if (i == count) break;
      best = first_maxima(ends[std::max<int64_t>(start + i - begin, 0)], next);
      if (end + i < axis.extent) next = first_maxima(next, fetch(end + i));
    }
  }
}

template <class T>
class Scanner {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Lane = typename Number<T>::Lane;
  using Ws = Winners<D>;

 public:
  static constexpr int64_t kChannels = Ws::kVectors * kLanes<D>;

  HWY_INLINE Scanner(const Call& call, const Pointers& tensors, std::byte* scratch)
      : height_(call.geometry.axes[1]),
        width_(call.geometry.axes[2]),
        pixels_(call.geometry.pixels()),
        windows_(call.geometry.windows()),
        prefetches_(call.prefetches),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        y_(memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)))),
        codes_(tensors[2]),
        coding_(call.codes),
        code_bytes_(call.code_bytes()),
        code_pitch_(direct::code_pitches(call)[kHeight]),
        rows_(reinterpret_cast<Ws*>(scratch)),
        ends_(rows_ + height_.extent * width_.windows),
        transposed_(ends_ + std::max(height_.kernel, width_.kernel)) {}

  HWY_NOINLINE bool pool_channels(int64_t outer, int64_t channel, int64_t channels) const {
    const Scanner self = *this;  // No store can change a copy, so it stays in registers.
    const int64_t src = outer * pixels_ * channels + channel,
                  dst = outer * windows_ * channels + channel;
    const int64_t next =
        channel + kChannels < channels ? src + kChannels : (outer + 1) * pixels_ * channels;
    Poison<D> poison{hn::Zero(D())};
    const bool is_clean = pool_width<T>(x_ + src, channels, {next, dst, channels});
    self.pool_height([&](int64_t window, int64_t v, const Winner<D, true>& best) POOLFOLD_INLINE {
      self.write(best, dst + window * channels + v * kLanes<D>, Whole{}, poison);
    });
    return is_clean && !poison.is_nan();
  }

  HWY_NOINLINE bool pool_planes(int64_t first) const {
    const D d;
    const Scanner self = *this;
    auto* const lanes = reinterpret_cast<Lane*>(transposed_);
    for_each_square(pixels_, [&](int64_t plane, int64_t pixel) POOLFOLD_INLINE {
      hn::Vec<D> square[kLanes<D>];
      auto from = self.x_ + ((first + plane) * self.pixels_ + pixel);
      POOLFOLD_EACH_BELOW(i, kLanes<D>) {
        square[i] = Number<T>::read(d, from, 0, Whole{});
        from = from + self.pixels_;
      }
      transpose(d, square);
      POOLFOLD_EACH_BELOW(i, kLanes<D>)
        hn::Store(square[i], d, lanes + (pixel + i) * kChannels + plane);
    });
    const bool is_clean =
        pool_width<Lane>(memory_of<Lane>(lanes, 0), kChannels,
                         {(first + kChannels) * pixels_, first * windows_, kChannels});
    self.pool_height([&](int64_t window, int64_t v, const Winner<D, true>& best)
                         POOLFOLD_INLINE { self.transposed_[window].of[v] = best; });
    Poison<D> poison{hn::Zero(d)};
    for_each_square(windows_, [&](int64_t plane, int64_t window) POOLFOLD_INLINE {
      hn::Vec<D> values[kLanes<D>], codes[kLanes<D>];
      POOLFOLD_EACH_BELOW(i, kLanes<D>)
        codes[i] = hn::BitCast(d, self.transposed_[window + i].of[plane / kLanes<D>].code);
      transpose(d, codes);
      POOLFOLD_EACH_BELOW(i, kLanes<D>)
        values[i] = self.transposed_[window + i].of[plane / kLanes<D>].value;
      transpose(d, values);
      for (int64_t i = 0, dst = (first + plane) * self.windows_ + window; i < kLanes<D>;
           ++i, dst += self.windows_)
        self.write({values[i], hn::BitCast(DI(), codes[i])}, dst, Whole{}, poison);
    });
    return is_clean && !poison.is_nan();
  }

 private:
  // What the width prefetches for each window: the next channels of x, and these of the results.
  struct Ahead {
    int64_t src, dst, step;
  };

  static HWY_INLINE hn::Vec<DI> set(int64_t value) {
    return hn::Set(DI(), static_cast<hn::TFromD<DI>>(value));
  }

  // The last square moves back to be whole.
  template <class F>
  static HWY_INLINE void for_each_square(int64_t pixels, F f) {
    for (int64_t plane = 0; plane < kChannels; plane += kLanes<D>) {
      for (int64_t pixel = 0; pixel < pixels; pixel += kLanes<D>)
        f(plane, std::min(pixel, pixels - kLanes<D>));
    }
  }

  // False on a NaN. The codes in `rows_` are positions in the image.
  template <class From>
  HWY_NOINLINE bool pool_width(Memory<Stored<From>> image, int64_t pitch, Ahead ahead) const {
    const D d;
    const Scanner self = *this;
    Poison<D> poison{hn::Zero(d)};
    Ws* to = rows_;
    for (int64_t row = 0; row < self.height_.extent;
         ++row, image = image + self.width_.extent * pitch) {
      const int64_t position = row * self.code_pitch_;
      const auto fetch = [&](int64_t column) POOLFOLD_INLINE {
        Ws own{};
        POOLFOLD_EACH_BELOW(v, Ws::kVectors) {
          own.of[v] = candidate<true>(
              d, Number<From>::read(d, image, column * pitch + v * kLanes<D>, Whole{}),
              position + column);
          poison.add(own.of[v].value);
        }
        return own;
      };
      scan_axis(self.width_, self.ends_, fetch, [&](const Ws& best) POOLFOLD_INLINE {
        *to++ = best;
        if (!self.prefetches_) return;
        prefetch_next(self.x_.data + ahead.src, kChannels);
        prefetch_next(self.y_.data + ahead.dst, kChannels);
        prefetch(static_cast<std::byte*>(self.codes_), ahead.dst * self.code_bytes_);
        ahead.src += ahead.step;
        ahead.dst += ahead.step;
      });
    }
    return !poison.is_nan();
  }

  // Calls `f(window, vector, winner)`.
  template <class F>
  HWY_INLINE void pool_height(F f) const {
    const bool indices = coding_ == Codes::indices;
    const auto start_step = set(indices ? 0 : code_pitch_);
    for (int64_t column = 0; column < width_.windows; ++column) {
      auto start = set(indices ? 0 : column - width_.before - height_.before * code_pitch_);
      int64_t window = column;
      const auto fetch = [&](int64_t row)
                             POOLFOLD_INLINE { return rows_[row * width_.windows + column]; };
      scan_axis(height_, ends_, fetch, [&](const Ws& best) POOLFOLD_INLINE {
        POOLFOLD_EACH_BELOW(v, Ws::kVectors)
          f(window, v, {best.of[v].value, best.of[v].code - start});
        start += start_step;
        window += width_.windows;
      });
    }
  }

  HWY_INLINE void write(const Winner<D, true>& best, int64_t dst, Whole lanes,
                        Poison<D>& poison) const {
    write_winner<T>(best, y_, codes_, coding_, code_bytes_, dst, lanes, poison);
  }

  Axis height_, width_;
  int64_t pixels_, windows_;
  bool prefetches_;
  Memory<Stored<T>> x_, y_;
  void* codes_;
  Codes coding_;
  int64_t code_bytes_, code_pitch_;
  Ws* rows_;        // after the width
  Ws* ends_;        // of one block
  Ws* transposed_;  // planes of x, and then the results
};

// A tile's last block of channels moves back to be whole.
template <class T>
bool scan(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const Scanner<T> scanner(call, tensors, scratch);
  constexpr int64_t kChannels = Scanner<T>::kChannels;
  const int64_t inner = call.geometry.inner();
  const Range channels = tile[inner == 1 ? kOuter : kInner],
              images = inner == 1 ? Range{0, 1} : tile[kOuter];
  for (int64_t outer = images.begin; outer < images.end; ++outer) {
    for (int64_t next = channels.begin; next < channels.end; next += kChannels) {
      const int64_t channel = std::min(next, channels.end - kChannels);
      if (!(inner == 1 ? scanner.pool_planes(channel)
                       : scanner.pool_channels(outer, channel, inner)))
        return false;
    }
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return scan<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// Transposing pays later on long rows, which other kernels fill their lanes with.
bool has_long_windows(const Descriptor& descriptor, Isa isa) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const bool transposes = geometry.inner() == 1;
  const auto [shorter, longer] = std::minmax(height.kernel, width.kernel);
  if (shorter == 1) {
    if (!transposes) return longer >= 10;
    if (descriptor.codes == Codes::indices) return longer >= 5;
    return isa == Isa::avx512 ? width.kernel >= 11 : longer >= 7;
  }
  if (isa == Isa::avx512) return shorter >= (!transposes ? 6 : width.extent > 14 ? 9 : 5);
  return shorter >= (!transposes ? 5 : width.extent > 19 ? 6 : 4);
}

}  // namespace

Outcome scan(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostScratchBytes = 640 << 10;
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  if (descriptor.codes == Codes::none) return Declined{"the call has no codes"};
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (!depth.is_identity() || depth.extent > 1) return Declined{"the image has depth"};
  for (const Axis& axis : {height, width}) {
    if (axis.stride > 1 || axis.dilation > 1) return Declined{"a stride or dilation is above 1"};
  }
  const bool transposes = geometry.inner() == 1;
  const size_t dim = transposes ? kOuter : kInner;
  const int64_t bytes = scanned_bytes(lane_count(context.isa, 1));
  const int64_t block = bytes / number_lane_bytes(descriptor.dtype);
  const Extents channels = {geometry.outer(), 1, 1, 1, geometry.inner()};
  if (channels[dim] < block ||
      (transposes && std::min(geometry.pixels(), geometry.windows()) < block))
    return Declined{"the channels or pixels fill no block"};
  const int64_t entries =
      height.extent * width.windows + std::max(height.kernel, width.kernel) +
      (transposes ? std::max(ceil_div(geometry.pixels(), 2), geometry.windows()) : 0);
  if (entries > kMostScratchBytes / (2 * bytes)) return Declined{"the images are not small"};
  if (!context.ignores_cost) {
    if (!has_long_windows(descriptor, context.isa)) return Declined{"the window is small"};
    if (const auto declined = check_sliding_cost(descriptor, context)) return *declined;
  }
  Extents unit = {1, 1, 1, 1, 1};
  unit[dim] = block;
  Extents tile =
      shrink_tile(channels, fair_share(descriptor, context, volume(channels)), unit, unit);
  while (Range{1, block}.contains(channels[dim] % tile[dim])) tile[dim] += block;
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {channels, tile, entries * 2 * bytes, 4});
}

}  // namespace poolfold::cpu::direct
#endif
