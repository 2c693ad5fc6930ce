// The largest of a sweep's taps and which tap holds it.
//
// "The least code among the taps that equal the maximum" does not depend on the order in which
// taps are grouped, so axes may be reduced one after another and windows may be split. A NaN
// equals nothing and gets no code here; the scalar loops finish such windows.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/argmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/maxima-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

// Stands for the element type at an end that is scratch.
struct Scratch {};

// The caller's elements have no codes yet, and their taps come in order of code.
template <class T>
struct CallerSource {
  Memory<Stored<T>> values;

  static CallerSource of(const Operand& operand) { return {Memory<Stored<T>>(operand.values)}; }
  CallerSource operator+(int64_t offset) const { return {values + offset}; }

  template <class D, class Lanes>
  HWY_INLINE hn::Vec<D> value(D d, int64_t at, Lanes lanes) const {
    return Number<T>::read(d, values, at, lanes);
  }

  template <class DI, class VI, class Lanes>
  HWY_INLINE VI least_code(DI /*di*/, VI /*later*/, VI code, int64_t /*at*/,
                           Lanes /*lanes*/) const {
    return code;
  }
};

template <class Lane, int64_t kStride>
struct ScratchSource {
  Memory<Lane> values;
  Memory<hwy::MakeSigned<Lane>> codes;

  static ScratchSource of(const Operand& operand) {
    return {Memory<Lane>(operand.values), Memory<hwy::MakeSigned<Lane>>(operand.codes)};
  }
  ScratchSource operator+(int64_t offset) const { return {values + offset, codes + offset}; }

  template <class D, class Lanes>
  HWY_INLINE hn::Vec<D> value(D d, int64_t at, Lanes lanes) const {
    return load_every<kStride>(d, values, at, lanes);
  }

  template <class DI, class VI, class Lanes>
  HWY_INLINE VI least_code(DI di, VI later, VI code, int64_t at, Lanes lanes) const {
    return hn::Min(later, load_every<kStride>(di, codes, at, lanes) + code);
  }
};

// Out of line, as they are the rarer kinds and each kernel would have a copy.
template <class DI>
HWY_NOINLINE void write_wide_codes(const hn::TFromD<DI>* codes, std::byte* array,
                                   int64_t code_bytes, int64_t to, const Block& block,
                                   int64_t count) {
  const auto write = [&](auto* first) POOLFOLD_INLINE {
    for (int64_t v = 0; v < kBlock; ++v) {
      auto* const out = first + to + block.dst[v];
      for (int64_t i = 0; i < count; ++i) out[i] = codes[v * kLanes<DI> + i];
    }
  };
  if (code_bytes == 8) return write(reinterpret_cast<int64_t*>(array));
  if (code_bytes == 4) return write(reinterpret_cast<int32_t*>(array));
  write(reinterpret_cast<int16_t*>(array));
}

template <class DI, class Lanes>
HWY_INLINE void write_codes(DI di, const hn::Vec<DI> (&code)[kBlock], std::byte* array,
                            int64_t code_bytes, int64_t to, const Block& block, Lanes lanes) {
  if (HWY_LIKELY(code_bytes == 1)) {
    const hn::Rebind<uint8_t, DI> dc;
    auto* const out = reinterpret_cast<uint8_t*>(array) + to;
    POOLFOLD_EACH(v) {
      const auto bytes = hn::TruncateTo(dc, hn::BitCast(hn::RebindToUnsigned<DI>(), code[v]));
      store(bytes, dc, out + block.dst[v], lanes);
    }
    return;
  }
  HWY_ALIGN hn::TFromD<DI> each[kBlock * kLanes<DI>];
  POOLFOLD_EACH(v) {
    const auto none = hn::VecFromMask(di, code[v] == hn::Set(di, kNoCode));
    hn::Store(hn::Or(code[v], none), di, each + v * kLanes<DI>);
  }
  write_wide_codes<DI>(each, array, code_bytes, to, Block(block), count_of(di, lanes));
}

