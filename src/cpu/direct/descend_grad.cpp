// The gradient of a 3x3 window with stride 1. Each strip adds one row of windows after another to
// the three rows of pixels under it, whose sums are in registers.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/descend_grad.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/descent.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Descent;
using direct::Strips;

constexpr int64_t kKernel = 3;

template <class T, bool kAtEdge>
bool gather_strips(const Call& call, const Pointers& tensors, const Descent& descent,
                   const Strips& given) {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  const D d;
  const DI di;
  const Strips strips = given;  // No store can change a copy, so it stays in registers.
  const direct::Line& rows = strips.rows;
  const auto grad = memory_of<T>(strips.inputs[0], 0);
  const auto codes = memory_of<uint8_t>(strips.inputs[1], 0);
  auto* const dx = static_cast<Stored<T>*>(tensors[2]);
  const Stored<T>* const grad_ahead = static_cast<Stored<T>*>(tensors[0]) + strips.src_ahead;
  const uint8_t* const codes_ahead = static_cast<uint8_t*>(tensors[1]) + strips.src_ahead;
  const Stored<T>* const dx_ahead = dx + strips.dst_ahead;
  const int64_t count = descent.dst_length();
  const bool streams = may_stream<T>(call, count);
  int64_t fetched = 0;
  hn::Vec<DI> taps[kKernel * kKernel];
  POOLFOLD_EACH_BELOW(i, kKernel * kKernel)
    taps[i] = in_register(hn::Set(di, static_cast<int32_t>(i)));
  for (int64_t next = strips.lanes.begin; next < strips.lanes.end; next += kLanes<D>) {
    const int64_t lane = kAtEdge ? std::min(next, strips.last_lane) : next;
    hn::Mask<D> is_real[kKernel];
    if constexpr (kAtEdge) {
      POOLFOLD_EACH_BELOW(j, kKernel)
        is_real[j] = Clip<D>(descent.column_of(lane, j), descent.src_length()).mask;
    }
    for (int64_t plane = 0; plane < strips.planes.size(); ++plane) {
      const int64_t src = strips.src + plane * strips.src_plane + lane;
      auto terms = grad + src;
      auto winners = codes + src;
      Stored<T>* dst = dx + (strips.dst + plane * strips.dst_plane + lane);
      hn::Vec<D> sums[kKernel];
      POOLFOLD_EACH_BELOW(i, kKernel) sums[i] = hn::Zero(d);
      int64_t real = rows.elements;
      for (int64_t row = rows.lead - (kKernel - 1); row < rows.windows; ++row) {
        if (HWY_LIKELY(real-- > 0)) {
          POOLFOLD_EACH_BELOW(j, kKernel) {
            auto term = in_register(Number<T>::read(d, terms, j * strips.src_tap, Whole{}));
            if constexpr (kAtEdge) term = hn::IfThenElseZero(is_real[j], term);
            const auto code = Number<uint8_t>::read(di, winners, j * strips.src_tap, Whole{});
            POOLFOLD_EACH_BELOW(i, kKernel) {
              const auto won = code == taps[i * kKernel + kKernel - 1 - j];
              sums[i] = add_where(d, hn::RebindMask(d, won), sums[i], term);
            }
          }
          terms = terms + strips.src_row;
          winners = winners + strips.src_row;
        }
        if (HWY_LIKELY(row >= 0)) {
          prefetch_near(grad_ahead, fetched);
          prefetch_near(codes_ahead, fetched);
          if (streams) {
            Number<T>::write_sum(sums[0], d, dst, Streamed{});
          } else {
            prefetch_near(dx_ahead, fetched);
            with_lanes(d, kAtEdge ? count : kLanes<D>, [&](auto lanes) POOLFOLD_INLINE {
              Number<T>::write_sum(sums[0], d, dst, lanes);
            });
          }
          fetched += kLanes<D>;
          dst += strips.dst_row;
        }
        POOLFOLD_EACH_BELOW(i, kKernel - 1) sums[i] = sums[i + 1];
        sums[kKernel - 1] = hn::Zero(d);
      }
    }
  }
  return true;
}

template <class T>
bool descend(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  return descend_tile(
      call, tensors, tile, scratch,
      {kLanes<typename Number<T>::D>, gather_strips<T, false>, gather_strips<T, true>});
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if constexpr (!std::is_same_v<T, double>) return descend<T>;
    return nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome descend_grad(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  if (const auto declined = check_descent(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr || width.kernel != 3) return Declined{"no kernel has this window and type"};
  // With AVX-512's registers, `gather` holds a block of rows and spends less on each.
  if (!context.ignores_cost && context.isa == Isa::avx512 &&
      height.dilation * width.dilation == 1 && width.extent * geometry.inner() >= 512) {
    return Declined{"blocks of long rows cost less"};
  }
  if (const auto declined = check_gathering_cost(descriptor, context)) return *declined;
  return plan_descent(descriptor, context, kernel);
}

}  // namespace poolfold::cpu::direct
#endif
