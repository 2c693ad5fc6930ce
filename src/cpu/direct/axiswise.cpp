// Max pooling that keeps the image's size: the width, the height and the depth, each
// in a pass over long runs. In that order, ties go to the first element in row-major order.
//
// Wide pixels go a row at a time, and a pass has only real taps. Other planes are one run each, in
// which padding is -inf.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/axiswise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::Winners;

using TapCounts = std::make_integer_sequence<int64_t, direct::kLongestAxiswise>;

template <class T, bool kMasks, bool kWithCodes, int64_t... kLess>
auto width_pass(int64_t taps, std::integer_sequence<int64_t, kLess...> /*counts*/) {
  static constexpr std::array kPasses = {&passes::pool_width<T, kLess + 1, kMasks, kWithCodes>...};
  return kPasses[taps - 1];
}

template <class T, bool kWithCodes, int64_t... kLess>
auto merge_pass(int64_t taps, std::integer_sequence<int64_t, kLess...> /*counts*/) {
  static constexpr std::array kPasses = {&passes::merge<T, kLess + 1, kWithCodes>...};
  return kPasses[taps - 1];
}

// Where a pass puts its winners: in y and the argmax, or in scratch as floats.
template <class T, bool kWithCodes>
struct Target {
  Winners<Stored<T>> winners;
  bool matches;

  Target operator+(int64_t offset) const { return {winners + offset, matches}; }

  bool merge(const direct::MergedTaps& taps, int64_t tap_count, int64_t count) const {
    return merge_pass<T, kWithCodes>(tap_count, TapCounts())(taps, winners, matches, count);
  }
};

// The last `axis.span()` rows or planes, each pooled on the axes before this one.
struct Ring {
  const Axis& axis;
  Winners<float> slots;
  int64_t pitch, code_pitch;

  // `fill(element, slot)` pools one more. Each window has `count` results, and they lie `to_pitch`
  // apart.
  template <class Fill, class To>
  bool slide(Range windows, Fill fill, To to, int64_t to_pitch, int64_t count) const {
    const int64_t span = axis.span();
    int64_t next = axis.elements_under(windows).begin;
    for (int64_t window = windows.begin; window < windows.end; ++window, to = to + to_pitch) {
      const int64_t start = window - axis.before;
      for (; next < std::min(start + span, axis.extent); ++next) {
        if (!fill(next, slots + next % span * pitch)) return false;
      }
      const Range real = axis.real_taps(window);
      direct::MergedTaps taps{{}, real.begin, code_pitch};
      for (int64_t tap = real.begin; tap < real.end; ++tap)
        taps.runs[tap - real.begin] = slots + (start + tap * axis.dilation) % span * pitch;
      if (!to.merge(taps, real.size(), count)) return false;
    }
    return true;
  }
};

template <class T, bool kWithCodes>
class AxiswisePooler {
 public:
  AxiswisePooler(const Call& call, const Pointers& tensors, Range rows, std::byte* scratch)
      : depth_(call.geometry.axes[0]),
        height_(call.geometry.axes[1]),
        width_(call.geometry.axes[2]),
        code_pitches_(direct::code_pitches(call)),
        inner_(call.geometry.inner()),
        row_(width_.extent * inner_),
        plane_(height_.extent * row_),
        rows_(rows),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        results_{{static_cast<Stored<T>*>(tensors[1]),
                  static_cast<uint8_t*>(tensors[kWithCodes ? 2 : 1])},
                 call.codes == Codes::match},
        sizes_(call.geometry, rows.size(), passes::kStep),
        held_{reinterpret_cast<float*>(scratch),
              reinterpret_cast<uint8_t*>(scratch + sizes_.size() * sizeof(float))} {
    if (!sizes_.by_planes) return;
    list_edges();
    pad_rows();
  }

  bool pool(int64_t outer, Range planes) const {
    const int64_t first = outer * depth_.extent;
    Target<T, kWithCodes> to = results_ + ((first + planes.begin) * plane_ + rows_.begin * row_);
    if (depth_.kernel == 1) {
      for (int64_t plane = planes.begin; plane < planes.end; ++plane, to = to + plane_) {
        if (!pool_plane(first + plane, to)) return false;
      }
      return true;
    }
    const Ring ring{depth_, held_ + sizes_.held_rows, sizes_.plane_pitch, code_pitches_[kDepth]};
    const auto fill = [&](int64_t plane, Winners<float> slot) {
      return pool_plane(first + plane, Target<float, kWithCodes>{slot, false});
    };
    return ring.slide(planes, fill, to, plane_, rows_.size() * row_);
  }

