// From the codes of an argmax to the winners' pixels, in vectors that run along a row of windows.
#if defined(POOLFOLD_DECODER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLFOLD_DECODER_INL
#undef POOLFOLD_DECODER_INL
#else
#define POOLFOLD_DECODER_INL
#endif

#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

// For a call that `direct::check_decoding` takes.
class Decoder {
 public:
  using D = hn::ScalableTag<int32_t>;
  using V = hn::Vec<D>;

  struct Winners {
    int64_t outer, at;  // of the first lane's window; `at` is its offset among the codes
    int64_t count;      // of the windows from there to the end of the row
    V pixel;            // a flat index, or -1 where the code names no real tap
    V channel;
  };

  // Each row of `windows` is one stretch of the codes.
  HWY_INLINE Decoder(const Call& call, const void* codes, const Box& windows)
      : call_(call), codes_(const_cast<void*>(codes)), windows_(windows) {
    const Axis& width = call.geometry.axes[2];
    const int64_t inner = call.geometry.inner();
    const bool is_even = width.spacing == Spacing::even;
    // Adaptive windows start a whole step and some parts of an element apart.
    step_ = is_even ? width.stride : width.extent / width.windows;
    parts_ = is_even ? 0 : width.extent % width.windows;
    HWY_ALIGN int32_t columns[kLanes<D>], parts[kLanes<D>], channels[kLanes<D>];
    int64_t column = width.start(windows[kWidth].begin), channel = windows[kInner].begin;
    int64_t part = is_even ? 0 : windows[kWidth].begin * parts_ % width.windows;
    for (int64_t i = 0; i < kLanes<D>; ++i) {
      columns[i] = static_cast<int32_t>(column);
      parts[i] = static_cast<int32_t>(part);
      channels[i] = static_cast<int32_t>(channel);
      if (++channel < inner) continue;
      channel = 0;
      column += step_;
      if ((part += parts_) < width.windows) continue;
      part -= width.windows;
      ++column;
    }
    first_columns_ = hn::Load(D(), columns);
    first_parts_ = hn::Load(D(), parts);
    first_channels_ = hn::Load(D(), channels);
    const int64_t passed = kLanes<D> / inner;
    column_step_ = set(passed * step_ + (is_even ? 0 : passed * parts_ / width.windows));
    part_step_ = set(is_even ? 0 : passed * parts_ % width.windows);
    channel_step_ = set(kLanes<D> % inner);
    for (size_t i = 0; i < 3; ++i) over_kernel_[i] = 1.0F / call.geometry.axes[i].kernel;
  }

  // Calls `f(winners)` for each vector, in the order of the windows.
  template <class F>
  HWY_INLINE void for_each(F f) const {
    const Axes axes = call_.geometry.axes;
    const Pitches pitches = call_.y_pitches;
    const int64_t length = windows_[kWidth].size() * windows_[kInner].size();
    const int64_t left = windows_[kWidth].begin * pitches[kWidth] + windows_[kInner].begin;
    const int64_t total = volume(pooled_extents(call_.geometry));
    const bool are_bytes = call_.geometry.argmax_dtype() == DType::uint8;
    const V inner = set(pitches[kWidth]), last_column = set(axes[2].extent - 1);
    const V step = set(step_);
    const bool has_parts = parts_ > 0;
    const bool looks_up = call_.geometry.taps() <= kLanes<D> && length > kLanes<D>;
    for (int64_t outer = windows_[kOuter].begin; outer < windows_[kOuter].end; ++outer) {
      for (int64_t d = windows_[kDepth].begin; d < windows_[kDepth].end; ++d) {
        for (int64_t h = windows_[kHeight].begin; h < windows_[kHeight].end; ++h) {
          const V plane = set(axes[0].start(d));
          const V row = set(axes[1].start(h));
          Place table{plane, plane, plane};
          if (looks_up) table = place_of(axes, hn::Iota(D(), 0), plane, row);
          V column = first_columns_, part = first_parts_, channel = first_channels_;
          int64_t at = offset_of({outer, d, h, 0, left}, pitches);
          for (int64_t count = length; count > 0; count -= kLanes<D>, at += kLanes<D>) {
            const V code = are_bytes ? read<uint8_t>(total, at) : read<uint16_t>(total, at);
            const Place place = looks_up ? look_up(table, code) : place_of(axes, code, plane, row);
            const V x = column + place.column;
            const V outside = hn::BroadcastSignBit(hn::Or3(place.outside, x, last_column - x));
            f(Winners{outer, at, count, hn::Or(place.row_start + x, outside), channel});
            channel += channel_step_;
            const auto stays = channel < inner;
            channel -= hn::IfThenZeroElse(stays, inner);
            column += column_step_ + hn::IfThenZeroElse(stays, step);
            if (HWY_LIKELY(!has_parts)) continue;
            add_parts(part_step_, part, column);
            add_parts(hn::IfThenZeroElse(stays, set(parts_)), part, column);
          }
        }
      }
    }
  }

