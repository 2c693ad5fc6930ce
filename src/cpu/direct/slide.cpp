// Max pooling with codes and stride 1, an axis at a time, on strips that stay in the cache.
//
// The width comes first, then the height and the depth, so that ties go to the first element in
// row-major order. Until a result is written, its code is the winner's position in the image.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/slide.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/shift-inl.hpp"
#include "cpu/direct/strips.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::kSlots;
using direct::Line;
using direct::Quad;
using direct::Slot;
using direct::Strip;

static_assert(kSlots == kBlock, "POOLFOLD_EACH goes through the slots");

template <class T>
class Slider {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Code = hn::TFromD<DI>;
  using W = Winner<D, true>;

  // Where a pass is in x or in y, and where it will be next.
  struct Place {
    int64_t offset, position;
    const Strip& ahead;
    int64_t ahead_offset;
  };

 public:
  HWY_INLINE Slider(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch)
      : call_(call),
        tile_(tile),
        depth_(call.geometry.axes[0], tile[kDepth].begin, tile[kDepth].end),
        height_(call.geometry.axes[1], tile[kHeight].begin, tile[kHeight].end),
        width_(call.geometry.axes[2]),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        y_(memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)))),
        codes_(tensors[2]),
        code_bytes_(call.code_bytes()),
        code_pitches_(direct::code_pitches(call)),
        along_rows_(call.geometry.inner() == 1),
        rows_(reinterpret_cast<W*>(scratch)),
        poison_{hn::Zero(D())} {
    for (int64_t covered = 1; along_rows_ && covered < width_.kernel;) {
      const int64_t taps = std::min({covered, width_.kernel - covered, kLanes<D>});
      shifts_[stages_++].set(taps);
      covered += taps;
    }
    for (int64_t window = 0; window < height_.windows; window += 4)
      quads_[window / 4] =
          Quad(height_, window, [](int64_t row) { return row * sizeof(W[kSlots]); });
    const auto lanes = hn::Iota(DI(), 0);
    lane_starts_ = along_rows_ ? lanes : hn::Zero(DI());
  }

  bool pool() {
    // A strip waits for the next one to be known, which it prefetches.
    Strip waiting{};
    const auto take = [&](const Strip& next) HWY_ATTR {
      if (waiting[0].outputs > 0 && !poison_.is_nan()) pool_strip(waiting, next);
      waiting = next;
    };
    if (along_rows_) {
      for_each_strip_of_rows(call_, tile_, kLanes<D>, take);
    } else {
      for_each_strip_of_channels(call_, tile_, kLanes<D>, take);
    }
    take(Strip(waiting));
    return !poison_.is_nan();
  }

 private:
  HWY_NOINLINE void pool_strip(const Strip& strip, const Strip& next) {
    const auto position = [&](int64_t d, int64_t h) {
      return d * code_pitches_[kDepth] + h * code_pitches_[kHeight];
    };
    // A pass takes `step` planes at a time.
    const auto place = [&](const Pitches& pitches, int64_t d, int64_t h, int64_t plane,
                           int64_t planes, int64_t step) {
      const int64_t first = d * pitches[kDepth] + h * pitches[kHeight];
      const bool last = plane + step >= planes;
      return Place{first + plane * pitches[kDepth], position(d + plane, h), last ? next : strip,
                   first + (last ? 0 : plane + step) * pitches[kDepth]};
    };
    const auto pool_width = [&](int64_t plane) POOLFOLD_INLINE {
      const Place from = place(call_.x_pitches, depth_.first_element, height_.first_element, plane,
                               depth_.elements, 1);
      along_rows_ ? pool_width_along_rows(strip, from) : pool_width_of_channels(strip, from);
    };
    const auto output = [&](int64_t plane, int64_t step) {
      Place to = place(call_.y_pitches, depth_.first_window, height_.first_window, plane,
                       depth_.windows, step);
      to.position -= position(call_.geometry.axes[0].before, call_.geometry.axes[1].before);
      return to;
    };

    if (depth_.kernel == 1) {
      for (int64_t plane = 0; plane < depth_.windows; ++plane) {
        pool_width(plane);
        write(kHeight, quads_, rows_, height_.windows, strip, output(plane, 1));
      }
      return;
    }
    W* const ring = rows_ + height_.elements * kSlots;
    const auto in_ring = [&](int64_t plane) {
      return plane % (depth_.kernel + 3) * round_up(height_.windows, 4) * sizeof(W[kSlots]);
    };
    for (int64_t window = 0, plane = 0; window < depth_.windows; window += 4) {
      for (; plane <= depth_.nearest(window + depth_.kernel + 2); ++plane) {
        pool_width(plane);
        keep_height(ring + in_ring(plane) / sizeof(W));
      }
      const Quad quad(depth_, window, in_ring);
      Place to = output(window, 4);
      for (int64_t row = 0; row < height_.windows; ++row) {
        write(kDepth, &quad, ring + row * kSlots, std::min<int64_t>(4, depth_.windows - window),
              strip, to);
        to.offset += call_.y_pitches[kHeight];
        to.ahead_offset += call_.y_pitches[kHeight];
        to.position += code_pitches_[kHeight];
      }
    }
  }

  // Doubles the window with each shift of the lanes.
  HWY_NOINLINE void pool_width_along_rows(const Strip& strip, const Place& from) {
    const D d;
    const DI di;
    const auto x = x_;
    const int64_t pitch = call_.x_pitches[kHeight];
    Clip<D> clips[kSlots];
    int64_t src[kSlots], ahead[kSlots];
    hn::Vec<DI> columns[kSlots];
    POOLFOLD_EACH(v) {
      clips[v] = Clip<D>(strip[v].column, width_.extent);
      src[v] = from.offset + strip[v].src;
      ahead[v] = from.ahead_offset + from.ahead[v].src + kLanes<D> - 1;
      columns[v] = lane_starts_ + hn::Set(di, static_cast<Code>(strip[v].column));
    }
    auto position = hn::Set(di, static_cast<Code>(from.position));
    const auto position_pitch = hn::Set(di, static_cast<Code>(code_pitches_[kHeight]));
    Poison<D> poison = poison_;
    const Shift<D>* const last_shift = shifts_ + stages_;
    W* row = rows_;
    for (int64_t at = 0, end = height_.elements * pitch; at != end; at += pitch, row += kSlots) {
      W best[kSlots]{};
      POOLFOLD_EACH(v) {
        prefetch(x.data + at, ahead[v]);
        best[v] = {read_clipped<T>(d, x, src[v] + at, clips[v], identity<Max>(d)), columns[v]};
      }
      poison.add((best[0].value + best[1].value) + (best[2].value + best[3].value));
      for (const Shift<D>* shift = shifts_; shift != last_shift; ++shift) {
        POOLFOLD_EACH(v) {
          const W& next = best[std::min(v + 1, kSlots - 1)];
          const auto code = (*shift)(hn::BitCast(d, best[v].code), hn::BitCast(d, next.code));
          best[v] =
              first_max(best[v], W{(*shift)(best[v].value, next.value), hn::BitCast(di, code)});
        }
      }
      // Padding wins only a window that is all -inf, whose first element is in column 0.
      POOLFOLD_EACH(v) row[v] = {best[v].value, hn::Max(best[v].code, hn::Zero(di)) + position};
      position += position_pitch;
    }
    poison_ = poison;
  }

  HWY_NOINLINE void pool_width_of_channels(const Strip& strip, const Place& from) {
    const D d;
    const DI di;
    const int64_t channels = call_.geometry.inner();
    const int64_t first = strip[0].column + width_.before;
    const Line line(width_, first, std::min(width_.windows, first + kSlots));
    const Quad offsets(line, 0, [&](int64_t element) { return element * channels; });
    const Quad columns(line, 0, [&](int64_t element) { return line.first_element + element; });
    const int64_t pitch = call_.x_pitches[kHeight];
    // Of the next strip's columns, the last four are new.
    const Stored<T>* ahead = x_.data + (from.ahead_offset + from.ahead[0].src +
                                        (from.ahead[0].column + width_.kernel - 1) * channels);
    auto in = x_ + (from.offset + strip[0].src + line.first_element * channels);
    auto position = hn::Set(di, static_cast<Code>(from.position));
    const auto position_pitch = hn::Set(di, static_cast<Code>(code_pitches_[kHeight]));
    Poison<D> poison = poison_;
    with_lanes(d, strip[0].outputs, [&](auto lanes) POOLFOLD_INLINE {
      for (W *row = rows_, *end = row + height_.elements * kSlots; row != end; row += kSlots) {
        POOLFOLD_EACH(v) prefetch(ahead, v * channels);
        Poison<D> own{hn::Zero(d)};
        const auto fetch = [&](int64_t i) POOLFOLD_INLINE {
          const auto value = Number<T>::read(d, in, offsets.at[i], lanes);
          own.add(value);
          return candidate<true>(d, value, columns.at[i]);
        };
        W best[kSlots]{};
        pool_quad(offsets.count, fetch, best);
        poison.add(own.sum);
        POOLFOLD_EACH(v) row[v] = {best[v].value, best[v].code + position};
        position += position_pitch;
        in = in + pitch;
        ahead += pitch;
      }
    });
    poison_ = poison;
  }

  // The quad counts bytes.
  static HWY_INLINE void pool_rows(const Quad& quad, const W* rows, W (&best)[4]) {
    const auto* const first = reinterpret_cast<const std::byte*>(rows);
    const auto fetch = [&](int64_t i) POOLFOLD_INLINE {
      return *reinterpret_cast<const W*>(first + quad.at[i]);
    };
    pool_quad(quad.count, fetch, best);
  }

  HWY_NOINLINE void keep_height(W* to) const {
    for (int64_t window = 0; window < height_.windows; window += 4) {
      for (int64_t v = 0; v < kSlots; ++v) {
        W best[4]{};
        pool_rows(quads_[window / 4], rows_ + v, best);
        POOLFOLD_EACH(i) to[(window + i) * kSlots + v] = best[i];
      }
    }
  }

  // Pools the last axis, a quad for each four of its windows.
  HWY_NOINLINE void write(size_t dim, const Quad* quads, const W* rows, int64_t windows,
                          const Strip& strip, const Place& to) {
    const D d;
    const DI di;
    const auto y = y_;
    void* const codes = codes_;
    const Codes coding = call_.codes;
    const int64_t code_bytes = code_bytes_, pitch = call_.y_pitches[dim];
    const auto is_argmax = hn::Set(di, coding == Codes::indices ? 0 : -1);
    const auto start_pitch = hn::And(hn::Set(di, static_cast<Code>(code_pitches_[dim])), is_argmax);
    Poison<D> poison = poison_;
    for (int64_t v = 0; v < kSlots; ++v) {
      const Slot& slot = strip[v];
      if (slot.outputs == 0) continue;
      int64_t at = to.offset + slot.dst;
      const int64_t ahead = to.ahead_offset + to.ahead[v].dst + kLanes<D> - 1 - at;
      auto start = hn::And(lane_starts_ + hn::Set(di, static_cast<Code>(to.position + slot.column)),
                           is_argmax);
      with_lanes(d, slot.outputs, [&](auto lanes) POOLFOLD_INLINE {
        const Quad* quad = quads;
        for (int64_t left = windows; left > 0; left -= 4) {
          W best[4]{};
          pool_rows(*quad++, rows + v, best);
          POOLFOLD_EACH(i) {
            if (i >= left) break;
            prefetch(y.data + ahead, at);
            best[i].code -= start;
            write_winner<T>(best[i], y, codes, coding, code_bytes, at, lanes, poison);
            start += start_pitch;
            at += pitch;
          }
        }
      });
    }
    poison_ = poison;
  }

  const Call& call_;
  const Box& tile_;
  Line depth_, height_;
  const Axis& width_;
  Memory<Stored<T>> x_, y_;
  void* codes_;
  int64_t code_bytes_;
  Pitches code_pitches_;
  bool along_rows_;
  W* rows_;  // a strip's rows, after the width
  Poison<D> poison_;
  hn::Vec<DI> lane_starts_;  // from the start of the first lane's window to that of each
  int64_t stages_ = 0;
  Shift<D> shifts_[direct::kLongestSlide];
  Quad quads_[direct::kMostSlideRows / 4];
};