 private:
  template <class To>
  bool pool_plane(int64_t plane, To to) const {
    if (sizes_.by_planes)
      return pool_all_rows(plane * plane_) && to.merge(padded_rows_, height_.kernel, plane_);
    const auto fill = [&](int64_t row, Winners<float> slot) {
      return pool_row(x_.data + plane * plane_ + row * row_, slot);
    };
    return Ring{height_, held_, sizes_.row_pitch, code_pitches_[kHeight]}.slide(rows_, fill, to,
                                                                                row_, row_);
  }

  // The windows that have every tap are one run, and each other window is a run of its own.
  bool pool_row(Stored<T>* row, Winners<float> to) const {
    for (int64_t window = 0, count = 0; window < width_.extent; window += count) {
      const Range real = width_.real_taps(window);
      count = real.size() == width_.kernel ? width_.extent - (width_.span() - 1) : 1;
      const int64_t column = window - width_.before + real.begin * width_.dilation;
      if (!width_pass<T, false, kWithCodes>(real.size(), TapCounts())(
              row + column * inner_, width_.dilation * inner_, real.begin, edges_,
              to + window * inner_, count * inner_))
        return false;
    }
    return true;
  }

  // A plane whose taps reach out of x is copied.
  bool pool_all_rows(int64_t src) const {
    const int64_t before = width_.before * inner_;
    Stored<T>* first = nullptr;
    if (src >= before && src - before + sizes_.copy <= x_.end - x_.data) {
      first = x_.data + (src - before);
    } else {
      first = reinterpret_cast<Stored<T>*>(held_.values + sizes_.size() - sizes_.copy);
      std::memset(first, 0, sizes_.copy * sizeof(T));
      std::memcpy(first + before, x_.data + src, plane_ * sizeof(T));
    }
    return width_pass<T, true, kWithCodes>(width_.kernel, TapCounts())(
        first, width_.dilation * inner_, 0, edges_, held_ + height_.before * row_, plane_);
  }

  void list_edges() {
    const Winners<float> tables = held_ + (sizes_.held_rows + sizes_.held_planes);
    edges_ = {sizes_.period, sizes_.period + passes::kStep, tables.values, tables.codes};
    for (int64_t at = 0, window = 0; at < edges_.length; at += inner_) {
      const Range real = width_.real_taps(window);
      for (int64_t i = at; i < std::min(at + inner_, edges_.length); ++i) {
        edges_.first_taps[i] = static_cast<uint8_t>(real.begin);
        for (int64_t tap = 0; tap < width_.kernel; ++tap)
          edges_.limits[tap * edges_.length + i] = real.contains(tap) ? kInfinity : -kInfinity;
      }
      if (++window == width_.extent) window = 0;
    }
  }

  // A row above the plane wins only as the first tap of a window that is all -inf, so it holds the
  // code of that window's first real tap.
  void pad_rows() {
    const int64_t above = height_.before * row_, below = (height_.span() - 1) * row_ - above;
    std::fill_n(held_.values, above, -kInfinity);
    std::fill_n(held_.values + above + plane_, below, -kInfinity);
    std::fill_n(held_.codes + above + plane_, below, 0);
    for (int64_t row = 0; row < height_.before; ++row) {
      const int64_t code =
          ceil_div(height_.before - row, height_.dilation) * code_pitches_[kHeight];
      for (int64_t i = 0; i < row_; ++i)
        held_.codes[row * row_ + i] = static_cast<uint8_t>(code + edges_.first_taps[i]);
    }
    padded_rows_.code_pitch = code_pitches_[kHeight];
    for (int64_t tap = 0; tap < height_.kernel; ++tap)
      padded_rows_.runs[tap] = held_ + tap * height_.dilation * row_;
  }

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  Axis depth_, height_, width_;
  Pitches code_pitches_;
  int64_t inner_, row_, plane_;
  Range rows_;
  Memory<Stored<T>> x_;
  Target<T, kWithCodes> results_;
  direct::AxiswiseScratch sizes_;
  Winners<float> held_;
  direct::RowEdges edges_{};
  direct::MergedTaps padded_rows_{};
};

