// Max pooling of small volumes in which a pixel's window is itself and a neighbour on either side
// of each axis, as in a 3-D Inception block.
//
// A block is one flat run, and each axis is one pass over it. A table caps a neighbour at -inf
// where it lies across an edge.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/neighbours.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/winner-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

template <class T>
class NeighbourPooler {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kN = kLanes<D>, kLine = kCacheLine / sizeof(T);

 public:
  HWY_INLINE NeighbourPooler(const Call& call, const Pointers& tensors, std::byte* scratch)
      : call_(call),
        block_(call),
        x_(memory_of<T>(tensors[0], volume(image_extents(call.geometry)))),
        y_(static_cast<T*>(tensors[1])),
        caps_(reinterpret_cast<T*>(scratch)),
        buffers_{caps_ + 6 * block_.pitch + block_.margin,
                 caps_ + 7 * block_.pitch + 2 * block_.margin} {
    for (size_t dim = block_.is_plane ? kHeight : kDepth; dim <= kWidth; ++dim) {
      const int64_t period = call.x_pitches[dim - 1], edge = std::min(distance(dim), period);
      T *const before = caps_of(dim), *const after = before + block_.pitch;
      std::fill_n(before, 2 * block_.pitch, -Max::kIdentity<T>);
      for (int64_t at = 0; at < block_.size; at += period) {
        std::fill_n(before + at, edge, Max::kIdentity<T>);
        std::fill_n(after + at + period - edge, edge, Max::kIdentity<T>);
      }
    }
    // On NEON, no cap would hide a signalling NaN.
    std::fill(buffers_[0] - block_.margin, buffers_[1] + block_.pitch + block_.margin, T{0});
  }

  // False on a NaN.
  bool pool(Range blocks) const {
    const int64_t end = std::min(blocks.end * block_.size, x_.end - x_.data);
    for (int64_t first = blocks.begin * block_.size; first < end; first += block_.size) {
      const int64_t count = std::min(block_.size, end - first);
      if (!(block_.is_plane ? pool_planes(first) : pool_depth(first, count))) return false;
      pool_height_and_width(y_ + first, count);
    }
    return true;
  }

 private:
  // One axis of a block.
  struct Taps {
    const T *own, *before, *after, *caps_before, *caps_after;

    HWY_INLINE V max_at(int64_t i) const {
      const D d;
      const V earlier = hn::Min(hn::LoadU(d, before + i), hn::Load(d, caps_before + i));
      const V later = hn::Min(hn::LoadU(d, after + i), hn::Load(d, caps_after + i));
      return hn::Max(hn::Max(hn::LoadU(d, own + i), earlier), later);
    }
  };

  int64_t distance(size_t dim) const {
    return call_.geometry.axes[dim - 1].dilation * call_.x_pitches[dim];
  }
  T* caps_of(size_t dim) const { return caps_ + 2 * (dim - kDepth) * block_.pitch; }

  HWY_INLINE Taps taps_of(size_t dim, const T* values) const {
    Taps taps{values, values - distance(dim), values + distance(dim), caps_of(dim),
              caps_of(dim) + block_.pitch};
    asm("" : "+r"(taps.before), "+r"(taps.after), "+r"(taps.caps_after));  // One index serves all.
    return taps;
  }

  // Calls `f(at)` for each vector of the whole cache lines, and prefetches as many from `later` on.
  template <class F>
  static HWY_INLINE int64_t for_each_in_lines(int64_t count, const T* later, F f) {
    int64_t at = 0;
    for (; at + kLine <= count; at += kLine) {
      prefetch_near(later, at);
      POOLFOLD_EACH_BELOW(v, kLine / kN) f(at + v * kN);
    }
    return at;
  }

  // The depth of a block that is one plane, which stands in for a neighbour that it lacks.
  HWY_NOINLINE bool pool_planes(int64_t first) const {
    const D d;
    const Axis& depth = call_.geometry.axes[0];
    const int64_t count = block_.size, plane = first / count % depth.extent;
    const T* const own = x_.data + first;
    const T* const before = plane >= depth.dilation ? own - distance(kDepth) : own;
    const T* const after = plane + depth.dilation < depth.extent ? own + distance(kDepth) : own;
    T* const to = buffers_[0];
    Poison<D> poison{hn::Zero(d)};
    const auto take = [&](int64_t at) POOLFOLD_INLINE {
      const V centre = in_register(hn::LoadU(d, own + at));
      poison.add(centre);
      hn::StoreU(hn::Max(hn::Max(centre, hn::LoadU(d, before + at)), hn::LoadU(d, after + at)), d,
                 to + at);
    };
    const T* const later = own + distance(kDepth) + std::max<int64_t>(count, 2048 / sizeof(T));
    for (int64_t at = for_each_in_lines(count, later, take); at < count; at += kN)
      take(std::min(at, count - kN));
    return !poison.is_nan();
  }

