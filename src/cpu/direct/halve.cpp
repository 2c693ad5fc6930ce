// Max pooling of channels-first planes and volumes with stride 2. Each strip reduces the width of
// one row after another, and a 3x3 window takes its first row's winners over from the window above.
// The depth comes last, so that ties go to the first element in row-major order.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/halve.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/halving.hpp"
#include "cpu/direct/phases-inl.hpp"
#include "cpu/direct/shift-inl.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using D = hn::ScalableTag<float>;
using DI = hn::RebindToSigned<D>;
static_assert(2 * kLanes<D> < direct::Band::kMargin);

HWY_INLINE hn::Vec<DI> set(int64_t value) { return hn::Set(DI(), static_cast<int32_t>(value)); }

// Its lanes are in the order of `ShuffledPhases`.
template <class T, int64_t kKernel, bool kWithCodes>
class Strip {
  using W = Winner<D, kWithCodes>;

 public:
  HWY_INLINE Strip(const Axis& width, int64_t first_window)
      : columns(ShuffledPhases::starts(DI()) + set(width.start(first_window))), limits_{} {
    const D d;
    next_.set(1);
    POOLFOLD_EACH_BELOW(tap, kKernel) {
      const auto sign =
          hn::And(lanes_outside(DI(), columns + set(tap), width.extent), hn::SignBit(DI()));
      limits_[tap] = hn::Or(hn::Inf(d), hn::BitCast(d, sign));
    }
  }

  // The winners of one row, whose code is their tap in it. That row is the maximum of `kPlanes`.
  template <int64_t kPlanes>
  HWY_INLINE W pool_row(Stored<T>* const* planes, int64_t first, Poison<D>& poison) const {
    const D d;
    auto sum = hn::Zero(d);
    const auto merged = [&](auto read, int64_t at) POOLFOLD_INLINE {
      auto best = hn::Zero(d);
      POOLFOLD_EACH_BELOW(i, kPlanes) {
        const auto own = in_register(read(memory_of<T>(planes[i] + first, 0), at));
        if (at != 1) sum = at == 0 && i == 0 ? own : sum + own;  // The others cover that vector.
        best = i == 0 ? own : hn::Max(best, own);
      }
      return best;
    };
    const auto vector = [&](Memory<Stored<T>> row, int64_t at)
                            POOLFOLD_INLINE { return Number<T>::read(d, row, at, Whole{}); };
    const auto low = merged(vector, 0), high = merged(vector, kLanes<D>);
    const auto even = ShuffledPhases::even(d, low, high), odd = ShuffledPhases::odd(d, low, high);
    if constexpr (kKernel == 2) {
      poison.add(sum);
      return first_max(candidate<kWithCodes>(d, even, 0),
                       candidate<kWithCodes>(d, hn::Min(odd, limits_[1]), 1));
    } else {
      // On AVX-512, two more vectors would each straddle two cache lines.
      const auto element = [&](Memory<Stored<T>> row, int64_t at)
                               POOLFOLD_INLINE { return hn::Set(d, Number<T>::read_one(row, at)); };
      const auto third = kIsa == Isa::avx512 ? next_(even, merged(element, 2 * kLanes<D>))
                                             : ShuffledPhases::odd(d, merged(vector, 1),
                                                                   merged(vector, kLanes<D> + 1));
      poison.add(sum);
      const auto of_one = hn::Min(even, limits_[0]);
      const auto of_two = hn::Max(of_one, hn::Min(odd, limits_[1]));
      W best{};
      best.value = hn::Max(of_two, hn::Min(third, limits_[2]));
      if constexpr (kWithCodes) {
        const auto is_below = [&](hn::Vec<D> earlier) POOLFOLD_INLINE {
          return hn::BitCast(DI(), hn::VecFromMask(d, earlier < best.value));
        };
        // A tap of padding loses even to -inf.
        const auto first_loses = hn::Or(is_below(of_one), hn::BroadcastSignBit(columns));
        best.code = hn::Neg(first_loses + is_below(of_two));
      }
      return best;
    }
  }

  hn::Vec<DI> columns;  // of each window's first tap

 private:
  hn::Vec<D> limits_[kKernel];  // inf where a tap is real, and otherwise -inf
  Shift<D> next_;
};