  static HWY_INLINE V set(int64_t value) { return hn::Set(D(), static_cast<int32_t>(value)); }

  // Of a 16-bit code and the inverse of a divisor. The half keeps the product clear of a whole
  // number.
  static HWY_INLINE V quotient(V code, hn::Vec<hn::RebindToFloat<D>> inverse) {
    const hn::RebindToFloat<D> df;
    return hn::ConvertTo(D(), (hn::ConvertTo(df, code) + hn::Set(df, 0.5F)) * inverse);
  }

 private:
  template <class Code>
  HWY_INLINE V read(int64_t total, int64_t at) const {
    const auto codes = memory_of<Code>(codes_, total);
    if (HWY_LIKELY(total - at >= kLanes<D>)) return Number<Code>::read(D(), codes, at, Whole{});
    return Number<Code>::read(D(), codes, at, Partial(total - at));
  }

  // An element has as many parts as the width has windows.
  HWY_INLINE void add_parts(V more, V& part, V& column) const {
    const V whole = set(call_.geometry.axes[2].windows);
    part += more;
    const auto stays = part < whole;
    part -= hn::IfThenZeroElse(stays, whole);
    column += hn::IfThenZeroElse(stays, set(1));
  }

  struct Place {
    V row_start;  // as a flat index
    V column;     // from the window's start
    V outside;    // negative where the code names no tap of a real row
  };

  // Takes the positions at which the windows start.
  HWY_INLINE Place place_of(const Axes& axes, V code, V plane, V row) const {
    const hn::RebindToFloat<D> df;
    V positions[] = {plane, row, hn::Zero(D())};
    V outside = hn::Zero(D());
    POOLFOLD_EACH_BELOW(inward, 3) {
      const size_t i = 2 - inward;
      if (axes[i].kernel > 1) {
        const V rest = quotient(code, hn::Set(df, over_kernel_[i]));
        positions[i] += (code - rest * set(axes[i].kernel)) * set(axes[i].dilation);
        code = rest;
      }
      if (i < 2) outside = hn::Or3(outside, positions[i], set(axes[i].extent - 1) - positions[i]);
    }
    return {(positions[0] * set(axes[1].extent) + positions[1]) * set(axes[2].extent), positions[2],
            hn::Or(outside, hn::Neg(code))};
  }

  // Lane `i` of the table has the place of code `i`.
  static HWY_INLINE Place look_up(const Place& table, V code) {
    const V last = set(kLanes<D> - 1);
    const auto lane = hn::IndicesFromVec(D(), hn::And(code, last));
    return {hn::TableLookupLanes(table.row_start, lane), hn::TableLookupLanes(table.column, lane),
            hn::Or(hn::TableLookupLanes(table.outside, lane), last - code)};
  }

  const Call& call_;
  void* codes_;
  Box windows_;
  int64_t step_, parts_;                            // from one window of a row to the next
  V first_columns_, first_parts_, first_channels_;  // of each row
  V column_step_, part_step_, channel_step_;  // from one vector to the next, before a channel wraps
  float over_kernel_[3];
};

#endif

}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
