// The gradient of any channels-last window, written in the order of memory. A block of a pixel's
// channels takes what it won from each window that holds the pixel.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/channel_gather.cpp"
#include <hwy/foreach_target.h>

#include "core/terms.hpp"
#include "cpu/direct/batches.hpp"
#include "cpu/direct/covers.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Row;

// Where windows don't overlap, a pixel has at most one term, whose bits need no widening.
template <class T, class Walk, bool kOverlap, int64_t kVectors>
class ChannelGatherer {
  using D = std::conditional_t<kOverlap, typename Number<T>::D, hn::ScalableTag<Stored<T>>>;
  using DI = hn::RebindToSigned<D>;
  using Block = hn::Vec<D>[kVectors];
  static constexpr int64_t kChannels = kVectors * kLanes<D>;
  static constexpr int64_t kAhead = (8 << 10) / sizeof(T);  // in the newest row of windows

 public:
  static bool gather(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* scratch) {
    const auto& [depth, height, width] = call.geometry.axes;
    const Pitches &src = call.y_pitches, code = direct::code_pitches(call);
    const ChannelGatherer gatherer(call, tensors, tile[kWidth]);
    const Walk first_plane(depth, tile[kDepth].begin), first_row(height, tile[kHeight].begin);
    auto* const rows = reinterpret_cast<Row*>(scratch);
    int64_t dst = offset_of(corner_of(tile), call.x_pitches);
    for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
      Walk in_depth = first_plane;
      for (int64_t d = 0; d < tile[kDepth].size(); ++d) {
        const auto planes = in_depth.next();
        Walk in_height = first_row;
        for (int64_t h = 0; h < tile[kHeight].size(); ++h, dst += call.x_pitches[kHeight]) {
          const auto own = in_height.next();
          Row* last = rows;
          Index tap = {0, planes.tap, 0, 0, 0};
          for (int64_t i = 0; i < planes.count; ++i) {
            tap[kHeight] = own.tap;
            for (int64_t j = 0; j < own.count; ++j) {
              const Index window = {outer, planes.window + i * in_depth.window_step,
                                    own.window + j * in_height.window_step, 0, 0};
              *last++ = {offset_of(window, src), static_cast<int32_t>(offset_of(tap, code))};
              tap[kHeight] = in_height.tap_after(tap[kHeight]);
            }
            tap[kDepth] = in_depth.tap_after(tap[kDepth]);
          }
          gatherer.gather_row(rows, last, dst);
        }
      }
    }
    return true;
  }

 private:
  ChannelGatherer(const Call& call, const Pointers& tensors, Range columns)
      : first_column_(call.geometry.axes[2], columns.begin),
        columns_(columns.size()),
        channels_(call.geometry.inner()),
        streams_(call.streams && channels_ % kChannels == 0),
        prefetches_(call.prefetches_beyond_core()),
        grad_(memory_of<T>(tensors[0], 0)),
        codes_(memory_of<uint8_t>(tensors[1], 0)),
        image_(static_cast<Stored<T>*>(tensors[2])) {}

  HWY_NOINLINE void gather_row(const Row* first_row, const Row* last_row, int64_t dst) const {
    const ChannelGatherer self = *this;  // No store can change a copy, so it stays in registers.
    if (first_row == last_row)
      return fill_with_zeros(image_ + dst, columns_ * channels_, !streams_);
    if (streams_) return self.gather_pixels(first_row, last_row, image_ + dst, Streamed{});
    self.gather_pixels(first_row, last_row, image_ + dst, Whole{});
  }

  template <class Lanes>
  HWY_INLINE void gather_pixels(const Row* first_row, const Row* last_row, Stored<T>* pixel,
                                Lanes lanes) const {
    const D d;
    Walk walk = first_column_;
    const int64_t src_step = walk.window_step * channels_;
    for (int64_t left = columns_; left > 0; --left, pixel += channels_) {
      const auto covers = walk.next();
      const int64_t first = covers.window * channels_;
      const auto prefetch = [&](int64_t channel) POOLFOLD_INLINE {
        if (HWY_LIKELY(!prefetches_)) return;
        const int64_t later = last_row[-1].offset + first + channel + kAhead;
        prefetch_next(grad_.data + later, kChannels);
        prefetch_next(codes_.data + later, kChannels);
      };
      if (HWY_UNLIKELY(covers.count == 0)) {
        write_pixel(pixel, lanes, [](int64_t /*channel*/, Block& /*sums*/) POOLFOLD_INLINE {});
      } else if constexpr (kOverlap) {
        write_pixel(pixel, lanes, [&](int64_t channel, Block& sums) POOLFOLD_INLINE {
          prefetch(channel);
          const Row* row = first_row;
          do {
            int64_t src = row->offset + first + channel;
            int64_t tap = covers.tap, count = covers.count;
            do {
              const int64_t code = row->code + tap;
              const auto grad = grad_ + src;
              const auto codes = codes_ + src;
              POOLFOLD_EACH_BELOW(v, kVectors) {
                sums[v] = add_where(d, has_code(d, codes.data + v * kLanes<D>, code), sums[v],
                                    Number<T>::read(d, grad, v * kLanes<D>, Whole{}));
              }
              src += src_step;
              tap = walk.tap_after(tap);
            } while (--count > 0);
          } while (++row != last_row);
        });
      } else {
        const auto grad = grad_ + (first_row->offset + first);
        const auto codes = codes_ + (first_row->offset + first);
        const int64_t code = first_row->code + covers.tap;
        write_pixel(pixel, lanes, [&](int64_t channel, Block& terms) POOLFOLD_INLINE {
          prefetch(channel);
          POOLFOLD_EACH_BELOW(v, kVectors) {
            const int64_t at = channel + v * kLanes<D>;
            terms[v] =
                hn::IfThenElseZero(has_code(d, codes.data + at, code), load(d, grad, at, Whole{}));
          }
        });
      }
    }
  }

  // `take(channel, block)` starts from zeros. The last block moves back to be whole.
  template <class Lanes, class Take>
  HWY_INLINE void write_pixel(Stored<T>* pixel, Lanes lanes, Take take) const {
    const int64_t last = channels_ - kChannels;
    for (int64_t channel = 0;; channel = std::min(channel + kChannels, last)) {
      Block block;
      POOLFOLD_EACH_BELOW(v, kVectors) block[v] = hn::Zero(D());
      take(channel, block);
      Stored<T>* to = pixel + channel;
      asm("" : "+r"(to));  // One address serves the block.
      if (std::is_same_v<Lanes, Whole> && prefetches_) prefetch_next(to + kAhead / 2, kChannels);
      POOLFOLD_EACH_BELOW(v, kVectors) {
        if constexpr (kOverlap) {
          Number<T>::write_sum(block[v], D(), to + v * kLanes<D>, lanes);
        } else {
          store(block[v], D(), to + v * kLanes<D>, lanes);
        }
      }
      if (channel == last) return;
    }
  }

  static HWY_INLINE hn::Mask<D> has_code([[maybe_unused]] D d, const uint8_t* codes, int64_t code) {
    const hn::Rebind<uint8_t, D> bytes;
#if HWY_TARGET == HWY_AVX3
    const auto won = hn::LoadU(bytes, codes) == hn::Set(bytes, static_cast<uint8_t>(code));
    return {static_cast<decltype(hn::Mask<D>::raw)>(won.raw)};
#else
    const DI di;
    const auto wanted = hn::Set(di, static_cast<hn::TFromD<DI>>(code));
    if constexpr (sizeof(T) == 8) {
      const hn::Rebind<int32_t, D> words;
      return hn::RebindMask(
          d, hn::PromoteTo(di, hn::PromoteTo(words, hn::LoadU(bytes, codes))) == wanted);
    } else {
      return hn::RebindMask(d, hn::PromoteTo(di, hn::LoadU(bytes, codes)) == wanted);
    }
#endif
  }

  Walk first_column_;
  int64_t columns_, channels_;
  bool streams_, prefetches_;
  Memory<Stored<T>> grad_;
  Memory<uint8_t> codes_;
  Stored<T>* image_;
};

