// Max pooling over adaptive windows. The lanes hold channels: as they lie in channels-last, and
// otherwise after a stretch of one row from each of several planes has been transposed.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/adaptive.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/transpose-inl.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// One row of a tile's windows, in one vector of channels. Scratch keeps their winners while the
// rows of the image go by in order.
template <class T>
class RowOfWindows {
 public:
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Lane = hn::TFromD<D>;
  using Code = hn::TFromD<DI>;
  static constexpr int64_t kN = kLanes<D>;

  RowOfWindows(const Call& call, const Pointers& tensors, Range windows, std::byte* scratch)
      : call_(call),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        y_(static_cast<Stored<T>*>(tensors[1])),
        indices_(call.codes == Codes::none ? nullptr : static_cast<int64_t*>(tensors[2])),
        count_(windows.size()),
        values_(reinterpret_cast<Lane*>(scratch)),
        codes_(reinterpret_cast<Code*>(values_ + count_ * kN)),
        columns_(reinterpret_cast<Range*>(codes_ + count_ * kN)) {
    for (int64_t i = 0; i < count_; ++i)
      columns_[i] = call.geometry.axes[2].elements_of(windows.begin + i);
  }

  // `first` is the first window of the first of `channels`.
  void pool(const Index& first, int64_t channels) {
    const auto& [depth, height, width] = call_.geometry.axes;
    const Range planes = depth.elements_of(first[kDepth]),
                rows = height.elements_of(first[kHeight]);
    const auto index_of = [&, &height = height, &width = width](int64_t d, int64_t h) {
      return (d * height.extent + h) * width.extent;
    };
    for (int64_t i = 0; i < count_; ++i) {
      keep(i, candidate<true>(D(), identity<Max>(D()),
                              index_of(planes.begin, rows.begin) + columns_[i].begin));
    }
    for (int64_t d = planes.begin; d < planes.end; ++d) {
      for (int64_t h = rows.begin; h < rows.end; ++h) {
        const auto row = x_ + offset_of({first[kOuter], d, h, 0, first[kInner]}, call_.x_pitches);
        call_.geometry.inner() == 1 ? take_planes(row, index_of(d, h), channels)
                                    : take_pixels(row, index_of(d, h), channels);
      }
    }
    write(offset_of(first, call_.y_pitches), channels);
  }

 private:
  // The hardware follows few of the lanes' planes. Short ones prefetch the next vector of planes,
  // and long ones go further along. It is 0 if nothing is prefetched.
  int64_t distance_ahead(int64_t pitch) const {
    if (!call_.prefetches_beyond_core()) return 0;
    return pitch * sizeof(T) <= 2048 ? kN * pitch : 256 / sizeof(T);
  }

  HWY_INLINE void keep(int64_t window, Winner<D, true> best) {
    hn::Store(best.value, D(), values_ + window * kN);
    hn::Store(best.code, DI(), codes_ + window * kN);
  }

  template <class Read>
  HWY_INLINE void take(int64_t window, Range columns, int64_t index, Read read) {
    Winner<D, true> best{hn::Load(D(), values_ + window * kN),
                         hn::Load(DI(), codes_ + window * kN)};
    for (int64_t x = columns.begin; x < columns.end; ++x)
      best = first_max_or_last_nan(best, candidate<true>(D(), read(x), index + x));
    keep(window, best);
  }

  void take_pixels(Memory<Stored<T>> row, int64_t index, int64_t channels) {
    const int64_t pitch = call_.x_pitches[kWidth];
    with_lanes(D(), channels, [&](auto lanes) POOLFOLD_INLINE {
      for (int64_t i = 0; i < count_; ++i) {
        take(i, columns_[i], index, [&](int64_t x) POOLFOLD_INLINE {
          return Number<T>::read(D(), row, x * pitch, lanes);
        });
      }
    });
  }

