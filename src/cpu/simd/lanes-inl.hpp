// Moving lanes: loads and stores that stop where told, and shuffles. What differs between
// Highway's versions and targets is here, in numbers-inl.hpp and in float16-inl.hpp.
#if defined(POOLFOLD_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_LANES_INL
#undef POOLFOLD_LANES_INL
#else
#define POOLFOLD_LANES_INL
#endif

#include "cpu/simd/targets.hpp"

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/simd/kernels.hpp"

// A lambda needs to be told its target.
#undef POOLFOLD_INLINE
#define POOLFOLD_INLINE __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_AVX3
inline constexpr Isa kIsa = Isa::avx512;
#elif HWY_TARGET == HWY_AVX2
inline constexpr Isa kIsa = Isa::avx2;
#elif HWY_TARGET == HWY_SSSE3
inline constexpr Isa kIsa = Isa::ssse3;
#elif HWY_TARGET == HWY_SCALAR
inline constexpr Isa kIsa = Isa::portable;
#else
inline constexpr Isa kIsa = Isa::neon;
#endif

template <class D>
inline constexpr int64_t kLanes = hn::MaxLanes(D());

// How many lanes of a vector are in use.
struct Whole {};
struct Partial {
  size_t count;
  uint64_t bits;

  constexpr explicit Partial(int64_t lanes) : count(lanes), bits((uint64_t{1} << lanes) - 1) {}
};

template <class D>
constexpr int64_t count_of(D /*d*/, Whole /*lanes*/) {
  return kLanes<D>;
}
template <class D>
constexpr int64_t count_of(D /*d*/, Partial lanes) {
  return static_cast<int64_t>(lanes.count);
}

template <class D>
HWY_INLINE hn::Mask<D> in_use(D /*d*/, hn::Mask<D> mask, Whole /*lanes*/) {
  return mask;
}
template <class D>
HWY_INLINE hn::Mask<D> in_use(D d, hn::Mask<D> mask, Partial lanes) {
  return hn::And(mask, hn::FirstN(d, lanes.count));
}

// An Array with its type.
template <class T>
struct Memory {
  T* data;
  const T* end;

  explicit Memory(Array array)
      : data(reinterpret_cast<T*>(array.data)), end(reinterpret_cast<const T*>(array.end)) {}

  Memory operator+(int64_t offset) const {
    Memory moved = *this;
    moved.data += offset;
    // Keeps the sum in one register; a compiler would rather add it up again for each vector.
    asm("" : "+r"(moved.data));
    return moved;
  }
};

template <class D, class T>
HWY_INLINE hn::Vec<D> load(D d, Memory<T> from, int64_t at, Whole /*lanes*/) {
  return hn::LoadU(d, from.data + at);
}

template <class D, class T>
HWY_INLINE void store(hn::Vec<D> v, D d, T* to, Whole /*lanes*/) {
  hn::StoreU(v, d, to);
}

// A whole vector, aligned, that goes past the caches.
struct Streamed {};

template <class D, class T>
HWY_INLINE void store(hn::Vec<D> v, D d, T* to, Streamed /*lanes*/) {
  if constexpr (kLanes<D> * sizeof(T) < 16) {  // x86 would write 16 bytes
    hn::StoreU(v, d, to);
  } else {
    hn::Stream(v, d, to);
  }
}

// Only AVX-512 has masked accesses that neither fault on other lanes nor rewrite them.
#if HWY_TARGET == HWY_AVX3

// FirstN would be computed again for each access.
template <class D>
HWY_INLINE hn::Mask<D> mask_of(D /*d*/, Partial lanes) {
  return {static_cast<decltype(hn::Mask<D>::raw)>(lanes.bits)};
}

template <class D, class T>
HWY_INLINE hn::Vec<D> load(D d, Memory<T> from, int64_t at, Partial lanes) {
  return hn::MaskedLoad(mask_of(d, lanes), d, from.data + at);
}

