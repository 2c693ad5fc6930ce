// Fold and unfold of many small planes, whose rows of windows would fill few lanes. The pixel of
// each entry of a plane's columns is listed once, and every plane then follows that list.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/direct/listed.cpp"
#include <hwy/foreach_target.h>

#include "cpu/direct/direct.hpp"
#include "cpu/direct/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR

// Scratch holds the list, and then a plane with a few more pixels, which stand for all padding.
struct List {
  List(const Geometry& geometry, std::byte* scratch)
      : entries(geometry.taps() * geometry.windows()),
        places(reinterpret_cast<uint16_t*>(scratch)),
        plane(scratch + round_up(entries * int64_t{sizeof(uint16_t)}, kCacheLine)) {
    direct::list_pixels_of_columns(geometry, places);
  }

  int64_t entries;
  uint16_t* places;
  std::byte* plane;
};

template <class Element>
constexpr int64_t kAhead = 4096 / sizeof(Element);

// A later plane, since the hardware follows no list. A large one would hold up the loads.
template <class Element>
HWY_INLINE void prefetch_after(const Element* plane, int64_t size) {
  if (size > 2 * kAhead<Element>) return;
  const Element* const later = plane + std::max(size, kAhead<Element>);
  for (int64_t i = 0; i < size; i += kCacheLine / sizeof(Element)) prefetch(later, i);
}

template <class T>
bool fold_listed(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const List list(call.geometry, scratch);
  const int64_t pixels = call.geometry.pixels();
  const auto cols = memory_of<T>(tensors[0], call.geometry.outer() * list.entries);
  auto* const sums = reinterpret_cast<Wide<T>*>(list.plane);
  // In one place, each addition of padding would wait for the last.
  for (int64_t i = 0; i < list.entries; ++i) {
    if (list.places[i] == pixels) list.places[i] += i % direct::kPaddingPlaces;
  }
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    fill_with_zeros(sums, pixels + direct::kPaddingPlaces);
    const auto terms = cols + outer * list.entries;
    auto* const image = static_cast<Stored<T>*>(tensors[1]) + outer * pixels;
    if (call.prefetches_beyond_core()) {
      prefetch_after(terms.data, list.entries);
      if (!call.streams) prefetch_after(image, pixels);
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < list.entries; ++i)
      sums[list.places[i]] += Number<T>::read_one(terms, i);
    write_run<T>(sums, image, pixels, call.streams);
  }
  return true;
}

template <class Bits>
bool unfold_listed(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  constexpr int64_t kPerLine = kCacheLine / sizeof(Bits);
  const List list(call.geometry, scratch);
  const int64_t pixels = call.geometry.pixels();
  auto* const plane = reinterpret_cast<Bits*>(list.plane);
  plane[pixels] = 0;
  const bool prefetches = call.prefetches_beyond_core();
  for (int64_t outer = tile[kOuter].begin; outer < tile[kOuter].end; ++outer) {
    const Bits* const x = static_cast<const Bits*>(tensors[0]) + outer * pixels;
    std::copy_n(x, pixels, plane);
    if (prefetches) prefetch_after(x, pixels);
    Bits* const cols = static_cast<Bits*>(tensors[1]) + outer * list.entries;
    int64_t i = 0;
    for (;; i += kPerLine) {
      if (prefetches) prefetch_near(cols + kAhead<Bits>, i);
      if (i + kPerLine > list.entries) break;
      POOLFOLD_EACH_BELOW(j, kPerLine) cols[i + j] = plane[list.places[i + j]];
    }
#pragma GCC unroll 4
    for (; i < list.entries; ++i) cols[i] = plane[list.places[i]];
  }
  return true;
}

// Where windows lie apart, each real entry is one copy between the tensors, and the pixels
// between the windows are never read.
template <class Bits>
bool copy_listed(const Call& call, const Pointers& tensors, const Box& tile, std::byte* scratch) {
  const List list(call.geometry, scratch);
  const int64_t pixels = call.geometry.pixels();
  auto* const real_entries = reinterpret_cast<uint16_t*>(list.plane);  // one a pixel at most
  int64_t count = 0;
  for (int64_t i = 0; i < list.entries; ++i) {
    if (list.places[i] == pixels) continue;
    real_entries[count] = static_cast<uint16_t>(i);
    list.places[count++] = list.places[i];
  }
  const bool folds = call.kind == Kind::fold;
  const uint16_t* const from = folds ? real_entries : list.places;
  const uint16_t* const to = folds ? list.places : real_entries;
  const int64_t src_plane = folds ? list.entries : pixels,
                dst_plane = folds ? pixels : list.entries;
  const bool prefetches = call.prefetches_beyond_core() && 4 * count >= src_plane;
  const int64_t run_bytes = call.stays_in_core() ? 4 << 10 : 64 << 10;  // cleared at once
  const int64_t in_run = ceil_div(run_bytes, dst_plane * sizeof(Bits));
  const auto* src = static_cast<const Bits*>(tensors[0]) + tile[kOuter].begin * src_plane;
  auto* dst = static_cast<Bits*>(tensors[1]) + tile[kOuter].begin * dst_plane;
  for (int64_t left = tile[kOuter].size(); left > 0; left -= in_run) {
    const int64_t planes = std::min(in_run, left);
    if (count < dst_plane) fill_with_zeros(dst, planes * dst_plane, call.stays_in_core());
    for (int64_t plane = 0; plane < planes; ++plane, src += src_plane, dst += dst_plane) {
      if (prefetches) prefetch_after(src, src_plane);
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i) dst[to[i]] = src[from[i]];
    }
  }
  return true;
}