  void take_planes(Memory<Stored<T>> row, int64_t index, int64_t planes) {
    const int64_t pitch = call_.x_pitches[kOuter], end = columns_[count_ - 1].end;
    const int64_t ahead = distance_ahead(pitch);
    for (int64_t first = columns_[0].begin, unfinished = 0; first < end; first += kN) {
      if (ahead > 0)
        POOLFOLD_EACH_BELOW(i, kN) prefetch(row.data + ahead, i * pitch + first);
      hn::Vec<D> square[kN];
      with_lanes(D(), end - first, [&](auto lanes) POOLFOLD_INLINE {
        POOLFOLD_EACH_BELOW(i, kN)
          square[i] = Number<T>::read(D(), row, std::min(i, planes - 1) * pitch + first, lanes);
      });
      transpose(D(), square);
      while (columns_[unfinished].end <= first) ++unfinished;
      for (int64_t i = unfinished; i < count_ && columns_[i].begin < first + kN; ++i) {
        take(i, {std::max(columns_[i].begin, first), std::min(columns_[i].end, first + kN)}, index,
             [&](int64_t x) POOLFOLD_INLINE { return square[x - first]; });
      }
    }
  }

  void write(int64_t at, int64_t channels) {
    const bool transposed = call_.geometry.inner() == 1;
    const int64_t pitch = call_.y_pitches[transposed ? kOuter : kWidth];
    const int64_t ahead = distance_ahead(pitch);
    const auto write_vector = [&](int64_t to, hn::Vec<D> value, hn::Vec<D> code,
                                  int64_t count) POOLFOLD_INLINE {
      with_lanes(D(), count, [&](auto lanes) POOLFOLD_INLINE {
        Number<T>::write(value, D(), y_ + to, lanes);
        if (ahead > 0) prefetch(y_ + ahead, to);
        if (ahead > 0 && indices_) prefetch_next(indices_ + ahead + to, kN);
        if (indices_) write_codes(DI(), hn::BitCast(DI(), code), indices_, 8, to, lanes);
      });
    };
    for (int64_t first = 0; first < count_; first += kN) {
      hn::Vec<D> values[kN], codes[kN];
      POOLFOLD_EACH_BELOW(i, kN) {
        const int64_t window = std::min(first + i, count_ - 1);
        values[i] = hn::Load(D(), values_ + window * kN);
        codes[i] = hn::BitCast(D(), hn::Load(DI(), codes_ + window * kN));
      }
      if (transposed) transpose(D(), values);
      if (transposed && indices_) transpose(D(), codes);
      for (int64_t i = 0; i < std::min(kN, transposed ? channels : count_ - first); ++i) {
        write_vector(at + (transposed ? i * pitch + first : (first + i) * pitch), values[i],
                     codes[i], transposed ? count_ - first : channels);
      }
    }
  }

  const Call& call_;
  Memory<Stored<T>> x_;
  Stored<T>* y_;
  int64_t* indices_;
  int64_t count_;
  Lane* values_;
  Code* codes_;
  Range* columns_;
};

template <class T>
bool pool_adaptively(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* scratch) {
  constexpr int64_t kN = RowOfWindows<T>::kN;
  RowOfWindows<T> row(call, tensors, tile[kWidth], scratch);
  const size_t along_lanes = call.geometry.inner() == 1 ? kOuter : kInner;
  const Range channels = tile[along_lanes];
  Box rows = tile;
  rows[kWidth].end = rows[kWidth].begin + 1;
  rows[along_lanes] = {0, ceil_div(channels.size(), kN)};
  for_each_index(rows, [&](Index first) HWY_ATTR {
    first[along_lanes] = channels.begin + first[along_lanes] * kN;
    row.pool(first, std::min(kN, channels.end - first[along_lanes]));
  });
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit(descriptor.dtype, [](auto type) -> direct::Kernel {
    return pool_adaptively<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome adaptive(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostColumns = 128, kBytesPerColumn = 2 * kCacheLine + sizeof(Range);
  const Geometry& geometry = descriptor.geometry;
  if (geometry.is_evenly_spaced()) return Declined{"the windows are evenly spaced"};
  if (const auto declined = check_adaptive_pooling(descriptor, context)) return *declined;

  const Extents windows = pooled_extents(geometry);
  Extents unit = {1, 1, 1, 1, 1};
  unit[geometry.inner() == 1 ? kOuter : kInner] = lanes_of(descriptor, context);
  Extents tile = windows;
  tile[kWidth] = even_part(windows[kWidth], kMostColumns);
  tile = shrink_tile(tile, fair_share(descriptor, context, volume(windows)), unit, unit);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {windows, tile, tile[kWidth] * kBytesPerColumn, 3});
}

}  // namespace poolfold::cpu::direct
#endif
