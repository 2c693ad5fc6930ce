// Max pooling of channels-first planes with stride 2. Each strip reduces the width of one row after
// another, and a 3x3 window takes its first row's winners over from the window above.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/halve.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/halving.hpp"
#include "cpu/direct/phases-inl.hpp"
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
    POOLFOLD_EACH_BELOW(tap, kKernel) {
      const auto sign =
          hn::And(lanes_outside(DI(), columns + set(tap), width.extent), hn::SignBit(DI()));
      limits_[tap] = hn::Or(hn::Inf(d), hn::BitCast(d, sign));
    }
  }

  // The winners of one row, whose code is their tap in it.
  HWY_INLINE W pool_row(Stored<T>* first, Poison<D>& poison) const {
    const D d;
    const auto read = [&](int64_t at) POOLFOLD_INLINE {
      return Number<T>::read(d, memory_of<T>(first, 0), at, Whole{});
    };
    const auto low = in_register(read(0)), high = in_register(read(kLanes<D>));
    const auto even = ShuffledPhases::even(d, low, high), odd = ShuffledPhases::odd(d, low, high);
    if constexpr (kKernel == 2) {
      poison.add(even + odd);
      return first_max(candidate<kWithCodes>(d, even, 0),
                       candidate<kWithCodes>(d, hn::Min(odd, limits_[1]), 1));
    } else {
      const auto third = ShuffledPhases::odd(d, read(1), read(kLanes<D> + 1));
      poison.add(even + odd + third);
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
};

// The last strip moves back to be whole. A row's neighbour stands in for a row of padding.
template <class T, int64_t kKernel, bool kWithCodes>
bool pool_band(const Call& call, const Pointers& tensors, const direct::Band& given) {
  using W = Winner<D, kWithCodes>;
  const direct::Band band = given;  // No store can change a copy, so it stays in registers.
  const Axis height = call.geometry.axes[1], width = call.geometry.axes[2];
  const int64_t src_row = width.extent, src_plane = height.extent * src_row;
  const int64_t dst_row = width.windows, dst_plane = height.windows * dst_row;
  const auto y = memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)));
  void* const codes = tensors[2];
  const Codes coding = call.codes;
  const int64_t code_bytes = call.code_bytes(), top = height.start(band.rows.begin);
  const bool has_indices = coding == Codes::indices;
  [[maybe_unused]] const auto row_code = set(direct::code_pitches(call)[kHeight]);
  const auto one_row_down = [&](W row) POOLFOLD_INLINE {
    if constexpr (kWithCodes) row.code += row_code;
    return row;
  };
  const int64_t last_plane = band.planes.end - 1;
  const Stored<T>* x_ahead = static_cast<Stored<T>*>(tensors[0]) + last_plane * src_plane +
                             std::min(2 * band.rows.end, height.extent) * src_row;
  int64_t dst_ahead = last_plane * dst_plane + band.rows.end * dst_row;
  Poison<D> poison{hn::Zero(D())};
  with_lanes(D(), dst_row, [&](auto lanes) POOLFOLD_INLINE {
    for (int64_t next = 0; next < dst_row; next += kLanes<D>) {
      const int64_t window = std::min(next, dst_row - count_of(D(), lanes));
      const Strip<T, kKernel, kWithCodes> strip(width, window);
      for (int64_t plane = band.planes.begin; plane <= last_plane; ++plane) {
        Stored<T>* const x = static_cast<Stored<T>*>(band.inputs[0]);
        const int64_t first = plane * src_plane + width.start(window) - band.origin;
        const int64_t last = first + src_plane - src_row;
        int64_t src = first + top * src_row;
        int64_t dst = plane * dst_plane + band.rows.begin * dst_row + window;
        const int64_t slice = has_indices ? plane % call.geometry.axes[0].extent * src_plane : 0;
        [[maybe_unused]] auto origin =
            has_indices ? strip.columns + set(slice + top * src_row) : set(0);
        [[maybe_unused]] const auto origin_step = set(has_indices ? 2 * src_row : 0);
        W carried{};
        if constexpr (kKernel == 3) {
          carried = strip.pool_row(x + std::max(src, first), poison);
          if (top < 0) carried = one_row_down(carried);
        }
        for (const int64_t end = dst + band.rows.size() * dst_row; dst != end; dst += dst_row) {
          prefetch_next(std::exchange(x_ahead, x_ahead + 4 * kLanes<D>), 4 * kLanes<D>);
          prefetch_near(y.data, dst_ahead);
          if (kWithCodes) prefetch_near(static_cast<std::byte*>(codes), dst_ahead * code_bytes);
          dst_ahead += kLanes<D>;
          if constexpr (kKernel == 2) carried = strip.pool_row(x + src, poison);
          src = std::min(src + src_row, last);
          W best = first_max(carried, one_row_down(strip.pool_row(x + src, poison)));
          src = std::min(src + src_row, last);
          if constexpr (kKernel == 3) {
            carried = strip.pool_row(x + src, poison);
            best = first_max(best, one_row_down(one_row_down(carried)));
          }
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
  return for_each_band(call, tensors, tile, scratch, pool_band<T, kKernel, kWithCodes>);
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
