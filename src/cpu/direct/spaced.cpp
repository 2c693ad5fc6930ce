// Max pooling of small windows that lie far apart, at a cost for each tap and none for the pixels
// between them. A list gives the start of each window in a batch, however short its rows are. One
// tap of each is copied to a dense run, from which vectors take the winners.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/spaced.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T>
class SpacedPooler {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using Code = hn::TFromD<DI>;
  static constexpr int64_t kN = kLanes<D>;
  static constexpr int64_t kBatch = 192;  // windows, whose lines stay cached from tap to tap

 public:
  static bool pool(const Call& call, const Pointers& tensors, const Box& tile,
                   std::byte* /*scratch*/) {
    const Extents extents = extents_of(tile), size = direct::contiguous_tile(extents, kBatch);
    SpacedPooler pooler(call, tensors, size);
    const Extents counts = tile_counts(extents, size);
    for (int64_t i = 0; i < volume(counts); ++i) {
      Box batch = tile_at(index_at(i, counts), extents, size);
      for (size_t dim = 0; dim < kDims; ++dim)
        batch[dim] = {batch[dim].begin + tile[dim].begin, batch[dim].end + tile[dim].begin};
      if (!pooler.pool_batch(batch)) return false;
    }
    return true;
  }

 private:
  // The lists count from a batch's first window, so they serve every batch, and a shorter one too.
  SpacedPooler(const Call& call, const Pointers& tensors, const Extents& size)
      : call_(call),
        tensors_(tensors),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        code_pitches_(direct::code_pitches(call)) {
    int64_t count = 0;
    for_each_index(tile_at({}, size, size), [&](Index start) {
      for (size_t i = 0; i < 3; ++i) {
        start[kDepth + i] *= call.geometry.axes[i].stride;
        starts_[i][count] = static_cast<Code>(start[kDepth + i]);
      }
      indices_[count] = static_cast<Code>(offset_of(start, code_pitches_));
      offsets_[count] = offset_of(start, call.x_pitches);
      farthest_ = std::max(farthest_, offsets_[count++]);
    });
  }

  bool pool_batch(const Box& batch) {
    const Axes& axes = call_.geometry.axes;
    const int64_t count = volume(extents_of(batch));
    const Index window = corner_of(batch);
    bool is_padded = false;
    for (size_t i = 0; i < 3; ++i) {
      const Range some = batch[kDepth + i];
      is_padded |= axes[i].start(some.begin) < 0 ||
                   axes[i].start(some.end - 1) + axes[i].span() > axes[i].extent;
    }
    for (int64_t i = 0; i < count; i += kN) {
      hn::Store(identity<Max>(D()), D(), values_ + i);
      hn::Store(hn::Set(DI(), is_padded ? -1 : 0), DI(), codes_ + i);
    }
    const bool has_indices = call_.codes == Codes::indices;
    const int64_t origin = offset_of(pixel_at(axes, window, {}), code_pitches_);
    for_each_index(direct::spatial_box(tap_extents(call_.geometry)),
                   [&](const Index& tap) HWY_ATTR {
                     const Index pixel = pixel_at(axes, window, tap);
                     copy_tap(offset_of(pixel, call_.x_pitches), count);
                     const int64_t code = has_indices ? offset_of(pixel, code_pitches_) - origin
                                                      : offset_of(tap, code_pitches_);
                     is_padded ? take_winners<true>(pixel, code, count)
                               : take_winners<false>(pixel, code, count);
                   });
    return write_winners(offset_of(window, call_.y_pitches), origin, count);
  }

