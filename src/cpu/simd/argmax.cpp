// The winner among a sweep's taps, and its code.
//
// "The least code among the taps that equal the winning value" does not depend on the order in
// which taps are grouped, so axes may be reduced one after another and windows may be split. A NaN
// equals nothing. Its code is the greatest among the taps that are NaN, which no grouping changes
// either, and which takes a second look at the taps of only those blocks that have one. Once a
// call has met a NaN, its first pass finds such codes at once, which would slow clean data down.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/argmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/selection-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

// Stands for the element type of a region that is scratch.
struct Scratch {};

// Between a tensor's elements and the lanes that are compared, which scratch holds too.
template <class T>
struct Keys {
  using D = typename Number<T>::D;
  int64_t flips;

  template <class Lanes>
  HWY_INLINE hn::Vec<D> read(Memory<Stored<T>> from, int64_t at, Lanes lanes) const {
    return flipped(Number<T>::read(D(), from, at, lanes));
  }

  template <class Lanes>
  HWY_INLINE void write(hn::Vec<D> key, Stored<T>* to, Lanes lanes) const {
    // The lanes' identity has to become that of T before the flips.
    if constexpr (std::is_integral_v<T> && sizeof(T) < 4) {
      key = hn::Max(key, hn::Set(D(), lowest<T>()));
    }
    Number<T>::write(flipped(key), D(), to, lanes);
  }

 private:
  HWY_INLINE hn::Vec<D> flipped(hn::Vec<D> v) const {
    if constexpr (std::is_integral_v<T>) return hn::Xor(v, hn::Set(D(), static_cast<T>(flips)));
    return v;
  }
};

// Each source finds the winners of a block of windows, and their codes, in the order of lanes that
// `load_every` gives. `find` leaves a NaN's code arbitrary, unless it is told to name those, and
// `find_nans` gives only those codes.
template <class D>
struct Winners {
  hn::Vec<D> best[kBlock];
  hn::Vec<hn::RebindToSigned<D>> code[kBlock];
};

// The input's elements have no codes yet, and their taps come in order of code.
template <class R, class T, int64_t kStride>
struct InputSource {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  Memory<Stored<T>> values;
  Keys<T> keys;

  explicit InputSource(const KernelArgs& args)
      : values(args.src.values), keys{args.options.key_flips} {}

  template <class Lanes>
  HWY_INLINE hn::Vec<D> value(Memory<Stored<T>> from, int64_t at, Lanes lanes) const {
    const auto read = [&](int64_t first, auto used)
                          POOLFOLD_INLINE { return keys.read(from, first, used); };
    return load_every<kStride>(D(), from, at, lanes, read);
  }

  template <bool kNamesNans = false, class Lanes>
  HWY_INLINE void find(int64_t from, Taps taps, const Block& block, Lanes lanes,
                       Winners<D>& out) const {
    const D d;
    const DI di;
    if (HWY_UNLIKELY(taps.empty())) {
      POOLFOLD_EACH(v) out.best[v] = identity<R>(d);
      POOLFOLD_EACH(v) out.code[v] = hn::Set(di, kNoCode);
      return;
    }
    const auto first = values + (from + taps.first->offset);
    POOLFOLD_EACH(v) out.best[v] = value(first, block.src[v], lanes);
    POOLFOLD_EACH(v) out.code[v] = hn::Set(di, taps.first->code);
    for (const Tap* tap = taps.first + 1; tap != taps.last; ++tap) {
      const auto next = values + (from + tap->offset);
      const auto own = hn::Set(di, tap->code);
      POOLFOLD_EACH(v) {
        const auto element = value(next, block.src[v], lanes);
        auto wins = VectorSelection<R>::outranks(element, out.best[v]);
        if constexpr (kNamesNans) wins = hn::Or(wins, hn::IsNaN(element));
        out.code[v] = hn::IfThenElse(hn::RebindMask(di, wins), own, out.code[v]);
        out.best[v] = kNamesNans ? hn::IfThenElse(wins, element, out.best[v])
                                 : combine<R>(d, out.best[v], element);
      }
    }
  }

