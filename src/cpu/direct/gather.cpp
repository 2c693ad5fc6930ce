// The gradient of the square windows that networks use. A block is four rows of pixels by one
// vector of each stride phase. It loads each window that reaches it once, in the order of the sums.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/gather.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/tensors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

static_assert(direct::kBlockRows == kBlock, "POOLFOLD_EACH goes through the rows");

// `kPadPhase` is the width's leading pad modulo the stride.
template <class T, int64_t kKernel, int64_t kStride, int64_t kPadPhase>
class Gatherer {
  using D = typename Number<T>::D;
  using DI = hn::RebindToSigned<D>;
  using V = hn::Vec<D>;
  using Sums = V[direct::kBlockRows][kStride];
  static constexpr int64_t kLine = kCacheLine / sizeof(T);
  using Lines = Stored<T>[direct::kBlockRows][kLine];

  // A step is a stride of pixels, and has the number of the window that starts in it.
  static constexpr int64_t kSteps = direct::kBlockRows / kStride;
  static constexpr int64_t kEarlierRows = (kKernel - 1) / kStride;
  static constexpr int64_t kEarlierColumns = (kKernel - 1 - kPadPhase) / kStride;
  static constexpr int64_t kColumns = kEarlierColumns + 1 + (kStride - 1 + kPadPhase) / kStride;

 public:
  HWY_INLINE Gatherer(const Call& call, const Pointers& tensors)
      : height_(call.geometry.axes[1]),
        channels_(call.geometry.inner()),
        src_row_(call.y_pitches[kHeight]),
        dst_row_(call.x_pitches[kHeight]),
        left_((call.geometry.axes[2].before / kStride - kEarlierColumns) * channels_),
        steps_(ceil_div(call.geometry.axes[2].extent, kStride) * channels_),
        streams_(call.streams && (is_flat() ? dst_row_ : channels_) % kLine == 0),
        prefetches_(call.prefetches),
        grad_(memory_of<T>(tensors[0], volume(pooled_extents(call.geometry)))),
        codes_(memory_of<uint8_t>(tensors[1], volume(pooled_extents(call.geometry)))),
        image_(static_cast<Stored<T>*>(tensors[2])) {}

  // Writes the clips of each vector at an edge of a row.
  HWY_NOINLINE void list_edges(Clip<D>* clips) const {
    for_each_vector([&](int64_t lane, int64_t /*column*/, int64_t /*count*/) POOLFOLD_INLINE {
      if (is_inside(lane)) return;
      POOLFOLD_EACH_BELOW(j, kColumns) *clips++ = Clip<D>(left_ + lane + j * channels_, src_row_);
    });
  }

