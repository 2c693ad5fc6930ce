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

template <class Body>
HWY_INLINE void walk(const Walk& level, int64_t from, int64_t to, Body body) {
  for (int64_t left = level.moves;; --left) {
    body(from, to);
    if (left == 0) break;
    from += left == 1 ? level.last_src : level.src;
    to += left == 1 ? level.last_dst : level.dst;
  }
}

// Calls `body(from, to)` at each place of the sweep, and gives the courier its turns.
template <class Body>
HWY_INLINE void for_each_place(const Sweep& sweep, const Frame& frame, Body body) {
  static_assert(kLevels == 4);
  Courier& courier = *frame.courier;
  int64_t steps_left = courier.steps_left;
  walk(sweep.walks[3], sweep.src, sweep.dst, [&](int64_t from3, int64_t to3) POOLFOLD_INLINE {
    walk(sweep.walks[2], from3, to3, [&](int64_t from2, int64_t to2) POOLFOLD_INLINE {
      walk(sweep.walks[1], from2, to2, [&](int64_t from1, int64_t to1) POOLFOLD_INLINE {
        walk(sweep.walks[0], from1, to1, [&](int64_t from, int64_t to) POOLFOLD_INLINE {
          steps_left -= sweep.steps;
          if (HWY_UNLIKELY(steps_left < 0)) steps_left = courier.catch_up(steps_left);
          body(from, to);
        });
      });
    });
  });
  courier.steps_left = steps_left;
}

// Calls `body(from, to, lanes)`. Only a run shorter than one vector needs a Part.
template <class D, class Body>
HWY_INLINE void for_each_vector(D /*d*/, const Sweep& sweep, const Frame& frame, Body body) {
  const auto with = [&](auto lanes) POOLFOLD_INLINE {
    for_each_place(sweep, frame,
                   [&](int64_t from, int64_t to) POOLFOLD_INLINE { body(from, to, lanes); });
  };
  if constexpr (kLanes < D >> 1) {
    if (sweep.run.count < kLanes<D>) return with(Part(sweep.run.count));
  }
  with(Whole{});
}

// Calls `body(from, to, block, lanes)` for kBlock vectors at a time. They share the work of
// finding each tap, and their chains of dependent operations overlap.
template <class D, class Body>
HWY_INLINE void for_each_block(D d, const Sweep& sweep, const Frame& frame, Body body) {
  Block block = sweep.block;
  block.src[0] = block.dst[0] = 0;  // as they were, but now known to the compiler
  for_each_vector(d, sweep, frame, [&](int64_t from, int64_t to, auto lanes) POOLFOLD_INLINE {
    body(from, to, block, lanes);
  });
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
