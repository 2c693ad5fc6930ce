// Averages of long channels-first windows, such as global ones. Each window's columns are summed
// into a line of scratch. Transposed, the lines are the terms of a vector of windows.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/long_windows.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using average::kLineTerms;
using average::kTwoLevels;

// The lines of a vector of windows. Until it is shortened, a line runs on into those that are still
// to be filled.
template <class T>
class Lines {
 public:
  using D = typename Number<T>::D;
  using V = hn::Vec<D>;
  using Lane = Wide<T>;
  static constexpr int64_t kN = kLanes<D>;
  static_assert(kN <= average::kMostLanes);

  // The rows of a window are `pitch` apart in `x`, and the lines start `apart`.
  Lines(Memory<Stored<T>> x, int64_t pitch, int64_t rows, int64_t columns, Lane* lines,
        int64_t apart = kLineTerms)
      : x_(x), pitch_(pitch), rows_(rows), columns_(columns), apart_(apart), lines_(lines) {
    POOLFOLD_EACH_BELOW(i, kRadix) last_step_[i] = Clip<D>(i * kN, columns_ % kStep);
  }

  // Of the windows that start at these elements. The other lanes hold anything.
  HWY_INLINE V sums(const int64_t* starts, int64_t count) const {
    if (rows_ == 1 && columns_ > kLineTerms) {
      sum_eights_of_rows(starts, count);
    } else {
      fill(starts, count);
    }
    return sum_lines(shortened(columns_));
  }

  // With the sums of the columns, shortened if they don't fit.
  HWY_INLINE void fill(const int64_t* starts, int64_t count) const {
    static constexpr void (Lines::*kByLastVectors[])(const int64_t*, int64_t)
        const = {&Lines::sum_columns<1>, &Lines::sum_columns<2>, &Lines::sum_columns<3>,
                 &Lines::sum_columns<4>, &Lines::sum_columns<5>, &Lines::sum_columns<6>,
                 &Lines::sum_columns<7>, &Lines::sum_columns<8>};
    (this->*kByLastVectors[(columns_ - 1 - columns_in_blocks()) / kN])(starts, count);
  }

 private:
  static constexpr int64_t kBlock = 4, kStep = kRadix * kN;

  // The rest of a row is one block of up to twice the size.
  int64_t columns_in_blocks() const {
    return std::max<int64_t>(columns_ - 1 - kBlock * kN, 0) & -(kBlock * kN);
  }

  static int64_t shortened(int64_t terms) {
    return terms <= kLineTerms ? terms : shortened(ceil_div(terms, kRadix));
  }

  // Sums the eights of a line until it has `shortened` terms.
  static HWY_NOINLINE void shorten(Lane* line, int64_t terms) {
    const D d;
    for (; terms > kLineTerms; terms = ceil_div(terms, kRadix)) {
      for (int64_t at = 0; at < terms; at += kStep) {
        V v[kRadix];
        POOLFOLD_EACH_BELOW(i, kRadix)
          v[i] = at + i * kN < terms ? hn::Load(d, line + at + i * kN) : hn::Zero(d);
        hn::Store(sums_of_eights(d, v), d, line + at / kRadix);
      }
    }
  }

  HWY_NOINLINE void sum_eights_of_rows(const int64_t* starts, int64_t count) const {
    const D d;
    const int64_t whole = columns_ & -kStep, terms = ceil_div(columns_, kRadix);
    for (int64_t lane = 0; lane < count; ++lane) {
      Lane* sums = lines_ + lane * kLineTerms;
      auto row = x_ + starts[lane];
      V v[kRadix];
      for (int64_t at = 0; at < whole; at += kStep, sums += kN, row = row + kStep) {
        POOLFOLD_EACH_BELOW(i, kRadix) v[i] = in_register(Number<T>::read(d, row, i * kN, Whole{}));
        POOLFOLD_EACH_BELOW(i, kRadix) prefetch_along(row.data, i * kN);
        hn::Store(sums_of_eights(d, v), d, sums);
      }
      if (whole < columns_) {
        POOLFOLD_EACH_BELOW(i, kRadix)
          v[i] = read_clipped_as_zeros<T>(d, row, i * kN, last_step_[i]);
        for (int64_t at = 0; at < columns_ - whole; at += kN) prefetch_along(row.data, at);
        hn::Store(sums_of_eights(d, v), d, sums);
      }
      if (terms > kLineTerms) shorten(lines_ + lane * kLineTerms, terms);
    }
  }