template <class Lane, class From, class To, int64_t kStride>
bool sweep_argmax(const Sweep& sweep, const Frame& frame) {
  constexpr bool kFromCaller = !std::is_same_v<From, Scratch>;
  constexpr bool kToCaller = !std::is_same_v<To, Scratch>;
  using Source = std::conditional_t<kFromCaller, CallerSource<From>, ScratchSource<Lane, kStride>>;
  using Value = std::conditional_t<kToCaller, To, Lane>;
  using D = hn::ScalableTag<Lane>;
  using DI = hn::RebindToSigned<D>;
  const D d;
  const DI di;
  const Source src = Source::of(frame.src);
  const Memory<Stored<Value>> values(frame.dst.values);
  std::byte* const codes = frame.dst.codes.data;
  const Taps taps(sweep, frame);
  const bool match = kToCaller && !std::is_integral_v<To> && frame.options.match;
  // With the whole window at hand, a given y is simply searched for.
  const bool search = kFromCaller && match;
  const int64_t code_bytes = frame.options.code_bytes;
  bool unresolved = false;

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const Source window = src + from;
    const auto y = values + to;
    hn::Vec<D> best[kBlock];
    if (search) {
      POOLFOLD_EACH(v) best[v] = Number<Value>::read(d, y, block.dst[v], lanes);
    } else {
      const auto read = [&](Source first, int64_t at)
                            POOLFOLD_INLINE { return first.value(d, at, lanes); };
      block_maxima<kStride>(d, window, taps, block, read, best);
    }

    hn::Vec<DI> code[kBlock];
    POOLFOLD_EACH(v) code[v] = hn::Set(di, kNoCode);
    for (const Tap* tap = taps.last; tap != taps.first;) {
      --tap;
      const Source next = window + tap->offset;
      const auto own = hn::Set(di, tap->code);
      POOLFOLD_EACH(v) {
        const auto equal = hn::RebindMask(di, next.value(d, block.src[v], lanes) == best[v]);
        code[v] =
            hn::IfThenElse(equal, next.least_code(di, code[v], own, block.src[v], lanes), code[v]);
      }
    }

    if (!match) {
      POOLFOLD_EACH(v) Number<Value>::write(best[v], d, y.data + block.dst[v], lanes);
    }
    if constexpr (kToCaller) {
      // Rarely, a maximum is NaN or is not the given y.
      auto odd = hn::FirstN(d, 0);
      if (!match) {
        POOLFOLD_EACH(v) odd = hn::Or(odd, hn::IsNaN(best[v]));
      } else if (!search) {
        POOLFOLD_EACH(v) {
          const auto same = Number<Value>::read(d, y, block.dst[v], lanes) == best[v];
          code[v] = hn::IfThenElse(hn::RebindMask(di, same), code[v], hn::Set(di, kNoCode));
          odd = hn::Or(odd, hn::Not(same));
        }
      }
      if (HWY_UNLIKELY(!hn::AllFalse(d, in_use(d, odd, lanes)))) unresolved = true;
      write_codes(di, code, codes, code_bytes, to, block, lanes);
    } else {
      auto* const out = reinterpret_cast<hn::TFromD<DI>*>(codes) + to;
      POOLFOLD_EACH(v) store(code[v], di, out + block.dst[v], lanes);
    }
  };
  for_each_block(d, sweep, frame, body);
  return unresolved;
}

Kernel select(DType dtype, Ends ends, int64_t lane_stride) {
  return visit_pooled(dtype, [&](auto type) -> Kernel {
    using T = typename decltype(type)::type;
    using Lane = typename Number<T>::Lane;
    if (ends.from_caller) {
      return ends.to_caller ? sweep_argmax<Lane, T, T, 1> : sweep_argmax<Lane, T, Scratch, 1>;
    }
    if (!ends.to_caller) return sweep_argmax<Lane, Scratch, Scratch, 1>;
    return with_lane_stride(lane_stride, [](auto stride) -> Kernel {
      return sweep_argmax<Lane, Scratch, T, stride.value>;
    });
  });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu {

Kernel argmax_kernel(Isa isa, DType dtype, Ends ends, int64_t lane_stride) {
  return POOLFOLD_DISPATCH(isa, select)(dtype, ends, lane_stride);
}

}  // namespace poolfold::cpu
#endif
