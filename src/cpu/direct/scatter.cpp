// The gradient of small images, at a cost that does not grow with the window.
//
// Vectors turn codes into 16-bit places in a padded image of sums, and a scalar loop adds the terms
// there. Neighbouring windows often have the same winner, so it takes several channels in turn.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/scatter.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::kPlanesInTurn;

// From a code to its tap's distance from the start of the window, modulo 2^16.
template <class DU>
class TapDistance {
  using V = hn::Vec<DU>;

 public:
  HWY_INLINE TapDistance(const Axes& axes, const Pitches& pitches) {
    const auto& [depth, height, width] = axes;
    const auto set = [](int64_t value)
                         POOLFOLD_INLINE { return hn::Set(DU(), static_cast<uint16_t>(value)); };
    const int64_t column = width.dilation * pitches[kWidth],
                  row = height.dilation * pitches[kHeight];
    per_code_ = set(column);
    per_row_ = set(row - width.kernel * column);
    per_plane_ = set(depth.dilation * pitches[kDepth] - height.kernel * row);
    over_width_ = set(0xffff / width.kernel);
    over_height_ = set(0xffff / height.kernel);
  }

  HWY_INLINE V operator()(V code) const {
    // Exact quotients, for a byte.
    const V one = hn::Set(DU(), 1);
    const V row = hn::MulHigh(code + one, over_width_),
            plane = hn::MulHigh(row + one, over_height_);
    return code * per_code_ + row * per_row_ + plane * per_plane_;
  }

 private:
  V per_code_, per_row_, per_plane_, over_width_, over_height_;
};

template <class T>
class Scatterer {
  using D = typename Number<T>::D;
  using DU = hn::Rebind<uint16_t, D>;
  using Lane = typename Number<T>::Lane;
  static constexpr int64_t kTerms = 1024;  // that wait for their turn

