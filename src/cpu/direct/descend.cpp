// Max pooling with stride 1 and a small square window. Each strip reduces the width of one row
// after another, and holds the winners of the last few rows in registers.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/descend.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/descent.hpp"
#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Descent;
using direct::Strips;

template <int64_t kCount, class W>
HWY_INLINE W first_max_of(const W* taps) {
  if constexpr (kCount == 1) {
    return *taps;
  } else {
    return first_max(first_max_of<kCount / 2>(taps),
                     first_max_of<kCount - kCount / 2>(taps + kCount / 2));
  }
}

// Of the first real row in one of the planes.
HWY_INLINE int64_t first_index(const Call& call, const Strips& strips, int64_t plane) {
  const auto& [depth, height, width] = call.geometry.axes;
  const int64_t above = depth.extent == 1 ? 0 : (strips.planes.begin + plane) % depth.extent;
  return (above * height.extent + strips.rows.first_element) * width.extent;
}

// Until it is written, a code counts from the band's first window for an argmax, and from the start
// of the lane's window in row 0 for an index.
template <class T, int64_t kKernel, bool kWithCodes, bool kAtEdge>
class StripPooler {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using VI = hn::Vec<DI>;
  using W = Winner<D, kWithCodes>;

  struct Strip {
    HWY_INLINE Strip() : first_real_tap(set(0)), start(set(0)) {}

    hn::Mask<D> is_real[kKernel];
    VI first_real_tap;  // Padding wins only a window that is all -inf, in this tap's name.
    VI start;           // what the first row of results subtracts from its codes
  };

 public:
  static bool pool(const Call& call, const Pointers& tensors, const Descent& descent,
                   const Strips& strips) {
    StripPooler pooler(call, tensors, descent, strips);
    const Strips& own = pooler.strips_;
    for (int64_t next = own.lanes.begin; next < own.lanes.end; next += kLanes<D>) {
      const int64_t lane = kAtEdge ? std::min(next, own.last_lane) : next;
      const Strip strip = pooler.strip_at(descent, lane);
      for (int64_t plane = 0; plane < own.planes.size(); ++plane) {
        const int64_t first_row =
            pooler.has_indices() ? first_index(call, own, plane) : own.rows.lead * kKernel;
        pooler.descend(strip, set(first_row), own.src + plane * own.src_plane + lane,
                       own.dst + plane * own.dst_plane + lane);
      }
      if (pooler.poison_.is_nan()) return false;
    }
    return true;
  }

 private:
  HWY_INLINE StripPooler(const Call& call, const Pointers& tensors, const Descent& descent,
                         const Strips& strips)
      : strips_(strips),
        x_(memory_of<T>(strips.x, 0)),
        y_(memory_of<T>(tensors[1], volume(pooled_extents(call.geometry)))),
        x_ahead_(static_cast<Stored<T>*>(tensors[0]) + strips.src_ahead),
        codes_(tensors[2]),
        coding_(call.codes),
        prefetches_(call.prefetches),
        code_bytes_(call.code_bytes()),
        length_(descent.dst_length()),
        tap_step_(has_indices() ? descent.width.dilation : 1),
        row_step_(set(has_indices() ? descent.height.dilation * descent.width.extent : kKernel)),
        start_step_(has_indices() ? set(0) : row_step_),
        poison_{hn::Zero(D())} {}

  HWY_INLINE bool has_indices() const { return kWithCodes && coding_ == Codes::indices; }

  static HWY_INLINE VI set(int64_t value) {
    return hn::Set(DI(), static_cast<hn::TFromD<DI>>(value));
  }

  HWY_INLINE Strip strip_at(const Descent& descent, int64_t lane) const {
    const D d;
    Strip strip;
    if constexpr (kAtEdge) {
      POOLFOLD_EACH_BELOW(i, kKernel) {
        const int64_t tap = kKernel - 1 - i;
        strip.is_real[tap] = Clip<D>(descent.column_of(lane, tap), descent.src_length()).mask;
        strip.first_real_tap = hn::IfThenElse(hn::RebindMask(DI(), strip.is_real[tap]),
                                              set(tap * tap_step_), strip.first_real_tap);
      }
    }
    if (has_indices()) {
      // The half keeps the quotient clear of a whole number.
      const auto elements = hn::Iota(d, 0) + hn::ConvertTo(d, set(lane)) + hn::Set(d, 0.5F);
      const auto windows = hn::ConvertTo(DI(), elements / hn::ConvertTo(d, set(descent.inner)));
      strip.start = set(descent.width.before) - windows;
    }
    return strip;
  }