  template <class Lanes>
  HWY_INLINE void find_nans(int64_t from, Taps taps, const Block& block, Lanes lanes,
                            hn::Vec<DI> (&last)[kBlock]) const {
    const DI di;
    for (const Tap& tap : taps) {
      const auto next = values + (from + tap.offset);
      const auto own = hn::Set(di, tap.code);
      POOLFOLD_EACH(v) {
        const auto nan = hn::RebindMask(di, hn::IsNaN(value(next, block.src[v], lanes)));
        last[v] = hn::IfThenElse(nan, own, last[v]);
      }
    }
  }

  // With the whole window at hand, given values are simply searched for.
  template <class Lanes>
  HWY_INLINE void search(int64_t from, Taps taps, const Block& block, Lanes lanes,
                         Winners<D>& out) const {
    const DI di;
    POOLFOLD_EACH(v) out.code[v] = hn::Set(di, kNoCode);
    for (const Tap* tap = taps.last; tap != taps.first;) {
      --tap;
      const auto next = values + (from + tap->offset);
      const auto own = hn::Set(di, tap->code);
      POOLFOLD_EACH(v) {
        const auto equal = value(next, block.src[v], lanes) == out.best[v];
        out.code[v] = hn::IfThenElse(hn::RebindMask(di, equal), own, out.code[v]);
      }
    }
  }
};

template <class R, class Lane, int64_t kStride>
struct ScratchSource {
  using D = hn::ScalableTag<Lane>;
  using DI = hn::RebindToSigned<D>;
  Memory<Lane> values;
  Memory<hwy::MakeSigned<Lane>> codes;

  explicit ScratchSource(const KernelArgs& args) : values(args.src.values), codes(args.src.codes) {}

  template <class Lanes>
  HWY_INLINE void find(int64_t from, Taps taps, const Block& block, Lanes /*lanes*/,
                       Winners<D>& out) const {
    const D d;
    const DI di;
    const auto read = [&](Memory<Lane> first, int64_t at)
                          POOLFOLD_INLINE { return load_every<kStride>(d, first, at, Whole{}); };
    select_block<R, kStride>(d, values + from, taps, block, read, out.best);
    POOLFOLD_EACH(v) out.code[v] = hn::Set(di, kNoCode);
    for (const Tap& tap : taps) {
      const auto next = values + (from + tap.offset);
      const auto next_codes = codes + (from + tap.offset);
      const auto own = hn::Set(di, tap.code);
      POOLFOLD_EACH(v) {
        const auto equal = hn::RebindMask(di, read(next, block.src[v]) == out.best[v]);
        const auto code = load_every<kStride>(di, next_codes, block.src[v], Whole{}) + own;
        out.code[v] = hn::IfThenElse(equal, hn::Min(out.code[v], code), out.code[v]);
      }
    }
  }

  template <class Lanes>
  HWY_INLINE void find_nans(int64_t from, Taps taps, const Block& block, Lanes /*lanes*/,
                            hn::Vec<DI> (&last)[kBlock]) const {
    const DI di;
    for (const Tap& tap : taps) {
      const auto next = values + (from + tap.offset);
      const auto next_codes = codes + (from + tap.offset);
      const auto own = hn::Set(di, tap.code);
      POOLFOLD_EACH(v) {
        const auto nan = hn::IsNaN(load_every<kStride>(D(), next, block.src[v], Whole{}));
        const auto code = load_every<kStride>(di, next_codes, block.src[v], Whole{}) + own;
        last[v] = hn::IfThenElse(hn::RebindMask(di, nan), hn::Max(last[v], code), last[v]);
      }
    }
  }
};

// Out of line, as wide codes are rare and each kernel would have a copy.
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

