// Averages of windows that lie within one channels-first row. Each lane takes a window, whose terms
// reach it through a transposition, so the rows may be few and the windows spaced in any way.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/sequences.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "cpu/average/average.hpp"
#include "cpu/average/kernels.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Up to a vector of windows. Their loads run on into padding and into the next window.
template <class T>
class Windows {
 public:
  using D = typename Number<T>::D;
  using V = hn::Vec<D>;
  static constexpr int64_t kN = kLanes<D>;

  // `divisor` is that of a whole window, and the averages go to `y` in turn.
  Windows(const Call& call, void* x, Stored<T>* y, Wide<T> divisor, std::byte* scratch)
      : x_(memory_of<T>(x, volume(image_extents(call.geometry)))),
        y_(y),
        kernel_(call.geometry.axes[2].kernel),
        stride_(call.geometry.axes[2].stride),
        reach_(round_up(kernel_, kN)),
        last_start_(x_.end - x_.data - reach_),
        ahead_(std::max(kLeastAhead, kN * (call.x_pitches[kOuter] / call.y_pitches[kOuter]))),
        divisor_(divisor),
        copies_(memory_of<T>(scratch, kN * reach_)) {}

  // Of the next window, which is then not whole.
  HWY_INLINE void clip(Range real, Wide<T> divisor) {
    if (std::exchange(are_whole_, false)) {
      std::fill_n(firsts_, kN, 0);
      std::fill_n(ends_, kN, kernel_);
      std::fill_n(divisors_, kN, divisor_);
    }
    firsts_[count_] = static_cast<Term>(real.begin);
    ends_[count_] = static_cast<Term>(real.end);
    divisors_[count_] = divisor;
  }

  // Takes the window that starts at this element of x.
  HWY_INLINE void add(int64_t start) {
    signs_ |= start | (last_start_ - start);
    starts_[count_] = start;
    if (++count_ == kN) flush();
  }

  // Takes whole windows, a stride apart.
  HWY_INLINE void add_whole(int64_t start, int64_t count) {
    for (; count > 0 && count_ > 0; --count, start += stride_) add(start);
    if (count >= kN)
      POOLFOLD_EACH_BELOW(i, kN) starts_[i] = i * stride_;
    for (; count >= kN && start + (kN - 1) * stride_ <= last_start_; count -= kN) {
      write(whole_averages(x_ + start), kN);
      start += kN * stride_;
    }
    for (; count > 0; --count, start += stride_) add(start);
  }

  HWY_NOINLINE void flush() {
    if (count_ == 0) return;
    for (int64_t lane = count_; lane < kN; ++lane) starts_[lane] = starts_[0];
    const auto x = HWY_LIKELY(std::exchange(signs_, 0) >= 0) ? x_ : copied();
    write(std::exchange(are_whole_, true) ? whole_averages(x)
                                          : sums<false>(x) / hn::LoadU(D(), divisors_),
          std::exchange(count_, 0));
  }

 private:
  using DI = hn::RebindToSigned<D>;
  using Term = hn::TFromD<DI>;
  static constexpr int64_t kLeastAhead = (12 << 10) / sizeof(T);

  // At the ends of the tensor, the loads go to scratch.
  HWY_NOINLINE Memory<Stored<T>> copied() {
    for (int64_t lane = 0; lane < kN; ++lane) {
      const int64_t start = std::exchange(starts_[lane], lane * reach_);
      const Range held = Range{-start, x_.end - x_.data - start}.within(kernel_);
      if (held.empty()) continue;
      std::copy_n(x_.data + (start + held.begin), held.size(),
                  copies_.data + starts_[lane] + held.begin);
    }
    return copies_;
  }

  HWY_INLINE void write(V averages, int64_t count) {
    with_lanes(D(), count,
               [&](auto lanes) POOLFOLD_INLINE { Number<T>::write_sum(averages, D(), y_, lanes); });
    y_ += count;
  }

  HWY_NOINLINE V whole_averages(Memory<Stored<T>> x) const {
    return sums<true>(x) / hn::Set(D(), divisor_);
  }

  template <bool kAreWhole>
  HWY_INLINE V sums(Memory<Stored<T>> x) const {
    const D d;
    const int64_t kernel = kernel_, ahead = ahead_;
    LaneSums<D> all;
    for (int64_t first = 0; first < kernel; first += kN, x = x + kN) {
      V square[kN];
      POOLFOLD_EACH_BELOW(i, kN) {
        prefetch_near(x.data + ahead, starts_[i]);
        square[i] = Number<T>::read(d, x, starts_[i], Whole{});
      }
      all.add(square, first, kernel, [&](V sum, V terms, int64_t number) POOLFOLD_INLINE {
        if (kAreWhole) return sum + terms;
        const auto term = hn::Set(DI(), static_cast<Term>(number));
        const auto is_real =
            hn::AndNot(term < hn::LoadU(DI(), firsts_), term < hn::LoadU(DI(), ends_));
        return add_where(d, hn::RebindMask(d, is_real), sum, terms);
      });
    }
    return all.sum();
  }

  Memory<Stored<T>> x_;
  Stored<T>* y_;
  int64_t kernel_, stride_;
  int64_t reach_, last_start_;  // of a window's loads, and from where those stay within x
  int64_t ahead_;
  Wide<T> divisor_;
  Memory<Stored<T>> copies_;

  int64_t count_ = 0, starts_[kN]{};
  int64_t signs_ = 0;  // negative once a start is out of bounds
  bool are_whole_ = true;
  Term firsts_[kN]{}, ends_[kN]{};  // of each lane's real terms, unless all are whole
  Wide<T> divisors_[kN]{};
};

