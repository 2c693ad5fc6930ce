// The gradient of small images, at a cost that does not grow with the window.
//
// Vectors turn codes into 16-bit places in an image of sums, and a scalar loop adds the terms
// there. Neighbouring windows often have the same winner, so it takes several channels in turn.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/scatter.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::kChannelsInTurn;
using direct::kPlanesInTurn;

// From codes to the places of their pixels among the sums, modulo 2^16.
template <class DU>
class Placer {
  using V = hn::Vec<DU>;

 public:
  HWY_INLINE Placer(const Geometry& geometry, int64_t pitch, int64_t spare)
      : is_deep_(!geometry.axes[0].is_identity() || geometry.axes[0].extent > 1),
        last_code_(set(geometry.taps() - 1)),
        spare_(set(spare)),
        axes_{
            vectors_of(geometry.axes[0], pitch * geometry.axes[1].extent * geometry.axes[2].extent),
            vectors_of(geometry.axes[1], pitch * geometry.axes[2].extent),
            vectors_of(geometry.axes[2], pitch)} {}

  // `start(i)` is where the windows start on an axis. A code that names no real tap gets the spare
  // place.
  template <class Start>
  HWY_INLINE V operator()(V code, V origin, Start start) const {
    V outside = hn::SaturatedSub(code, last_code_);
    const auto move = [&](size_t i, V tap) POOLFOLD_INLINE {
      const V position = start(i) + tap * axes_[i].dilation;
      outside = hn::Or(outside, hn::SaturatedSub(position, axes_[i].last));
      origin += position * axes_[i].pitch;
    };
    const auto move_by_rest = [&](size_t i) POOLFOLD_INLINE {
      const V quotient = hn::MulHigh(code + set(1), axes_[i].over_kernel);  // exact, for a byte
      move(i, code - quotient * axes_[i].kernel);
      code = quotient;
    };
    move_by_rest(2);
    if (is_deep_) {
      move_by_rest(1);
      move(0, code);
    } else {
      move(1, code);
    }
    return hn::IfThenElse(outside == hn::Zero(DU()), origin, spare_);
  }

  static HWY_INLINE V set(int64_t value) { return hn::Set(DU(), static_cast<uint16_t>(value)); }

 private:
  struct AxisVectors {
    V kernel, over_kernel, dilation, last, pitch;
  };

  static HWY_INLINE AxisVectors vectors_of(const Axis& axis, int64_t pitch) {
    return {set(axis.kernel), set(0xffff / axis.kernel), set(axis.dilation), set(axis.extent - 1),
            set(pitch)};
  }

  bool is_deep_;
  V last_code_, spare_;
  AxisVectors axes_[3];
};

// One lane of 16 bytes, by a shuffle. Loads are what limits the scalar loop.
template <class V>
HWY_INLINE auto lane_of(V v, int64_t lane) {
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    if (lane > 1) return hn::GetLane(lane == 2 ? hn::Broadcast<2>(v) : hn::Broadcast<3>(v));
  }
  return hn::GetLane(lane == 0 ? v : hn::Broadcast<1>(v));
}

template <class T>
class Scatterer {
  using D = typename Number<T>::D;
  using Lane = typename Number<T>::Lane;
  using Block = hn::Full128<Lane>;
  static constexpr int64_t kTerms = 1024;  // that wait for their turn

  // What the scalar loop prefetches for each `kChannelsInTurn` terms.
  struct Prefetcher {
    const Stored<T>* grad;
    const uint8_t* codes;
    const Stored<T>* image;
    int64_t src, src_step, dst, dst_step;
    int64_t dst_lines = 1;  // a step each

    HWY_INLINE void advance() {
      prefetch(grad, src);
      prefetch(codes, src);
      src += src_step;
      for (int64_t line = 0; line < dst_lines; ++line, dst += dst_step) prefetch(image, dst);
    }
  };