// Whether `mask(v)` holds in each lane that is in use, of each vector of a block.
template <class D, class Lanes, class Mask>
HWY_INLINE bool holds_throughout(D d, Lanes lanes, Mask mask) {
  static_assert(kBlock == 4);
  const auto all = hn::And(hn::And(mask(0), mask(1)), hn::And(mask(2), mask(3)));
  return hn::AllFalse(d, in_use(d, hn::Not(all), lanes));
}

// Gives each winner that is NaN the code of its window's last NaN. Returns whether there was one.
template <int64_t kStride, class Source, class Lanes, class D = typename Source::D>
HWY_INLINE bool name_last_nans(const Source& src, int64_t from, Taps taps, const Block& block,
                               Lanes lanes, Winners<D>& winners) {
  const hn::RebindToSigned<D> di;
  const auto is_number = [&](int64_t v)
                             POOLFOLD_INLINE { return winners.best[v] == winners.best[v]; };
  if (HWY_LIKELY(holds_throughout(D(), lanes, is_number))) return false;
  hn::Vec<hn::RebindToSigned<D>> last[kBlock];
  POOLFOLD_EACH(v) last[v] = hn::Zero(di);
  src.find_nans(from, taps, block, lanes, last);
  POOLFOLD_EACH(v) {
    winners.code[v] = hn::IfThenElse(hn::RebindMask(di, is_number(v)), winners.code[v],
                                     in_order<kStride>(di, last[v]));
  }
  return true;
}

// Takes the code from each winner that is not `given(v)`. Returns whether such a window may hold
// the given value all the same, which it can't if that value is NaN or outranks the winner.
template <class R, class D, class Lanes, class Given>
HWY_INLINE bool drop_mismatches(D d, Lanes lanes, Given given, Winners<D>& winners) {
  const hn::RebindToSigned<D> di;
  const auto matches = [&](int64_t v) POOLFOLD_INLINE { return winners.best[v] == given(v); };
  if (HWY_LIKELY(holds_throughout(d, lanes, matches))) return false;
  POOLFOLD_EACH(v) {
    winners.code[v] =
        hn::IfThenElse(hn::RebindMask(di, matches(v)), winners.code[v], hn::Set(di, kNoCode));
  }
  return !holds_throughout(d, lanes, [&](int64_t v) POOLFOLD_INLINE {
    const auto outranks = VectorSelection<R>::outranks(given(v), winners.best[v]);
    return hn::Or(matches(v), hn::Or(outranks, hn::IsNaN(given(v))));
  });
}