 public:
  HWY_INLINE Scatterer(const Call& call, const Pointers& tensors, std::byte* scratch)
      : call_(call),
        windows_(call.geometry.windows()),
        taps_(call.geometry.taps()),
        extents_(direct::extents_of_sums(call.geometry, kLanes<D>)),
        pitches_(dense_pitches(extents_)),
        spare_(volume(extents_)),
        distance_(call.geometry.axes, pitches_),
        grad_(memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)))),
        codes_(memory_of<uint8_t>(tensors[1], volume(pooled_extents(call.geometry)))),
        image_(static_cast<Stored<T>*>(tensors[2])),
        sums_(reinterpret_cast<Lane*>(scratch)),
        starts_(reinterpret_cast<uint16_t*>(sums_ + spare_ + kLanes<D>)) {
    std::fill_n(sums_, spare_ + kLanes<D>, Lane{0});
    std::fill_n(direct::list_window_starts(call.geometry, pitches_, starts_), kLanes<D>, 0);
  }

  // Lanes hold adjacent windows.
  HWY_NOINLINE void scatter_planes(int64_t outer, int64_t planes) {
    constexpr int64_t kChunk = kTerms / kPlanesInTurn;
    const DU du;
    std::fill(places_ + planes * kChunk, places_ + kTerms, spare_);
    std::fill(terms_ + planes * kChunk, terms_ + kTerms, Lane{0});
    for (int64_t first = 0; first < windows_; first += kChunk) {
      const int64_t count = std::min(kChunk, windows_ - first);
      for (int64_t plane = 0; plane < planes; ++plane) {
        const auto origin = hn::Set(du, static_cast<uint16_t>(plane * pitches_[kOuter]));
        const int64_t src = (outer + plane) * windows_ + first;
        for (int64_t i = 0; i < count; i += kLanes<D>) {
          prefetch_terms(src + i + kPlanesInTurn * windows_);
          list_terms(src + i, count - i, origin + hn::LoadU(du, starts_ + first + i),
                     plane * kChunk + i);
        }
      }
      add_terms<kPlanesInTurn, kChunk, 1>(count);
    }
    const int64_t width = call_.geometry.axes[2].extent;
    const int64_t ahead = kPlanesInTurn * call_.x_pitches[kOuter];
    for_each_row(outer, planes, [&](Lane* sums, Stored<T>* row) POOLFOLD_INLINE {
      for (int64_t w = 0; w < width; w += kLanes<D>) take_sums(sums + w, row + w, width - w, ahead);
    });
  }

  // Lanes hold channels.
  HWY_NOINLINE void scatter_channels(int64_t outer, int64_t channel) {
    constexpr int64_t kChunk = kTerms / kLanes<D>, kAhead = kCacheLine / sizeof(T);
    const DU du;
    const int64_t pitch = call_.geometry.inner(), left = pitch - channel;
    for (int64_t first = 0; first < windows_; first += kChunk) {
      const int64_t count = std::min(kChunk, windows_ - first);
      for (int64_t i = 0, src = (outer * windows_ + first) * pitch + channel; i < count;
           ++i, src += pitch) {
        prefetch_terms(src + kAhead);
        list_terms(src, left, hn::Iota(du, 0) + hn::Set(du, starts_[first + i]), i * kLanes<D>);
      }
      add_terms<kLanes<D>, 1, kLanes<D>>(count);
    }
    const int64_t width = call_.geometry.axes[2].extent;
    for_each_row(outer, 1, [&](Lane* sums, Stored<T>* row) POOLFOLD_INLINE {
      for (int64_t w = 0; w < width; ++w)
        take_sums(sums + w * kLanes<D>, row + w * pitch + channel, left, kAhead);
    });
  }

 private:
  HWY_INLINE void prefetch_terms(int64_t src) const {
    prefetch(grad_.data, src);
    prefetch(codes_.data, src);
  }

  HWY_INLINE void list_terms(int64_t src, int64_t count, hn::Vec<DU> starts, int64_t at) {
    const DU du;
    with_lanes(D(), count, [&](auto lanes) POOLFOLD_INLINE {
      const auto code = hn::PromoteTo(du, load(hn::Rebind<uint8_t, D>(), codes_, src, lanes));
      const auto is_tap = code < hn::Set(du, taps_);
      hn::Store(hn::IfThenElse(is_tap, starts + distance_(code), hn::Set(du, spare_)), du,
                places_ + at);
      hn::Store(Number<T>::read(D(), grad_, src, lanes), D(), terms_ + at);
    });
  }

  template <int64_t kTurns, int64_t kTurnPitch, int64_t kWindowPitch>
  HWY_INLINE void add_terms(int64_t windows) {
    Lane* const sums = sums_;
    for (int64_t at = 0; at < windows * kWindowPitch; at += kWindowPitch) {
      POOLFOLD_EACH_BELOW(turn, kTurns)
        sums[places_[at + turn * kTurnPitch]] += terms_[at + turn * kTurnPitch];
    }
  }

  // Calls `f(sums, row)` for each real row.
  template <class F>
  HWY_INLINE void for_each_row(int64_t outer, int64_t count, F f) const {
    const auto& [depth, height, width] = call_.geometry.axes;
    const int64_t rows = height.extent, sums_pitch = pitches_[kHeight],
                  pitch = call_.x_pitches[kHeight];
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t d = 0; d < depth.extent; ++d) {
        Lane* const sums =
            sums_ + offset_of({i, depth.before + d, height.before, width.before, 0}, pitches_);
        Stored<T>* const plane = image_ + offset_of({outer + i, d, 0, 0, 0}, call_.x_pitches);
        for (int64_t h = 0; h < rows; ++h) f(sums + h * sums_pitch, plane + h * pitch);
      }
    }
  }

  // Leaves zeros for the next channels.
  static HWY_INLINE void take_sums(Lane* sums, Stored<T>* to, int64_t count, int64_t ahead) {
    const D d;
    prefetch(to, ahead);
    with_lanes(d, count, [&](auto lanes) POOLFOLD_INLINE {
      Number<T>::write_sum(hn::LoadU(d, sums), d, to, lanes);
    });
    hn::StoreU(hn::Zero(d), d, sums);
  }

  const Call& call_;
  int64_t windows_;
  uint16_t taps_;
  Extents extents_;  // of the sums
  Pitches pitches_;
  uint16_t spare_;  // the place after the sums, for a code that names no tap
  TapDistance<DU> distance_;
  Memory<Stored<T>> grad_;
  Memory<uint8_t> codes_;
  Stored<T>* image_;
  Lane* sums_;
  uint16_t* starts_;  // of each window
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
         channel += kLanes<typename Number<T>::D>)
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
  const int64_t sums = checked_volume(extents_of_sums(geometry, lanes)).value_or(kInt64Max);
  if (sums > 0xffff) return Declined{"a place needs over 16 bits"};
  if (const auto declined = check_channel_cost(descriptor, context)) return *declined;
  if (!context.ignores_cost) {
    if (geometry.outer() * geometry.inner() < kPlanesInTurn)
      return Declined{"there are few channels"};
    // A gather costs a vector operation for each visit, and more along short or strided rows.
    const bool gains = geometry.inner() == 1
                           ? geometry.taps() >= 9 || geometry.axes[2].stride >= 3
                           : visits_per_element(geometry) > 1.5 * std::max<int64_t>(lanes, 8);
    if (!gains) return Declined{"a gather costs less"};
  }
  const Extents entries = {geometry.outer(), 1, 1, 1, geometry.inner()};
  const Extents unit = {geometry.inner() == 1 ? kPlanesInTurn : 1, 1, 1, 1, kCacheLine};
  const Extents tile =
      shrink_tile(entries, fair_share(descriptor, context, volume(entries)), unit, unit);
  const int64_t scratch =
      (sums + lanes) * number_lane_bytes(descriptor.dtype) + (geometry.windows() + lanes) * 2;
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {entries, tile, scratch, 4});
}

}  // namespace poolfold::cpu::direct
#endif