  HWY_NOINLINE void gather(Range planes, Range blocks, const Clip<D>* edges) const {
    const Gatherer self = *this;  // No store can change a copy, so it stays in registers.
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      for (int64_t block = blocks.begin; block < blocks.end; ++block)
        self.gather_block(plane, block, edges);
    }
  }

 private:
  // Whether lanes run on from step to step. If not, the phases of whole pixels lie between steps.
  HWY_INLINE bool is_flat() const { return kStride == 1 || channels_ == 1; }

  HWY_INLINE bool is_inside(int64_t lane) const {
    return left_ + lane >= 0 && left_ + lane + (kColumns - 1) * channels_ + kLanes<D> <= src_row_;
  }

  // Calls `f(lane, column, count)`: where a vector is in a row of steps and in one of pixels, and
  // how many elements are left there, of the row or of the pixel.
  template <class F>
  HWY_INLINE void for_each_vector(F f) const {
    const int64_t run = is_flat() ? steps_ : channels_;
    const int64_t spread = is_flat() ? kStride : 1;
    for (int64_t start = 0; start < steps_; start += run) {
      for (int64_t lane = 0; lane < run; lane += kLanes<D>) {
        const int64_t column = kStride * start + spread * lane;
        f(start + lane, column, is_flat() ? dst_row_ - column : run - lane);
      }
    }
  }

  HWY_INLINE void gather_block(int64_t plane, int64_t block, const Clip<D>* clips) const {
    const D d;
    const DI di;
    const int64_t first_window = block * kSteps - kEarlierRows;
    const int64_t first_pixel = block * direct::kBlockRows - height_.before;
    const uint32_t real_windows = real_rows(first_window, height_.windows);
    const uint32_t real_pixels = real_rows(first_pixel, height_.extent);
    const int64_t src = (plane * height_.windows + first_window) * src_row_ + left_;
    const int64_t dst = (plane * height_.extent + first_pixel) * dst_row_;
    int64_t src_ahead = src + kEarlierRows * src_row_ + std::max(kSteps * src_row_, kLeastDistance);
    int64_t dst_ahead = dst + std::max(direct::kBlockRows * dst_row_, kLeastDistance);
    HWY_ALIGN Lines begun[kStride];
    for_each_vector([&](int64_t lane, int64_t column, int64_t count) POOLFOLD_INLINE {
      if (prefetches_) {
        prefetch_next(codes_.data + src_ahead, kSteps * kLanes<D>);
        prefetch_next(grad_.data + src_ahead, kSteps * kLanes<D>);
        if (!streams_) prefetch_next(image_ + dst_ahead, direct::kBlockRows * kStride * kLanes<D>);
        src_ahead += kSteps * kLanes<D>;
        dst_ahead += direct::kBlockRows * kStride * kLanes<D>;
      }
      Sums sums;
      if (is_inside(lane)) {
        add(real_windows, sums, [&](int64_t i, int64_t j, hn::Vec<DI>& code) POOLFOLD_INLINE {
          const int64_t row = src + lane + i * src_row_;
          code = Number<uint8_t>::read(di, codes_ + row, j * channels_, Whole{});
          return Number<T>::read(d, grad_ + row, j * channels_, Whole{});
        });
      } else {
        add(real_windows, sums, [&](int64_t i, int64_t j, hn::Vec<DI>& code) POOLFOLD_INLINE {
          const int64_t at = src + lane + i * src_row_ + j * channels_;
          code = read_clipped<uint8_t>(di, codes_, at, clips[j]);
          return read_clipped_as_zeros<T>(d, grad_, at, clips[j]);
        });
        clips += kColumns;
      }
      write(sums, begun, dst + column, real_pixels, dst_row_ - column, count);
    });
  }

  // A bit for each of the rows from `first` on, which is set if the row exists.
  static HWY_INLINE uint32_t real_rows(int64_t first, int64_t extent) {
    const Range rows = Range{-first, extent - first}.within(kEarlierRows + direct::kBlockRows);
    return (1U << rows.end) - (1U << rows.begin);
  }

  // `read(i, j, code)` gives the gradient and the code of row i and column j of the windows.
  template <class Read>
  static HWY_INLINE void add(uint32_t real_windows, Sums& sums, Read read) {
    const D d;
    const DI di;
    POOLFOLD_EACH(h)
      POOLFOLD_EACH_BELOW(phase, kStride) sums[h][phase] = hn::Zero(d);
    POOLFOLD_EACH_BELOW(i, kEarlierRows + kSteps) {
      if ((real_windows >> i & 1) == 0) continue;
      POOLFOLD_EACH_BELOW(j, kColumns) {
        hn::Vec<DI> code;
        const V grad = read(i, j, code);
        POOLFOLD_EACH(h)
          POOLFOLD_EACH_BELOW(phase, kStride) {
            const int64_t tap_row = h - kStride * (i - kEarlierRows);
            const int64_t tap = phase + kPadPhase - kStride * (j - kEarlierColumns);
            if (!Range{0, kKernel}.contains(tap_row) || !Range{0, kKernel}.contains(tap)) continue;
            const auto won = code == hn::Set(di, static_cast<int32_t>(tap_row * kKernel + tap));
            sums[h][phase] = add_where(d, hn::RebindMask(d, won), sums[h][phase], grad);
          }
      }
    }
  }

  // Parts of a cache line would each go to memory alone, so they wait in `begun` for its last.
  HWY_INLINE void write(Sums& sums, Lines* begun, int64_t dst, uint32_t real_pixels,
                        int64_t left_of_row, int64_t count) const {
    const D d;
    const bool zips = kStride == 2 && channels_ == 1;
    if constexpr (kStride == 2) {
      if (zips)
        POOLFOLD_EACH(h) zip(d, sums[h][0], sums[h][1], sums[h][0], sums[h][1]);
    }
    POOLFOLD_EACH_BELOW(phase, kStride) {
      const int64_t at = phase * (zips ? kLanes<D> : channels_), part = (dst + at) & (kLine - 1);
      if (at >= left_of_row) break;
      Lines& lines = begun[zips ? 0 : phase];
      const auto write_rows = [&](auto lanes) POOLFOLD_INLINE {
        POOLFOLD_EACH(h) {
          if ((real_pixels >> h & 1) == 0) continue;
          Stored<T>* const to = image_ + (dst + at + h * dst_row_);
          if constexpr (std::is_same_v<decltype(lanes), Streamed>) stream_start(lines[h], to);
          Number<T>::write_sum(sums[h][phase], d, to, lanes);
        }
      };
      if (!streams_) {
        with_lanes(d, zips ? count - at : count, write_rows);
      } else if (kLanes<D> == kLine || part == kLine - kLanes<D>) {
        write_rows(Streamed{});
      } else {
        POOLFOLD_EACH(h) Number<T>::write_sum(sums[h][phase], d, lines[h] + part, Whole{});
      }
    }
  }

  // All of a line but its last vector, which goes to `last`.
  static HWY_INLINE void stream_start(const Stored<T>* line, Stored<T>* last) {
    const hn::Rebind<Stored<T>, D> d;
    Stored<T>* const to = last + kLanes<D> - kLine;
    POOLFOLD_EACH_BELOW(v, kLine / kLanes<D> - 1)
      store(hn::Load(d, line + v * kLanes<D>), d, to + v * kLanes<D>, Streamed{});
  }

  static constexpr int64_t kLeastDistance = 512;  // of a prefetch, in elements

  Axis height_;
  int64_t channels_, src_row_, dst_row_;
  int64_t left_;   // from a step to the first window that reaches it, in a row of the gradient
  int64_t steps_;  // in a row, times the channels
  bool streams_, prefetches_;
  Memory<Stored<T>> grad_;
  Memory<uint8_t> codes_;
  Stored<T>* image_;
};