template <class D, class T>
HWY_INLINE void store(hn::Vec<D> v, D d, T* to, Partial lanes) {
  hn::BlendedStore(v, mask_of(d, lanes), d, to);
}

#else

// The unused lanes hold whatever follows in memory.
template <class D, class T>
HWY_INLINE hn::Vec<D> load(D d, Memory<T> from, int64_t at, Partial lanes) {
  const T* first = from.data + at;
  if (kLanes<D> == 1 || HWY_LIKELY(from.end - first >= kLanes<D>)) return hn::LoadU(d, first);
  T copy[kLanes<D>] = {};
  std::memcpy(copy, first, lanes.count * sizeof(T));
  return hn::LoadU(d, copy);
}

// One store for each set bit of the count, which is below the number of lanes.
template <class D, class T>
HWY_INLINE void store([[maybe_unused]] hn::Vec<D> v, D /*d*/, [[maybe_unused]] T* to,
                      [[maybe_unused]] Partial lanes) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kLanes < D >> 1) {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, v);
    if ((lanes.count & (kLanes<D> / 2)) != 0) {
      hn::StoreU(rest, half, to);
      to += kLanes<D> / 2;
      rest = hn::UpperHalf(half, v);
    }
    store(rest, half, to, lanes);
  }
#endif
}

#endif

// The even and the odd lanes of `low` followed by `high`.
template <class D>
HWY_INLINE hn::Vec<D> evens([[maybe_unused]] D d, hn::Vec<D> low,
                            [[maybe_unused]] hn::Vec<D> high) {
#if HWY_TARGET == HWY_SCALAR
  return low;
#else
  return hn::ConcatEven(d, high, low);
#endif
}

template <class D>
HWY_INLINE hn::Vec<D> odds([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> low, hn::Vec<D> high) {
#if HWY_TARGET == HWY_SCALAR
  return high;
#else
  return hn::ConcatOdd(d, high, low);
#endif
}

#if HWY_TARGET == HWY_AVX3

// The same for blocks of 16 bytes.
HWY_INLINE hn::Vec512<float> even_blocks(hn::Vec512<float> low, hn::Vec512<float> high) {
  return {_mm512_shuffle_f32x4(low.raw, high.raw, _MM_SHUFFLE(2, 0, 2, 0))};
}

HWY_INLINE hn::Vec512<float> odd_blocks(hn::Vec512<float> low, hn::Vec512<float> high) {
  return {_mm512_shuffle_f32x4(low.raw, high.raw, _MM_SHUFFLE(3, 1, 3, 1))};
}

#endif

// The inverse of `evens` and `odds`, for lanes of 32 or 64 bits.
template <class D, class V = hn::Vec<D>>
HWY_INLINE void zip([[maybe_unused]] D d, V even, V odd, V& low, V& high) {
#if HWY_TARGET == HWY_SCALAR
  low = even;
  high = odd;
#elif HWY_TARGET == HWY_AVX3
  // Highway before 1.1 has no two-table permute.
  const hn::RebindToUnsigned<D> du;
  const auto lane = hn::Iota(du, 0);
  const auto first = hn::ShiftRight<1>(lane) + hn::OddEven(hn::Set(du, kLanes<D>), hn::Zero(du));
  [[maybe_unused]] const auto second = first + hn::Set(du, kLanes<D> / 2);
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    const hn::Rebind<hwy::MakeFloat<hn::TFromD<D>>, D> df;
    hn::Vec<decltype(df)> halves[2];
    zip(df, hn::BitCast(df, even), hn::BitCast(df, odd), halves[0], halves[1]);
    low = hn::BitCast(d, halves[0]);
    high = hn::BitCast(d, halves[1]);
  } else if constexpr (sizeof(hn::TFromD<D>) == 4) {
    low = V{_mm512_permutex2var_ps(even.raw, first.raw, odd.raw)};
    high = V{_mm512_permutex2var_ps(even.raw, second.raw, odd.raw)};
  } else {
    low = V{_mm512_permutex2var_pd(even.raw, first.raw, odd.raw)};
    high = V{_mm512_permutex2var_pd(even.raw, second.raw, odd.raw)};
  }
#else
  const V lower = hn::InterleaveLower(d, even, odd);
  const V upper = hn::InterleaveUpper(d, even, odd);
  constexpr bool kTwoBlocks = kIsa == Isa::avx2;  // Each 128-bit half interleaves on its own.
  low = kTwoBlocks ? hn::ConcatLowerLower(d, upper, lower) : lower;
  high = kTwoBlocks ? hn::ConcatUpperUpper(d, upper, lower) : upper;
#endif
}

