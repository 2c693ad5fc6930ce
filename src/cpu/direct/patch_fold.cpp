// Fold of patches that tile the image, as in a vision transformer. Each pixel has one term, so a
// square of taps by windows is only transposed.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/patch_fold.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/patches.hpp"
#include "cpu/direct/runs-inl.hpp"
#include "cpu/direct/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

using direct::RowRun;

// Each load moves `fetched` on by `step` bytes, and prefetches it.
template <class T, class D>
HWY_NOINLINE void fold_run(const Axis& width, int64_t tap_pitch, Memory<Stored<T>> cols, RowRun run,
                           int64_t dst, const std::byte* fetched, int64_t step,
                           RunBuffer<T>& buffer) {
  constexpr int64_t kSide = kLanes<D>;
  const D d;
  const int64_t kernel = width.kernel, windows = width.windows;
  const int64_t last_tap = std::max<int64_t>(0, kernel - kSide),
                last_window = std::max<int64_t>(0, windows - kSide);
  const bool is_dense = run.dst_pitch == width.extent;
  const int64_t together = is_dense ? ceil_div(direct::kBufferedLanes / 2, width.extent) : 1;
  with_lanes(d, windows, [&](auto lanes) POOLFOLD_INLINE {
    for (int64_t left = run.count; left > 0; left -= together, dst += together * run.dst_pitch) {
      const int64_t count = std::min(left, together);
      auto* row = buffer.open(dst);
      for (int64_t i = 0; i < count; ++i, row += kernel * windows, cols = cols + run.src_pitch) {
        // The last square moves back to be whole. What a short one spills, later pixels overwrite.
        for (int64_t next_window = 0; next_window < windows; next_window += kSide) {
          const int64_t window = std::min(next_window, last_window);
          for (int64_t next_tap = 0; next_tap < kernel; next_tap += kSide) {
            const int64_t tap = std::min(next_tap, last_tap);
            auto terms = cols + (tap * tap_pitch + window);
            hn::Vec<D> square[kSide];
            POOLFOLD_EACH_BELOW(j, kSide) {
              prefetch_near(fetched += step, 0);
              square[j] = hn::Zero(d) + Number<T>::read(d, terms, 0, lanes);  // A sum is never -0.
              // A short square repeats its last tap, which is in its second half.
              terms = terms + (j < kSide / 2 || j + 1 < kernel ? tap_pitch : 0);
            }
            transpose(d, square);
            auto* pixels = row + window * kernel + tap;
            POOLFOLD_EACH_BELOW(j, kSide) {
              hn::StoreU(square[j], d, pixels);
              pixels += kernel;
              asm("" : "+r"(pixels));  // A compiler would rather keep each address on the stack.
            }
          }
        }
      }
      buffer.close(count * kernel * windows);
    }
  });
}

// A tile counts channels, and the three outer runs.
template <class T, class D>
bool fold_patches(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const Geometry& geometry = call.geometry;
  const Axis& width = geometry.axes[2];
  const direct::PatchOrder order(call);
  const auto cols = memory_of<T>(tensors[0], volume(image_extents(geometry)));
  RunBuffer<T> buffer(reinterpret_cast<hn::TFromD<D>*>(scratch),
                      static_cast<Stored<T>*>(tensors[1]), call.streams);
  const int64_t loads = round_up(width.kernel, kLanes<D>) * ceil_div(width.windows, kLanes<D>);
  const int64_t step = ceil_div(width.extent * sizeof(T), loads);
  const Pitches turns = dense_pitches(order.counts);
  for_each_index(tile, [&](const Index& run) HWY_ATTR {
    const Stored<T>* const ahead =
        cols.data + offset_of(run, turns) * width.extent + order.distance;
    fold_run<T, D>(width, geometry.windows(), cols + offset_of(run, order.src_pitches),
                   order.innermost(), offset_of(run, order.dst_pitches),
                   reinterpret_cast<const std::byte*>(ahead), step, buffer);
  });
  buffer.finish();
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  [[maybe_unused]] const Axis& width = descriptor.geometry.axes[2];
  return visit_float(descriptor.dtype, [&](auto type) -> direct::Kernel {
    using T = typename decltype(type)::type;
    using D = typename Number<T>::D;
    if constexpr (kLanes<D> == 16) {
      if (std::min(width.kernel, width.windows) <= 8) return fold_patches<T, hn::Half<D>>;
    }
    return fold_patches<T, D>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {

Outcome patch_fold(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  for (const Axis& axis : geometry.axes) {
    if (axis.span() != axis.kernel || (axis.stride != axis.kernel && axis.windows > 1) ||
        axis.before > 0 || axis.windows * axis.kernel != axis.extent)
      return Declined{"the patches do not tile the image"};
  }
  if (width.kernel < kNarrowestPatch) return Declined{"a patch is narrow"};
  if (width.extent > 1 << 14 || width.kernel > 1 << 10) return Declined{"the rows are long"};
  if (!context.ignores_cost && (width.windows == 1 || geometry.pixels() < 128))
    return Declined{"a row has one window, or a channel few pixels"};
  Extents runs = PatchOrder(descriptor).counts;
  runs.back() = 1;
  const Extents tile = contiguous_tile(runs, fair_share(descriptor, context, volume(runs)));
  // A full buffer and the next rows, and what a square spills if the row has fewer windows.
  const int64_t spill = (lanes_of(descriptor, context) + 1) * (width.kernel + 1);
  const int64_t scratch =
      (2 * kBufferedLanes + width.extent + spill) * number_lane_bytes(descriptor.dtype);
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {runs, tile, scratch, 1});
}

}  // namespace poolfold::cpu::direct
#endif