template <class R, class Lane, class From, class To, int64_t kStride>
bool sweep_argmax(const Sweep& sweep, const KernelArgs& args) {
  constexpr bool kFromInput = !std::is_same_v<From, Scratch>;
  constexpr bool kToOutput = !std::is_same_v<To, Scratch>;
  constexpr bool kIsFirstOfSeveral = kFromInput && !kToOutput && std::is_floating_point_v<Lane>;
  using Source = std::conditional_t<kFromInput, InputSource<R, From, kStride>,
                                    ScratchSource<R, Lane, kStride>>;
  using Value = std::conditional_t<kToOutput, To, Lane>;
  using D = hn::ScalableTag<Lane>;
  using DI = hn::RebindToSigned<D>;
  const D d;
  const DI di;
  const Source src(args);
  const Keys<Value> keys{kToOutput ? args.options.key_flips : 0};
  const Memory<Stored<Value>> values(args.dst.values);
  std::byte* const codes = args.dst.codes.data;
  const Taps taps(sweep, args);
  const bool match = kToOutput && std::is_floating_point_v<Lane> && args.options.match;
  const bool search = kFromInput && match;
  const int64_t code_bytes = args.options.code_bytes;
  const bool nans_in_scratch = args.options.nans_in_scratch;
  bool lacks_codes = false;

  const auto body = [&](int64_t from, int64_t to, const Block& block, auto lanes) POOLFOLD_INLINE {
    const auto y = values + to;
    const auto given = [&](int64_t v) POOLFOLD_INLINE { return keys.read(y, block.dst[v], lanes); };
    Winners<D> winners{};  // An implicit constructor would not be compiled for the target.
    auto& best = winners.best;
    auto& code = winners.code;
    if (search) {
      POOLFOLD_EACH(v) best[v] = as_loaded<kStride>(d, given(v));
      if constexpr (kFromInput) src.search(from, taps, block, lanes, winners);
      POOLFOLD_EACH(v) code[v] = in_order<kStride>(di, code[v]);
    } else {
      if constexpr (kIsFirstOfSeveral) {
        nans_in_scratch ? src.template find<true>(from, taps, block, lanes, winners)
                        : src.find(from, taps, block, lanes, winners);
      } else {
        src.find(from, taps, block, lanes, winners);
      }
      POOLFOLD_EACH(v) best[v] = in_order<kStride>(d, best[v]);
      POOLFOLD_EACH(v) code[v] = in_order<kStride>(di, code[v]);
      if (!match) {
        POOLFOLD_EACH(v) keys.write(best[v], y.data + block.dst[v], lanes);
      }
      if constexpr (std::is_floating_point_v<Lane>) {
        if (match) {
          lacks_codes |= drop_mismatches<R>(d, lanes, given, winners);
        } else if (kToOutput || (!kFromInput && nans_in_scratch)) {
          const bool nans = name_last_nans<kStride>(src, from, taps, block, lanes, winners);
          lacks_codes |= nans && !kFromInput && !nans_in_scratch;
        }
      }
    }
    if constexpr (kToOutput) {
      write_codes(di, code, codes, code_bytes, to, block, lanes);
    } else {
      auto* const out = reinterpret_cast<hn::TFromD<DI>*>(codes) + to;
      POOLFOLD_EACH(v) store(code[v], di, out + block.dst[v], lanes);
    }
  };
  for_each_block(d, sweep, args, body);
  return lacks_codes;
}

template <class R, class T>
Kernel kernel_of(Regions regions, int64_t lane_stride) {
  using Lane = typename Number<T>::Lane;
  if constexpr (kIsa != Isa::portable) {
    if (regions.reads_input() && lane_stride > 1)
      return sweep_argmax<R, Lane, T, T, kMaxInputStride>;
  }
  if (regions.reads_input()) {
    return regions.writes_output() ? sweep_argmax<R, Lane, T, T, 1>
                                   : sweep_argmax<R, Lane, T, Scratch, 1>;
  }
  if (!regions.writes_output()) return sweep_argmax<R, Lane, Scratch, Scratch, 1>;
  return with_lane_stride(lane_stride, [](auto stride) -> Kernel {
    return sweep_argmax<R, Lane, Scratch, T, stride.value>;
  });
}

Kernel choose_kernel(Reduction reduction, DType dtype, Regions regions, int64_t lane_stride) {
  return visit_pooled(reduction, dtype, [&](auto selection, auto type) -> Kernel {
    using T = typename decltype(type)::type;
    if constexpr (std::is_integral_v<T>) {
      return kernel_of<Max, std::make_signed_t<T>>(regions, lane_stride);
    } else {
      return kernel_of<decltype(selection), T>(regions, lane_stride);
    }
  });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu {

int64_t key_flips(Reduction reduction, DType dtype) {
  const int64_t sign = visit(dtype, [](auto type) -> int64_t {
    using T = typename decltype(type)::type;
    if constexpr (std::is_unsigned_v<T>) return lowest<std::make_signed_t<T>>();
    return 0;
  });
  return reduction == Reduction::min ? ~sign : sign;
}

Kernel argmax_kernel(Isa isa, Reduction reduction, DType dtype, Regions regions,
                     int64_t lane_stride) {
  return POOLFOLD_DISPATCH(isa, choose_kernel)(reduction, dtype, regions, lane_stride);
}

}  // namespace poolfold::cpu
#endif
