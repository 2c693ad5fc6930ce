// The sum of a sweep's taps: all of them in fold, and in the gradient those that won their window.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/sum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/numbers-inl.hpp"
#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

template <class From, class To>
bool sweep_sum(const Sweep& sweep, const Frame& frame) {
  using D = typename Number<From>::D;
  const D d;
  const Memory<Stored<From>> src(frame.src.values);
  const Memory<Stored<To>> dst(frame.dst.values);
  const Taps taps(sweep, frame);
  const size_t divisor = frame.options.mean ? sweep.tap_count : 1;

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    hn::Vec<D> sum[kBlock];
    POOLFOLD_EACH(v) sum[v] = hn::Zero(d);
    for (const Tap& tap : taps) {
      const auto terms = src + (from + tap.offset);
      POOLFOLD_EACH(v) sum[v] += Number<From>::read(d, terms, block.src[v], lanes);
    }
    if (divisor > 1) {
      POOLFOLD_EACH(v) sum[v] = sum[v] / hn::Set(d, static_cast<hn::TFromD<D>>(divisor));
    }
    auto* const out = (dst + to).data;
    POOLFOLD_EACH(v) Number<To>::write_sum(sum[v], d, out + block.dst[v], lanes);
  };
  for_each_block(d, sweep, frame, body);
  return false;
}

template <class DI, class Lanes>
HWY_INLINE hn::Vec<DI> read_codes(DI di, Memory<uint8_t> from, int64_t at, Lanes lanes) {
  const auto bytes = load(hn::Rebind<uint8_t, DI>(), from, at, lanes);
  const auto words = hn::PromoteTo(hn::Rebind<int32_t, DI>(), bytes);
  if constexpr (sizeof(hn::TFromD<DI>) == 8) {
    return hn::PromoteTo(di, words);
  } else {
    return words;
  }
}

template <class From, class To>
bool sweep_route(const Sweep& sweep, const Frame& frame) {
  using D = typename Number<From>::D;
  const D d;
  const hn::RebindToSigned<D> di;
  const Memory<Stored<From>> grad(frame.src.values);
  const Memory<uint8_t> codes(frame.src.codes);
  const Memory<Stored<To>> dst(frame.dst.values);
  const Taps taps(sweep, frame);

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    hn::Vec<D> sum[kBlock];
    POOLFOLD_EACH(v) sum[v] = hn::Zero(d);
    for (const Tap& tap : taps) {
      const auto terms = grad + (from + tap.offset);
      const auto winners = codes + (from + tap.offset);
      const auto code = hn::Set(di, tap.code);
      POOLFOLD_EACH(v) {
        const auto won = hn::RebindMask(d, read_codes(di, winners, block.src[v], lanes) == code);
        sum[v] = add_where(d, won, sum[v], Number<From>::read(d, terms, block.src[v], lanes));
      }
    }
    auto* const out = (dst + to).data;
    POOLFOLD_EACH(v) Number<To>::write_sum(sum[v], d, out + block.dst[v], lanes);
  };
  for_each_block(d, sweep, frame, body);
  return false;
}

template <class T, class Code>
void scatter(const Sweep& sweep, const Frame& frame) {
  using Lane = typename Number<T>::Lane;
  const hn::CappedTag<Lane, 1> d;
  const Memory<Stored<T>> grad(frame.src.values);
  const Code* const codes = Memory<Code>(frame.src.codes).data;
  Lane* const sums = Memory<Lane>(frame.dst.values).data;
  const Tap* const taps = frame.taps + sweep.first_tap;
  const size_t last = sweep.tap_count - 1;
  const Loop run = sweep.run;
  for_each_place(sweep, frame, [&](int64_t from, int64_t to) POOLFOLD_INLINE {
    Lane* window = sums + to;
    for (const int64_t end = from + run.count * run.src; from != end; from += run.src) {
      const size_t code = sizeof(Code) == 1 ? codes[from] : std::min<size_t>(codes[from], last);
      window[taps[code].offset] += hn::GetLane(Number<T>::read(d, grad, from, Whole{}));
      window += run.dst;
    }
  });
}

template <class T>
bool sweep_scatter(const Sweep& sweep, const Frame& frame) {
  (frame.options.code_bytes == 1 ? scatter<T, uint8_t> : scatter<T, uint16_t>)(sweep, frame);
  return false;
}

Kernel select_scatter(DType dtype) {
  return visit_float(
      dtype, [](auto type) -> Kernel { return sweep_scatter<typename decltype(type)::type>; });
}

Kernel select_sum(DType dtype, Ends ends) {
  return visit_float(dtype, [&](auto type) -> Kernel {
    using T = typename decltype(type)::type;
    using Lane = typename Number<T>::Lane;
    if (ends.from_caller) return ends.to_caller ? sweep_sum<T, T> : sweep_sum<T, Lane>;
    return ends.to_caller ? sweep_sum<Lane, T> : sweep_sum<Lane, Lane>;
  });
}

Kernel select_route(DType dtype, bool to_caller) {
  return visit_float(dtype, [&](auto type) -> Kernel {
    using T = typename decltype(type)::type;
    return to_caller ? sweep_route<T, T> : sweep_route<T, typename Number<T>::Lane>;
  });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu {

Kernel sum_kernel(Isa isa, DType dtype, Ends ends) {
  return POOLFOLD_DISPATCH(isa, select_sum)(dtype, ends);
}

Kernel scatter_kernel(Isa isa, DType dtype) {
  return POOLFOLD_DISPATCH(isa, select_scatter)(dtype);
}

Kernel route_kernel(Isa isa, DType dtype, bool to_caller) {
  return POOLFOLD_DISPATCH(isa, select_route)(dtype, to_caller);
}

}  // namespace poolfold::cpu
#endif