template <class T, class Walk, bool kOverlap>
direct::Kernel kernel_for(int64_t channels) {
  constexpr int64_t kCount =
      kOverlap ? kLanes<typename Number<T>::D> : kLanes<hn::ScalableTag<Stored<T>>>;
  if (channels % (3 * kCount) == 0 && channels % (4 * kCount) != 0)
    return ChannelGatherer<T, Walk, kOverlap, 3>::gather;
  if (direct::is_wide(channels, kCount)) return ChannelGatherer<T, Walk, kOverlap, 4>::gather;
  return channels >= 2 * kCount ? ChannelGatherer<T, Walk, kOverlap, 2>::gather : nullptr;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  return visit_float(descriptor.dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    const int64_t channels = geometry.inner();
    if (!geometry.is_evenly_spaced())
      return kernel_for<T, direct::AdaptiveCoverWalk, true>(channels);
    return direct::windows_overlap(geometry) ? kernel_for<T, direct::CoverWalk, true>(channels)
                                             : kernel_for<T, direct::CoverWalk, false>(channels);
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// A scatter pays for each term, but little for the pixels between them. On wide pixels its sums
// share few sets of the cache.
bool beats_scatters(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  if (has_few_terms(descriptor, context)) return false;
  if (!geometry.is_evenly_spaced()) return true;
  const int64_t pixel_bytes = descriptor.pixel_bytes();
  if (geometry.axes[2].extent * pixel_bytes < 512) return false;
  // A walk along a dilated row divides at each pixel.
  if (has_gaps(geometry.axes[2]) && pixel_bytes < 64) return false;
  const double terms = terms_per_element(geometry);
  // Wider elements slow a scatter down as much as a gather.
  const double most_visits = lane_count(context.isa, sizeof(float)) * (1.25 * terms + 0.05);
  return !windows_overlap(geometry) ||
         visits_per_element(geometry) <= most_visits * (pixel_bytes >= 2 << 10 ? 2 : 1);
}

}  // namespace

Outcome channel_gather(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = check_any_spacing(given, context)) return *declined;
  const bool is_even = given.geometry.is_evenly_spaced();
  const Descriptor descriptor = is_even ? with_whole_rows_merged(given) : given;
  const Geometry& geometry = descriptor.geometry;
  if (geometry.argmax_dtype() != DType::uint8) return Declined{"a window has over 255 taps"};
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"the channels fill no two vectors"};
  if (!context.ignores_cost && !beats_scatters(descriptor, context))
    return Declined{"a scatter costs less"};
  const Extents pixels = image_extents(geometry);
  const auto covers = axis_sums(geometry.axes, true);
  const int64_t rows = covers[0].most_terms() * covers[1].most_terms();
  return plan_tiles(
      descriptor, context, kernel,
      {pixels, tile_of_whole_pixels(descriptor, context, pixels), rows * int64_t{sizeof(Row)}, 1});
}

}  // namespace poolfold::cpu::direct
#endif
