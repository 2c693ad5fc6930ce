// Averages of large channels-last windows, such as global ones, in one sweep. Eight rows or slices
// are read side by side, and a column that is complete goes straight into its window's sum.
// With fewer global windows than threads, the threads share the columns, which are added up last.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/average/channels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/average/average.hpp"
#include "cpu/average/rows-inl.hpp"
#include "cpu/runtime/parallel.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// The partial sums that a new term completes, in the order of core/terms.hpp.
template <class Lane>
struct Carries {
  // For the groups of layers, the rows and the columns.
  const Lane*
      addends[average::levels_of(average::kMostLayers / kRadix) + 2 * average::kColumnLevels];
  int64_t count = 0;
  Lane* to = nullptr;  // stays null if the whole sum is complete

  // For that one of so many terms. The partial sums of the levels lie `apart`.
  HWY_INLINE void follow(uint64_t term, uint64_t terms, Lane* level, int64_t apart) {
    for (uint64_t last = terms - 1; last > 0; term /= kRadix, last /= kRadix, level += apart) {
      if (term % kRadix > 0) addends[count++] = level;
      if (term == last || term % kRadix == kRadix - 1) continue;
      to = level;
      return;
    }
  }
};

// Some channels of one window. Its layers are summed first: they are its slices, or in an image its
// rows, and then a layer has one row.
template <class T>
struct Patch {
  Memory<Stored<T>> corner;
  int64_t layer_pitch, row_pitch, pixel_pitch;
  int64_t layers, rows, columns, channels;
  Wide<T> divisor;
  Wide<T>* scratch;
  Stored<T>* out;
  bool prefetches;
  Wide<T>* column_sums = nullptr;  // If set, the columns go here and are not added to each other.

  // Of a pixel's partial sums.
  HWY_INLINE int64_t pitch() const { return round_up(channels, kLanes<typename Number<T>::D>); }
};

// Paired vectors must hold the same channels in the run of a whole row as in that of a pixel.
template <class T>
constexpr bool kPairs = ChannelVectors<T, typename Number<T>::D, 2>::kArePaired;

// Adds up a run of each layer with its carries. `ahead` is where to prefetch, if anywhere.
template <class T, int64_t kLayers>
HWY_INLINE void add_runs(const Patch<T>& patch, Memory<Stored<T>> run, int64_t count, int64_t ahead,
                         const Carries<Wide<T>>& carries) {
  using D = typename Number<T>::D;
  constexpr int64_t kN = kLanes<D>;
  const D d;
  const auto add = [&](int64_t c, auto vectors, auto lanes) POOLFOLD_INLINE {
    constexpr int64_t kVectors = decltype(vectors)::value;
    auto terms = run + c;
    ChannelVectors<T, D, kVectors> sums{}, layer{};
    if constexpr (kLayers == 0) sums.clear();
    POOLFOLD_EACH_BELOW(i, kLayers) {
      if (i > 0) terms = terms + patch.layer_pitch;
      if (ahead > 0) prefetch_next(terms.data + ahead, kVectors * kN);
      layer.read(terms, 0, lanes);
      sums.add(layer, i == 0);
    }
    for (int64_t i = 0; i < carries.count; ++i)
      POOLFOLD_EACH_BELOW(v, kVectors) sums.of[v] += hn::Load(d, carries.addends[i] + c + v * kN);
    if (HWY_LIKELY(carries.to)) {
      POOLFOLD_EACH_BELOW(v, kVectors) hn::Store(sums.of[v], d, carries.to + c + v * kN);
      return;
    }
    sums.write_quotients(hn::Set(d, patch.divisor), patch.out + c, lanes);
  };
  int64_t c = 0;
  for (; c + 2 * kN <= count && (!kPairs<T> || patch.channels > kN); c += 2 * kN)
    add(c, std::integral_constant<int64_t, 2>(), Whole{});
  for (; c < count; c += kN) {
    with_lanes(d, count - c, [&](auto lanes) POOLFOLD_INLINE {
      add(c, std::integral_constant<int64_t, 1>(), lanes);
    });
  }
}

