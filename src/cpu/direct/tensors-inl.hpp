// How the direct kernels read and write: vectors that stop at the ends of a row, and codes.
#if defined(POOLFOLD_TENSORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_TENSORS_INL
#undef POOLFOLD_TENSORS_INL
#else
#define POOLFOLD_TENSORS_INL
#endif

#include <algorithm>

#include "cpu/direct/tiles.hpp"
#include "cpu/simd/numbers-inl.hpp"
#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

using direct::Call;

template <class T>
HWY_INLINE Memory<Stored<T>> memory_of(void* tensor, int64_t elements) {
  auto* const data = static_cast<std::byte*>(tensor);
  return Memory<Stored<T>>(Array{data, data + elements * sizeof(T)});
}

// Calls `f(lanes)` for the first `count` lanes, or for the whole vector if it has fewer.
template <class D, class F>
HWY_INLINE void with_lanes(D /*d*/, int64_t count, F f) {
  if constexpr (kIsa == Isa::avx512 && kLanes<D> < 64) {  // A mask is free; a Partial has 63 bits.
    f(Partial(std::min(count, kLanes<D>)));
  } else if (HWY_LIKELY(count >= kLanes<D>)) {
    f(Whole{});
  } else {
    f(Partial(count));
  }
}

// Whether a pixel goes faster in vectors of half the size. A masked one that is mostly idle would
// still cross cache lines.
template <class D>
constexpr bool suits_half_vectors(D /*d*/, int64_t channels) {
  return kIsa == Isa::avx512 ? channels <= kLanes<D> / 2 : channels < kLanes<D>;
}

// Whether whole, half or masked vectors cover a pixel.
template <class D>
constexpr bool fills_vectors(D /*d*/, int64_t channels) {
  return channels >= (kIsa == Isa::avx512 ? 2 : kIsa == Isa::avx2 ? kLanes<D> / 2 : kLanes<D>);
}

// The lanes that lie within a row, of a vector that starts at this column.
template <class D>
struct Clip {
  Range lanes;
  Partial loaded{0};
  bool is_whole;
  hn::Mask<D> mask;

  HWY_INLINE Clip() : Clip(0, 0) {}
  HWY_INLINE Clip(int64_t column, int64_t extent)
      : lanes(Range{-column, extent - column}.within(kLanes<D>)),
        loaded(lanes.end),
        is_whole(lanes.size() == kLanes<D>) {
    loaded.bits &= ~Partial(lanes.begin).bits;
#if HWY_TARGET == HWY_AVX3
    mask = mask_of(D(), loaded);
#else
    mask = hn::AndNot(hn::FirstN(D(), lanes.begin), hn::FirstN(D(), lanes.end));
#endif
  }
};

// Calls `f(lanes)` for the lanes of a clip, which only on AVX-512 need not be the first ones.
template <class D, class F>
HWY_INLINE void with_lanes(D d, const Clip<D>& clip, F f) {
  if constexpr (kIsa == Isa::avx512) {
    f(clip.loaded);
  } else if (!clip.lanes.empty()) {
    with_lanes(d, clip.lanes.end, f);
  }
}

// Out of line, as only the two ends of a tensor need it.
template <class T, class D>
HWY_NOINLINE void copy_lanes(const Stored<T>* tensor, int64_t at, Range lanes, Stored<T>* copy) {
  std::fill_n(copy, kLanes<D>, Stored<T>{});
  for (int64_t i = lanes.begin; i < lanes.end; ++i) copy[i] = tensor[at + i];
}

// The vector at `at`, which may reach out of the tensor. The clipped lanes hold anything.
template <class T, class D, class DC>
HWY_INLINE hn::Vec<D> read_clipped(D d, Memory<Stored<T>> tensor, int64_t at,
                                   const Clip<DC>& clip) {
  if constexpr (kIsa == Isa::avx512) return Number<T>::read(d, tensor, at, clip.loaded);
  Stored<T> copy[kLanes<D>];
  if (HWY_UNLIKELY(at < 0 || at > tensor.end - tensor.data - kLanes<D>)) {
    copy_lanes<T, D>(tensor.data, at, clip.lanes, copy);
    tensor.data = copy;
    at = 0;
  }
  return Number<T>::read(d, tensor, at, Whole{});
}

// The same, with `fill` in the clipped lanes.
template <class T, class D>
HWY_INLINE hn::Vec<D> read_clipped(D d, Memory<Stored<T>> tensor, int64_t at, const Clip<D>& clip,
                                   hn::Vec<D> fill) {
  return hn::IfThenElse(clip.mask, read_clipped<T>(d, tensor, at, clip), fill);
}