 public:
  HWY_INLINE Scatterer(const Call& call, const Pointers& tensors, std::byte* scratch)
      : call_(call),
        windows_(call.geometry.windows()),
        pixels_(call.geometry.pixels()),
        sizes_(call.geometry),
        grad_(memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)))),
        codes_(memory_of<uint8_t>(tensors[1], volume(pooled_extents(call.geometry)))),
        image_(static_cast<Stored<T>*>(tensors[2])),
        sums_(reinterpret_cast<Lane*>(scratch)),
        starts_(reinterpret_cast<uint16_t*>(sums_ + sizes_.count + kLanes<D>)) {
    std::fill_n(sums_, sizes_.count + kLanes<D>, Lane{0});
    std::fill_n(direct::list_window_starts(call.geometry, starts_), kCacheLine, 0);
  }

  // Lanes hold adjacent windows.
  HWY_NOINLINE void scatter_planes(int64_t outer, int64_t planes) {
    using DU = hn::ScalableTag<uint16_t>;
    const DU du;
    const Placer<DU> placer(call_.geometry, 1, sizes_.spare);
    const int64_t windows = windows_, pixels = pixels_;
    const int64_t plane_places = sizes_.are_apart ? 0 : pixels;
    std::fill(places_ + planes * kPlaneChunk, places_ + kTerms, sizes_.spare);
    std::fill(terms_ + planes * kPlaneChunk, terms_ + kTerms, Lane{0});
    const int64_t results = ceil_div(pixels * kChannelsInTurn, windows);
    const int64_t lines =
        call_.prefetches_beyond_core() ? ceil_div(results * sizeof(T), kCacheLine) : 1;
    Prefetcher prefetcher{grad_.data,
                          codes_.data,
                          image_,
                          (outer + planes) * windows,
                          kChannelsInTurn,
                          outer * pixels,
                          ceil_div(results, lines),
                          lines};
    for (int64_t first = 0; first < windows; first += kPlaneChunk) {
      const int64_t count = std::min(kPlaneChunk, windows - first);
      for (int64_t i = 0; i < count; i += kLanes<DU>) {
        const uint16_t* const starts = starts_ + first + i;
        const auto start = [&](size_t axis)
                               POOLFOLD_INLINE { return hn::LoadU(du, starts + axis * windows); };
        const int64_t src = outer * windows + first + i;
        with_lister(du, src + (planes - 1) * windows, [&](auto list_terms) POOLFOLD_INLINE {
          for (int64_t plane = 0; plane < planes; ++plane) {
            const int64_t at = plane * kPlaneChunk + i;
            const auto code = list_terms(src + plane * windows, at);
            hn::Store(placer(code, placer.set(plane * plane_places), start), du, places_ + at);
          }
        });
      }
      if (sizes_.are_apart) {
        add_planes<true>(count, prefetcher);
      } else {
        add_planes<false>(count, prefetcher);
      }
    }
    const int64_t in_run = sizes_.are_apart ? 1 : planes;
    for (int64_t plane = 0; plane < planes; plane += in_run) {
      Lane* const sums = sums_ + plane * sizes_.pitch;
      write_run<T>(sums, image_ + (outer + plane) * pixels, in_run * pixels, false);
      fill_with_zeros(sums, in_run * pixels);
    }
  }

  // Lanes hold channels.
  HWY_NOINLINE void scatter_channels(int64_t outer, int64_t channel) {
    constexpr int64_t kChunk = kTerms / kChannelsInTurn;
    using DU = hn::CappedTag<uint16_t, kChannelsInTurn>;
    const DU du;
    const Placer<DU> placer(call_.geometry, kChannelsInTurn, sizes_.spare);
    const int64_t windows = windows_, pitch = call_.geometry.inner(), left = pitch - channel;
    const int64_t origin = outer * windows * pitch + channel,
                  dst = outer * pixels_ * pitch + channel;
    const int64_t next =
        left > kChannelsInTurn ? origin + kChannelsInTurn : (outer + 1) * windows * pitch;
    Prefetcher prefetcher{grad_.data, codes_.data, image_, 0, pitch, dst, pitch};
    for (int64_t first = 0; first < windows; first += kChunk) {
      const int64_t count = std::min(kChunk, windows - first);
      const uint16_t* const starts = starts_ + first;
      POOLFOLD_EACH_BELOW(v, kChannelsInTurn / kLanes<DU>) {
        const int64_t lane = v * kLanes<DU>, src = origin + first * pitch + lane;
        with_lister(du, src + (count - 1) * pitch, [&](auto list_terms) POOLFOLD_INLINE {
          for (int64_t i = 0; i < count; ++i) {
            const auto start = [&](size_t axis) POOLFOLD_INLINE {
              return hn::Set(du, starts[i + axis * windows]);
            };
            const int64_t at = i * kChannelsInTurn + lane;
            hn::Store(placer(list_terms(src + i * pitch, at), hn::Iota(du, lane), start), du,
                      places_ + at);
          }
        });
      }
      prefetcher.src = first + count < windows ? origin + (first + count) * pitch : next;
      add_channels(count, prefetcher);
    }
    take_channels(image_ + dst, pitch, left);
  }

 private:
  static constexpr int64_t kPlaneChunk = kTerms / kPlanesInTurn;

  // Calls `f(list_terms)`, where `list_terms(src, at)` lists a vector of terms and returns their
  // codes. It reads whole vectors from offsets up to `last`, and makes up what the tensors lack.
  template <class DU, class F>
  HWY_INLINE void with_lister(DU du, int64_t last, F f) {
    const hn::Rebind<uint8_t, DU> db;
    const D d;
    const auto grad = grad_;
    const auto codes = codes_;
    const int64_t end = codes.end - codes.data;
    if (HWY_LIKELY(last + kLanes<DU> <= end)) {
      return f([&](int64_t src, int64_t at) POOLFOLD_INLINE {
        POOLFOLD_EACH_BELOW(v, kLanes<DU> / kLanes<D>)
          hn::Store(Number<T>::read(d, grad, src + v * kLanes<D>, Whole{}), d,
                    terms_ + at + v * kLanes<D>);
        return hn::PromoteTo(du, load(db, codes, src, Whole{}));
      });
    }
    f([&](int64_t src, int64_t at) POOLFOLD_INLINE {
      POOLFOLD_EACH_BELOW(v, kLanes<DU> / kLanes<D>) {
        const int64_t from = src + v * kLanes<D>;
        hn::Store(read_clipped<T>(d, grad, from, Clip<D>(from, end)), d,
                  terms_ + at + v * kLanes<D>);
      }
      const Partial lanes(std::clamp<int64_t>(end - src, 0, kLanes<DU>));
      return hn::PromoteTo(du, load(db, codes, std::min(src, end), lanes));
    });
  }

  template <bool kAreApart>
  HWY_NOINLINE void add_planes(int64_t windows, Prefetcher& given) {
    Lane* sums[kPlanesInTurn];
    POOLFOLD_EACH_BELOW(plane, kPlanesInTurn) {
      sums[plane] = sums_ + (kAreApart ? plane * sizes_.pitch : 0);
      if (kAreApart) asm("" : "+r"(sums[plane]));  // A compiler would add the pitch to each place.
    }
    Prefetcher prefetcher = given;
    int64_t at = 0;
    for (; at + kLanes<Block> <= windows; at += kLanes<Block>) {
      hn::Vec<Block> terms[kPlanesInTurn];
      POOLFOLD_EACH_BELOW(plane, kPlanesInTurn)
        terms[plane] = in_register(hn::Load(Block(), terms_ + plane * kPlaneChunk + at));
      POOLFOLD_EACH_BELOW(i, kLanes<Block>) {
        if (i * kPlanesInTurn % kChannelsInTurn == 0) prefetcher.advance();
        POOLFOLD_EACH_BELOW(plane, kPlanesInTurn)
          sums[plane][places_[plane * kPlaneChunk + at + i]] += lane_of(terms[plane], i);
      }
    }
    for (; at < windows; ++at) {
      POOLFOLD_EACH_BELOW(plane, kPlanesInTurn)
        sums[plane][places_[plane * kPlaneChunk + at]] += terms_[plane * kPlaneChunk + at];
    }
    given = prefetcher;
  }

  HWY_NOINLINE void add_channels(int64_t windows, Prefetcher& given) {
    Lane* const sums = sums_;
    Prefetcher prefetcher = given;
    for (int64_t first = 0; first < windows * kChannelsInTurn; first += kChannelsInTurn) {
      prefetcher.advance();
      POOLFOLD_EACH_BELOW(block, kChannelsInTurn / kLanes<Block>) {
        const int64_t at = first + block * kLanes<Block>;
        const auto terms = in_register(hn::Load(Block(), terms_ + at));
        POOLFOLD_EACH_BELOW(i, kLanes<Block>) sums[places_[at + i]] += lane_of(terms, i);
      }
    }
    given = prefetcher;
  }

  // Leaves zeros for the next channels.
  HWY_NOINLINE void take_channels(Stored<T>* pixel, int64_t pitch, int64_t channels) const {
    const D d;
    for (Lane *sums = sums_, *end = sums + sizes_.count; sums != end;
         sums += kChannelsInTurn, pixel += pitch) {
      POOLFOLD_EACH_BELOW(v, kChannelsInTurn / kLanes<D>) {
        const int64_t lane = v * kLanes<D>;
        if (lane < channels) {
          with_lanes(d, channels - lane, [&](auto lanes) POOLFOLD_INLINE {
            Number<T>::write_sum(hn::Load(d, sums + lane), d, pixel + lane, lanes);
          });
        }
        hn::Store(hn::Zero(d), d, sums + lane);
      }
    }
  }

  const Call& call_;
  int64_t windows_, pixels_;
  direct::ScatteredSums sizes_;
  Memory<Stored<T>> grad_;
  Memory<uint8_t> codes_;
  Stored<T>* image_;
  Lane* sums_;
  uint16_t* starts_;  // of each window, on one axis after another
  HWY_ALIGN uint16_t places_[kTerms];
  HWY_ALIGN Lane terms_[kTerms];
};