// A tile has planes for its outer dimension, blocks for its height, and whole rows.
template <class T, int64_t kKernel, int64_t kStride, int64_t kPadPhase>
bool gather(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  using Edge = Clip<typename Number<T>::D>;
  static_assert(sizeof(Edge) <= 2 * kCacheLine);
  const Gatherer<T, kKernel, kStride, kPadPhase> gatherer(call, tensors);
  auto* const edges = reinterpret_cast<Edge*>(scratch);
  gatherer.list_edges(edges);
  gatherer.gather(tile[kOuter], tile[kHeight], edges);
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const Axis& width = descriptor.geometry.axes[2];
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    if constexpr (!std::is_same_v<T, double>) {
      const bool odd_pad = width.before % 2 == 1;
      if (width.stride == 1 && width.kernel == 3) return gather<T, 3, 1, 0>;
      if (width.stride == 2 && width.kernel == 2 && !odd_pad) return gather<T, 2, 2, 0>;
      if (width.stride == 2 && width.kernel == 3)
        return odd_pad ? gather<T, 3, 2, 1> : gather<T, 3, 2, 0>;
    }
    return nullptr;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome gather(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kFewestWindows = 24;  // in a row; a tile program joins shorter ones
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (!depth.is_identity()) return Declined{"the depth is pooled"};
  const Kernel kernel = POOLFOLD_DIRECT_KERNEL(context.isa, descriptor);
  if (kernel == nullptr || height.kernel != width.kernel || height.stride != width.stride ||
      height.dilation > 1 || width.dilation > 1 || width.before >= width.kernel) {
    return Declined{"no kernel has this window and type"};
  }
  if (const auto declined = check_channel_cost(descriptor, context); declined && width.stride > 1)
    return *declined;
  if (!context.ignores_cost && geometry.inner() == 1 && width.windows < kFewestWindows)
    return Declined{"the rows are short"};
  const int64_t lanes = lanes_of(descriptor, context);
  if (!context.ignores_cost && geometry.inner() >= std::max<int64_t>(32, 2 * lanes) &&
      (width.kernel == 2 || width.extent < 16)) {
    return Declined{"a pixel at a time costs less"};
  }
  // The edges are the pixels within a kernel and a vector of either end of a row.
  const int64_t edges = geometry.inner() == 1 ? 8
                                              : 2 * (width.kernel + lanes / geometry.inner() + 1) *
                                                    (ceil_div(geometry.inner(), lanes));
  if (edges > 4096) return Declined{"there are too many channels"};
  const Extents blocks = {geometry.outer() * depth.extent, 1,
                          ceil_div(height.extent + height.before, kBlockRows), 1, 1};
  const Extents tile = contiguous_tile(blocks, fair_share(descriptor, context, volume(blocks)));
  return plan_tiles(descriptor, context, kernel,
                    {blocks, tile, edges * width.kernel * 2 * kCacheLine, 2});
}

}  // namespace poolfold::cpu::direct
#endif