  // A row's last vector moves back to be whole, unless it is the only one.
  template <int64_t kLastVectors>
  HWY_NOINLINE void sum_columns(const int64_t* starts, int64_t count) const {
    const D d;
    // No store can change these copies, so they stay in registers.
    const int64_t rows = rows_, columns = columns_, pitch = pitch_, apart = apart_;
    const int64_t whole = kLastVectors > kBlock ? columns_in_blocks() : 0;
    const auto x = x_;
    Lane* line = lines_;
    for (const int64_t* start = starts; start != starts + count; ++start, line += apart) {
      const auto first = x + *start;
      if constexpr (kLastVectors == 1) {
        with_lanes(d, columns, [&](auto lanes) POOLFOLD_INLINE {
          sum_rows<1>(first, rows, pitch, 0, lanes, line);
        });
      } else {
        for (int64_t at = 0; at < whole; at += kBlock * kN)
          sum_rows<kBlock>(first + at, rows, pitch, (kBlock - 1) * kN, Whole{}, line + at);
        sum_rows<kLastVectors>(first + whole, rows, pitch, columns - whole - kN, Whole{},
                               line + whole);
        if (columns <= apart) continue;
        hn::StoreU(hn::Zero(d), d, line + columns);
        shorten(line, columns);
      }
    }
  }

  // In three levels, so for up to 512 rows. The last vector starts at the column `last`.
  template <int64_t kVectors, class Lanes>
  static HWY_INLINE void sum_rows(Memory<Stored<T>> row, int64_t rows, int64_t pitch, int64_t last,
                                  Lanes lanes, Lane* sums) {
    const D d;
    V eight[kVectors], sixty_four[kVectors];
    int64_t columns[kVectors];
    POOLFOLD_EACH_BELOW(v, kVectors) columns[v] = v * kN;
    columns[kVectors - 1] = last;
    const auto take_row = [&](V(&into)[kVectors], bool is_first) POOLFOLD_INLINE {
      POOLFOLD_EACH_BELOW(v, kVectors) {
        const V term = Number<T>::read(d, row, columns[v], lanes);
        prefetch_along(row.data, v * kN);
        into[v] = is_first ? term : into[v] + term;
      }
      row = row + pitch;
    };
    const auto take_eight = [&](V(&into)[kVectors], int64_t left) POOLFOLD_INLINE {
      take_row(into, true);
      for (left = std::min(left, kRadix); left > 1; --left) take_row(into, false);
    };
    const auto take_sixty_four = [&](int64_t left) POOLFOLD_INLINE {
      take_eight(sixty_four, left);
      for (left = std::min(left, kTwoLevels) - kRadix; left > 0; left -= kRadix) {
        take_eight(eight, left);
        POOLFOLD_EACH_BELOW(v, kVectors) sixty_four[v] += eight[v];
      }
    };
    for (int64_t left = rows;;) {
      take_sixty_four(left);
      if (HWY_UNLIKELY(left < rows))
        POOLFOLD_EACH_BELOW(v, kVectors) sixty_four[v] += hn::LoadU(d, sums + columns[v]);
      POOLFOLD_EACH_BELOW(v, kVectors) hn::StoreU(sixty_four[v], d, sums + columns[v]);
      if (HWY_LIKELY((left -= kTwoLevels) <= 0)) break;
    }
  }

  HWY_INLINE V sum_lines(int64_t terms) const {
    const D d;
    LaneSums<D> all;
    for (int64_t first = 0; first < terms; first += kN) {
      V square[kN];
      POOLFOLD_EACH_BELOW(i, kN) square[i] = hn::Load(d, lines_ + i * kLineTerms + first);
      all.add(square, first, terms);
    }
    return all.sum();
  }

  Memory<Stored<T>> x_;
  int64_t pitch_, rows_, columns_, apart_;
  Lane* lines_;
  Clip<D> last_step_[kRadix];
};

// A tile is one stretch of the result.
template <class T>
bool average_windows(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* scratch) {
  const typename Lines<T>::D d;
  const Axes& axes = call.geometry.axes;
  const Lines<T> lines(memory_of<T>(tensors[0], volume(image_extents(call.geometry))),
                       axes[2].extent, axes[1].kernel, axes[2].kernel,
                       reinterpret_cast<Wide<T>*>(scratch));
  const auto divisor = hn::Set(d, divisor_of<Wide<T>>(call.divisor, axes, {}));
  auto* y = static_cast<Stored<T>*>(tensors[1]) + offset_of(corner_of(tile), call.y_pitches);
  int64_t starts[Lines<T>::kN];
  const auto write = [&](int64_t count) HWY_ATTR {
    const auto averages = lines.sums(starts, count) / divisor;
    with_lanes(d, count,
               [&](auto lanes) POOLFOLD_INLINE { Number<T>::write_sum(averages, d, y, lanes); });
    y += count;
  };
  const int64_t plane = call.x_pitches[kOuter];
  const int64_t down = axes[1].stride * axes[2].extent, across = axes[2].stride;
  const Range planes = tile[kOuter], rows = tile[kHeight], columns = tile[kWidth];
  int64_t count = 0;
  for (int64_t outer = planes.begin; outer < planes.end; ++outer) {
    for (int64_t h = rows.begin; h < rows.end; ++h) {
      for (int64_t w = columns.begin; w < columns.end; ++w) {
        starts[count] = outer * plane + h * down + w * across;
        if (++count == Lines<T>::kN) write(std::exchange(count, 0));
      }
    }
  }
  if (count > 0) write(count);
  return true;
}

