#include "cpu/direct/halving.hpp"

#include <cstring>

namespace poolfold::cpu::direct {
namespace {

constexpr int64_t kLongestRow = 4 << 10, kMostPlanesInBand = 128;
constexpr int64_t kLargestDeepPlane = 64 << 10;  // The copy of a band spans all its planes.
constexpr int64_t kMargin = Band::kMargin;

struct Bands {
  Bands(const Descriptor& descriptor, Isa isa)
      : depth(descriptor.geometry.axes[0]),
        height(descriptor.geometry.axes[1]),
        is_gradient(descriptor.kind != Kind::pool),
        depth_code(code_pitches(descriptor)[kDepth]) {
    const Axis& width = descriptor.geometry.axes[2];
    // A band and the next, which is prefetched, stay in the first level of the cache.
    const int64_t pixels =
        (isa == Isa::avx512 ? 4 << 10 : 2 << 10) / (is_gradient ? 1 : depth.stride);
    dst_depth = is_gradient ? depth.extent : depth.windows;
    rows = is_gradient ? ceil_div(height.extent + height.before, 2) : height.windows;
    rows_in_band = even_part(rows, std::max<int64_t>(4, pixels / (2 * width.extent)));
    planes_in_band =
        std::clamp<int64_t>(pixels / (height.extent * width.extent), 1, kMostPlanesInBand);
    if (rows_in_band < rows) planes_in_band = 1;
    src_row = is_gradient ? width.windows : width.extent;
    src_plane = src_row * (is_gradient ? height.windows : height.extent);
    src_volume = src_plane * (is_gradient ? depth.windows : depth.extent);
    has_indices = descriptor.codes == Codes::indices;
  }

  // For a plane of the results in the first volume. The stride is 1 or 2, so nothing is divided.
  Sources sources_of(int64_t plane) const {
    if (is_gradient) {
      const int64_t padded = plane + depth.before, shift = depth.stride - 1;
      const int64_t first = std::max<int64_t>(0, padded - depth.kernel + depth.stride) >> shift;
      const int64_t end = std::min((padded >> shift) + 1, depth.windows);
      // A plane that no window reaches still names one that exists.
      return {std::min(first, depth.windows - 1) * src_plane, std::max<int64_t>(0, end - first),
              (padded - first * depth.stride) * depth_code};
    }
    const int64_t start = depth.start(plane);
    const Range real = Range{start, start + depth.kernel}.within(depth.extent);
    return {real.begin * src_plane, real.size(),
            (real.begin - (has_indices ? 0 : start)) * depth_code};
  }

  // The elements of a plane of the inputs that these rows need.
  Range under(Range some) const {
    const Range src_rows = is_gradient ? Range{some.begin - 1, some.end}.within(height.windows)
                                       : height.elements_under(some);
    return {src_rows.begin * src_row, src_rows.end * src_row};
  }

  // From one plane of the results to the next, the sources move by at most a stride and a kernel.
  int64_t most_elements() const {
    const int64_t step = depth.is_identity() ? 1 : depth.stride + depth.kernel;
    return ((planes_in_band - 1) * step + depth.kernel - 1) * src_plane +
           (2 * rows_in_band + 1) * src_row + 2 * kMargin;
  }

