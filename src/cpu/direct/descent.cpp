#include "cpu/direct/descent.hpp"

#include <cstring>

namespace poolfold::cpu::direct {
namespace {

constexpr int64_t kBandElements = 2 << 10;  // The next band is prefetched into the first level.
constexpr int64_t kLongestRow = 16 << 10;   // with its padding

// A taller band repeats fewer rows of the one above it, but each row is a stream of its own.
int64_t rows_in_band(const Descent& descent) {
  const Axis& height = descent.height;
  const int64_t fitting = kBandElements / (descent.dst_length() * height.dilation);
  const int64_t most = std::clamp<int64_t>(fitting, 2 * (height.kernel - 1), 64);
  return even_part(height.windows, most * height.dilation, height.dilation);
}

// Of a row that holds all that these lanes load.
int64_t loaded_length(const Descent& descent, int64_t lanes_in_use, int64_t lanes) {
  return lanes_in_use + (descent.width.span() - 1) * descent.inner + lanes;
}

class BandWalker {
 public:
  BandWalker(const Call& call, const Pointers& tensors, std::byte* scratch,
             const StripKernels& kernels)
      : call_(call),
        tensors_(tensors),
        scratch_(scratch),
        kernels_(kernels),
        descent_(call.geometry),
        src_plane_(descent_.height.extent * descent_.src_length()),
        src_end_(call.geometry.outer() * call.geometry.axes[0].extent * src_plane_) {
    const int64_t lanes = kernels.lanes, length = descent_.dst_length();
    const int64_t end = descent_.src_length() - descent_.column_of(0, descent_.width.kernel - 1);
    inside_ = {round_up(-descent_.column_of(0, 0), lanes), std::min(length, end) & -lanes};
  }

  bool walk(Range planes, Range rows) const {
    const Axis& height = descent_.height;
    const int64_t src_length = descent_.src_length(), dst_length = descent_.dst_length();
    const int64_t band = rows_in_band(descent_), dst_plane = height.windows * dst_length;
    const bool is_cut = band < height.windows;
    const int64_t group = is_cut ? 1 : std::max<int64_t>(1, kBandElements / dst_plane);
    const int64_t distance = group * band * dst_length;
    for (int64_t plane = planes.begin; plane < planes.end; plane += group) {
      for (int64_t top = rows.begin; top < rows.end; top += band) {
        const int64_t end = std::min(top + band, rows.end);
        const int64_t first_new = is_cut ? height.start(top) + height.span() - 1 : 0;
        int64_t ahead = distance;
        for (int64_t first = top; first < std::min(top + height.dilation, end); ++first) {
          const Line line(height, first, end);
          Strips strips{
              line,
              {0, dst_length},
              std::max<int64_t>(0, dst_length - kernels_.lanes),
              {plane, std::min(plane + group, planes.end)},
              tensors_[0],
              plane * src_plane_ + line.first_element * src_length + descent_.column_of(0, 0),
              descent_.width.dilation * descent_.inner,
              height.dilation * src_length,
              src_plane_,
              plane * dst_plane + first * dst_length,
              height.dilation * dst_length,
              dst_plane,
              plane * src_plane_ + first_new * src_length + ahead,
              plane * dst_plane + top * dst_length + ahead};
          if (!run_rows(strips)) return false;
          ahead += strips.planes.size() * line.windows * dst_length;
        }
      }
    }
    return true;
  }

 private:
  bool run_rows(Strips& strips) const {
    if (inside_.size() < 2 * kernels_.lanes) return run_edge(strips);
    const int64_t ends[] = {inside_.begin, inside_.end, strips.lanes.end};
    strips.lanes.end = 0;
    for (size_t part = 0; part < 3; ++part) {
      strips.lanes = {strips.lanes.end, ends[part]};
      if (strips.lanes.empty()) continue;
      if (!(part == 1 ? kernels_.inside(call_, tensors_, descent_, strips) : run_edge(strips)))
        return false;
      const int64_t fetched = strips.planes.size() * strips.rows.windows * strips.lanes.size();
      strips.src_ahead += fetched;
      strips.dst_ahead += fetched;
    }
    return true;
  }

