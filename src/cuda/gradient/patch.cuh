// The gradient of one patch of pixels, in a thread's registers, for square windows that are known
// at compile time. Each window that reaches the patch is loaded once, and each of its taps is a
// comparison and a predicated addition. The depth is a loop.
#pragma once

#include "cuda/launch.cuh"

namespace poolfold::cuda::gradient {

// A patch starts `kPhase` pixels after a window does.
template <int kKernel_, int kStride_, int kPhase_ = 0>
struct Square {
  static constexpr int kKernel = kKernel_, kStride = kStride_, kPhase = kPhase_;
};

template <class Square_, class Element_, int kRows_, int kColumns_, int kLanes_>
struct PatchShape : Square_ {
  using Element = Element_;
  static constexpr int kRows = kRows_, kColumns = kColumns_;
  static constexpr int kLanes = kLanes_;  // channels, which are innermost if there are several
};

// Height or width, cut into patches of `kPixels`.
template <class S, int kPixels>
struct PatchAxis {
  static_assert(kPixels % S::kStride == 0);
  // The windows that reach a patch, and how many of them precede the one that sets its phase.
  static constexpr int kEarlier = (S::kKernel - 1 - S::kPhase) / S::kStride;
  static constexpr int kWindows = kEarlier + (S::kPhase + kPixels - 1) / S::kStride + 1;

  int extent, windows;
  int overhang;  // of the first patch, into the padding
  int first_window;
  Divisor<int> patches;

  explicit PatchAxis(const Axis& axis)
      : extent(axis.extent),
        windows(axis.windows),
        overhang((axis.before + S::kStride - S::kPhase) % S::kStride),
        first_window(floor_div(axis.before - S::kPhase, S::kStride) - kEarlier),
        patches(ceil_div(extent + overhang, kPixels)) {}

  __device__ __forceinline__ int pixel(int patch) const { return patch * kPixels - overhang; }

  __device__ __forceinline__ int window(int patch) const {
    return patch * (kPixels / S::kStride) + first_window;
  }

  // Where in a patch a tap of its i-th window lies.
  static __device__ __forceinline__ int place(int i, int tap) {
    return (i - kEarlier) * S::kStride + tap - S::kPhase;
  }

  // The code for "none" in every byte, or zeros if the window exists. As a comparison, this would
  // take more predicates than there are.
  __device__ __forceinline__ uint32_t absent(int window) const {
    return (window | (windows - 1 - window)) >> 31;
  }
};

template <class S>
class Patches {
  using T = typename S::Element;
  using Rows = PatchAxis<S, S::kRows>;
  using Columns = PatchAxis<S, S::kColumns>;

 public:
  using Sums = Pack<float, S::kLanes>[S::kRows][S::kColumns];

  Rows rows;
  Columns columns;

  explicit Patches(const Job& job)
      : rows(job.geometry.axes[1]),
        columns(job.geometry.axes[2]),
        depth_(job.geometry.axes[0].extent),
        depth_stride_(job.geometry.axes[0].stride),
        depth_kernel_(job.geometry.axes[0].kernel),
        depth_before_(job.geometry.axes[0].before),
        depth_windows_(job.geometry.axes[0].windows),
        inner_(job.geometry.inner()),
        entries_(job.geometry.outer() * job.geometry.windows() * inner_),
        grad_(static_cast<const T*>(job.tensors[0])),
        codes_(static_cast<const uint8_t*>(job.tensors[1])) {}

  // A strip is a row of patches.
  int64_t strips(const Geometry& geometry) const {
    return geometry.outer() * depth_.value * rows.patches.value;
  }

  __device__ __forceinline__ int inner() const { return S::kLanes == 1 ? 1 : inner_; }