  Axis depth, height;
  bool is_gradient, has_indices;
  int64_t depth_code;
  int64_t dst_depth, rows;
  int64_t planes_in_band, rows_in_band;
  int64_t src_row, src_plane, src_volume;
};

// Moves a band to a copy of these elements of its inputs, between margins.
void copy_inputs(const Call& call, Range elements, std::byte* to, Band& band) {
  const int64_t element_bytes[] = {size_of(call.dtype), 1};
  for (size_t i = 0; i < (call.kind == Kind::pool ? 1 : 2); ++i) {
    const int64_t bytes = element_bytes[i], margin = kMargin * bytes,
                  size = elements.size() * bytes;
    std::memset(to, 0, margin);
    std::memcpy(to + margin, static_cast<std::byte*>(band.inputs[i]) + elements.begin * bytes,
                size);
    std::memset(to + margin + size, 0, margin);
    band.inputs[i] = std::exchange(to, to + size + 2 * margin);
  }
  band.origin = elements.begin - kMargin;
}

std::optional<Declined> check_depth(const Descriptor& descriptor) {
  const auto& [depth, height, width] = descriptor.geometry.axes;
  if (descriptor.depth_outermost) return Declined{"the depth is outermost"};
  if (depth.is_identity()) return std::nullopt;
  if (depth.stride > 2 || depth.dilation > 1 || depth.kernel > width.kernel ||
      depth.may_have_empty_windows())
    return Declined{"the windows are deeper than wide, or far apart"};
  if (descriptor.kind != Kind::pool && depth.kernel > (width.kernel - 1) * depth.stride)
    return Declined{"the windows overlap more in depth than in width"};
  if (height.extent * width.extent > kLargestDeepPlane) return Declined{"the planes are large"};
  return std::nullopt;
}

// Other kernels join short rows, and go along long ones in the order of memory. They take 16-bit
// values without widening them, which gains most in the cache.
Range widths_of_planes(const Descriptor& descriptor, const PlanContext& context) {
  const bool has_three = descriptor.geometry.axes[2].kernel == 3;
  const bool is_narrow = size_of(descriptor.dtype) == 2;
  if (context.isa == Isa::avx512) {
    if (descriptor.kind != Kind::pool) return {has_three ? 12 : 6, 144};
    if (descriptor.codes != Codes::none) return {4, has_three ? 256 : 144};
    if (is_narrow) return {has_three ? 12 : 4, context.residence == Residence::memory ? 144 : 33};
    return {4, has_three ? 400 : 144};
  }
  if (descriptor.kind != Kind::pool) return {12, has_three ? 160 : 100};
  if (descriptor.codes == Codes::indices) return {4, 512};
  if (descriptor.codes != Codes::none) return has_three ? Range{4, 512} : Range{12, 100};
  return {4, is_narrow ? 30 : has_three ? 512 : 100};
}

Range widths_of_volumes(const Descriptor& descriptor, const PlanContext& context) {
  const bool has_three = descriptor.geometry.axes[2].kernel == 3;
  const bool is_narrow = size_of(descriptor.dtype) == 2;
  const bool is_far = context.residence == Residence::memory;
  if (descriptor.kind != Kind::pool) return {has_three ? is_narrow ? 20 : 14 : 12, 200};
  if (descriptor.codes == Codes::indices) return {has_three ? 10 : 4, is_far ? 64 : 100};
  if (is_narrow && descriptor.codes == Codes::none) return {is_far && !has_three ? 20 : 200, 200};
  if (is_narrow && has_three) return {context.isa == Isa::avx512 ? 33 : 100, 100};
  if (is_narrow) return {20, 80};
  return {12, has_three || !is_far ? 100 : descriptor.codes == Codes::none ? 20 : 64};
}

}  // namespace

// A tile has planes for its outer dimension, and whole rows. A band at an end of the inputs runs on
// a copy.
bool for_each_band(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch,
                   Isa isa, BandKernel kernel) {
  const Bands bands(call, isa);
  const int64_t src_end = call.geometry.outer() * bands.src_volume;
  const Range all_planes = tile[kOuter], all_rows = tile[kHeight];
  int64_t volume_start = all_planes.begin / bands.dst_depth * bands.src_volume;
  int64_t depth = all_planes.begin % bands.dst_depth;
  Sources sources[kMostPlanesInBand];
  const Sources only = sources[0] = bands.sources_of(0);
  for (int64_t plane = all_planes.begin; plane < all_planes.end; plane += bands.planes_in_band) {
    const Range planes{plane, std::min(plane + bands.planes_in_band, all_planes.end)};
    for (int64_t i = 0; i < planes.size(); ++i) {
      sources[i] = bands.dst_depth == 1 ? only : bands.sources_of(depth);
      sources[i].first += volume_start;
      if (++depth < bands.dst_depth) continue;
      depth = 0;
      volume_start += bands.src_volume;
    }
    const Sources& last = sources[planes.size() - 1];
    const int64_t last_plane = last.first + std::max<int64_t>(last.count - 1, 0) * bands.src_plane;
    for (int64_t row = all_rows.begin; row < all_rows.end; row += bands.rows_in_band) {
      const Range rows{row, std::min(row + bands.rows_in_band, all_rows.end)};
      const Range under = bands.under(rows);
      const Range src{sources[0].first + under.begin, last_plane + under.end};
      const bool stays = !bands.is_gradient && rows.end < bands.rows;  // in the same planes
      const int64_t ahead = stays ? sources[0].first + under.end : src.end;
      Band band{planes, rows, sources, {tensors[0], tensors[1]}, 0, ahead};
      if (src.begin < kMargin || src.end + kMargin > src_end) copy_inputs(call, src, scratch, band);
      if (!kernel(call, tensors, band)) return false;
    }
  }
  return true;
}

std::optional<Declined> check_halving(const Descriptor& descriptor, const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const auto& [depth, height, width] = geometry.axes;
  if (geometry.inner() > 1) return Declined{"the taps of a row are not adjacent"};
  for (const Axis& axis : {height, width}) {
    if (axis.stride != 2 || axis.dilation > 1 || axis.kernel != width.kernel || axis.kernel < 2 ||
        axis.kernel > 3 || axis.before > axis.kernel - 2 || axis.may_have_empty_windows())
      return Declined{"the windows are not 2x2 or 3x3 at stride 2, with small pads"};
  }
  if (width.extent > kLongestRow) return Declined{"the rows are long"};
  if (const auto declined = check_depth(descriptor)) return declined;
  if (context.ignores_cost) return std::nullopt;
  const auto fastest_widths = depth.kernel == 1 ? widths_of_planes : widths_of_volumes;
  if (!fastest_widths(descriptor, context).contains(width.extent))
    return Declined{"the rows are too short or too long to gain"};
  return std::nullopt;
}

Plan plan_halving(const Descriptor& descriptor, const PlanContext& context, Kernel kernel) {
  const Bands bands(descriptor, context.isa);
  const Extents rows = {descriptor.geometry.outer() * bands.dst_depth, 1, bands.rows, 1, 1};
  Extents tile = contiguous_tile(rows, fair_share(descriptor, context, volume(rows)));
  tile[kHeight] = round_up(tile[kHeight], bands.rows_in_band);
  return plan_tiles(descriptor, context, kernel,
                    {rows, tile, bands.most_elements() * (size_of(descriptor.dtype) + 1)});
}

}  // namespace poolfold::cpu::direct
