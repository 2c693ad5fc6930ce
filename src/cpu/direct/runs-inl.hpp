// Writes long runs of the output: zeros, or results that were collected in the first level of the
// cache. Their whole cache lines can go past the caches, however short a row is.
#if defined(POOLFOLD_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_RUNS_INL
#undef POOLFOLD_RUNS_INL
#else
#define POOLFOLD_RUNS_INL
#endif

#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

// In a near cache, the C library's `rep stosb` is several times slower on AMD's processors. Past
// it, that instruction saves reading the lines first.
template <class Bits>
HWY_INLINE void fill_with_zeros(Bits* run, int64_t count, bool is_cached = true) {
  const hn::ScalableTag<Bits> d;
  constexpr int64_t kCount = kLanes<decltype(d)>;
  if (!is_cached || count < kCount) {
    std::memset(run, 0, count * sizeof(Bits));
    return;
  }
  hn::StoreU(hn::Zero(d), d, run);
  const auto aligned = -reinterpret_cast<std::uintptr_t>(run) / sizeof(Bits) % kCount;
  constexpr int64_t kPerLine = kCacheLine / sizeof(Bits);
  auto at = static_cast<int64_t>(aligned);
  for (; at + kPerLine <= count; at += kPerLine) {
    asm("" : "+r"(run));  // Otherwise a compiler would call the library.
    POOLFOLD_EACH_BELOW(v, kPerLine / kCount) hn::Store(hn::Zero(d), d, run + at + v * kCount);
  }
  POOLFOLD_EACH_BELOW(v, kPerLine / kCount - 1) {
    if (at + (v + 1) * kCount < count) hn::Store(hn::Zero(d), d, run + at + v * kCount);
  }
  hn::StoreU(hn::Zero(d), d, run + count - kCount);
}

// Rounds a run of results into the output. It may read a vector past them.
template <class T>
HWY_INLINE void write_run(const typename Number<T>::Lane* results, Stored<T>* to, int64_t count,
                          bool streams) {
  using D = typename Number<T>::D;
  constexpr int64_t kPerLine = kCacheLine / sizeof(T);
  const auto write = [&](int64_t at, auto lanes) POOLFOLD_INLINE {
    Number<T>::write_sum(hn::LoadU(D(), results + at), D(), to + at, lanes);
  };
  const auto write_through_cache = [&](int64_t at, int64_t end) POOLFOLD_INLINE {
    for (; at + kLanes<D> <= end; at += kLanes<D>) write(at, Whole{});
    if (at < end) write(at, Partial(end - at));
  };
  const int64_t head = -reinterpret_cast<std::uintptr_t>(to) % kCacheLine / sizeof(T);
  const int64_t tail = head + ((count - head) & -kPerLine);
  // A shared line has to be fetched, and the streamed ones would wait for it.
  if (!streams || (tail - head < count && count < 8 * kPerLine))
    return write_through_cache(0, count);
  write_through_cache(0, head);
  for (int64_t at = head; at < tail; at += kLanes<D>) write(at, Streamed{});
  write_through_cache(tail, count);
}

// Adds a term to a 16-bit output that starts as zeros, with no pass over all the sums. No sum but
// zero rounds to zero, so an output of zero says that its sum is zero or still unwritten.
template <class T>
HWY_INLINE void add_sparse_term(float term, float& sum, Stored<T>& output) {
  const hn::CappedTag<float, 1> d;
  // Windows that overlap share winners so often that a branch would be a guess.
  const auto keeps = hn::Set(hn::RebindToSigned<decltype(d)>(), output == 0 ? 0 : -1);
  const auto total = hn::And(hn::LoadU(d, &sum), hn::BitCast(d, keeps)) + hn::Set(d, term);
  hn::StoreU(total, d, &sum);
  Number<T>::write_sum(total, d, &output, Whole{});
}

// Rounding one term costs about as much as clearing and rounding two vectors of sums.
inline bool has_sparse_terms(const Geometry& geometry) {
  return geometry.windows() <= geometry.pixels() / (2 * kLanes<Number<float>::D>);
}

// The latest results, which are one run of the output.
template <class T>
class RunBuffer {
  using Lane = typename Number<T>::Lane;

 public:
  // `scratch` holds `direct::kBufferedLanes`, and what the caller writes in one go.
  RunBuffer(Lane* scratch, Stored<T>* output, bool streams)
      : results_(scratch), output_(output), streams_(streams) {}

  // Where the results go that belong at this offset of the output.
  HWY_INLINE Lane* open(int64_t offset) {
    if (offset != first_ + count_) {
      write_out(count_);
      first_ = offset;
    } else if (count_ >= direct::kBufferedLanes) {
      const auto end = reinterpret_cast<std::uintptr_t>(output_ + offset);
      write_out(count_ - end % kCacheLine / sizeof(T));
    }
    return results_ + count_;
  }

  HWY_INLINE void close(int64_t count) { count_ += count; }

  void finish() { write_out(count_); }

 private:
  HWY_NOINLINE void write_out(int64_t count) {
    write_run<T>(results_, output_ + first_, count, streams_);
    first_ += count;
    count_ -= count;
    std::copy_n(results_ + count, count_, results_);
  }

  Lane* results_;
  Stored<T>* output_;
  bool streams_;
  int64_t first_ = 0, count_ = 0;
};

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