template <class T>
bool scatter(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  Scatterer<T> scatterer(call, tensors, scratch);
  const Range outer = tile[kOuter];
  if (call.geometry.inner() == 1) {
    for (int64_t i = outer.begin; i < outer.end; i += kPlanesInTurn)
      scatterer.scatter_planes(i, std::min(kPlanesInTurn, outer.end - i));
    return true;
  }
  for (int64_t i = outer.begin; i < outer.end; ++i) {
    for (int64_t channel = tile[kInner].begin; channel < tile[kInner].end;
         channel += kChannelsInTurn)
      scatterer.scatter_channels(i, channel);
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return scatter<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome scatter(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (geometry.argmax_dtype() != DType::uint8) return Declined{"a window has over 255 taps"};
  const int64_t lanes = lanes_of(descriptor, context);
  if (geometry.pixels() > 0xffff || ScatteredSums(geometry).spare > 0xffff)
    return Declined{"a place needs over 16 bits"};
  for (const Axis& axis : geometry.axes) {
    if (axis.before + std::max(axis.extent, axis.start(axis.windows - 1) + axis.span()) > 0xffff)
      return Declined{"a position needs over 16 bits"};
  }
  if (const auto declined = check_channel_cost(descriptor, context)) return *declined;
  if (!context.ignores_cost) {
    if (geometry.outer() * geometry.inner() < kPlanesInTurn)
      return Declined{"there are few channels"};
    // A gather costs a vector operation for each visit, and more along short or strided rows.
    const double visits = visits_per_element(geometry);
    if (ScatteredSums(geometry).are_apart &&
        (geometry.taps() < 25 || visits < 6 || geometry.outer() < kPlanesInTurn * context.threads))
      return Declined{"the sums of such large planes would cost more than the windows"};
    if (context.residence == Residence::memory && terms_per_element(geometry) < 0.2)
      return Declined{"a tile program streams so sparse a result"};
    const int64_t stride = geometry.axes[2].stride;
    const bool has_masks = context.isa == Isa::avx512;
    const bool gathers_slowly = stride == 1 ? visits > 1.5 : geometry.axes[2].windows <= 6;
    const int64_t fewest_taps =
        gathers_slowly && (!has_masks || geometry.axes[2].windows <= 24) ? 4 : 9;
    const double most_visits =
        geometry.inner() < 8 ? 48 : lanes * (terms_per_element(geometry) + 0.1);
    const bool gains = geometry.inner() == 1
                           ? geometry.taps() >= (stride >= 3 ? 4 : fewest_taps) || stride > 3
                           : visits > most_visits;
    if (!gains) return Declined{"a gather costs less"};
  }
  const Extents entries = {geometry.outer(), 1, 1, 1, geometry.inner()};
  const Extents unit = {geometry.inner() == 1 ? kPlanesInTurn : 1, 1, 1, 1, kCacheLine};
  const Extents tile =
      shrink_tile(entries, fair_share(descriptor, context, volume(entries)), unit, unit);
  const int64_t scratch =
      (ScatteredSums(geometry).count + lanes) * number_lane_bytes(descriptor.dtype) +
      (3 * geometry.windows() + kCacheLine) * 2;
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {entries, tile, scratch, 4});
}

}  // namespace poolfold::cpu::direct
#endif
