// Unfold of small patches that lie two to four pixels apart. A few vectors of a row hold that many
// taps of one vector of windows, and each tap goes to its own row of the columns.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/row_unfold.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/phases-inl.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class Bits, int64_t kStride>
class RowUnfolder {
  using D = typename Number<Bits>::D;

  // `kStride` taps of one vector of windows.
  struct Group {
    // GCC would compile an implicit constructor without the target's features.
    HWY_INLINE Group() = default;

    hn::Mask<D> is_real[kStride];
    int32_t src, dst, taps;
  };

 public:
  // In the next channel of x, and in the next row of taps of the columns.
  struct Ahead {
    const std::byte *src, *dst;
  };

  HWY_INLINE RowUnfolder(const Call& call, const Pointers& tensors)
      : windows_(call.geometry.axes[2].windows),
        tap_pitch_(call.geometry.windows()),
        x_(memory_of<Bits>(tensors[0], volume(image_extents(call.geometry)))),
        cols_(static_cast<Bits*>(tensors[1])),
        prefetches_(call.prefetches) {
    const Axis& width = call.geometry.axes[2];
    for (int64_t next = 0; next < windows_; next += kLanes<D>) {
      const int64_t window = std::min(next, std::max<int64_t>(0, windows_ - kLanes<D>));
      for (int64_t tap = 0; tap < width.kernel; tap += kStride) {
        Group& group = groups_[count_++];
        group.src = static_cast<int32_t>(width.start(window) + tap);
        group.dst = static_cast<int32_t>(tap * tap_pitch_ + window);
        group.taps = static_cast<int32_t>(width.kernel - tap);
        POOLFOLD_EACH_BELOW(i, kStride)
          group.is_real[i] = Clip<D>(group.src + i * kLanes<D>, width.extent).mask;
      }
    }
    const int64_t bytes = sizeof(Bits), stores = ceil_div(windows_, kLanes<D>) * width.kernel;
    dst_step_ = ceil_div(windows_ * width.kernel * bytes, stores);
    src_step_ = ceil_div(dst_step_ * call.geometry.pixels(), call.geometry.taps() * tap_pitch_);
  }

  // Rows of windows whose rows of x are `pitch` apart.
  HWY_INLINE void unfold(int64_t src, int64_t pitch, int64_t dst, int64_t rows,
                         Ahead& ahead) const {
    const int64_t end = src + (rows - 1) * pitch + groups_[count_ - 1].src + kStride * kLanes<D>;
    const bool is_inside = src + groups_[0].src >= 0 && end <= x_.end - x_.data;
    is_inside ? copy_rows<true>(src, pitch, dst, rows, ahead)
              : copy_rows<false>(src, pitch, dst, rows, ahead);
  }

 private:
  template <bool kInTensor>
  HWY_NOINLINE void copy_rows(int64_t src, int64_t pitch, int64_t dst, int64_t rows,
                              Ahead& given) const {
    const D d;
    const auto x = x_;
    const int64_t tap_pitch = tap_pitch_, windows = windows_, src_step = src_step_,
                  dst_step = dst_step_;
    const Group* const last = groups_ + count_;
    const bool prefetches = prefetches_;
    Ahead ahead = given;
    with_lanes(d, windows, [&](auto lanes) POOLFOLD_INLINE {
      for (Bits* row = cols_ + dst; rows > 0; --rows, src += pitch, row += windows) {
        for (const Group* group = groups_; group != last; ++group) {
          const int64_t at = src + group->src, taps = group->taps, size = x.end - x.data;
          Bits* const to = row + group->dst;
          const bool is_whole = kInTensor || (at >= 0 && at + kStride * kLanes<D> <= size);
          hn::Vec<D> loads[kStride], phases[kStride];
          POOLFOLD_EACH_BELOW(i, kStride) {
            const int64_t from = at + i * kLanes<D>;
            loads[i] = hn::IfThenElseZero(
                group->is_real[i], HWY_LIKELY(is_whole)
                                       ? Number<Bits>::read(d, x, from, Whole{})
                                       : read_clipped<Bits>(d, x, from, Clip<D>(from, size)));
          }
          deinterleave(d, loads, phases);
          POOLFOLD_EACH_BELOW(i, kStride) {
            if (i > 0 && i >= taps) break;
            if (prefetches) {
              prefetch_near(ahead.src += src_step, 0);
              prefetch_near(ahead.dst += dst_step, 0);
            }
            Number<Bits>::write(phases[i], d, to + i * tap_pitch, lanes);
          }
        }
      }
    });
    given = ahead;
  }

  int64_t windows_, tap_pitch_;
  int64_t src_step_, dst_step_;  // in bytes, from one prefetch to the next
  Memory<Bits> x_;
  Bits* cols_;
  bool prefetches_;
  int64_t count_ = 0;
  Group groups_[direct::kMostUnfoldedGroups];
};