  HWY_INLINE W pool_width(const Strip& strip, Memory<Stored<T>> row, [[maybe_unused]] VI position) {
    const D d;
    W taps[kKernel]{};
    POOLFOLD_EACH_BELOW(tap, kKernel) {
      const auto value = in_register(Number<T>::read(d, row, tap * strips_.src_tap, Whole{}));
      taps[tap] = candidate<kWithCodes>(d, value, tap * tap_step_);
    }
    poison_.add(taps[0].value + taps[kKernel - 1].value);
    if constexpr (kAtEdge) {
      POOLFOLD_EACH_BELOW(tap, kKernel)
        taps[tap].value = hn::IfThenElse(strip.is_real[tap], taps[tap].value, identity<Max>(d));
    }
    if constexpr (kWithCodes) taps[0].code = strip.first_real_tap;
    W best = first_max_of<kKernel>(taps);
    if constexpr (kWithCodes) best.code += position;
    return best;
  }

  // The nearest real row stands in for padding.
  HWY_INLINE void descend(const Strip& strip, VI position, int64_t src, int64_t dst) {
    auto row = x_ + src;
    [[maybe_unused]] VI start = strip.start;
    W newest = pool_width(strip, row, position);
    W earlier[kKernel - 1]{};  // `earlier[i]` is the winner of the i + 1 rows above the newest.
    POOLFOLD_EACH_BELOW(i, kKernel - 1) earlier[i] = newest;
    for (int64_t window = strips_.rows.lead - (kKernel - 1), real = strips_.rows.elements;;) {
      W best = first_max(earlier[kKernel - 2], newest);
      POOLFOLD_EACH_BELOW(i, kKernel - 2)
        earlier[kKernel - 2 - i] = first_max(earlier[kKernel - 3 - i], newest);
      earlier[0] = newest;
      if (HWY_LIKELY(window >= 0)) {
        if constexpr (kWithCodes) {
          best.code -= start;
          start += start_step_;
        }
        write(best, dst);
        dst += strips_.dst_row;
      }
      if (++window == strips_.rows.windows) return;
      if (HWY_LIKELY(--real > 0)) {
        row = row + strips_.src_row;
        position += row_step_;
        newest = pool_width(strip, row, position);
      }
    }
  }

  HWY_INLINE void write(const W& best, int64_t dst) {
    if (prefetches_) {
      prefetch_near(x_ahead_, 0);
      prefetch_near(y_.data, strips_.dst_ahead);
      if (kWithCodes)
        prefetch_near(static_cast<std::byte*>(codes_), strips_.dst_ahead * code_bytes_);
      x_ahead_ += kLanes<D>;
      strips_.dst_ahead += kLanes<D>;
    }
    with_lanes(D(), kAtEdge ? length_ : kLanes<D>, [&](auto lanes) POOLFOLD_INLINE {
      write_winner<T>(best, y_, codes_, coding_, code_bytes_, dst, lanes, poison_);
    });
  }

  Strips strips_;
  Memory<Stored<T>> x_, y_;
  const Stored<T>* x_ahead_;
  void* codes_;
  Codes coding_;
  bool prefetches_;
  int64_t code_bytes_, length_, tap_step_;
  VI row_step_, start_step_;
  Poison<D> poison_;
};

template <class T, int64_t kKernel, bool kWithCodes>
bool descend(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  return descend_tile(
      call, tensors, tile, scratch,
      {kLanes<typename Number<T>::D>, StripPooler<T, kKernel, kWithCodes, false>::pool,
       StripPooler<T, kKernel, kWithCodes, true>::pool});
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const int64_t kernel = descriptor.geometry.axes[2].kernel;
  if (kernel != 3 && kernel != 5) return nullptr;
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if (descriptor.codes != Codes::none)
      return kernel == 3 ? descend<T, 3, true> : descend<T, 5, true>;
    // A tile program takes 16-bit values without widening them.
    if constexpr (!kIsHalf<T>) return kernel == 3 ? descend<T, 3, false> : descend<T, 5, false>;
    return nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

namespace {

// Without codes, `rolling` loads less. It pays more for the ends of a row, and without AVX-512 for
// its shifts.
bool beats_rolling(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  if (descriptor.dtype != DType::float32) return true;
  if (geometry.inner() >= lanes_of(descriptor, context)) return false;
  if (context.isa == Isa::avx2 && context.residence != Residence::memory &&
      has_plain_squares(descriptor))
    return width.windows <= 44;
  return width.windows * geometry.inner() <= 32 ||
         (context.isa != Isa::avx512 && (width.kernel == 5 || geometry.inner() == 1));
}

}  // namespace

Outcome descend(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  if (const auto declined = check_descent(descriptor, context)) return *declined;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"no kernel has this window and type"};
  if (!outer_taps_cover(descriptor.geometry.axes[2]))
    return Declined{"the outer taps would miss a NaN"};
  if (const auto declined = check_wide_pixels_cost(descriptor, context)) return *declined;
  if (!context.ignores_cost && descriptor.codes == Codes::indices &&
      context.residence != Residence::memory && descriptor.pixel_bytes() >= 4 << 10)
    return Declined{"a strip's taps would share a set of the cache"};
  if (!context.ignores_cost && descriptor.codes == Codes::none &&
      !beats_rolling(descriptor, context))
    return Declined{"rolling along the rows costs less"};
  return plan_descent(descriptor, context, kernel);
}

}  // namespace poolfold::cpu::direct
#endif
