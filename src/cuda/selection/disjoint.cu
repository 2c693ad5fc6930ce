// The gradient from x and y where windows don't overlap, with no workspace. A thread owns a cell:
// a window and the gap up to the next. It writes the window's gradient at the first element that
// equals y, and zeros everywhere else.
#include "cuda/selection/access.cuh"
#include "cuda/selection/selection.hpp"

namespace poolfold::cuda::selection {
namespace {

// Those past the last window are only zeroed.
int64_t cells_of(const Axis& axis) { return ceil_div(axis.extent + axis.before, axis.stride); }

template <class A>
class Disjoint {
  using T = typename A::Element;
  using W = Word<T>;
  using Bits = typename A::Bits;
  using Lanes = Vector<A::kWords>;

  // What is yet to be handed out: a lane's gradient becomes zero at its first match.
  struct Window {
    Lanes y, grad;

    __device__ __forceinline__ Lanes claim(const Lanes& x, bool is_tap) {
      Lanes dx;
      for (int i = 0; i < A::kWords; ++i) {
        dx.lane[i] = is_tap ? grad.lane[i] & W::equal(x.lane[i], y.lane[i]) : 0;
        grad.lane[i] ^= dx.lane[i];
      }
      return dx;
    }
  };

 public:
  static constexpr int kResidentBlocks = 4;

  Disjoint(const Job& job, const Frame& frame)
      : x_(static_cast<const Bits*>(job.tensors[0])),
        y_(static_cast<const Bits*>(job.tensors[1])),
        grad_(static_cast<const Bits*>(job.tensors[2])),
        dx_(static_cast<Bits*>(job.tensors[3])),
        image_(frame.image),
        pooled_(frame.pooled),
        depth_(frame.axes[0]),
        height_(frame.axes[1]),
        width_(frame.axes[2]),
        windows_{0, static_cast<int>(frame.axes[0].windows),
                 static_cast<int>(frame.axes[1].windows), static_cast<int>(frame.axes[2].windows),
                 0},
        cells_(frame.outer, cells_of(frame.axes[0]), cells_of(frame.axes[1]),
               cells_of(frame.axes[2]) / A::kColumns, frame.inner) {}

  Grid grid() const { return {ceil_div(cells_.count, kBlockThreads)}; }

  __device__ __forceinline__ void operator()() const {
    if (thread_in_grid() >= cells_.count) return;
    Place cell = cells_[thread_in_grid()];
    cell.w *= A::kColumns;
    Window window{};
    if (cell.d < windows_.d && cell.h < windows_.h && cell.w < windows_.w) {
      const int at = cell.offset(pooled_);
      window = {A::load(y_, at, pooled_.lane), A::load(grad_, at, pooled_.lane)};
    }
    const Place corner{cell.outer, depth_.pixel(cell.d, 0), height_.pixel(cell.h, 0),
                       width_.pixel(cell.w, 0), cell.inner};
    // Two rows at a time are in row-major order only if each is done in one step.
    if (A::kSpread == Spread::columns || width_.stride <= 2) return visit<2, 2>(corner, window);
    if constexpr (A::kSpread != Spread::columns) visit<1, 4>(corner, window);
  }

 private:
  // Goes through a cell in patches, whose loads are in flight together.
  template <int kRows, int kColumns>
  __device__ __forceinline__ void visit(const Place& corner, Window& window) const {
    POOLFOLD_KEEP_ROLLED
    for (int i = 0; i < depth_.stride; ++i) {
      if (!is_within(corner.d + i, depth_.extent)) continue;
      POOLFOLD_KEEP_ROLLED
      for (int j = 0; j < height_.stride; j += kRows) {
        if constexpr (A::kSpread == Spread::columns) {
          pairs_of_columns(corner, i, j, window);
        } else {
          POOLFOLD_KEEP_ROLLED
          for (int k = 0; k < width_.stride; k += kColumns) {
            patch<kRows, kColumns>(corner, i, j, k, window);
          }
        }
      }
    }
  }

  __device__ __forceinline__ int offset(const Place& corner, int i, int j, int k) const {
    return corner.offset(image_) + i * image_.depth + j * image_.height + k * image_.width;
  }