// The last strip moves back to be whole. A row's or a plane's neighbour stands in for padding.
template <class T, int64_t kKernel, int64_t kPlanes, bool kWithCodes>
bool pool_band(const Call& call, const Pointers& tensors, const direct::Band& given) {
  using W = Winner<D, kWithCodes>;
  // Without codes the order is free, and planes merge before their lanes are shuffled.
  constexpr int64_t kApart = kWithCodes ? kPlanes : 1;
  const direct::Band band = given;  // No store can change a copy, so it stays in registers.
  const Axis height = call.geometry.axes[1], width = call.geometry.axes[2];
  const int64_t src_row = width.extent, src_plane = height.extent * src_row;
  const int64_t dst_row = width.windows, dst_plane = height.windows * dst_row;
  const auto y = memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)));
  void* const codes = tensors[2];
  const Codes coding = call.codes;
  const int64_t code_bytes = call.code_bytes(), top = height.start(band.rows.begin);
  const bool has_indices = coding == Codes::indices, prefetches = call.prefetches;
  const Pitches code_pitches = direct::code_pitches(call);
  const auto row_code = set(code_pitches[kHeight]), plane_code = set(code_pitches[kDepth]);
  const auto moved = [&](W winner, [[maybe_unused]] hn::Vec<DI> by) POOLFOLD_INLINE {
    if constexpr (kWithCodes) winner.code += by;
    return winner;
  };
  const Stored<T>* x_ahead = static_cast<Stored<T>*>(tensors[0]) + band.ahead;
  const int64_t ahead_pitch = band.planes.size() * src_plane;
  int64_t dst_ahead = (band.planes.end - 1) * dst_plane + band.rows.end * dst_row;
  Poison<D> poison{hn::Zero(D())};
  with_lanes(D(), dst_row, [&](auto lanes) POOLFOLD_INLINE {
    for (int64_t next = 0; next < dst_row; next += kLanes<D>) {
      const int64_t window = std::min(next, dst_row - count_of(D(), lanes));
      const Strip<T, kKernel, kWithCodes> strip(width, window);
      for (int64_t plane = band.planes.begin; plane < band.planes.end; ++plane) {
        const direct::Sources sources = band.sources[plane - band.planes.begin];
        Stored<T>* x[kPlanes];
        POOLFOLD_EACH_BELOW(i, kPlanes) {
          x[i] = static_cast<Stored<T>*>(band.inputs[0]) +
                 (i == 0 ? 0 : std::min(i, sources.count - 1) * src_plane);
        }
        const int64_t first = sources.first + width.start(window) - band.origin;
        const int64_t last = first + src_plane - src_row;
        int64_t src = first + top * src_row;
        int64_t dst = plane * dst_plane + band.rows.begin * dst_row + window;
        [[maybe_unused]] auto origin =
            has_indices ? strip.columns + set(sources.code + top * src_row) : set(sources.code);
        [[maybe_unused]] const auto origin_step = set(has_indices ? 2 * src_row : 0);
        const auto pool_row = [&](int64_t i, int64_t at) POOLFOLD_INLINE {
          return strip.template pool_row<kPlanes / kApart>(x + i, at, poison);
        };
        W carried[kApart]{};
        if constexpr (kKernel == 3) {
          POOLFOLD_EACH_BELOW(i, kApart) {
            carried[i] = pool_row(i, std::max(src, first));
            if (top < 0) carried[i] = moved(carried[i], row_code);
          }
        }
        for (const int64_t end = dst + band.rows.size() * dst_row; dst != end; dst += dst_row) {
          if (prefetches) {
            POOLFOLD_EACH_BELOW(i, kPlanes) prefetch_next(x_ahead + i * ahead_pitch, 4 * kLanes<D>);
            x_ahead += 4 * kLanes<D>;
            prefetch_near(y.data, dst_ahead);
            if (kWithCodes) prefetch_near(static_cast<std::byte*>(codes), dst_ahead * code_bytes);
            dst_ahead += kLanes<D>;
          }
          const int64_t second = std::min(src + src_row, last);
          const int64_t third = std::min(second + src_row, last);
          W best{};
          POOLFOLD_EACH_BELOW(from_last, kApart) {
            const int64_t i = kApart - 1 - from_last;
            if constexpr (kKernel == 2) carried[i] = pool_row(i, src);
            W own = pool_row(i, second);
            if constexpr (kKernel == 3) {
              const W below = pool_row(i, third);
              own = first_max(own, moved(below, row_code));
              own = first_max(carried[i], moved(own, row_code));
              carried[i] = below;
            } else {
              own = first_max(carried[i], moved(own, row_code));
            }
            best = from_last == 0 ? own : first_max(own, moved(best, plane_code));
          }
          src = third;
          best.value = ShuffledPhases::in_order(D(), best.value);
          if constexpr (kWithCodes) {
            best.code = ShuffledPhases::in_order(DI(), best.code + origin);
            origin += origin_step;
          }
          write_winner<T>(best, y, codes, coding, code_bytes, dst, lanes, poison);
        }
      }
    }
  });
  return !poison.is_nan();
}

template <class T, int64_t kKernel, bool kWithCodes>
bool halve(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  return for_each_band(call, tensors, tile, scratch, kIsa,
                       call.geometry.axes[0].kernel == 1
                           ? pool_band<T, kKernel, 1, kWithCodes>
                           : pool_band<T, kKernel, kKernel, kWithCodes>);
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const bool has_three = descriptor.geometry.axes[2].kernel == 3;
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if constexpr (!std::is_same_v<T, double>) {
      if (descriptor.codes != Codes::none) return has_three ? halve<T, 3, true> : halve<T, 2, true>;
      return has_three ? halve<T, 3, false> : halve<T, 2, false>;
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

Outcome halve(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  if (const auto declined = check_halving(descriptor, context)) return *declined;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"no kernel has this type"};
  return plan_halving(descriptor, context, kernel);
}

}  // namespace poolfold::cpu::direct
#endif