  // A tap in the padding gets any element of x.
  HWY_NOINLINE void copy_tap(int64_t first, int64_t count) {
    const Stored<T>* const x = x_.data;
    const int64_t last = x_.end - x - 1;
    if (first < 0 || first + farthest_ > last) {
      for (int64_t i = 0; i < count; ++i)
        run_[i] = x[std::clamp<int64_t>(first + offsets_[i], 0, last)];
      return;
    }
    const Stored<T>* const from = x + first;
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) run_[i] = from[offsets_[i]];
  }

  // `pixel` is the tap of the batch's first window.
  template <bool kIsPadded>
  HWY_NOINLINE void take_winners(const Index& pixel, int64_t code, int64_t count) {
    const auto set = [](int64_t position) POOLFOLD_INLINE {
      return hn::Set(DI(), static_cast<Code>(std::clamp<int64_t>(position, -1, kInt32Max)));
    };
    hn::Vec<DI> before[3], end[3];  // the starts between which the tap is real
    POOLFOLD_EACH_BELOW(axis, 3) {
      before[axis] = set(-pixel[kDepth + axis] - 1);
      end[axis] = set(call_.geometry.axes[axis].extent - pixel[kDepth + axis]);
    }
    const auto run = memory_of<T>(run_, kBatch);
    for (int64_t i = 0; i < count; i += kN) {
      const Winner<D, true> earlier{hn::Load(D(), values_ + i), hn::Load(DI(), codes_ + i)};
      const auto later = candidate<true>(D(), Number<T>::read(D(), run, i, Whole{}), code);
      auto best = first_max_or_last_nan(earlier, later);
      if constexpr (kIsPadded) {
        auto is_real = hn::FirstN(DI(), kN);
        POOLFOLD_EACH_BELOW(axis, 3) {
          const auto start = hn::Load(DI(), starts_[axis] + i);
          is_real = hn::And(is_real, hn::And(before[axis] < start, start < end[axis]));
        }
        // The first real tap wins even if it is the least value.
        best.code = hn::IfThenElse(earlier.code < hn::Zero(DI()), later.code, best.code);
        best.code = hn::IfThenElse(is_real, best.code, earlier.code);
        best.value = hn::IfThenElse(hn::RebindMask(D(), is_real), best.value, earlier.value);
      }
      hn::Store(best.value, D(), values_ + i);
      hn::Store(best.code, DI(), codes_ + i);
    }
  }

  // Returns false if a given y is not the maximum.
  HWY_NOINLINE bool write_winners(int64_t dst, int64_t origin, int64_t count) const {
    const auto y = memory_of<T>(tensors_[1], dst + count);
    const Codes coding = call_.codes;
    const int64_t code_bytes = call_.code_bytes();
    Poison<D> poison{hn::Zero(D())};
    for (int64_t i = 0; i < count; i += kN) {
      Winner<D, true> best{hn::Load(D(), values_ + i), hn::Load(DI(), codes_ + i)};
      if (coding == Codes::indices)
        best.code += hn::Load(DI(), indices_ + i) + hn::Set(DI(), static_cast<Code>(origin));
      with_lanes(D(), count - i, [&](auto lanes) POOLFOLD_INLINE {
        if (coding == Codes::none)
          return Number<T>::write(best.value, D(), y.data + dst + i, lanes);
        write_winner<T>(best, y, tensors_[2], coding, code_bytes, dst + i, lanes, poison);
      });
    }
    return !poison.is_nan();
  }

  const Call& call_;
  const Pointers& tensors_;
  Memory<Stored<T>> x_;
  Pitches code_pitches_;
  // Where each window starts: in x, on each axis, and as an index.
  int64_t offsets_[kBatch], farthest_ = 0;
  HWY_ALIGN Code starts_[3][kBatch] = {};
  HWY_ALIGN Code indices_[kBatch] = {};
  HWY_ALIGN Stored<T> run_[kBatch] = {};
  HWY_ALIGN typename Number<T>::Lane values_[kBatch];
  HWY_ALIGN Code codes_[kBatch];
};

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  return visit(descriptor.dtype, [](auto type) -> direct::Kernel {
    return SpacedPooler<typename decltype(type)::type>::pool;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// What a window costs the later kernels, counted in this kernel's taps. They pay for each row of
// windows, and for each window by its stride.
int64_t cost_in_whole_vectors(const Axis& width, bool has_indices) {
  const bool is_shuffled = width.stride <= kMaxLaneStride, is_halved = width.stride == 2;
  const int64_t per_stride = is_halved ? 0 : is_shuffled ? 3 : 9;
  const int64_t per_window = has_indices ? 2 * per_stride + 1 : per_stride;
  if (has_shuffled_joined_rows(width)) return per_window;
  const int64_t per_row = is_halved && !has_indices ? 6 : 16;
  return per_window + per_row / width.windows;
}

bool beats_whole_vectors(const Descriptor& descriptor) {
  constexpr int64_t kFewestWindows = 2048;  // that pay for the lists
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  if (width.stride == 1 || volume(pooled_extents(geometry)) < kFewestWindows) return false;
  const bool has_indices = descriptor.codes == Codes::indices;
  if (geometry.inner() > 1)
    return has_indices && geometry.inner() <= 4 && geometry.taps() <= 4 &&
           width.stride > width.kernel;
  if (descriptor.codes == Codes::none)
    return width.stride > kMaxLaneStride && visits_per_element(geometry) < 0.2 &&
           geometry.taps() <= 1 + 12 / width.windows;
  // `taps` searches a window that is one run in a few loads.
  if (width.windows <= 2 && width.kernel >= 7 && geometry.taps() == width.kernel) return false;
  return geometry.taps() <= cost_in_whole_vectors(width, has_indices);
}

}  // namespace

Outcome spaced(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_pooling(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (descriptor.depth_outermost) return Declined{"the results of a batch are not adjacent"};
  if (descriptor.codes == Codes::match && context.expects_nan) return kExpectsNan;
  if (geometry.taps() > 255) return Declined{"a window has over 255 taps"};
  if (!context.ignores_cost && !beats_whole_vectors(with_whole_rows_merged(descriptor)))
    return Declined{"the windows are close, large or few"};
  const Extents windows = pooled_extents(geometry);
  return plan_tiles(
      descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
      {windows, contiguous_tile(windows, fair_share(descriptor, context, volume(windows))), 0, 2});
}

}  // namespace poolfold::cpu::direct
#endif