template <class T>
bool slide(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  return Slider<T>(call, tensors, tile, scratch).pool();
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return slide<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome slide(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  if (descriptor.codes == Codes::none) return Declined{"the call has no codes"};
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  for (const Axis& axis : geometry.axes) {
    if (axis.stride > 1 || axis.dilation > 1) return Declined{"a stride or dilation is above 1"};
    if ((axis.kernel < 3 && (&axis != &depth || axis.kernel > 1)) || axis.kernel > kLongestSlide)
      return Declined{"a kernel is below 3 or above 33"};
  }
  const int64_t lanes = lanes_of(descriptor, context);
  if (geometry.inner() == 1 && width.kernel > (kSlots - 1) * lanes)
    return Declined{"a window is wider than a strip"};
  if (const auto declined = check_sliding_cost(descriptor, context)) return *declined;
  if (const auto declined = check_channel_cost(descriptor, context)) return *declined;
  if (!context.ignores_cost && depth.kernel > 1 && context.isa != Isa::avx512 && width.extent <= 9)
    return Declined{"a small volume would fill few slots"};
  if (const auto declined = check_wide_pixels_cost(descriptor, context)) return *declined;
  // A strip goes down the image, and so takes a few lines from each of many pages.
  const int64_t most_taps = context.residence == Residence::memory ? 27 : 9;
  if (!context.ignores_cost && descriptor.codes == Codes::indices &&
      geometry.inner() >= 2 * lanes && geometry.taps() <= most_taps &&
      width.extent * geometry.inner() >= 1024)
    return Declined{"long rows of small windows go faster in the order of memory"};
  const int64_t longest_small = geometry.inner() > 1 && context.isa != Isa::avx512 ? 5 : 3;
  const bool is_small = std::max({depth.kernel, height.kernel, width.kernel}) <= longest_small;
  const bool pays_if_small =
      descriptor.codes == Codes::indices || (geometry.inner() == 1 && context.isa == Isa::avx512);
  if (!context.ignores_cost && is_small && !pays_if_small)
    return Declined{"a tile program costs less"};

  const Extents windows = pooled_extents(geometry);
  Extents tile = windows;
  tile[kHeight] =
      even_part(tile[kHeight], std::clamp<int64_t>(4 * height.kernel, 32, kMostSlideRows), 4);
  // A cut of the depth or the height repeats the work of its halo.
  const Extents least = {1, 8 * depth.kernel - 7, tile[kHeight],
                         16 * kSlots * lanes / std::min(lanes, geometry.inner()), kCacheLine};
  tile = shrink_tile(tile, fair_share(descriptor, context, volume(windows)), least,
                     {1, 1, 1, kSlots, kCacheLine});
  const int64_t planes = depth.kernel > 1 ? 1 + depth.kernel + 3 : 1;
  const int64_t row_bytes = kSlots * 2 * lanes * number_lane_bytes(descriptor.dtype);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {windows, tile, (planes * tile[kHeight] + height.kernel) * row_bytes, 4});
}

}  // namespace poolfold::cpu::direct
#endif