// Lane `i` of the result is lane `i * kFactor % (lanes - 1)`, and the last one stays.
template <int64_t kFactor, class D, int64_t... kLane>
HWY_INLINE hn::Vec<D> permuted(D d, hn::Vec<D> v, std::integer_sequence<int64_t, kLane...>) {
  constexpr int64_t kLast = kLanes<D> - 1;
  static constexpr hwy::MakeSigned<hn::TFromD<D>> kTable[] = {kLane * kFactor % kLast..., kLast};
  return hn::TableLookupLanes(v, hn::SetTableIndices(d, kTable));
}

// Every `kStride`-th element from `at` on, where `read(at, lanes)` gives adjacent ones.
//
// Stride 2 needs no shuffle and reads nothing beyond its last element, as it leaves the result
// interleaved: the first half in the even lanes, and the second in the odd ones. Longer strides
// read whole vectors, so they are for scratch, whose elements are lanes already.
template <int64_t kStride, class D, class T, class Lanes, class Read>
HWY_INLINE hn::Vec<D> load_every(D d, [[maybe_unused]] Memory<T> from, int64_t at,
                                 [[maybe_unused]] Lanes lanes, [[maybe_unused]] Read read) {
  constexpr int64_t kLast = kLanes<D> - 1;
  if constexpr (kStride == 1) {
    return read(at, lanes);
  } else if constexpr (kStride == 2 && std::is_same_v<Lanes, Whole>) {
    return hn::OddEven(read(at + kLast, lanes), read(at, lanes));
  } else if constexpr (kStride == 2) {
    const int64_t reach = 2 * count_of(d, lanes) - 1;
    if (reach <= kLast) return read(at, Partial(reach));
    return hn::OddEven(read(at + kLast, Partial(reach - kLast)), read(at, Whole{}));
  } else if constexpr (kStride == 3) {
    hn::Vec<D> first, second, third;
    hn::LoadInterleaved3(d, from.data + at, first, second, third);
    return first;
  } else {
    const auto half = [&](int64_t first) POOLFOLD_INLINE {
      return evens(d, read(first, Whole{}), read(first + kLanes<D>, Whole{}));
    };
    return evens(d, half(at), half(at + 2 * kLanes<D>));
  }
}

template <int64_t kStride, class D, class T, class Lanes>
HWY_INLINE hn::Vec<D> load_every(D d, Memory<T> from, int64_t at, Lanes lanes) {
  const auto read = [&](int64_t first, auto used)
                        POOLFOLD_INLINE { return load(d, from, first, used); };
  return load_every<kStride>(d, from, at, lanes, read);
}

// From the order of lanes that `load_every` gives to that of the elements.
template <int64_t kStride, class D>
HWY_INLINE hn::Vec<D> in_order([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kStride == 2 && sizeof(hn::TFromD<D>) < 4) {
    return hn::ConcatLowerLower(d, odds(d, v, v), evens(d, v, v));
  } else if constexpr (kStride == 2) {
    return permuted<2>(d, v, std::make_integer_sequence<int64_t, kLanes<D> - 1>());
  }
#endif
  return v;
}

// The inverse of `in_order`, for lanes of 32 or 64 bits.
template <int64_t kStride, class D>
HWY_INLINE hn::Vec<D> as_loaded([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kStride == 2) {
    return permuted<kLanes<D> / 2>(d, v, std::make_integer_sequence<int64_t, kLanes<D> - 1>());
  }
#endif
  return v;
}

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
