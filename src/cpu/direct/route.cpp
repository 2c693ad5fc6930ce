// The gradient from indices: zeros, and then each window adds to the element at its index.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/route.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

using direct::kRoutedBlocks;
using direct::kRoutedSums;

// A tile has some pixels of some channels of one plane, or several whole planes. An index may name
// any pixel of its plane.
template <class T>
class Router {
  using Lane = typename Number<T>::Lane;

 public:
  Router(const Call& call, const Pointers& tensors, const Box& tile)
      : planes_(tile[kOuter].size()),
        channels_(tile[kInner].size()),
        inner_(call.geometry.inner()),
        windows_(call.geometry.windows()),
        pixels_(tile[kWidth]),
        // Without windows, the inputs may be null.
        first_(windows_ == 0 ? 0 : tile[kOuter].begin * windows_ * inner_ + tile[kInner].begin),
        grad_(memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)))),
        indices_(memory_of<int64_t>(tensors[1], 0)),
        out_(static_cast<Stored<T>*>(tensors[2]) + tile[kOuter].begin * call.x_pitches[kOuter] +
             tile[kInner].begin) {}

  void route_in_place(bool is_cached) const {
    clear(pixels_, is_cached);
    for_each_term(
        {0, windows_}, pixels_,
        [out = out_ + pixels_.begin * inner_, pitch = inner_](
            Lane term, int64_t pixel, int64_t channel) { out[pixel * pitch + channel] += term; });
  }

  // A 16-bit type is summed in scratch, a band of pixels at a time. A band skips the blocks of
  // windows that name none of its pixels. Sparse terms are rounded one by one.
  void route_in_bands(const Call& call, std::byte* scratch) const {
    auto* const named = reinterpret_cast<Range*>(scratch);
    auto* const sums = reinterpret_cast<Lane*>(named + kRoutedBlocks);
    const int64_t band = kRoutedSums / channels_;
    const bool has_bands = pixels_.size() > band;
    const int64_t block = has_bands ? ceil_div(windows_, kRoutedBlocks) : windows_;
    const auto windows_of = [&](int64_t i) {
      return Range{i * block, (i + 1) * block}.within(windows_);
    };
    for (int64_t i = 0; has_bands && i * block < windows_; ++i) named[i] = named_by(windows_of(i));
    for (int64_t first = pixels_.begin; first < pixels_.end; first += band) {
      const Range some{first, std::min(first + band, pixels_.end)};
      const auto add_terms = [&](auto add) HWY_ATTR {
        for (int64_t i = 0; i * block < windows_; ++i) {
          if (!has_bands || (named[i].end > some.begin && named[i].begin < some.end))
            for_each_term(windows_of(i), some, add);
        }
      };
      const int64_t channels = channels_, inner = inner_;
      if (has_sparse_terms(call.geometry)) {
        Stored<T>* const out = out_ + first * inner;
        clear(some, !call.streams);
        add_terms([=](Lane term, int64_t pixel, int64_t channel) POOLFOLD_INLINE {
          add_sparse_term<T>(term, sums[pixel * channels + channel], out[pixel * inner + channel]);
        });
        continue;
      }
      fill_with_zeros(sums, planes_ * some.size() * channels);
      add_terms([=](Lane term, int64_t pixel, int64_t channel) {
        sums[pixel * channels + channel] += term;
      });
      for_each_run(some, [&](int64_t done, Stored<T>* run, int64_t count)
                             HWY_ATTR { write_run<T>(sums + done, run, count, false); });
    }
  }

 private:
  // Calls `f(elements before it, run, count)` for the stretches of the output that hold the pixels.
  template <class F>
  void for_each_run(Range pixels, F f) const {
    Stored<T>* const first = out_ + pixels.begin * inner_;
    if (channels_ == inner_) return f(0, first, planes_ * pixels.size() * inner_);
    for (int64_t i = 0; i < pixels.size(); ++i) f(i * channels_, first + i * inner_, channels_);
  }

  void clear(Range pixels, bool is_cached) const {
    for_each_run(pixels, [&](int64_t /*done*/, Stored<T>* run, int64_t count)
                             HWY_ATTR { fill_with_zeros(run, count, is_cached); });
  }

  // Calls `add(term, pixel, channel)`. The pixel counts from the first of these, through all
  // planes.
  template <class Add>
  HWY_NOINLINE void for_each_term(Range windows, Range pixels, Add add) const {
    const Router self = *this;  // No store can change a copy, so it stays in registers.
    const int64_t size = pixels.size();
    for (int64_t plane = 0; plane < self.planes_; ++plane) {
      const int64_t first = self.first_ + (plane * self.windows_ + windows.begin) * self.inner_;
      const int64_t end = first + windows.size() * self.inner_, before = plane * size;
      // Adjacent terms share the registers that address the gradient and the indices.
      const auto add_terms = [&](int64_t at, auto count, int64_t channel,
                                 int64_t channel_step) POOLFOLD_INLINE {
        const auto grad = self.grad_ + at;
        const auto indices = self.indices_ + at;
        POOLFOLD_EACH_BELOW(i, decltype(count)::value) {
          const int64_t pixel = indices.data[i] - pixels.begin;
          if (HWY_LIKELY(static_cast<uint64_t>(pixel) < static_cast<uint64_t>(size)))
            add(Number<T>::read_one(grad, i), before + pixel, channel + i * channel_step);
        }
      };
      const auto add_run = [&](int64_t at, int64_t count, int64_t channel_step) POOLFOLD_INLINE {
        int64_t i = 0;
        for (; i + 4 <= count; i += 4)
          add_terms(at + i, std::integral_constant<int64_t, 4>(), i * channel_step, channel_step);
        for (; i < count; ++i)
          add_terms(at + i, std::integral_constant<int64_t, 1>(), i * channel_step, channel_step);
      };
      if (self.inner_ == 1) {
        add_run(first, end - first, 0);
        continue;
      }
      for (int64_t at = first; at < end; at += self.inner_) add_run(at, self.channels_, 1);
    }
  }

  Range named_by(Range windows) const {
    // Each vector has its own extremes, so that their comparisons overlap.
    const hn::ScalableTag<int64_t> d;
    constexpr int64_t kStep = kBlock * kLanes<decltype(d)>;
    hn::Vec<decltype(d)> least[kBlock], most[kBlock];
    POOLFOLD_EACH(v) least[v] = hn::Set(d, kInt64Max), most[v] = hn::Set(d, -1);
    Range named{kInt64Max, 0};
    const auto take = [&](int64_t low, int64_t high) {
      named = {std::min(named.begin, low), std::max(named.end, high + 1)};
    };
    const int64_t in_run = channels_ == inner_ ? windows.size() : 1, count = in_run * channels_;
    for (int64_t window = windows.begin; window < windows.end; window += in_run) {
      const int64_t* const run = indices_.data + first_ + window * inner_;
      int64_t at = 0;
      for (; at + kStep <= count; at += kStep) {
        POOLFOLD_EACH(v) {
          const auto indices = hn::LoadU(d, run + at + v * kLanes<decltype(d)>);
          least[v] = hn::Min(least[v], indices);
          most[v] = hn::Max(most[v], indices);
        }
      }
      for (; at < count; ++at) take(run[at], run[at]);
    }
    POOLFOLD_EACH(v)
      take(hn::GetLane(hn::MinOfLanes(d, least[v])), hn::GetLane(hn::MaxOfLanes(d, most[v])));
    return named;
  }

  int64_t planes_, channels_, inner_, windows_;
  Range pixels_;
  int64_t first_;  // of the tile's windows
  Memory<Stored<T>> grad_;
  Memory<int64_t> indices_;
  Stored<T>* out_;  // at the tile's first channel in pixel 0
};