// A tile is one stretch of the result.
template <class T>
bool average_sequences(const Call& call, const Pointers& tensors, const Box& tile,
                       std::byte* scratch) {
  const Axis width = call.geometry.axes[2];
  const Range some = tile[kWidth];
  const bool is_even = width.spacing == Spacing::even;
  const Range whole = is_even ? direct::whole_windows(width) : Range{};
  const auto divisor = [&](int64_t window) {
    return divisor_of<Wide<T>>(call.divisor, call.geometry.axes, {0, 0, window});
  };
  auto* const y = static_cast<Stored<T>*>(tensors[1]) + offset_of(corner_of(tile), call.y_pitches);
  Windows<T> windows(call, tensors[0], y, whole.empty() ? 1 : divisor(whole.begin), scratch);
  // The windows with padding, which are the same in each row.
  struct Edge {
    Range real;
    Wide<T> divisor;
  };
  static_assert(sizeof(Edge) <= average::kEdgeBytes);
  auto* const edges = reinterpret_cast<Edge*>(scratch + average::copies_bytes(width.kernel));
  for (int64_t window = some.begin, i = 0; is_even && window < some.end;) {
    if (!whole.contains(window)) edges[i++] = {width.real_taps(window), divisor(window)};
    window = whole.contains(window) ? whole.end : window + 1;
  }
  const direct::AdaptiveWalk first(width.extent, width.windows, is_even ? 0 : some.begin);
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    const int64_t row = outer * width.extent;
    direct::AdaptiveWalk walk = first;
    const Edge* edge = edges;
    for (int64_t window = some.begin; window < some.end;) {
      if (whole.contains(window)) {
        const int64_t end = std::min(whole.end, some.end);
        windows.add_whole(row + width.start(window), end - window);
        window = end;
      } else if (is_even) {
        windows.clip(edge->real, edge->divisor);
        ++edge;
        windows.add(row + width.start(window++));
      } else {
        const Range terms = walk.next();
        windows.clip({0, terms.size()}, static_cast<Wide<T>>(terms.size()));
        windows.add(row + terms.begin);
        ++window;
      }
    }
  }
  windows.flush();
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return average_sequences<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

bool goes_on_into_next_row(const Axis& width) {
  return width.spacing == Spacing::even && !direct::has_padded_windows(width) &&
         (width.windows == 1 || direct::strides_into_next_row(width));
}

// Rows whose windows go on evenly into the next are one long row.
Geometry with_rows_joined(Geometry geometry) {
  Axis& width = geometry.axes[2];
  if (!goes_on_into_next_row(width)) return geometry;
  const int64_t stride = width.extent / width.windows;
  const int64_t rows = std::exchange(geometry.batch, 1);
  width = {rows * width.extent, width.kernel, stride, 1, 0, rows * width.windows};
  return geometry;
}

// The passes share their work between windows that overlap, but they shuffle only short strides,
// and transpose whole rows for any other. `long_windows` shuffles less in one long run.
bool is_cheapest(const Geometry& geometry, int64_t lanes) {
  const Axis& width = geometry.axes[2];
  const double visits = direct::visits_per_element(geometry);
  const bool has_few_rows = geometry.outer() < lanes;
  if (width.spacing == Spacing::adaptive) return width.kernel > (has_few_rows ? kRadix : 32);
  if (width.windows == 1) return width.kernel > kRadix && width.kernel <= 384;
  const bool has_few_ends = width.windows >= 64 || direct::strides_into_next_row(width);
  if (lanes <= kRadix && width.kernel == 4 && width.stride == 4 && width.before == 0 &&
      has_few_ends)
    return true;
  // The passes leave most lanes idle on a short row.
  const bool is_short =
      goes_on_into_next_row(width) ? width.windows < 8 : width.windows <= 4 && width.kernel > 4;
  if (width.stride >= 3 && is_short) return true;
  if (width.stride <= kMaxRunStride)
    return width.kernel >= 16 && (width.windows < 16 || visits <= 4);
  return visits <= (has_few_rows || width.kernel >= 64 ? 40 : 4);
}

}  // namespace

Outcome sequences(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = direct::check_lanes(given, context)) return *declined;
  Descriptor descriptor = given;
  Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() > 1 || !depth.is_identity() || !height.is_identity() || width.dilation > 1)
    return Declined{"a window is not one run of a row"};
  if (std::max({width.kernel, width.before, width.after}) > kThreeLevels ||
      width.stride > kInt32Max) {
    return Declined{"a window or a pad has over 512 terms, or a stride over 31 bits"};
  }
  const int64_t lanes = direct::lanes_of(descriptor, context);
  if (!context.ignores_cost && !is_cheapest(geometry, lanes))
    return Declined{"passes over whole rows cost less"};
  geometry = with_rows_joined(geometry);
  const Extents windows = pooled_extents(geometry);
  const Extents tile =
      direct::contiguous_tile(windows, direct::fair_share(descriptor, context, volume(windows)));
  const int64_t edges =
      width.spacing == Spacing::even ? width.windows - direct::whole_windows(width).size() : 0;
  const int64_t scratch = copies_bytes(width.kernel) + edges * kEdgeBytes;
  const auto cost = static_cast<int64_t>(1 + direct::visits_per_element(geometry));
  return direct::plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                            {windows, tile, scratch, cost});
}

}  // namespace poolfold::cpu::average
#endif
