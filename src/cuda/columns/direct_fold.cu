// Fold without dilation. From one term of a pixel to the next, the tap grows by a stride and the
// window falls by one, so the entries are evenly spaced on both axes.
#include "cuda/columns/columns.hpp"
#include "cuda/columns/direct.cuh"

namespace poolfold::cuda::columns {
namespace {

// The terms of a pixel on one axis, in ascending order of tap.
struct FoldAxis {
  struct Terms {
    int window, tap, count;
  };

  int extent, kernel, before, windows;
  Divisor<int> stride;

  explicit FoldAxis(const Axis& axis)
      : extent(axis.extent),
        kernel(axis.kernel),
        before(axis.before),
        windows(axis.windows),
        stride(axis.stride) {}

  __device__ __forceinline__ Terms terms(int pixel) const {
    const auto [first, end] = covering(pixel + before, kernel, stride, windows);
    return {end - 1, pixel + before - (end - 1) * stride.value, end - first};
  }
};

template <class Lanes, int kInFlight>
class DirectFold {
  using T = typename Lanes::Element;
  static constexpr int kLanes = Lanes::kLanes;

 public:
  explicit DirectFold(const Job& job)
      : lanes_(job.geometry),
        height_(job.geometry.axes[1]),
        width_(job.geometry.axes[2]),
        piece_(piece_of(job.geometry.axes[2])),
        cell_(Lanes::kPhases == 1 ? 1 : width_.stride.value),
        row_cells_(ceil_div(width_.extent, cell_)),
        cell_pieces_(cell_ / (piece_.value * Lanes::kPhases)),
        rows_(height_.extent),
        windows_(job.geometry.windows()),
        term_pitch_(std::min(width_.stride.value, width_.kernel) * windows_ - 1),
        mean_(job.reduction == Reduction::mean),
        cols_(static_cast<const T*>(job.tensors[0])),
        image_(static_cast<T*>(job.tensors[1])) {}

  int64_t threads(const Geometry& geometry) const {
    return ceil_div(geometry.outer(), Lanes::kPlanes) * rows_.value * cell_pieces_.value *
           row_cells_.value * piece_.value;
  }

  __device__ __forceinline__ void operator()(int thread) const {
    const int w = peel_column(thread);
    const int h = peel(thread, rows_);
    const int plane = lanes_.first_plane(thread);
    if (w >= width_.extent) return;
    const auto high = height_.terms(h);
    const auto wide = width_.terms(w);
    auto sums = Pack<float, kLanes>::all(0);
    POOLFOLD_KEEP_ROLLED
    for (int i = 0; i < high.count && wide.count > 0; ++i) {
      const int tap_row = plane * height_.kernel + high.tap + i * height_.stride.value;
      const int first = (tap_row * width_.kernel + wide.tap) * windows_ +
                        (high.window - i) * width_.windows + wide.window;
      POOLFOLD_KEEP_ROLLED
      for (int j = 0; j < wide.count; j += kInFlight) {
        // Past its last term, a pixel loads that one again.
        Pack<T, kLanes> terms[kInFlight];
        for (int k = 0; k < kInFlight; ++k) {
          terms[k] = load_apart<kLanes>(
              cols_ + (first + smaller(j + k, wide.count - 1) * term_pitch_), lanes_.columns_pitch);
        }
        POOLFOLD_UNROLL
        for (int k = 0; k < kInFlight; ++k) {
          if (j + k >= wide.count) continue;
          for (int lane = 0; lane < kLanes; ++lane)
            sums.lane[lane] += static_cast<float>(terms[k].lane[lane]);
        }
      }
    }
    if (mean_ && high.count > 0 && wide.count > 0) {
      for (float& sum : sums.lane) sum /= static_cast<float>(high.count * wide.count);
    }
    lanes_.store_pixels(sums.template as<T>(),
                        image_ + ((plane * height_.extent + h) * width_.extent + w));
  }

 private:
  // Two vectors fill a sector of memory.
  static int piece_of(const Axis& width) {
    return Lanes::kPhases > 1 && width.stride % (2 * Lanes::kPhases) == 0 ? 2 : 1;
  }

  // With vectors, a warp takes the same piece of neighbouring cells, which coalesces its loads.
  __device__ __forceinline__ int peel_column(int& thread) const {
    if constexpr (Lanes::kPhases == 1) {
      return peel(thread, row_cells_);
    } else {
      const int vector = peel(thread, piece_);
      const int cell = peel(thread, row_cells_);
      return cell * cell_ + (peel(thread, cell_pieces_) * piece_.value + vector) * kLanes;
    }
  }

  Lanes lanes_;
  FoldAxis height_, width_;
  Divisor<int> piece_;  // in vectors
  int cell_;
  Divisor<int> row_cells_, cell_pieces_, rows_;
  int windows_, term_pitch_;
  bool mean_;
  const T* cols_;
  T* image_;
};

template <template <class> class Lanes>
bool fold_across(const Job& job) {
  const auto& [depth, height, width] = job.geometry.axes;
  if (height.dilation != 1 || width.dilation != 1 || width.stride > width.extent) return false;
  const bool overlaps = width.kernel > 2 * width.stride;
  bool launched = false;
  visit_element(job.dtype, [&](auto element) {
    using L = Lanes<typename decltype(element)::type>;
    launched = L::takes(job.geometry, job.tensors[1]);
    if (!launched) return;
    overlaps ? launch_direct(job, DirectFold<L, 3>(job))
             : launch_direct(job, DirectFold<L, 1>(job));
  });
  return launched;
}

}  // namespace

bool fold_phases(const Job& job) { return fold_across<AcrossPhases>(job); }
bool fold_planes(const Job& job) { return fold_across<AcrossPlanes>(job); }

}  // namespace poolfold::cuda::columns