// Some groups of that many layers each, in a band of rows.
template <class T, int64_t kLayers>
void add_layers(const Patch<T>& given, Range groups, Range band) {
  const Patch<T> patch = given;  // No store can change a copy, so it stays in registers.
  const int64_t pitch = patch.pitch();
  const int64_t line = patch.columns * pitch, all_groups = ceil_div(patch.layers, kRadix);
  Wide<T>* const lines = patch.scratch + average::kColumnLevels * pitch;
  Wide<T>* const planes = lines + average::levels_of(patch.rows) * line;
  // Short layers fetch the next group, and long ones a little further along. The hardware alone is
  // quickest with wide pixels.
  constexpr int64_t kLead = 512 / sizeof(T);
  const bool has_short_layers = patch.layer_pitch * sizeof(T) <= 4096 && all_groups > 1;
  const int64_t group_pitch = kRadix * patch.layer_pitch;
  const int64_t ahead = pitch * sizeof(T) >= 1024 || !patch.prefetches ? 0
                        : has_short_layers                             ? group_pitch
                                                                       : kLead;
  const int64_t vectors = pitch / kLanes<typename Number<T>::D>;
  const bool joins_pixels =
      pitch == patch.pixel_pitch && (!kPairs<T> || vectors % 2 == 0 || vectors == 1);
  for (int64_t group = groups.begin; group < groups.end; ++group) {
    for (int64_t row = band.begin; row < band.end; ++row) {
      const auto first = patch.corner + (group * group_pitch + row * patch.row_pitch);
      for (int64_t column = 0, pixels = 1; column < patch.columns; column += pixels) {
        Carries<Wide<T>> carries;
        carries.follow(group, all_groups, planes + (row - band.begin) * line + column * pitch,
                       band.size() * line);
        if (!carries.to) carries.follow(row, patch.rows, lines + column * pitch, line);
        if (!carries.to && patch.column_sums) carries.to = patch.column_sums + column * pitch;
        // Until its columns are summed, a dense row is one run.
        if (carries.to && joins_pixels) pixels = patch.columns;
        if (!carries.to) carries.follow(column, patch.columns, patch.scratch, pitch);
        add_runs<T, kLayers>(patch, first + column * patch.pixel_pitch,
                             (pixels - 1) * pitch + patch.channels, ahead, carries);
      }
    }
  }
}

template <class T>
Patch<T> patch_of(const Call& call, const Pointers& tensors, const Index& window, int64_t channels,
                  std::byte* scratch) {
  const Axes& axes = call.geometry.axes;
  const auto x = memory_of<T>(tensors[0], volume(image_extents(call.geometry)));
  const bool has_slices = axes[0].kernel > 1;
  Index corner = window;
  int64_t taps[3];
  for (size_t i = 0; i < 3; ++i) {
    corner[kDepth + i] = axes[i].start(window[kDepth + i]);
    taps[i] = axes[i].real_taps(window[kDepth + i]).size();
  }
  return {
      x + offset_of(corner, call.x_pitches),
      call.x_pitches[has_slices ? kDepth : kHeight],
      call.x_pitches[kHeight],
      call.x_pitches[kWidth],
      taps[has_slices ? 0 : 1],
      has_slices ? taps[1] : 1,
      taps[2],
      channels,
      divisor_of<Wide<T>>(call.divisor, axes, {window[kDepth], window[kHeight], window[kWidth]}),
      reinterpret_cast<Wide<T>*>(scratch),
      static_cast<Stored<T>*>(tensors[1]) + offset_of(window, call.y_pitches),
      call.prefetches};
}

template <class T>
HWY_INLINE void add_up(const Patch<T>& patch) {
  static constexpr void (*kByLayers[kRadix])(const Patch<T>&, Range, Range) = {
      add_layers<T, 1>, add_layers<T, 2>, add_layers<T, 3>, add_layers<T, 4>,
      add_layers<T, 5>, add_layers<T, 6>, add_layers<T, 7>, add_layers<T, 8>};
  const int64_t last = (patch.layers - 1) / kRadix;
  const int64_t band_rows =
      std::max<int64_t>(1, average::kBandElements / (patch.columns * patch.pitch()));
  for (int64_t row = 0; row < patch.rows; row += band_rows) {
    const Range band = {row, std::min(row + band_rows, patch.rows)};
    if (last > 0) add_layers<T, kRadix>(patch, {0, last}, band);
    kByLayers[patch.layers - last * kRadix - 1](patch, {last, last + 1}, band);
  }
}

template <class T>
bool average_channels(const Call& call, const Pointers& tensors, const Box& tile,
                      std::byte* scratch) {
  Box windows = tile;
  windows[kInner].end = tile[kInner].begin + 1;
  for_each_index(windows, [&](const Index& window) HWY_ATTR {
    add_up(patch_of<T>(call, tensors, window, tile[kInner].size(), scratch));
  });
  return true;
}

