// The gradient of a 3x3 window with stride 1. One row of windows after another is added to the
// three rows of pixels under it: the first is then complete, and the sums of the others wait.
//
// The ends of a row cost no masks. In short rows, a lane without a window looks for a code that no
// byte has. The codes of a long row are copied between margins that name no tap.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/row_gather.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/gathered_rows.hpp"
#include "cpu/direct/lines.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

constexpr int64_t kKernel = 3;
using Floats = hn::ScalableTag<float>;
using Codes32 = hn::RebindToSigned<Floats>;

// Of one vector in each of the next two rows of pixels.
struct Sums {
  hn::Vec<Floats> next, later;

  // Returns the sums of the row that is complete.
  HWY_INLINE hn::Vec<Floats> advance() {
    const auto complete = next;
    next = later;
    later = hn::Zero(Floats());
    return complete;
  }
};

template <class T>
class WindowRow {
 public:
  // `pitch` is from one window over a pixel to the next.
  HWY_INLINE explicit WindowRow(int64_t pitch) : pitch_(pitch), taps_{} {
    POOLFOLD_EACH_BELOW(i, kKernel * kKernel)
      taps_[i] = in_register(hn::Set(Codes32(), static_cast<int32_t>(i)));
  }

  // For a vector whose first windows start at this column of a row.
  HWY_INLINE void clip(int64_t column, int64_t length) {
    POOLFOLD_EACH_BELOW(j, kKernel) {
      const auto is_outside = lanes_outside(Codes32(), column + j * pitch_, length);
      POOLFOLD_EACH_BELOW(i, kKernel) {
        auto& tap = taps_[tap_of(i, j)];
        tap = in_register(hn::Or(tap, is_outside));
      }
    }
  }

  // Adds the three windows over each pixel of a vector, and advances.
  HWY_INLINE hn::Vec<Floats> add(Stored<T>* terms, uint8_t* codes, Sums& waiting) const {
    const Floats d;
    hn::Vec<Floats> sums[kKernel] = {waiting.next, waiting.later, hn::Zero(d)};
    POOLFOLD_EACH_BELOW(j, kKernel) {
      const auto term =
          in_register(Number<T>::read(d, memory_of<T>(terms, 0), j * pitch_, Whole{}));
      const auto code =
          Number<uint8_t>::read(Codes32(), memory_of<uint8_t>(codes, 0), j * pitch_, Whole{});
      POOLFOLD_EACH_BELOW(i, kKernel) {
        const auto won = hn::RebindMask(d, code == taps_[tap_of(i, j)]);
        sums[i] = i == kKernel - 1 && j == 0 ? hn::IfThenElseZero(won, term)
                                             : add_where(d, won, sums[i], term);
      }
    }
    waiting = {sums[1], sums[2]};
    return sums[0];
  }

 private:
  // By which the j-th window over a pixel reaches it, in the i-th row under the windows.
  static constexpr int64_t tap_of(int64_t i, int64_t j) { return (i + 1) * kKernel - 1 - j; }

  int64_t pitch_;
  hn::Vec<Codes32> taps_[kKernel * kKernel];
};

// Calls `f(adds, writes)` for each step down a line, whose windows are rows of pixels and whose
// elements are rows of windows.
template <class F>
HWY_INLINE void for_each_step(const direct::Line& line, F f) {
  int64_t row = line.lead - (kKernel - 1);
  const int64_t end = row + line.elements;
  for (; row < std::min<int64_t>(0, end); ++row) f(std::true_type(), false);
  for (; row < end; ++row) f(std::true_type(), true);
  for (; row < line.windows; ++row) f(std::false_type(), row >= 0);
}

