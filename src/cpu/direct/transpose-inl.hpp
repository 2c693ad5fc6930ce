// Transpositions: of a square of vectors, and of each 16 bytes of a few vectors.
#if defined(POOLFOLD_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_TRANSPOSE_INL
#undef POOLFOLD_TRANSPOSE_INL
#else
#define POOLFOLD_TRANSPOSE_INL
#endif

#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// Each round interleaves the first half of every `kSide` vectors with their second half.
template <int64_t kSide, int64_t kRound = kSide, class V, int64_t kCount, class Interleave>
HWY_INLINE void shuffle_squares([[maybe_unused]] V (&v)[kCount],
                                [[maybe_unused]] Interleave interleave) {
  if constexpr (kRound > 1) {
    V next[kCount];
    POOLFOLD_EACH_BELOW(i, kCount / 2) {
      const int64_t low = i / (kSide / 2) * kSide + i % (kSide / 2);
      interleave(v[low], v[low + kSide / 2], next[2 * i], next[2 * i + 1]);
    }
    POOLFOLD_EACH_BELOW(i, kCount) v[i] = next[i];
    shuffle_squares<kSide, kRound / 2>(v, interleave);
  }
}

#if HWY_TARGET != HWY_SCALAR

// Transposes the squares with a side of 16 bytes, each in its place.
template <class D, class V, int64_t kCount>
HWY_INLINE void transpose_blocks(D d, V (&v)[kCount]) {
  shuffle_squares<16 / sizeof(hn::TFromD<D>)>(v, [&](V a, V b, V& low, V& high) POOLFOLD_INLINE {
    low = hn::InterleaveLower(d, a, b);
    high = hn::InterleaveUpper(d, a, b);
  });
}

#endif

template <class D, class V = hn::Vec<D>>
HWY_INLINE void transpose(D d, hn::Vec<D> (&v)[kLanes<D>]) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(V) == 32) {  // Each `zip` would exchange the halves anew.
    POOLFOLD_EACH_BELOW(i, kLanes<D> / 2) {
      const V first = v[i], second = v[i + kLanes<D> / 2];
      v[i] = hn::ConcatLowerLower(d, second, first);
      v[i + kLanes<D> / 2] = hn::ConcatUpperUpper(d, second, first);
    }
    transpose_blocks(d, v);
  } else
#endif
  {
    shuffle_squares<kLanes<D>>(
        v, [&](V a, V b, V& low, V& high) POOLFOLD_INLINE { zip(d, a, b, low, high); });
  }
}

#if HWY_TARGET != HWY_SCALAR

// The 16 bytes from that lane on.
template <class D>
HWY_INLINE auto block_at([[maybe_unused]] D d, hn::Vec<D> v, [[maybe_unused]] int64_t lane) {
  if constexpr (sizeof(v) == 16) {
    return v;
  } else {
    const hn::Half<D> half;
    constexpr int64_t kHalf = kLanes<D> / 2;
    return block_at(half, lane < kHalf ? hn::LowerHalf(half, v) : hn::UpperHalf(half, v),
                    lane % kHalf);
  }
}

// Stores lane `i` of all the vectors as one run at `runs + i * pitch`, in the order of the lanes.
// It stops within 16 bytes after `lanes`.
template <class D, int64_t kCount>
HWY_INLINE void store_transposed(D d, hn::Vec<D> (&v)[kCount], hn::TFromD<D>* runs, int64_t pitch,
                                 int64_t lanes) {
  const hn::Full128<hn::TFromD<D>> block;
  constexpr int64_t kSide = kLanes<decltype(block)>;
  transpose_blocks(d, v);
  POOLFOLD_EACH_BELOW(lane, kLanes<D>) {
    if (lane % kSide == 0 && lane >= lanes) break;
    POOLFOLD_EACH_BELOW(i, kCount / kSide) {
      hn::StoreU(block_at(d, v[i * kSide + lane % kSide], lane - lane % kSide), block,
                 runs + i * kSide);
    }
    runs += pitch;
    asm("" : "+r"(runs));  // A compiler would rather keep each address on the stack.
  }
}

#endif

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