// One global window, with its columns' sums in the third tensor.
template <class T>
Patch<T> plane_of(const Call& call, const Pointers& tensors, int64_t outer, std::byte* scratch) {
  Patch<T> patch = patch_of<T>(call, tensors, {outer, 0, 0, 0, 0}, call.geometry.inner(), scratch);
  patch.column_sums = static_cast<Wide<T>*>(tensors[2]) + outer * patch.columns * patch.pitch();
  return patch;
}

// The tile is some columns of one plane.
template <class T>
bool sum_columns(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  Patch<T> patch = plane_of<T>(call, tensors, tile[kOuter].begin, scratch);
  patch.corner = patch.corner + tile[kWidth].begin * patch.pixel_pitch;
  patch.column_sums += tile[kWidth].begin * patch.pitch();
  patch.columns = tile[kWidth].size();
  add_up(patch);
  return true;
}

template <class T>
bool join_columns(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    const Patch<T> patch = plane_of<T>(call, tensors, outer, scratch);
    for (int64_t column = 0; column < patch.columns; ++column) {
      Carries<Wide<T>> carries;
      carries.addends[carries.count++] = patch.column_sums + column * patch.pitch();
      carries.follow(column, patch.columns, patch.scratch, patch.pitch());
      add_runs<T, 0>(patch, patch.corner, patch.channels, 0, carries);
    }
  }
  return true;
}