template <class T, bool kWithCodes>
bool pool_axiswise(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const AxiswisePooler<T, kWithCodes> pooler(call, tensors, tile[kHeight], scratch);
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    if (!pooler.pool(outer, tile[kDepth])) return false;
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  if (descriptor.codes == Codes::none)
    return descriptor.dtype == DType::float32 ? pool_axiswise<float, false> : nullptr;
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if constexpr (!std::is_same_v<T, double>) return pool_axiswise<T, true>;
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

// Other kernels keep a row's winners in registers, which pays most in 2-D and without codes.
bool beats_one_pass(const Descriptor& descriptor, const PlanContext& context, bool by_planes) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const bool has_codes = descriptor.codes != Codes::none;
  if (has_codes && depth.kernel > 1) return true;
  const bool shares_enough = geometry.taps() > 9 || context.residence != Residence::memory;
  if (!has_codes && height.kernel > 1 && crowds_cache_sets(descriptor)) return shares_enough;
  if (context.isa == Isa::avx512) return has_codes && !by_planes && shares_enough;
  if (!has_codes) {
    return !by_planes && context.residence == Residence::shared && geometry.taps() >= 25 &&
           (depth.kernel > 1 || geometry.outer() >= 2 * context.threads);
  }
  // Each tile lists the edges of a row, which takes as long as pooling dozens.
  const int64_t rows = fair_share(descriptor, context, geometry.outer() * height.extent);
  if (by_planes && std::max(rows, height.extent) < 32) return false;
  const int64_t plane = height.extent * width.extent * geometry.inner();
  return !by_planes || (plane <= 8 << 10 && (plane >= 64 || geometry.taps() <= 9));
}

}  // namespace

Outcome axiswise(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostScratchBytes = 1 << 20;
  if (descriptor.codes == Codes::indices) return Declined{"the codes are indices"};
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr || descriptor.depth_outermost)
    return Declined{"no kernel has this type and layout"};
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  for (const Axis& axis : geometry.axes) {
    if (!axis.keeps_size()) return Declined{"y has another size than x"};
    if (axis.kernel > kLongestAxiswise) return Declined{"the window is long"};
  }
  const int64_t step = lane_count(context.isa, 1), row = width.extent * geometry.inner();
  if (height.extent * row < step) return Declined{"a plane fills no step"};
  if (row * std::max(height.span(), depth.span()) > kMostScratchBytes / size_of(DType::float32))
    return Declined{"the rows are long"};
  const bool by_planes = AxiswiseScratch(geometry, 1, step).by_planes;
  if (by_planes && width.before != middle_tap(width.kernel) * width.dilation)
    return Declined{"the middle tap is not the window's own pixel"};
  if (!by_planes && !outer_taps_cover(width)) return Declined{"the outer taps would miss a NaN"};
  if (!context.ignores_cost && !beats_one_pass(descriptor, context, by_planes))
    return Declined{"one pass costs less"};

  // A tile pools the rows and planes around it again, so it is cut last on those axes.
  const Extents rows = {geometry.outer(), depth.extent, height.extent, 1, 1};
  const Extents unit = {1, 1, by_planes ? height.extent : 1, 1, 1};
  const int64_t halo = depth.span() - 1, span = height.span();
  const auto times_the_halo = [&](int64_t times) {
    return Extents{1, 1 + times * halo, by_planes ? rows[kHeight] : times * span, 1, 1};
  };
  Extents tile =
      shrink_tile(rows, fair_share(descriptor, context, volume(rows)), times_the_halo(8), unit);
  tile = shrink_tile(tile, ceil_div(volume(rows), context.threads), times_the_halo(2), unit);
  const auto scratch = [&] { return AxiswiseScratch(geometry, tile[kHeight], step).bytes(); };
  while (!by_planes && tile[kHeight] > 2 * height.span() && scratch() > kMostScratchBytes)
    tile[kHeight] = ceil_div(tile[kHeight], 2);
  if (scratch() > kMostScratchBytes) return Declined{"the planes are large"};
  return plan_tiles(descriptor, context, kernel, {rows, tile, scratch(), 3});
}

}  // namespace poolfold::cpu::direct
#endif