// Whole volumes. Their slices are first summed as if each were one row.
template <class T, bool kIsLarge>
bool average_volumes(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* scratch) {
  using Planes = SmallPlanes<Wide<T>, false, kIsLarge>;
  constexpr int64_t kN = Planes::kN;
  const typename Planes::D d;
  const Axes& axes = call.geometry.axes;
  const int64_t area = axes[1].extent * axes[2].extent, pixels = call.geometry.pixels();
  const int64_t apart = round_up(area, Lines<T>::kN);
  const auto x = memory_of<T>(tensors[0], call.geometry.outer() * pixels);
  const auto sums = memory_of<Wide<T>>(scratch, (apart + 1) * kN);
  const Lines<T> slices(x, area, axes[0].extent, area, sums.data, apart);
  const Planes planes{1, axes[1].extent, axes[2].extent, apart};
  const auto divisor = hn::Set(d, divisor_of<Wide<T>>(call.divisor, axes, {}));
  int64_t starts[kN];
  POOLFOLD_EACH_BELOW(i, kN) starts[i] = (tile[kOuter].begin + i) * pixels;
  for (int64_t first = tile[kOuter].begin; first < tile[kOuter].end; first += kN) {
    const int64_t count = std::min(kN, tile[kOuter].end - first);
    slices.fill(starts, count);
    POOLFOLD_EACH_BELOW(i, kN) starts[i] += kN * pixels;
    const auto averages = planes.sums(sums, count, x.data + starts[0] + kAlong<T>) / divisor;
    with_lanes(d, count, [&](auto lanes) POOLFOLD_INLINE {
      Number<T>::write_sum(averages, d, static_cast<Stored<T>*>(tensors[1]) + first, lanes);
    });
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    const auto& [depth, height, width] = descriptor.geometry.axes;
    if (depth.is_identity()) return average_windows<T>;
    const bool is_large = std::max(height.extent, width.extent) > kRadix;
    return is_large ? average_volumes<T, true> : average_volumes<T, false>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

// The passes share the columns' sums between windows, but need many rows to fill their lanes.
bool is_cheapest(const Descriptor& descriptor, int64_t lanes) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  // A block of columns goes down the rows, and would take a few lines from each of many pages.
  if (height.kernel > kRadix && width.extent * size_of(descriptor.dtype) >= 4 << 10) return false;
  if (geometry.is_global()) return geometry.pixels() >= 48;
  if (height.kernel > 1)
    return width.kernel >= kRadix && direct::visits_per_element(geometry) <= 1.5;
  const bool has_few_rows = geometry.outer() * height.windows < lanes;
  return direct::visits_per_element(geometry) <= 2.5 &&
         width.kernel > (has_few_rows ? kRadix : kLineTerms);
}

}  // namespace

Outcome long_windows(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kWidest = 32 << 10, kLargestSlice = 1024;
  if (const auto declined = direct::check_vectors(given, context)) return *declined;
  Descriptor descriptor = given;
  const Geometry& geometry = descriptor.geometry = without_identities(given.geometry);
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() > 1) return Declined{"the channels are innermost"};
  const int64_t area = depth.is_identity() ? 0 : height.extent * width.extent;
  const bool has_small_slices =
      area <= kLargestSlice && height.extent <= kTwoLevels && width.extent <= kThreeLevels;
  if (area > 0 && !(geometry.is_global() && has_small_slices))
    return Declined{"a deep window is not a whole volume of small slices"};
  for (const Axis& axis : {height, width}) {
    if (direct::has_gaps_or_padding(axis)) return Declined{"a window has gaps or padding"};
  }
  if (std::max(depth.kernel, height.kernel) > kThreeLevels || width.kernel > kWidest)
    return Declined{"a window has over 512 slices or rows, or 32,768 columns"};
  if (!context.ignores_cost && !is_cheapest(descriptor, direct::lanes_of(descriptor, context)))
    return Declined{"passes over whole rows cost less"};
  const Extents windows = pooled_extents(geometry);
  const Extents tile =
      direct::contiguous_tile(windows, direct::fair_share(descriptor, context, volume(windows)));
  // The last line holds all of a window's columns at first.
  const int64_t terms = round_up(kMostLanes * (kLineTerms + 1) + width.kernel, kLineTerms) +
                        kMostLanes * (round_up(area, kMostLanes) + 1);
  return direct::plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                            {windows, tile, terms * int64_t{sizeof(double)}});
}

}  // namespace poolfold::cpu::average
#endif