  // A plane whose strips reach out of x runs on a copy of its rows.
  bool run_edge(const Strips& strips) const {
    const int64_t first_lane = std::min(strips.lanes.begin, strips.last_lane);
    const int64_t length = loaded_length(
        descent_, std::min(strips.lanes.end, strips.last_lane) - first_lane, kernels_.lanes);
    const auto is_readable = [&](const Strips& some) {
      const int64_t last_row =
          (some.planes.size() - 1) * src_plane_ + (some.rows.elements - 1) * some.src_row;
      return some.src + first_lane >= 0 && some.src + first_lane + last_row + length <= src_end_;
    };
    if (is_readable(strips)) return kernels_.at_edge(call_, tensors_, descent_, strips);
    for (int64_t plane = 0; plane < strips.planes.size(); ++plane) {
      Strips one = strips;
      one.planes = {strips.planes.begin + plane, strips.planes.begin + plane + 1};
      one.src += plane * strips.src_plane;
      one.dst += plane * strips.dst_plane;
      if (!is_readable(one)) copy_rows(one, first_lane, length);
      if (!kernels_.at_edge(call_, tensors_, descent_, one)) return false;
    }
    return true;
  }

  void copy_rows(Strips& strips, int64_t first_lane, int64_t length) const {
    const int64_t bytes = size_of(call_.dtype);
    const auto* const from = static_cast<std::byte*>(std::exchange(strips.x, scratch_));
    std::byte* to = scratch_;
    for (int64_t row = 0; row < strips.rows.elements; ++row, to += length * bytes) {
      const int64_t at = strips.src + first_lane + row * strips.src_row;
      const Range real = Range{-at, src_end_ - at}.within(length);
      if (real.size() < length) std::memset(to, 0, length * bytes);
      std::memcpy(to + real.begin * bytes, from + (at + real.begin) * bytes, real.size() * bytes);
    }
    strips.src = -first_lane;
    strips.src_row = length;
  }

  const Call& call_;
  const Pointers& tensors_;
  std::byte* scratch_;
  StripKernels kernels_;
  Descent descent_;
  int64_t src_plane_, src_end_;
  Range inside_;  // the lanes for `kernels_.inside`
};

}  // namespace

// A tile has planes for its outer dimension, and whole rows.
bool descend_tile(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch,
                  const StripKernels& kernels) {
  return BandWalker(call, tensors, scratch, kernels).walk(tile[kOuter], tile[kHeight]);
}

std::optional<Declined> check_descent(const Descriptor& descriptor, const PlanContext& context) {
  const auto& [depth, height, width] = descriptor.geometry.axes;
  if (height.stride > 1 || width.stride > 1) return Declined{"a stride is above 1"};
  if (!depth.is_identity() || descriptor.depth_outermost) return Declined{"the depth is pooled"};
  if (height.kernel != width.kernel) return Declined{"the window is not square"};
  if (width.windows + width.span() > kLongestRow / descriptor.geometry.inner())
    return Declined{"the rows are long"};
  if (!context.ignores_cost && bytes_moved(descriptor) < 32 << 10)
    return Declined{"copying the ends of x would cost too much"};
  return check_sliding_cost(descriptor, context);
}

Plan plan_descent(const Descriptor& descriptor, const PlanContext& context, Kernel kernel) {
  const Geometry& geometry = descriptor.geometry;
  const Descent descent(geometry);
  const Axis& height = descent.height;
  const int64_t band = rows_in_band(descent);
  const Extents rows = {geometry.outer() * geometry.axes[0].extent, 1, height.windows, 1, 1};
  Extents tile = contiguous_tile(rows, fair_share(descriptor, context, volume(rows)));
  tile[kHeight] = round_up(tile[kHeight], band);
  const int64_t copied =
      (band / height.dilation + height.kernel) *
      loaded_length(descent, descent.dst_length(), lanes_of(descriptor, context));
  return plan_tiles(descriptor, context, kernel,
                    {rows, tile, copied * size_of(descriptor.dtype), 2});
}

}  // namespace poolfold::cpu::direct