// A tile has taps for its depth and height.
template <class Bits, int64_t kStride>
bool unfold_rows(const Call& call, const Pointers& tensors, const Box& tile,
                 std::byte* /*scratch*/) {
  const Geometry& geometry = call.geometry;
  const Axis &depth = geometry.axes[0], &height = geometry.axes[1], &width = geometry.axes[2];
  const RowUnfolder<Bits, kStride> unfolder(call, tensors);
  const Pitches per_tap = tap_pitches(geometry);
  auto* const cols = static_cast<Bits*>(tensors[1]);
  const auto bytes_of = [](const void* tensor, int64_t at) {
    return static_cast<const std::byte*>(tensor) + at * sizeof(Bits);
  };
  const int64_t pixels = call.x_pitches[kOuter], least = 4096 / sizeof(Bits);
  Range real_rows[direct::kTallestUnfolded], real_planes[direct::kTallestUnfolded];
  for (int64_t tap = 0; tap < height.kernel; ++tap) real_rows[tap] = height.real_windows(tap);
  for (int64_t tap = 0; tap < depth.kernel; ++tap) real_planes[tap] = depth.real_windows(tap);
  const int64_t per_row_of_taps = pixels / (depth.kernel * height.kernel);
  for_each_index(tile, [&](const Index& tap) HWY_ATTR {
    const int64_t first = offset_of(tap, per_tap);
    typename RowUnfolder<Bits, kStride>::Ahead ahead{
        bytes_of(tensors[0], tap[kOuter] * pixels +
                                 (tap[kDepth] * height.kernel + tap[kHeight]) * per_row_of_taps +
                                 std::max(pixels, least)),
        bytes_of(cols, first + std::max(per_tap[kHeight], least))};
    for (int64_t plane = 0; plane < depth.windows; ++plane) {
      const Range rows =
          real_planes[tap[kDepth]].contains(plane) ? real_rows[tap[kHeight]] : Range{};
      const int64_t dst = first + plane * height.windows * width.windows;
      const auto fill = [&](Range padding) POOLFOLD_INLINE {
        for (int64_t i = 0; i < width.kernel && !padding.empty(); ++i)
          fill_with_zeros(cols + dst + i * per_tap[kWidth] + padding.begin * width.windows,
                          padding.size() * width.windows);
      };
      fill({0, rows.begin});
      if (!rows.empty()) {
        const Index pixel = {tap[kOuter], depth.start(plane) + tap[kDepth] * depth.dilation,
                             height.start(rows.begin) + tap[kHeight] * height.dilation, 0, 0};
        unfolder.unfold(offset_of(pixel, call.x_pitches), height.stride * width.extent,
                        dst + rows.begin * width.windows, rows.size(), ahead);
      }
      fill({rows.end, height.windows});
    }
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_bits(size_of(descriptor.dtype), [&](auto bits) -> direct::Kernel {
    using Bits = typename decltype(bits)::type;
    if constexpr (sizeof(Bits) >= 4) {
      constexpr direct::Kernel kByStride[] = {unfold_rows<Bits, 2>, unfold_rows<Bits, 3>,
                                              unfold_rows<Bits, 4>};
      return kByStride[descriptor.geometry.axes[2].stride - 2];
    }
    return nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome row_unfold(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (width.stride < 2 || width.stride > kLongestRowStride || width.dilation > 1)
    return Declined{"the width has gaps, or no stride from 2 to 4"};
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"no kernel has this type"};
  const int64_t groups =
      ceil_div(width.windows, lanes_of(descriptor, context)) * ceil_div(width.kernel, width.stride);
  if (groups > kMostUnfoldedGroups || std::max(depth.kernel, height.kernel) > kTallestUnfolded)
    return Declined{"the rows or the kernel are long"};
  if (std::max(geometry.pixels(), tap_pitches(geometry)[kHeight]) > 1 << 20)
    return Declined{"a channel is large"};
  if (!context.ignores_cost) {
    if (width.windows < (width.stride == 2 ? 12 : 8) || bytes_moved(descriptor) < 64 << 10)
      return Declined{"a tile program joins short rows"};
    // A row of taps is prefetched whole, and written through the cache. Without AVX-512, a tile
    // program is slow at a stride of 3.
    const bool is_large = tap_pitches(geometry)[kHeight] * size_of(descriptor.dtype) > 192 << 10 ||
                          residence_of(bytes_moved(descriptor) / 4) == Residence::memory;
    if (is_large && (width.stride != 3 || context.isa == Isa::avx512))
      return Declined{"a tile program streams large columns"};
  }
  Extents taps = tap_extents(geometry);
  taps[kWidth] = 1;
  return plan_tiles(
      descriptor, context, kernel,
      {taps, contiguous_tile(taps, fair_share(descriptor, context, volume(taps))), 0, 1});
}

}  // namespace poolfold::cpu::direct
#endif