average::ChannelKernels choose_kernels(DType dtype) {
  return visit_float(dtype, [](auto type) -> average::ChannelKernels {
    using T = typename decltype(type)::type;
    return {average_channels<T>, sum_columns<T>, join_columns<T>};
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::average {
namespace {

constexpr int64_t kMostLineBytes = 256 << 10;
constexpr Declined kPassesCostLess{"passes over whole rows cost less"};

// Each window and each pixel has a cost of its own, which the passes share along a row.
bool beats_passes(const Geometry& geometry, int64_t lanes) {
  const auto& [depth, height, width] = geometry.axes;
  const int64_t inner = geometry.inner(), elements = geometry.taps() * inner;
  if (depth.is_identity() && width.is_identity())
    return height.kernel > kRadix && inner >= 64 && elements > 2048;
  if (height.kernel == 1 || elements < 2048) return false;
  return inner >= 2 * lanes || (inner == lanes && geometry.is_global() && elements >= 4096);
}

// A sequence is rows of one pixel.
Descriptor in_layers(Descriptor descriptor) {
  descriptor.geometry = without_identities(descriptor.geometry);
  auto& [depth, height, width] = descriptor.geometry.axes;
  if (depth.is_identity() && height.is_identity()) std::swap(height, width);
  return descriptor;
}

// The sides of a window's `Patch`, and the scratch that it needs.
struct PatchSizes {
  explicit PatchSizes(const Descriptor& descriptor)
      : lane_bytes(number_lane_bytes(descriptor.dtype)) {
    const auto& [depth, height, width] = descriptor.geometry.axes;
    layers = depth.kernel > 1 ? depth.kernel : height.kernel;
    rows = depth.kernel > 1 ? height.kernel : 1;
    columns = width.kernel;
  }

  int64_t group_levels() const { return levels_of(ceil_div(layers, kRadix)); }
  int64_t lines() const { return levels_of(rows) + group_levels(); }
  int64_t bytes_per_channel() const { return (kColumnLevels + lines() * columns) * lane_bytes; }
  int64_t scratch_bytes(int64_t channels) const {
    return bytes_per_channel() * round_up(channels, kMostLanes) +
           group_levels() * kBandElements * lane_bytes;
  }

  int64_t lane_bytes, layers, rows, columns;
};

std::optional<Declined> check_windows(const Descriptor& descriptor) {
  if (descriptor.geometry.inner() == 1) return Declined{"the channels are not innermost"};
  for (const Axis& axis : descriptor.geometry.axes) {
    if (direct::has_gaps_or_padding(axis)) return Declined{"a window has gaps or padding"};
  }
  const PatchSizes patch(descriptor);
  if (patch.layers > kMostLayers || std::max(patch.rows, patch.columns) > kThreeLevels)
    return Declined{"a window has over 32,768 layers, or over 512 rows or columns in one"};
  return std::nullopt;
}

ChannelKernels kernels_for(const Descriptor& descriptor, const PlanContext& context) {
  using Choose = ChannelKernels (*)(DType);
  return POOLFOLD_CHOOSE(context.isa, choose_kernels, Choose{})(descriptor.dtype);
}

}  // namespace

Outcome channels(const Descriptor& given, const PlanContext& context) {
  constexpr int64_t kStripUnit = 2 * kMostLanes;
  if (const auto declined = direct::check_any_spacing(given, context)) return *declined;
  const Descriptor descriptor = in_layers(given);
  if (const auto declined = check_windows(descriptor)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (!context.ignores_cost) {
    if (!beats_passes(geometry, direct::lanes_of(descriptor, context))) return kPassesCostLess;
    if (direct::visits_per_element(geometry) > 2.5) return Declined{"the windows overlap too far"};
  }
  const Extents windows = pooled_extents(geometry);
  const int64_t inner = geometry.inner(), count = volume(windows) / inner;
  Extents tile =
      direct::contiguous_tile(windows, inner * direct::fair_share(descriptor, context, count));
  // Strips of channels defeat the prefetchers, so they are as wide as threads and scratch allow.
  const PatchSizes patch(descriptor);
  const int64_t widest = std::min(ceil_div(inner, ceil_div(context.threads, count)),
                                  kMostLineBytes / patch.bytes_per_channel());
  const int64_t unit = inner > kStripUnit ? kStripUnit : kCacheLine / size_of(descriptor.dtype);
  tile[kInner] = std::min(inner, direct::even_part(inner, widest, unit));
  return direct::plan_tiles(descriptor, context, kernels_for(descriptor, context).average_channels,
                            {windows, tile, patch.scratch_bytes(tile[kInner])});
}

Outcome columns(const Descriptor& given, const PlanContext& context) {
  if (const auto declined = direct::check_lanes(given, context)) return *declined;
  if (!given.geometry.is_global()) return Declined{"a window is not the whole plane"};
  const Descriptor descriptor = in_layers(given);
  if (const auto declined = check_windows(descriptor)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  const int64_t outer = geometry.outer(), inner = geometry.inner();
  if (outer >= context.threads) return Declined{"each thread has a plane of its own"};
  const PatchSizes plane(descriptor);
  const int64_t pixel_bytes = round_up(inner, kMostLanes) * plane.lane_bytes;
  const int64_t sums_bytes = outer * plane.columns * pixel_bytes;
  if (pixel_bytes > kMostLineBytes / 4 || sums_bytes > context.threads * kMostLineBytes)
    return Declined{"the columns' sums outgrow the cache"};
  const int64_t bytes = size_of(descriptor.dtype);
  const int64_t shortest_run = context.ignores_cost ? 1 : ceil_div(1 << 10, inner * bytes);
  const int64_t share = ceil_div(plane.columns, ceil_div(context.threads, outer));
  const int64_t cached = kMostLineBytes / (pixel_bytes * (plane.lines() + 1));
  PatchSizes tile = plane;
  tile.columns = direct::even_part(plane.columns, std::min(std::max(share, shortest_run), cached));
  if (!context.ignores_cost) {
    if (inner < direct::lanes_of(descriptor, context)) return kPassesCostLess;
    if (tile.columns == plane.columns || context.residence == Residence::core)
      return Declined{"the plane is narrow or small"};
    if (plane.layers * plane.rows * bytes < 48 * plane.lane_bytes)
      return Declined{"one thread would spend too long on adding the columns up"};
  }
  const ChannelKernels kernels = kernels_for(descriptor, context);
  const direct::Tiling by_columns{
      {outer, 1, 1, plane.columns, 1}, {1, 1, 1, tile.columns, 1}, tile.scratch_bytes(inner)};
  const direct::Tiling at_once{
      {outer, 1, 1, 1, 1}, {outer, 1, 1, 1, 1}, kColumnLevels * pixel_bytes};
  const Plan sum = direct::plan_tiles(descriptor, context, kernels.sum_columns, by_columns);
  const Plan join = direct::plan_tiles(descriptor, context, kernels.join_columns, at_once);
  return Plan{[=](const Pointers& tensors, const Executor& executor) {
    const Buffer sums(sums_bytes);
    sum.run({tensors[0], tensors[1], sums.data()}, executor);
    join.run({tensors[0], tensors[1], sums.data()}, executor);
  }};
}

}  // namespace poolfold::cpu::average
#endif
