// The loops that all kernels share.
#if defined(POOLFOLD_SWEEP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_SWEEP_INL
#undef POOLFOLD_SWEEP_INL
#else
#define POOLFOLD_SWEEP_INL
#endif

#include "cpu/simd/lanes-inl.hpp"

// Loops over vectors, unrolled so that arrays of them stay in registers.
#undef POOLFOLD_EACH_BELOW
// NOLINTNEXTLINE(modernize-loop-convert): most uses index several arrays
#define POOLFOLD_EACH_BELOW(i, count) _Pragma("GCC unroll 16") for (int64_t i = 0; i < count; ++i)
#undef POOLFOLD_EACH
#define POOLFOLD_EACH(v) POOLFOLD_EACH_BELOW(v, kBlock)

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// How far one level of a sweep's loops has come.
struct Place {
  int64_t from, to, moves_left;

  HWY_INLINE Place start(const Walk& inner) const { return {from, to, inner.moves}; }

  HWY_INLINE bool advance(const Walk& level) {
    if (moves_left == 0) return false;
    from += moves_left == 1 ? level.last_src : level.src;
    to += moves_left == 1 ? level.last_dst : level.dst;
    --moves_left;
    return true;
  }
};

// Calls `body(from, to, more...)` at each place of the sweep, and gives the courier its turns.
// Nested lambdas would have the compiler optimise the body once more for each.
template <class Body, class... More>
HWY_INLINE void for_each_place(const Sweep& sweep, const Frame& frame, Body body, More... more) {
  static_assert(kLevels == 4);
  const auto& walks = sweep.walks;
  Courier& courier = *frame.courier;
  int64_t steps_left = courier.steps_left;
  Place volume{sweep.src, sweep.dst, walks[3].moves};
  do {
    Place plane = volume.start(walks[2]);
    do {
      Place row = plane.start(walks[1]);
      do {
        Place place = row.start(walks[0]);
        do {
          steps_left -= sweep.steps;
          if (HWY_UNLIKELY(steps_left < 0)) steps_left = courier.catch_up(steps_left);
          body(place.from, place.to, more...);
        } while (place.advance(walks[0]));
      } while (row.advance(walks[1]));
    } while (plane.advance(walks[2]));
  } while (volume.advance(walks[3]));
  courier.steps_left = steps_left;
}

// Calls `body(from, to, more..., lanes)`. Only a run shorter than one vector needs a Part.
template <class D, class Body, class... More>
HWY_INLINE void for_each_vector(D /*d*/, const Sweep& sweep, const Frame& frame, Body body,
                                More... more) {
  if constexpr (kLanes < D >> 1) {
    if (sweep.run.count < kLanes<D>) {
      return for_each_place(sweep, frame, body, more..., Part(sweep.run.count));
    }
  }
  for_each_place(sweep, frame, body, more..., Whole{});
}

// Calls `body(from, to, block, lanes)` for kBlock vectors at a time. They share the work of
// finding each tap, and their chains of dependent operations overlap.
template <class D, class Body>
HWY_INLINE void for_each_block(D d, const Sweep& sweep, const Frame& frame, Body body) {
  Block block = sweep.block;
  block.src[0] = block.dst[0] = 0;  // as they were, but now known to the compiler
  for_each_vector(d, sweep, frame, body, block);
}

// Calls `write(how)`, with the lanes or with Streamed.
template <class Lanes, class Write>
HWY_INLINE void with_stores([[maybe_unused]] const Sweep& sweep, Lanes lanes, Write write) {
  if constexpr (std::is_same_v<Lanes, Whole> && kIsa != Isa::portable) {
    if (sweep.streams) return write(Streamed{});
  }
  write(lanes);
}

// Calls `f(i, lanes)` for each vector that holds some of the first `count` elements.
template <int64_t kVectors, class D, class F>
HWY_INLINE void for_first(D /*d*/, int64_t count, F f) {
  POOLFOLD_EACH_BELOW(i, kVectors) {
    const int64_t left = count - i * kLanes<D>;
    if (left >= kLanes<D>) {
      f(i, Whole{});
    } else if (left > 0) {
      f(i, Part(left));
    }
  }
}

struct Taps {
  const Tap* first;
  const Tap* last;

  Taps(const Sweep& sweep, const Frame& frame)
      : first(frame.taps + sweep.first_tap), last(first + sweep.tap_count) {}

  const Tap* begin() const { return first; }
  const Tap* end() const { return last; }
  bool empty() const { return first == last; }
};

// Calls `f(std::integral_constant)` for a lane stride. One lane never has one.
template <class F>
Kernel with_lane_stride([[maybe_unused]] int64_t stride, F f) {
  static_assert(kMaxLaneStride == 4);
  if constexpr (kIsa != Isa::portable) {
    if (stride == 2) return f(std::integral_constant<int64_t, 2>{});
    if (stride == 3) return f(std::integral_constant<int64_t, 3>{});
    if (stride == 4) return f(std::integral_constant<int64_t, 4>{});
  }
  return f(std::integral_constant<int64_t, 1>{});
}

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