template <class T>
class RowGatherer {
 public:
  RowGatherer(const Call& call, const Pointers& tensors, std::byte* scratch)
      : rows_(call.geometry),
        src_plane_(rows_.height.extent * rows_.src_length),
        dst_plane_(rows_.height.windows * rows_.dst_length),
        src_step_(rows_.height.dilation * rows_.src_length),
        dst_step_(rows_.height.dilation * rows_.dst_length),
        streams_(call.streams && rows_.dst_length % kLine == 0),
        grad_(memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)))),
        codes_(static_cast<uint8_t*>(tensors[1])),
        dx_(static_cast<Stored<T>*>(tensors[2])),
        waiting_(reinterpret_cast<Sums*>(scratch)),
        copied_terms_(reinterpret_cast<Stored<T>*>(scratch + 2 * rows_.pitch * sizeof(float))),
        copied_codes_(reinterpret_cast<uint8_t*>(copied_terms_ + rows_.held * rows_.pitch)) {
    std::memset(copied_codes_, kNoTap, rows_.held * rows_.pitch);
  }

  void gather(Range planes, Range rows) const {
    const Axis& height = rows_.height;
    const int64_t group = rows_.are_short ? 1 + 2 * kAhead / dst_plane_ : 1;
    for (int64_t plane = planes.begin; plane < planes.end; plane += group) {
      for (int64_t row = rows.begin; row < std::min(rows.begin + height.dilation, rows.end);
           ++row) {
        const direct::Line line(height, row, rows.end);
        gather(line, std::min(group, planes.end - plane),
               plane * src_plane_ + line.first_element * rows_.src_length,
               dx_ + plane * dst_plane_ + row * rows_.dst_length);
      }
    }
  }

 private:
  static constexpr uint8_t kNoTap = 0xff;
  static constexpr int64_t kLine = kCacheLine / sizeof(T);
  static constexpr int64_t kAhead = 512, kAlong = 2048;  // for prefetching short rows and long ones

  // Rows of windows, from the first one over pixel 0 on.
  struct Windows {
    Stored<T>* terms;
    uint8_t* codes;
    int64_t step;
  };

  HWY_INLINE void gather(const direct::Line& line, int64_t planes, int64_t src,
                         Stored<T>* dx) const {
    if (!rows_.are_short) return gather_rows(line, src, dx);
    const int64_t last_row = (line.elements - 1) * src_step_;
    if (is_readable(src, (planes - 1) * src_plane_ + last_row))
      return gather_strips(line, planes, in_place(src), src, dx);
    for (; planes-- > 0; src += src_plane_, dx += dst_plane_) {
      const Windows windows = is_readable(src, last_row) ? in_place(src) : copy(src, line.elements);
      gather_strips(line, 1, windows, src, dx);
    }
  }

  // A strip is one vector of each row, and its sums wait in registers. The last strip moves back to
  // be whole.
  HWY_NOINLINE void gather_strips(const direct::Line line, int64_t planes, const Windows windows,
                                  int64_t src, Stored<T>* dx) const {
    const Floats d;
    const int64_t length = rows_.dst_length, dst_step = dst_step_;
    const Stored<T>*const terms_ahead = grad_.data + src, *const dx_ahead = dx;
    const uint8_t* const codes_ahead = codes_ + src;
    int64_t ahead = planes * line.windows * length;
    with_lanes(d, length, [&](auto lanes) POOLFOLD_INLINE {
      for (int64_t next = 0; next < length; next += kLanes<Floats>) {
        const int64_t lane = std::min(next, length - count_of(d, lanes));
        WindowRow<T> row(rows_.tap_pitch);
        row.clip(lane - rows_.before, rows_.src_length);
        for (int64_t plane = 0; plane < planes; ++plane) {
          int64_t at = plane * src_plane_ + lane;
          Stored<T>* to = dx + plane * dst_plane_ + lane;
          Sums waiting{hn::Zero(d), hn::Zero(d)};
          for_each_step(line, [&](auto adds, bool writes) POOLFOLD_INLINE {
            const auto sums =
                adds ? row.add(windows.terms + at, windows.codes + at, waiting) : waiting.advance();
            at += windows.step;
            if (!writes) return;
            Number<T>::write_sum(sums, d, to, lanes);
            to += dst_step;
            prefetch_near(terms_ahead, ahead);
            prefetch_near(codes_ahead, ahead);
            prefetch_near(dx_ahead, ahead);
            ahead += kLanes<Floats>;
          });
        }
      }
    });
  }

  // The last vector of a row moves back to be whole, and has sums of its own.
  HWY_NOINLINE void gather_rows(const direct::Line& line, int64_t src, Stored<T>* dx) const {
    const Floats d;
    const WindowRow<T> row(rows_.tap_pitch);
    const int64_t length = rows_.dst_length, ahead = 2 * rows_.tap_pitch + kAlong;
    uint8_t* const codes = copied_codes_;
    std::fill_n(reinterpret_cast<float*>(waiting_), 2 * rows_.pitch, 0.0F);
    for_each_step(line, [&](auto adds, bool writes) POOLFOLD_INLINE {
      Stored<T>* const terms = adds ? copy_codes(src) : copied_terms_;
      Sums* waiting = waiting_;
      const auto step = [&](int64_t at, auto lanes) POOLFOLD_INLINE {
        const auto sums = adds ? row.add(terms + at, codes + at, *waiting) : waiting->advance();
        if (writes) Number<T>::write_sum(sums, d, dx + at, lanes);
        ++waiting;
      };
      const auto write_lines = [&](auto lanes) POOLFOLD_INLINE {
        int64_t at = 0;
        for (; at + kLine <= length; at += kLine) {
          prefetch_near(terms, at + ahead);
          if (std::is_same_v<decltype(lanes), Whole>) prefetch_near(dx, at + kAlong);
          POOLFOLD_EACH_BELOW(v, kLine / kLanes<Floats>) step(at + v * kLanes<Floats>, lanes);
        }
        return at;
      };
      for (int64_t at = streams_ ? write_lines(Streamed{}) : write_lines(Whole{}); at < length;
           at += kLanes<Floats>)
        step(std::min(at, length - kLanes<Floats>), Whole{});
      src += src_step_;
      if (writes) dx += dst_step_;
    });
  }

  // Whether each load from these rows stays within the tensors.
  HWY_INLINE bool is_readable(int64_t src, int64_t last_row) const {
    return src >= rows_.before && src + last_row + rows_.pitch <= grad_.end - grad_.data;
  }

  HWY_INLINE Windows in_place(int64_t src) const {
    return {grad_.data + (src - rows_.before), codes_ + (src - rows_.before), src_step_};
  }

  HWY_NOINLINE Windows copy(int64_t src, int64_t count) const {
    std::memset(copied_terms_, 0, count * rows_.pitch * sizeof(T));
    for (int64_t to = rows_.before; count-- > 0; to += rows_.pitch, src += src_step_) {
      std::memcpy(copied_terms_ + to, grad_.data + src, rows_.src_length * sizeof(T));
      std::memcpy(copied_codes_ + to, codes_ + src, rows_.src_length);
    }
    return {copied_terms_, copied_codes_, rows_.pitch};
  }

  // Of one row. Returns its terms.
  HWY_INLINE Stored<T>* copy_codes(int64_t src) const {
    if (HWY_UNLIKELY(!is_readable(src, 0))) return copy(src, 1).terms;
    const hn::ScalableTag<uint8_t> d;
    const int64_t length = rows_.src_length;
    const uint8_t* const from = codes_ + src;
    uint8_t* const to = copied_codes_ + rows_.before;
    for (int64_t at = 0; at < length; at += kLanes<decltype(d)>) {
      prefetch_near(from, at + kAlong);
      hn::StoreU(hn::LoadU(d, from + at), d, to + at);
    }
    hn::StoreU(hn::Set(d, kNoTap), d, to + length);
    return in_place(src).terms;
  }

  direct::GatheredRows rows_;
  int64_t src_plane_, dst_plane_;
  int64_t src_step_, dst_step_;  // from one row of a line to the next
  bool streams_;
  Memory<Stored<T>> grad_;
  uint8_t* codes_;
  Stored<T>* dx_;
  Sums* waiting_;  // for each vector of a long row
  Stored<T>* copied_terms_;
  uint8_t* copied_codes_;
};

