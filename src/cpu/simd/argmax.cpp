// The largest of a sweep's taps and which tap holds it.
//
// "The least code among the taps that equal the maximum" does not depend on the order in which
// taps are grouped, so axes may be reduced one after another and windows may be split. A NaN
// equals nothing and gets no code here; the scalar loops finish such windows.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/argmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/numbers-inl.hpp"
#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

// Stands for the element type at an end that is scratch.
struct Scratch {};

// The caller's elements have no codes yet, and their taps come in order of code.
template <class T>
class CallerSource {
 public:
  explicit CallerSource(const Operand& operand) : values_(operand.values) {}

  template <class D, class Lanes>
  HWY_INLINE hn::Vec<D> value(D d, int64_t at, Lanes lanes) const {
    return Number<T>::read(d, values_, at, lanes);
  }

  template <class DI, class Lanes>
  HWY_INLINE hn::Vec<DI> least_code(DI di, hn::Vec<DI> /*later*/, int64_t /*at*/, int32_t code,
                                    Lanes /*lanes*/) const {
    return hn::Set(di, code);
  }

 private:
  Memory<Stored<T>> values_;
};

template <class Lane, int64_t kStride>
class ScratchSource {
 public:
  explicit ScratchSource(const Operand& operand) : values_(operand.values), codes_(operand.codes) {}

  template <class D, class Lanes>
  HWY_INLINE hn::Vec<D> value(D d, int64_t at, Lanes lanes) const {
    return load_every<kStride>(d, values_, at, lanes);
  }

  template <class DI, class Lanes>
  HWY_INLINE hn::Vec<DI> least_code(DI di, hn::Vec<DI> later, int64_t at, int32_t code,
                                    Lanes lanes) const {
    return hn::Min(later, load_every<kStride>(di, codes_, at, lanes) + hn::Set(di, code));
  }

 private:
  Memory<Lane> values_;
  Memory<hwy::MakeSigned<Lane>> codes_;
};

// Out of line, as they are the rarer kinds and each kernel would have a copy.
template <class DI>
HWY_NOINLINE void write_wide_codes(hn::Vec<DI> codes, std::byte* array, int64_t code_bytes,
                                   int64_t at, int64_t count) {
  const DI di;
  hn::TFromD<DI> each[kLanes<DI>];
  hn::StoreU(hn::IfThenElse(codes == hn::Set(di, kNoCode), hn::Set(di, -1), codes), di, each);
  const auto write = [&](auto* to) POOLFOLD_INLINE {
    for (int64_t i = 0; i < count; ++i) to[at + i] = each[i];
  };
  if (code_bytes == 8) return write(reinterpret_cast<int64_t*>(array));
  if (code_bytes == 4) return write(reinterpret_cast<int32_t*>(array));
  write(reinterpret_cast<int16_t*>(array));
}

template <class Lane, class From, class To, int64_t kStride>
bool sweep_argmax(const Sweep& sweep, const Frame& frame) {
  constexpr bool kFromCaller = !std::is_same_v<From, Scratch>;
  constexpr bool kToCaller = !std::is_same_v<To, Scratch>;
  using Value = std::conditional_t<kToCaller, To, Lane>;
  using D = hn::ScalableTag<Lane>;
  const D d;
  const hn::RebindToSigned<D> di;
  const std::conditional_t<kFromCaller, CallerSource<From>, ScratchSource<Lane, kStride>> src(
      frame.src);
  const Memory<Stored<Value>> values(frame.dst.values);
  std::byte* const codes = frame.dst.codes.data;
  const bool match = kToCaller && frame.options.match;
  const int64_t code_bytes = frame.options.code_bytes;
  const auto none = hn::Set(di, kNoCode);
  auto unresolved = hn::FirstN(d, 0);

  constexpr bool kCommon =
      kStride <= 2 && sizeof(Lane) == 4 && !std::is_integral_v<From> && !std::is_integral_v<To>;
  with_taps<kCommon, 2, 3, 4>(sweep, frame, [&](const auto taps) POOLFOLD_INLINE {
    for_each_vector(
        d, sweep, kStride, 1, [&](int64_t from, int64_t to, auto lanes) POOLFOLD_INLINE {
          const auto tap = [&](size_t i) POOLFOLD_INLINE {
            return src.value(d, from + taps[i].offset, lanes);
          };
          // With the whole window at hand, a given y is simply searched for.
          const bool search = kFromCaller && match;
          auto best = hn::Set(d, lowest<Lane>());
          if (search) {
            best = Number<Value>::read(d, values, to, lanes);
          } else if (taps.size() > 0) {
            best = tap(0);
            for (size_t i = 1; i < taps.size(); ++i) best = maximum(d, best, tap(i));
          }
          auto code = none;
          for (size_t i = taps.size(); i-- > 0;) {
            const auto least = src.least_code(di, code, from + taps[i].offset, taps[i].code, lanes);
            code = hn::IfThenElse(hn::RebindMask(di, tap(i) == best), least, code);
          }

          if (!match) {
            Number<Value>::write(best, d, values.data + to, lanes);
            if (kToCaller) unresolved = hn::Or(unresolved, in_use(d, hn::IsNaN(best), lanes));
          } else if (!search) {
            const auto y = Number<Value>::read(d, values, to, lanes);
            code = hn::IfThenElse(hn::RebindMask(di, y == best), code, none);
            unresolved = hn::Or(unresolved, in_use(d, hn::AndNot(y == best, y == y), lanes));
          }
          if constexpr (!kToCaller) {
            store(code, di, reinterpret_cast<hwy::MakeSigned<Lane>*>(codes) + to, lanes);
          } else if (HWY_LIKELY(code_bytes == 1)) {
            const hn::Rebind<uint8_t, D> dc;
            const auto bytes = hn::TruncateTo(dc, hn::BitCast(hn::RebindToUnsigned<D>(), code));
            store(bytes, dc, reinterpret_cast<uint8_t*>(codes) + to, lanes);
          } else {
            write_wide_codes<hn::RebindToSigned<D>>(code, codes, code_bytes, to,
                                                    count_of(d, lanes));
          }
        });
  });
  return !hn::AllFalse(d, unresolved);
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
