// Windows of 2 or 3 taps at stride 2, and of 3 or 5 at stride 1, unrolled. A thread marches along
// the outermost pooled axis. It reduces each slice across that axis once, and keeps those that the
// next windows share in registers.
//
// A tap in the padding stands for the nearest real one, with that one's number. Repeats are
// harmless, so no load needs a condition.
#include "cuda/selection/operands.cuh"
#include "cuda/selection/selection.hpp"

namespace poolfold::cuda::selection {
namespace {

// Longer runs share more slices, and shorter ones give a small problem more threads.
int64_t run_length(const Frame& frame, int64_t columns, int warm_ups) {
  constexpr int64_t kThreadsToFillAGpu = 1 << 17;
  const int64_t length = frame.axes[0].windows;
  const int64_t results = frame.outer * length * frame.axes[1].windows * columns * frame.inner;
  const int64_t longest = std::clamp<int64_t>(results / kThreadsToFillAGpu,
                                              std::max(2, warm_ups + 1), warm_ups > 1 ? 8 : 4);
  return ceil_div(length, ceil_div(length, longest));
}

// Of a slice. All its loads are in flight together, and must fit the registers.
template <int kKernel>
constexpr int kMostRows = kKernel <= 3 ? kKernel : 1;

template <class A, int kKernel, int kStride, bool kWithCodes>
class March {
  using T = typename A::Element;
  using Lanes = Vector<A::kWords>;
  using Best = Winners<T, A::kWords, kWithCodes>;
  static constexpr int kShared = kKernel - kStride;  // slices, with the next window
  static constexpr int kWarmUps = (kShared + kStride - 1) / kStride;

 public:
  static constexpr int kResidentBlocks = kKernel == 2 ? 3 : 2;

  March(const Job& job, const Frame& frame)
      : operands_(job, frame),
        image_(frame.image),
        pooled_(frame.pooled),
        depth_(frame.axes[0]),
        height_(frame.axes[1]),
        width_(frame.axes[2]),
        length_(frame.axes[0].windows),
        run_(run_length(frame, frame.axes[2].windows / A::kColumns, kWarmUps)),
        first_step_(frame.axes[0].is_identity() ? 0 : -kWarmUps),
        runs_(frame.outer, ceil_div(length_, run_), frame.axes[1].windows,
              frame.axes[2].windows / A::kColumns, frame.inner) {}

  // Small blocks let one load while another compares.
  Grid grid() const { return {ceil_div(runs_.count, kBlockThreads / 2), kBlockThreads / 2}; }

  __device__ __forceinline__ void operator()() const {
    if (thread_in_grid() >= runs_.count) return;
    Place first = runs_[thread_in_grid()];
    first.d *= run_;
    first.w *= A::kColumns;
    const int count = smaller(run_, length_ - first.d);
    const int to = first.offset(pooled_);
    const int from = Place{first.outer, 0, 0, 0, first.inner}.offset(image_);
    const Section section{Taps(first.h * height_.stride, height_, image_.height, kKernel),
                          Taps(first.w * kStride, width_, image_.width, 1), first.w * kStride};
    const int start = first.d * kStride - depth_.before;
    const auto nearest = [&](int d) {
      return smaller(larger(d, larger(start, 0)), depth_.extent - 1);
    };

    Best slices[kKernel];  // Those that a lone row never loads are padding.
    for (Best& slice : slices) slice = Best::of(Lanes::all(Word<T>::kLowest), 0);
    POOLFOLD_KEEP_ROLLED
    for (int step = first_step_; step < count; ++step) {
      const int d = start + step * kStride;
      const int at = to + larger(step, 0) * pooled_.depth;
      const auto given = kWithCodes ? operands_.template given<A>(at) : Lanes{};
      for (int i = 0; i < kShared; ++i) slices[i] = slices[i + kStride];
      const auto advance = [&](auto rows) {
        POOLFOLD_UNROLL
        for (int i = kShared; i < kKernel; ++i) {
          slices[i] = slice<decltype(rows)::value>(from + nearest(d + i) * image_.depth, section);
        }
      };
      constexpr int kRows = kMostRows<kKernel>;
      kRows == 1 || height_.kernel == 1 ? advance(std::integral_constant<int, 1>{})
                                        : advance(std::integral_constant<int, kRows>{});
      if (step < 0) continue;
      const auto part = [&](int i) {
        return slices[i].from((nearest(d + i) - d) * height_.kernel * kKernel);
      };
      Best best = part(0);
      for (int i = 1; i < kKernel; ++i) best.take(part(i));
      operands_.template write<A>(at, best, given);
    }
  }

 private:
  // Those of one window on one axis.
  struct Taps {
    int offsets[kKernel], numbers[kKernel];