// A tile has planes for its outer dimension, and whole rows.
template <class T>
bool gather(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  RowGatherer<T>(call, tensors, scratch).gather(tile[kOuter], tile[kHeight]);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if constexpr (!std::is_same_v<T, double>) return gather<T>;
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

std::optional<Declined> check_cost(const Descriptor& descriptor, const PlanContext& context) {
  if (context.ignores_cost) return std::nullopt;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const int64_t row = width.extent * geometry.inner();
  if (context.isa == Isa::avx512) {
    // With its registers, `gather` holds a block of rows and spends less on each.
    if (!has_gaps(geometry) && row >= 512 && geometry.inner() < lanes_of(descriptor, context))
      return Declined{"blocks of long rows cost less"};
  } else if (visits_per_element(geometry) < 4 || 2 * row <= lanes_of(descriptor, context)) {
    return Declined{"a scatter costs less"};
  }
  return check_sliding_cost(descriptor, context);
}

}  // namespace

Outcome row_gather(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kLongestRow = 64 << 10;  // with its padding
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr || width.kernel != 3 || height.kernel != 3)
    return Declined{"no kernel has this window and type"};
  if (height.stride > 1 || width.stride > 1) return Declined{"a stride is above 1"};
  if (!depth.is_identity() || descriptor.depth_outermost) return Declined{"the depth is pooled"};
  for (const Axis& axis : {reversed(height), reversed(width)}) {
    if (axis.before < 0 || axis.may_have_empty_windows())
      return Declined{"a window or a pixel has no partner"};
  }
  if (std::max(width.extent, width.windows) + width.span() > kLongestRow / geometry.inner())
    return Declined{"the rows are long"};
  if (const auto declined = check_cost(descriptor, context)) return *declined;
  const Extents rows = {geometry.outer() * depth.extent, 1, height.extent, 1, 1};
  const GatheredRows gathered(geometry);
  Extents tile = shrink_tile(rows, fair_share(descriptor, context, volume(rows)),
                             {1, 1, 8 * height.span(), 1, 1}, {1, 1, 1, 1, 1});
  if (gathered.are_short && tile[kHeight] > GatheredRows::kTallestStrip)
    tile = {1, 1, even_part(height.extent, GatheredRows::kTallestStrip), 1, 1};
  return plan_tiles(descriptor, context, kernel, {rows, tile, gathered.scratch_bytes(), 2});
}

}  // namespace poolfold::cpu::direct
#endif