direct::Kernel choose_kernel(const Descriptor& descriptor) {
  const bool copies = direct::has_windows_apart(descriptor.geometry);
  if (copies || descriptor.kind == Kind::unfold) {
    return visit_bits(size_of(descriptor.dtype), [&](auto bits) -> direct::Kernel {
      using Bits = typename decltype(bits)::type;
      return copies ? copy_listed<Bits> : unfold_listed<Bits>;
    });
  }
  return visit_float(descriptor.dtype, [](auto type) -> direct::Kernel {
    return fold_listed<typename decltype(type)::type>;
  });
}

#endif

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu::direct {
namespace {

// In a row. A tile program stores a row's end faster with masks, and is slow at the strides that it
// does not shuffle.
int64_t most_unfolded_windows(const Descriptor& descriptor, Isa isa) {
  const int64_t stride = descriptor.geometry.axes[2].stride;
  if (stride >= (size_of(descriptor.dtype) == 2 ? 3 : 5) && stride < 8) return 12;
  if (isa != Isa::avx512) return stride > 1 ? 7 : 5;
  if (stride == 1 || stride >= 8) return 4;
  return stride == 2 ? 6 : 7;
}

// Tile programs join the rows of windows that are dense and short, or a pixel apart.
bool has_short_rows(const Descriptor& descriptor, const PlanContext& context) {
  const Axis& width = descriptor.geometry.axes[2];
  if (has_gaps(width)) {
    const bool is_far = width.stride >= (descriptor.kind == Kind::fold ? 5 : 4);  // to shuffle
    const bool is_slow = is_far && (context.isa != Isa::avx512 || width.stride >= 128);
    return width.windows <= (is_slow ? 20 : width.stride > 1 ? 6 : 3);
  }
  if (descriptor.kind == Kind::fold) {
    if (width.stride > 4 && width.kernel > width.stride) return false;  // Phases fill the lanes.
    if (width.kernel > width.stride && width.before > 0) return false;  // Few entries are real.
  } else if (width.kernel > 1) {
    // Each end of a row costs several stores, unless long rows of taps are transposed.
    const bool transposes =
        width.kernel >= 8 && width.before == 0 && descriptor.geometry.windows() >= 8;
    if (!transposes) return width.windows <= most_unfolded_windows(descriptor, context.isa);
    if (width.kernel >= 16) return false;
  }
  return width.stride > 1 && width.kernel >= 5 && width.windows <= 3;
}

// The other kernels set up each tap, or each phase of a wide stride, for each plane. A tile program
// copies whole rows at stride 1, and joins sequences whose windows go on evenly.
bool has_few_copies(const Descriptor& descriptor) {
  const Geometry& geometry = descriptor.geometry;
  const Axis& width = geometry.axes[2];
  if (!has_windows_apart(geometry) || (width.stride == 1 && width.windows > 2)) return false;
  if (is_sequence(geometry) && has_shuffled_joined_rows(width)) return false;
  // Such windows only leave a margin, and `row_fold` interleaves them in vectors.
  const auto is_tiled = [](const Axis& axis) { return axis.kernel == axis.stride; };
  if (descriptor.kind == Kind::fold && is_tiled(width) && is_tiled(geometry.axes[1]) &&
      width.stride <= kLongestRowStride && width.windows >= 8)
    return false;
  const bool has_phases = descriptor.kind == Kind::fold && width.stride >= 5 && width.kernel >= 3;
  return geometry.windows() <= 100 || (has_phases && width.windows < 32);
}

}  // namespace

Outcome listed(const Descriptor& descriptor, const PlanContext& context) {
  constexpr int64_t kFewestPlanes = 16;  // that share a list
  if (const auto declined = check_vectors(descriptor, context)) return *declined;
  const Geometry& geometry = descriptor.geometry;
  if (descriptor.reduction == Reduction::mean) return Declined{"the reduction is a mean"};
  const int64_t entries = geometry.taps() * geometry.windows();
  if (std::max(entries, geometry.pixels() + kPaddingPlaces) > 0xffff)
    return Declined{"a plane is not small"};
  if (!context.ignores_cost) {
    const Axis& width = geometry.axes[2];
    const bool others_are_slow =
        descriptor.kind == Kind::fold && has_gaps(width) && width.stride >= 16;
    if (geometry.outer() < (others_are_slow ? 4 : kFewestPlanes))
      return Declined{"too few planes would share the list"};
    if (!has_few_copies(descriptor) && !has_short_rows(descriptor, context))
      return Declined{"a row of windows fills enough lanes"};
  }
  const int64_t planes = std::max(kFewestPlanes, fair_share(descriptor, context, geometry.outer()));
  const int64_t scratch = 2 * entries + 8 * (geometry.pixels() + kPaddingPlaces) + 3 * kCacheLine;
  return plan_tiles(descriptor, context, POOLFOLD_DIRECT_KERNEL(context.isa, descriptor),
                    {{geometry.outer(), 1, 1, 1, 1}, {planes, 1, 1, 1, 1}, scratch, 4});
}

}  // namespace poolfold::cpu::direct
#endif
