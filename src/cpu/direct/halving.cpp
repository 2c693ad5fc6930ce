#include "cpu/direct/halving.hpp"

#include <cstring>

namespace poolfold::cpu::direct {
namespace {

constexpr int64_t kBandPixels = 2 << 10;  // The next band is prefetched into the first level.
constexpr int64_t kLongestRow = 4 << 10;
constexpr int64_t kMargin = Band::kMargin;

struct Bands {
  explicit Bands(const Descriptor& descriptor)
      : height(descriptor.geometry.axes[1]), is_gradient(descriptor.kind != Kind::pool) {
    const Axis& width = descriptor.geometry.axes[2];
    rows = is_gradient ? ceil_div(height.extent + height.before, 2) : height.windows;
    rows_in_band = even_part(rows, std::max<int64_t>(4, kBandPixels / (2 * width.extent)));
    planes_in_band = std::max<int64_t>(1, kBandPixels / (height.extent * width.extent));
    if (rows_in_band < rows) planes_in_band = 1;
    src_row = is_gradient ? width.windows : width.extent;
    src_plane = src_row * (is_gradient ? height.windows : height.extent);
  }

  // The elements of the inputs that a band needs.
  Range under(Range planes, Range some) const {
    const Range src_rows = is_gradient ? Range{some.begin - 1, some.end}.within(height.windows)
                                       : height.elements_under(some);
    return {planes.begin * src_plane + src_rows.begin * src_row,
            (planes.end - 1) * src_plane + src_rows.end * src_row};
  }

  int64_t most_elements() const {
    return (planes_in_band - 1) * src_plane + (2 * rows_in_band + 1) * src_row + 2 * kMargin;
  }

  Axis height;
  bool is_gradient;
  int64_t rows, rows_in_band, planes_in_band;
  int64_t src_row, src_plane;
};

// Other kernels join short rows, and go along long ones in the order of memory. They take 16-bit
// values without widening them.
Range fastest_widths(const Descriptor& descriptor) {
  const bool has_three = descriptor.geometry.axes[2].kernel == 3;
  if (descriptor.kind != Kind::pool) return {12, has_three ? 160 : 100};
  if (descriptor.codes == Codes::indices) return {4, 512};
  if (descriptor.codes != Codes::none) return has_three ? Range{4, 512} : Range{12, 100};
  return {4, size_of(descriptor.dtype) == 2 ? 30 : has_three ? 512 : 100};
}

}  // namespace

// A tile has planes for its outer dimension, and whole rows. A band at an end of the inputs runs on
// a copy.
bool for_each_band(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch,
                   BandKernel kernel) {
  const Bands bands(call);
  const int64_t src_end = call.geometry.outer() * call.geometry.axes[0].extent * bands.src_plane;
  const int64_t element_bytes[] = {size_of(call.dtype), 1};
  const Range planes = tile[kOuter], rows = tile[kHeight];
  for (int64_t plane = planes.begin; plane < planes.end; plane += bands.planes_in_band) {
    for (int64_t row = rows.begin; row < rows.end; row += bands.rows_in_band) {
      Band band{{plane, std::min(plane + bands.planes_in_band, planes.end)},
                {row, std::min(row + bands.rows_in_band, rows.end)},
                {tensors[0], tensors[1]},
                0};
      const Range src = bands.under(band.planes, band.rows);
      if (src.begin < kMargin || src.end + kMargin > src_end) {
        std::byte* to = scratch;
        for (size_t i = 0; i < (bands.is_gradient ? 2 : 1); ++i) {
          const int64_t bytes = element_bytes[i], size = (src.size() + 2 * kMargin) * bytes;
          std::memset(to, 0, size);
          std::memcpy(to + kMargin * bytes, static_cast<std::byte*>(tensors[i]) + src.begin * bytes,
                      src.size() * bytes);
          band.inputs[i] = std::exchange(to, to + size);
        }
        band.origin = src.begin - kMargin;
      }
      if (!kernel(call, tensors, band)) return false;
    }
  }
  return true;
}

std::optional<Declined> check_halving(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() > 1) return Declined{"the taps of a row are not adjacent"};
  if (!depth.is_identity() || descriptor.depth_outermost) return Declined{"the depth is pooled"};
  for (const Axis& axis : {height, width}) {
    if (axis.stride != 2 || axis.dilation > 1 || axis.kernel != width.kernel || axis.kernel < 2 ||
        axis.kernel > 3 || axis.before > axis.kernel - 2 || axis.may_have_empty_windows())
      return Declined{"the windows are not 2x2 or 3x3 at stride 2, with small pads"};
  }
  if (width.extent > kLongestRow) return Declined{"the rows are long"};
  if (context.ignores_cost) return std::nullopt;
  if (context.isa == Isa::avx512) return Declined{"it has not been timed on AVX-512"};
  if (!fastest_widths(descriptor).contains(width.extent))
    return Declined{"the rows are too short or too long to gain"};
  return std::nullopt;
}

Plan plan_halving(const Descriptor& descriptor, const PlanContext& context, Kernel kernel) {
  const Geometry& geometry = descriptor.geometry;
  const Bands bands(descriptor);
  const Extents rows = {geometry.outer() * geometry.axes[0].extent, 1, bands.rows, 1, 1};
  Extents tile = contiguous_tile(rows, fair_share(descriptor, context, volume(rows)));
  tile[kHeight] = round_up(tile[kHeight], bands.rows_in_band);
  return plan_tiles(descriptor, context, kernel,
                    {rows, tile, bands.most_elements() * (size_of(descriptor.dtype) + 1)});
}

}  // namespace poolfold::cpu::direct