template <class T, class D>
HWY_INLINE hn::Vec<D> read_clipped_as_zeros(D d, Memory<Stored<T>> tensor, int64_t at,
                                            const Clip<D>& clip) {
  const auto vector = read_clipped<T>(d, tensor, at, clip);
  return kIsa == Isa::avx512 ? vector : hn::IfThenElseZero(clip.mask, vector);
}

#if HWY_TARGET != HWY_SCALAR

// For lanes of 32 or 64 bits.
template <class D>
HWY_INLINE uint64_t bits_of([[maybe_unused]] D d, hn::Mask<D> mask) {
#if HWY_TARGET == HWY_AVX3
  return mask.raw;
#else
  uint8_t bits[8] = {};
  hn::StoreMaskBits(d, mask, bits);
  return bits[0];
#endif
}

// All bits of each lane whose column lies outside a row.
template <class DI>
HWY_INLINE hn::Vec<DI> lanes_outside(DI di, hn::Vec<DI> columns, int64_t extent) {
  const auto last = hn::Set(di, static_cast<hn::TFromD<DI>>(extent - 1));
  return hn::BroadcastSignBit(hn::Or(columns, last - columns));
}

// The same for adjacent columns from `first` on.
template <class DI>
HWY_INLINE hn::Vec<DI> lanes_outside(DI di, int64_t first, int64_t extent) {
  return lanes_outside(di, hn::Iota(di, 0) + hn::Set(di, static_cast<hn::TFromD<DI>>(first)),
                       extent);
}

// The low bits of each lane.
template <class DC, class V>
HWY_INLINE hn::Vec<DC> truncated(DC dc, V v) {
#if HWY_TARGET == HWY_AVX2  // Highway's way across the halves is slow on AMD's processors.
  if constexpr (sizeof(hn::TFromD<DC>) == 1 && kLanes<DC> == 8 && sizeof(V) == 32) {
    const __m256i bytes = _mm256_shuffle_epi8(v.raw, _mm256_set1_epi32(0x0C080400));
    return {_mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1))};
  }
#endif
  return hn::TruncateTo(dc, v);
}

// Writes codes from lanes of 32 or 64 bits, each in `bytes` bytes.
template <class DI, class Lanes>
HWY_INLINE void write_codes(DI di, hn::Vec<DI> code, void* codes, int64_t bytes, int64_t at,
                            Lanes lanes) {
  const auto narrowed = [&](auto* first) POOLFOLD_INLINE {
    const hn::Rebind<std::remove_pointer_t<decltype(first)>, DI> dc;
    store(truncated(dc, hn::BitCast(hn::RebindToUnsigned<DI>(), code)), dc, first + at, lanes);
  };
  if (HWY_LIKELY(bytes == 1)) return narrowed(static_cast<uint8_t*>(codes));
  if (bytes == 2) return narrowed(static_cast<uint16_t*>(codes));
  if (bytes == sizeof(hn::TFromD<DI>))
    return store(code, di, static_cast<hn::TFromD<DI>*>(codes) + at, lanes);
  if constexpr (sizeof(hn::TFromD<DI>) == 8) {
    narrowed(static_cast<uint32_t*>(codes));
  } else {
    const hn::Half<DI> half;
    const hn::Rebind<int64_t, decltype(half)> dw;
    const hn::Vec<decltype(half)> halves[] = {hn::LowerHalf(half, code), hn::UpperHalf(half, code)};
    for_first<2>(dw, count_of(di, lanes), [&](int64_t i, auto used) POOLFOLD_INLINE {
      auto* const to = static_cast<int64_t*>(codes) + at + i * kLanes<decltype(dw)>;
      store(hn::PromoteTo(dw, halves[i]), dw, to, used);
    });
  }
}

#endif

// GCC would rather load a vector again for each use, and broadcast a constant in each round.
template <class V>
HWY_INLINE V in_register(V v) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(v.raw));
#endif
  return v;
}

// Into the second level of the cache. The address may lie outside the tensor.
template <class T>
HWY_INLINE void prefetch(const T* tensor, int64_t at) {
  __builtin_prefetch(tensor + at, 0, 2);
}

// Into the first level, for lines that are needed soon.
template <class T>
HWY_INLINE void prefetch_near(const T* tensor, int64_t at) {
  __builtin_prefetch(tensor + at);
}

template <class T>
HWY_INLINE void prefetch_next(const T* first, int64_t count) {
  const int64_t lines = ceil_div(count * sizeof(T), kCacheLine);
  POOLFOLD_EACH_BELOW(line, lines) prefetch_near(first, line * kCacheLine / sizeof(T));
}

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
