#include "cpu/direct/tiles.hpp"

#include <algorithm>
#include <atomic>

#include "cpu/implementations.hpp"
#include "cpu/share_tiles.hpp"
#include "cpu/simd/transfers.hpp"

namespace poolfold::cpu::direct {
namespace {

constexpr int64_t kTilesPerThread = 8;
constexpr int64_t kSmallestTileBytes = 32 << 10;
constexpr int64_t kUsualTileBytes = 256 << 10;  // or more, unless a thread has less in all
constexpr Declined kOneLane{"a vector has one lane"};

bool has_32_bit_codes(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  return std::max(geometry.pixels(), geometry.taps()) <= kInt32Max &&
         last_code(descriptor) <= kInt32Max;
}

}  // namespace

std::optional<Declined> check_lanes(const Descriptor& descriptor, const PlanContext& context) {
  if (context.isa == Isa::portable) return kOneLane;
  return check_vector_sizes(descriptor);
}

std::optional<Declined> check_vectors(const Descriptor& descriptor, const PlanContext& context) {
  if (context.isa == Isa::portable) return kOneLane;
  return check_vector_geometry(descriptor);
}

std::optional<Declined> check_any_spacing(const Descriptor& descriptor,
                                          const PlanContext& context) {
  return (descriptor.geometry.is_evenly_spaced() ? check_vectors : check_lanes)(descriptor,
                                                                                context);
}

std::optional<Declined> check_pooling(const Descriptor& descriptor, const PlanContext& context) {
  if (descriptor.reduction != Reduction::max) return Declined{"the reduction is not max"};
  if (const auto declined = check_vectors(descriptor, context)) return declined;
  if (descriptor.codes != Codes::none && !has_32_bit_codes(descriptor))
    return Declined{"a code needs over 31 bits"};
  for (const Axis& axis : descriptor.geometry.axes) {
    if (axis.may_have_empty_windows()) return Declined{"a window may be all padding"};
  }
  return std::nullopt;
}

std::optional<Declined> check_adaptive_pooling(const Descriptor& descriptor,
                                               const PlanContext& context, bool gives_argmax) {
  if (descriptor.geometry.is_evenly_spaced()) return check_pooling(descriptor, context);
  if (descriptor.reduction != Reduction::max) return Declined{"the reduction is not max"};
  if (descriptor.codes == Codes::match || (descriptor.codes == Codes::argmax && !gives_argmax))
    return Declined{"uneven windows have no such codes here"};
  if (const auto declined = check_lanes(descriptor, context)) return declined;
  if (descriptor.geometry.pixels() > kInt32Max) return Declined{"a code needs over 31 bits"};
  return std::nullopt;
}

std::optional<Declined> check_decoding(const Descriptor& descriptor, const PlanContext& context) {
  if (const auto declined = check_any_spacing(descriptor, context)) return declined;
  const Geometry& geometry = descriptor.geometry;
  if (geometry.taps() > 0xffff) return Declined{"a window has over 65,535 taps"};
  if (std::max({geometry.pixels(), geometry.axes[2].windows, geometry.inner()}) > kInt32Max / 2)
    return Declined{"an index needs over 30 bits"};
  return std::nullopt;
}

std::optional<Declined> check_poisoned_pooling(const Descriptor& descriptor,
                                               const PlanContext& context) {
  if (!is_float(descriptor.dtype)) return Declined{"the type is no float"};
  if (context.expects_nan) return kExpectsNan;
  return check_pooling(descriptor, context);
}

std::optional<Declined> check_sliding_cost(const Descriptor& descriptor,
                                           const PlanContext& context) {
  if (context.ignores_cost) return std::nullopt;
  const Geometry& geometry = descriptor.geometry;
  if (visits_per_element(geometry) < 2) return Declined{"the windows hardly overlap"};
  if (4 * geometry.axes[2].windows * geometry.inner() <= lanes_of(descriptor, context))
    return Declined{"a row would fill few lanes"};
  return std::nullopt;
}

std::optional<Declined> check_channel_cost(const Descriptor& descriptor,
                                           const PlanContext& context) {
  const int64_t channels = descriptor.geometry.inner();
  if (context.ignores_cost || channels == 1 || 2 * channels >= lanes_of(descriptor, context))
    return std::nullopt;
  return Declined{"the channels would fill few lanes"};
}

std::optional<Declined> check_wide_pixels_cost(const Descriptor& descriptor,
                                               const PlanContext& context) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  if (context.ignores_cost || descriptor.codes != Codes::indices) return std::nullopt;
  const int64_t inner = geometry.inner();
  const bool has_short_rows = context.isa != Isa::avx512 && width.kernel <= 3 && width.extent <= 11;
  const bool is_wide = (geometry.taps() <= 16 && inner >= (geometry.outer() == 1 ? 192 : 512)) ||
                       (has_short_rows && inner >= 128);
  if (is_wide) return Declined{"such wide pixels go faster a window at a time"};
  return std::nullopt;
}

int64_t fair_share(const Descriptor& descriptor, const PlanContext& context, int64_t items) {
  const int64_t bytes = bytes_moved(descriptor);
  const int64_t each =
      std::clamp<int64_t>(bytes / context.threads / kUsualTileBytes, 1, kTilesPerThread);
  const int64_t tiles = std::min(context.threads * each, bytes / kSmallestTileBytes);
  return context.threads == 1 ? items : ceil_div(items, std::max<int64_t>(tiles, 1));
}

Extents contiguous_tile(const Extents& extents, int64_t elements) {
  Extents tile{};
  for (size_t dim = kDims; dim-- > 0; elements /= extents[dim]) {
    tile[dim] = even_part(extents[dim], elements);
  }
  return tile;
}

Extents tile_of_whole_pixels(const Descriptor& descriptor, const PlanContext& context,
                             const Extents& extents) {
  const int64_t share = fair_share(descriptor, context, volume(extents));
  return contiguous_tile(extents, std::max(share, extents[kInner]));
}

Extents shrink_tile(Extents tile, int64_t elements, const Extents& least, const Extents& unit) {
  for (size_t dim = 0; dim < kDims && volume(tile) > elements; ++dim) {
    const int64_t most = std::max(least[dim], elements / (volume(tile) / tile[dim]));
    tile[dim] = std::min(tile[dim], even_part(tile[dim], most, unit[dim]));
  }
  return tile;
}

Plan plan_tiles(const Descriptor& descriptor, const PlanContext& context, Kernel kernel,
                const Tiling& tiling) {
  const Call call{{descriptor}, context.streams_aligned, context.residence, context.prefetches};
  const int64_t cost =
      checked_mul(bytes_moved(descriptor), tiling.cost_per_byte).value_or(kInt64Max);
  return {[=](const Pointers& tensors, const Executor& executor) {
    std::atomic<bool> failed = false;
    share_tiles(executor, tiling.extents, tiling.tile, cost, tiling.scratch_bytes,
                [&](const Box& tile, std::byte* scratch) {
                  if (failed.load(std::memory_order_relaxed)) return;
                  if (!kernel(call, tensors, tile, scratch)) failed = true;
                  if (call.streams) fence_streams();
                });
    if (!failed) return;
    PlanContext careful = context;
    careful.expects_nan = true;
    careful.ignores_cost = false;
    const auto plan = choose_cached(call, careful, nullptr);
    if (call.codes != Codes::match) last_implementation = plan->name;
    plan->run(tensors, executor);
  }};
}

}  // namespace poolfold::cpu::direct