  // The depth of a block of whole volumes.
  HWY_NOINLINE bool pool_depth(int64_t first, int64_t count) const {
    const D d;
    const T* values = x_.data + first;
    if (HWY_UNLIKELY(first < block_.margin || x_.end - values < block_.pitch + block_.margin))
      values = std::copy_n(values, count, buffers_[1]) - count;
    const Taps taps = taps_of(kDepth, values);
    T* const to = buffers_[0];
    Poison<D> poison{hn::Zero(d)};
    for_each_in_lines(round_up(count, kLine), x_.data + first + count + block_.margin,
                      [&](int64_t at) POOLFOLD_INLINE {
                        poison.add(hn::LoadU(d, taps.own + at));
                        hn::Store(taps.max_at(at), d, to + at);
                      });
    return !poison.is_nan();
  }

  HWY_NOINLINE void pool_height_and_width(T* y, int64_t count) const {
    const D d;
    const bool streams = call_.streams && block_.size % kLine == 0;
    T* const to = buffers_[1];
    const Taps rows = taps_of(kHeight, buffers_[0]);
    for_each_in_lines(round_up(count, kLine), streams ? to : y + count,
                      [&](int64_t at) POOLFOLD_INLINE { hn::Store(rows.max_at(at), d, to + at); });
    const Taps columns = taps_of(kWidth, to);
    const auto write_lines = [&](auto lanes) POOLFOLD_INLINE {
      return for_each_in_lines(count, to, [&](int64_t at) POOLFOLD_INLINE {
        store(columns.max_at(at), d, y + at, lanes);
      });
    };
    for (int64_t at = streams ? write_lines(Streamed{}) : write_lines(Whole{}); at < count;
         at += kN)
      with_lanes(d, count - at,
                 [&](auto lanes) POOLFOLD_INLINE { store(columns.max_at(at), d, y + at, lanes); });
  }

  const Call& call_;
  direct::NeighbourBlock block_;
  Memory<T> x_;
  T *y_, *caps_;
  T* buffers_[2];
};

// A tile's outer dimension numbers the blocks.
template <class T>
bool pool_neighbours(const Call& call, const Pointers& tensors, const Box& tile,
                     std::byte* scratch) {
  return NeighbourPooler<T>(call, tensors, scratch).pool(tile[kOuter]);
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  if (descriptor.dtype == DType::float32) return pool_neighbours<float>;
  return descriptor.dtype == DType::float64 ? pool_neighbours<double> : nullptr;
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome neighbours(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kMostBlockBytes = 6 << 10;  // Each of six tables and two buffers is one.
  if (const auto declined = check_poisoned_pooling(descriptor, context)) return *declined;
  if (descriptor.codes != Codes::none) return Declined{"the call has codes"};
  const Geometry& geometry = descriptor.geometry;
  const auto has_neighbours = [](const Axis& axis) {
    return axis.kernel == 3 && axis.before == axis.dilation && axis.keeps_size();
  };
  if (!std::all_of(geometry.axes.begin(), geometry.axes.end(), has_neighbours) ||
      descriptor.depth_outermost)
    return Declined{"a window is not a pixel and its neighbours in a dense volume"};
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr) return Declined{"no kernel has this type"};
  const NeighbourBlock block(descriptor);
  const int64_t bytes = size_of(descriptor.dtype);
  if (block.size * bytes > kMostBlockBytes) return Declined{"a block outgrows the cache"};
  if (!context.ignores_cost && bytes_moved(descriptor) < 32 << 10)
    return Declined{"the tables would cost too much"};
  const int64_t count = ceil_div(volume(image_extents(geometry)), block.size);
  return plan_tiles(descriptor, context, kernel,
                    {{count, 1, 1, 1, 1},
                     {fair_share(descriptor, context, count), 1, 1, 1, 1},
                     (8 * block.pitch + 3 * block.margin) * bytes,
                     2});
}

}  // namespace poolfold::cpu::direct
#endif