  static __device__ __forceinline__ bool owns(const WindowAxis<int>& axis, int corner, int i) {
    return i < axis.stride && is_within(corner + i, axis.extent);
  }

  template <int kRows, int kColumns>
  __device__ __forceinline__ void patch(const Place& corner, int i, int top, int left,
                                        Window& window) const {
    Lanes x[kRows * kColumns];
    const auto owned = [&](int j, int k) {
      return owns(height_, corner.h, j) && owns(width_, corner.w, k);
    };
    POOLFOLD_UNROLL
    for (int n = 0; n < kRows * kColumns; ++n) {
      const int j = top + n / kColumns;
      const int k = left + n % kColumns;
      x[n] = A::load(x_, owned(j, k) ? offset(corner, i, j, k) : 0, image_.lane);
    }
    POOLFOLD_UNROLL
    for (int n = 0; n < kRows * kColumns; ++n) {
      const int j = top + n / kColumns;
      const int k = left + n % kColumns;
      if (!owned(j, k)) continue;
      const bool is_tap = i < depth_.kernel && j < height_.kernel && k < width_.kernel;
      A::store(A::unpack(window.claim(x[n], is_tap)), dx_, offset(corner, i, j, k), image_.lane);
    }
  }

  // A vector of x holds both taps of each lane's window, in turns.
  __device__ __forceinline__ void pairs_of_columns(const Place& corner, int i, int top,
                                                   Window& window) const {
    using Whole = Access<T, 2 * A::kWords, Spread::columns>;
    Vector<Whole::kWords> rows[2];
    for (int n = 0; n < 2; ++n) {
      rows[n] =
          Whole::load(x_, owns(height_, corner.h, top + n) ? offset(corner, i, top + n, 0) : 0, 1);
    }
    POOLFOLD_UNROLL
    for (int n = 0; n < 2; ++n) {
      if (!owns(height_, corner.h, top + n)) continue;
      const bool is_tap = i < depth_.kernel && top + n < height_.kernel;
      const Lanes left = window.claim(lanes_of<T, A::kWords>(rows[n].lane, 0, 2), is_tap);
      const Lanes right = window.claim(lanes_of<T, A::kWords>(rows[n].lane, 1, 2), is_tap);
      Vector<Whole::kWords> dx;
      for (int word = 0; word < A::kWords; ++word) {
        const uint32_t both[] = {left.lane[word], right.lane[word]};
        for (int k = 0; k < 2; ++k) dx.lane[2 * word + k] = lanes_of<T, 1>(both, k, 2).lane[0];
      }
      Whole::store(Whole::unpack(dx), dx_, offset(corner, i, top + n, 0), 1);
    }
  }

  const Bits *x_, *y_, *grad_;
  Bits* dx_;
  Pitches image_, pooled_;
  WindowAxis<int> depth_, height_, width_;
  Place windows_;
  Places cells_;
};

}  // namespace

bool disjoint_gradient(const Job& job) {
  // A larger cell is too much for one thread, and a wider one scatters a warp's stores.
  constexpr int64_t kLargestCell = 64;
  constexpr int64_t kWidestCell = 2;
  const Geometry& geometry = job.geometry;
  if (geometry.windows() == 0 || !has_narrow_offsets(geometry)) return false;
  int64_t cell = 1;
  for (const Axis& axis : geometry.axes) {
    cell *= axis.stride;
    const bool is_dense = axis.span() == axis.kernel && axis.before < axis.stride;
    if (!is_dense || axis.kernel > axis.stride || cell > kLargestCell) return false;
  }
  const Axis& width = geometry.axes[2];
  if (width.stride > kWidestCell * geometry.inner()) return false;
  const bool halves = width.kernel == 2 && width.stride == 2 && width.before == 0;
  visit_element(job.dtype, [&](auto element) {
    visit_access<typename decltype(element)::type, 2>(job, halves, [&](auto access) {
      using A = decltype(access);
      const Disjoint<A> body(job, Frame(geometry, A::kChannels));
      launch_body(job, body.grid(), body);
    });
  });
  return true;
}

}  // namespace poolfold::cuda::selection