  // `slice` counts over the outer axis and the depth; `row` and `column` count patches.
  __device__ __forceinline__ void sum(int slice, int row, int column, int channel,
                                      Sums& sums) const {
    for (auto& line : sums) {
      for (auto& pixel : line) pixel = Pack<float, S::kLanes>::all(0);
    }
    const int padded = peel(slice, depth_) + depth_before_;
    const auto deep = covering(padded, depth_kernel_, depth_stride_, depth_windows_);
    const int top = rows.window(row);
    const int left = columns.window(column);
    POOLFOLD_KEEP_ROLLED
    for (int d = deep.first; d < deep.end; ++d) {
      const int first_row = (slice * depth_windows_ + d) * rows.windows + top;
      Windows windows;
      load((int64_t{first_row} * columns.windows + left) * inner() + channel, windows);
      const int first_tap = (padded - d * depth_stride_.value) * S::kKernel * S::kKernel;
      for_each_window([&](int i, int j) {
        windows[i][j].codes |= rows.absent(top + i) | columns.absent(left + j);
        add(windows[i][j], i, j, first_tap, sums);
      });
    }
  }

 private:
  // Whole words until they are added. To split one, a load would wait for the one before.
  using Terms = std::conditional_t<S::kLanes == 1, T, Pack<uint32_t, sizeof(T[S::kLanes]) / 4>>;

  struct Window {
    uint32_t codes;  // a byte for each lane
    Terms terms;
  };
  using Windows = Window[Rows::kWindows][Columns::kWindows];

  template <class F>
  static __device__ __forceinline__ void for_each_window(F f) {
    POOLFOLD_UNROLL
    for (int i = 0; i < Rows::kWindows; ++i) {
      POOLFOLD_UNROLL
      for (int j = 0; j < Columns::kWindows; ++j) f(i, j);
    }
  }

  // All loads are in flight together, and need no predicates: in place of a window that does not
  // exist they read what lies there. Only at the two ends of the tensors must they take care.
  __device__ __forceinline__ void load(int64_t first, Windows& windows) const {
    const int pitch = columns.windows * inner();
    const auto entry = [&](int i, int j) {
      return first + int64_t{i} * pitch + int64_t{j} * inner();
    };
    if (first >= 0 && entry(Rows::kWindows - 1, Columns::kWindows - 1) < entries_) {
      for_each_window([&](int i, int j) { windows[i][j] = window_at(entry(i, j)); });
    } else {
      for_each_window([&](int i, int j) {
        const auto at = static_cast<uint32_t>(entry(i, j));
        windows[i][j] = is_within(at, entries_) ? window_at(at) : Window{};
      });
    }
  }

  __device__ __forceinline__ Window window_at(int64_t at) const {
    if constexpr (S::kLanes == 1) {
      return {codes_[at], grad_[at]};
    } else {
      using Codes = std::conditional_t<S::kLanes == 2, uint16_t, uint32_t>;
      return {*reinterpret_cast<const Codes*>(codes_ + at), Words<Terms>::load(grad_ + at)};
    }
  }

  static __device__ __forceinline__ void add(const Window& window, int i, int j, uint32_t first_tap,
                                             Sums& sums) {
    POOLFOLD_UNROLL
    for (int lane = 0; lane < S::kLanes; ++lane) {
      const uint32_t code = S::kLanes == 1 ? window.codes : window.codes >> 8 * lane & 0xff;
      const auto term = static_cast<float>(same_bits<Pack<T, S::kLanes>>(window.terms).lane[lane]);
      POOLFOLD_UNROLL
      for (int tap = 0; tap < S::kKernel * S::kKernel; ++tap) {
        const int h = Rows::place(i, tap / S::kKernel);
        const int w = Columns::place(j, tap % S::kKernel);
        if (!is_within(h, S::kRows) || !is_within(w, S::kColumns)) continue;
        if (code == first_tap + tap) sums[h][w].lane[lane] += term;
      }
    }
  }

  Divisor<int> depth_, depth_stride_;
  int depth_kernel_, depth_before_, depth_windows_, inner_, entries_;
  const T* grad_;
  const uint8_t* codes_;
};

}  // namespace poolfold::cuda::gradient