    __device__ __forceinline__ Taps(int padded, const WindowAxis<int>& axis, int pitch,
                                    int weight) {
      const int start = padded - axis.before;
      for (int k = 0; k < kKernel; ++k) {
        const int pixel = smaller(larger(start + k, 0), axis.extent - 1);
        offsets[k] = pixel * pitch;
        numbers[k] = (pixel - start) * weight;
      }
    }
  };

  // What a thread reads of each slice.
  struct Section {
    Taps rows, columns;
    int vector;  // its first column, where the lanes are columns
  };

  template <int kRows>
  __device__ __forceinline__ Best slice(int at, const Section& section) const {
    const auto part = [&](int j) {
      const Best winners = row(at + section.rows.offsets[j], section);
      return kRows == 1 ? winners : winners.from(section.rows.numbers[j]);
    };
    Best best = part(0);
    POOLFOLD_UNROLL
    for (int j = 1; j < kRows; ++j) best.take(part(j));
    return best;
  }

  __device__ __forceinline__ Best row(int at, const Section& section) const {
    Best taps[kKernel];
    if constexpr (A::kSpread != Spread::columns) {
      for (int k = 0; k < kKernel; ++k) {
        taps[k] = Best::of(operands_.template read<A>(at + section.columns.offsets[k]),
                           section.columns.numbers[k]);
      }
    } else {
      // The lanes' windows cover one whole vector, and up to two elements on either side of it.
      using Whole = Access<T, A::kWords * kStride, Spread::columns>;
      using W = Word<T>;
      constexpr int kBefore = (kKernel - 1) / 2;
      using Side = Access<T, kBefore == 2 ? 2 / W::kLanes : 1, Spread::columns>;
      at += section.vector;
      const bool has_left = section.vector > 0;
      const bool has_right = section.vector + Whole::kLanes < width_.extent;
      const auto whole = operands_.template read<Whole>(at);
      Vector<Side::kWords> left{}, right{};
      if constexpr (kBefore == 2) {
        left = operands_.template read_or_pad<Side>(at - 2, has_left);
        right = operands_.template read_or_pad<Side>(at + Whole::kLanes, has_right);
      } else if constexpr (kBefore == 1) {
        left = {operands_.read_one_or_pad(at, -1, has_left) << (32 - W::kLaneBits)};
        if (kShared > 1) right = {operands_.read_one_or_pad(at, Whole::kLanes, has_right)};
      }
      uint32_t words[Whole::kWords + 2 * Side::kWords];
      for (int i = 0; i < Whole::kWords; ++i) words[Side::kWords + i] = whole.lane[i];
      for (int i = 0; i < Side::kWords; ++i) {
        words[i] = left.lane[i];
        words[Side::kWords + Whole::kWords + i] = right.lane[i];
      }
      for (int k = 0; k < kKernel; ++k) {
        taps[k] = Best::of(lanes_of<T, A::kWords>(words, Side::kLanes - kBefore + k, kStride), k);
      }
    }
    for (int k = 1; k < kKernel; ++k) taps[0].take(taps[k]);
    return taps[0];
  }

  Operands<T, uint8_t> operands_;
  Pitches image_, pooled_;
  WindowAxis<int> depth_, height_, width_;
  int length_, run_;  // in windows
  int first_step_;    // A lone row shares no slice.
  Places runs_;
};

template <int kKernel, int kStride>
bool march_with(const Job& job) {
  const auto [depth, height, width] = Frame(job.geometry, 1).squeezed().axes;
  const auto slides = [](const Axis& axis) {
    return axis.kernel == kKernel && axis.stride == kStride && axis.dilation == 1;
  };
  // A lone row is a window whose other slices are padding, or the row again.
  const bool is_row = depth.is_identity() && depth.extent == 1;
  const bool has_rows = height.kernel == kMostRows<kKernel> && height.dilation == 1;
  if (!slides(width) || !(is_row || slides(depth)) || !(has_rows || height.kernel == 1)) {
    return false;
  }
  const bool is_centred = width.before == (kKernel - 1) / 2;
  visit_results(job, [&](auto element, auto with_codes) {
    using T = typename decltype(element)::type;
    visit_access<T, kStride>(job, is_centred, [&](auto access) {
      using A = decltype(access);
      const March<A, kKernel, kStride, decltype(with_codes)::value> body(
          job, Frame(job.geometry, A::kChannels).squeezed());
      launch_body(job, body.grid(), body);
    });
  });
  return true;
}

}  // namespace

bool march(const Job& job) {
  const Axes& axes = job.geometry.axes;
  const auto has_empty_windows = [](const Axis& axis) { return axis.may_have_empty_windows(); };
  return has_narrow_offsets(job.geometry) &&
         std::none_of(axes.begin(), axes.end(), has_empty_windows) &&
         (march_with<2, 2>(job) || march_with<3, 2>(job) || march_with<3, 1>(job) ||
          march_with<5, 1>(job));
}

}  // namespace poolfold::cuda::selection