template <class T>
bool route(const Call& call, const Pointers& tensors, const Box& tile,
           [[maybe_unused]] std::byte* scratch) {
  const Router<T> router(call, tensors, tile);
  if constexpr (kIsHalf<T>) {
    router.route_in_bands(call, scratch);
  } else {
    router.route_in_place(!call.streams);
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return route<typename decltype(type)::type>;
  });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome route(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kPixelsPerLook = 16, kFewestChannels = 32, kMostBands = 4;
  const Geometry& geometry = descriptor.geometry;
  const int64_t pixels = geometry.pixels(), windows = geometry.windows(), inner = geometry.inner();
  const Extents extents = {geometry.outer(), 1, 1, pixels, inner};
  Extents tile = {1, 1, 1, pixels, inner};
  if (pixels * inner <= kCachedElements) {
    tile[kOuter] = kCachedElements / (pixels * inner);
  } else if (windows < pixels / (2 * kPixelsPerLook) && inner <= kRoutedSums) {
    // Each band of pixels can afford to look at all windows.
    const int64_t share = fair_share(descriptor, context, geometry.outer() * pixels);
    tile[kWidth] = even_part(pixels, std::max(share, kPixelsPerLook * windows));
  } else if (size_of(descriptor.dtype) > 2) {
    // Idle threads get bands too. In strips of channels they would take each other's cache lines.
    tile[kWidth] =
        ceil_div(pixels, std::min(ceil_div(context.threads, geometry.outer()), kMostBands));
  } else {
    const int64_t share = fair_share(descriptor, context, geometry.outer() * inner);
    const int64_t in_cache = kRoutedSums / 2 / pixels + 1;
    tile[kInner] = std::min(inner, round_up(std::min(share, in_cache), kFewestChannels));
  }
  const int64_t sums = std::min(kRoutedSums, volume(tile)) + kCacheLine;
  const int64_t scratch =
      size_of(descriptor.dtype) == 2 ? kRoutedBlocks * sizeof(Range) + sums * sizeof(float) : 0;
  return plan_tiles(descriptor, context, POOLFOLD_DISPATCH(context.isa, choose_kernel)(descriptor),
                    {extents, tile, scratch, 2});
}

}  // namespace poolfold::cpu::direct
#endif
