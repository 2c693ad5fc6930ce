// The parts of a tile plan, one at a time.
#include <gtest/gtest.h>

#include <set>

#include "cpu/tiled/builder.hpp"
#include "cpu/tiled/planners.hpp"
#include "cpu/tiled/stages.hpp"

namespace poolfold::cpu {
namespace {

using Ints = std::vector<int64_t>;

Ints bounds_of(const std::vector<Range>& ranges) {
  Ints bounds;
  for (const Range& range : ranges) bounds.insert(bounds.end(), {range.begin, range.end});
  return bounds;
}

Descriptor descriptor_of(const Operator& op, const Shape& image, const Window& window) {
  return {op, DType::float32, geometry_of(kMaxPool, {&image}, window)};
}

PlanContext context_of(Residence residence, int64_t threads = 1) {
  PlanContext context{available_isas().front(), threads, residence};
  context.streams = residence == Residence::memory;
  return context;
}

// The stages of the height, for a tile that is the whole of a channels-last image.
std::vector<Stage> stages_for(int64_t kernel, Codes codes) {
  Window window{{kernel, 1}, 1};
  window.channels_last = true;
  const auto axes = all_axes(descriptor_of(kMaxPool, {1, 400, 8, 64}, window).geometry);
  TileAxes tile;
  for (size_t dim = 0; dim < kDims; ++dim) tile[dim].axis = axes[dim];
  return StagePlanner(tile, 16, codes, {}).stages_of(kHeight, false);
}

TEST(Stencil, IsCutWhereATapStartsOrStopsBeingReal) {
  Stencil stencil;  // of kernel 3, stride 2 and pad 1 over 9 elements
  add_loop(stencil, {5, 2, 1}, 0, {{{-1}, {1, 5}}, {{0}, {0, 5}}, {{1}, {0, 4}}});
  // The two edges do the same work, so the second repeats the first.
  ASSERT_EQ(stencil.size(), 2U);
  const Segment &edges = stencil[0], &inside = stencil[1];
  EXPECT_EQ((Ints{edges.src, edges.dst, edges.loop.count}), (Ints{0, 0, 1}));
  EXPECT_EQ((Ints{edges.repeat.count, edges.repeat.src, edges.repeat.dst}), (Ints{2, 7, 4}));
  EXPECT_EQ(edges.taps.size(), 2U);
  EXPECT_EQ((Ints{inside.src, inside.dst, inside.loop.count}), (Ints{1, 1, 3}));
  EXPECT_EQ(inside.taps.size(), 3U);
}

TEST(Nest, JoinsContiguousLoopsIntoOneRun) {
  const Nest nest = nest_of({{4, 1000, 60}, {6, 10, 10}, {10, 1, 1}}, {Tap{}}, {}, 16);
  ASSERT_EQ(nest.levels.size(), 2U);
  EXPECT_EQ((Ints{nest.levels[0].count, nest.levels[1].count}), (Ints{60, 4}));
}

TEST(Nest, SlidesOnlyWhereTheTapsAreOneRowApart) {
  const std::vector<Loop> loops = {{16, 100, 64}, {64, 1, 1}};
  EXPECT_TRUE(nest_of(loops, {{0}, {100}, {200}, {300}, {400}}, {}, 16).slides);
  EXPECT_FALSE(nest_of(loops, {{0}, {200}, {400}, {600}, {800}}, {}, 16).slides);
}

TEST(Sweep, CoversARunOfAnyLengthAndNoMore) {
  constexpr int64_t kLanes = 8;
  for (int64_t length = kLanes; length < 100; ++length) {
    const Sweep sweep = sweep_of(nest_of({{length, 1, 1}}, {Tap{}}, {}, kLanes), kLanes);
    const BlockLoop& loop = sweep.loops[0];
    std::set<int64_t> written;
    for (int64_t move = 0, at = 0; move <= loop.moves; ++move) {
      for (const int64_t vector : sweep.block.dst) {
        for (int64_t lane = 0; lane < kLanes; ++lane) written.insert(at + vector + lane);
      }
      at += move + 1 == loop.moves ? loop.last_dst : loop.dst;
    }
    EXPECT_EQ(static_cast<int64_t>(written.size()), length);
    EXPECT_EQ(*written.rbegin(), length - 1);
  }
}

TEST(Footprint, JoinsRangesWithinTheGap) {
  const std::vector<Stencil> rows = {pass_through({3, 10, 4}), pass_through({4, 1, 1})};
  EXPECT_EQ(bounds_of(footprint(rows, Side::source, {}, 0)), (Ints{0, 4, 10, 14, 20, 24}));
  EXPECT_EQ(bounds_of(footprint(rows, Side::source, {}, 6)), (Ints{0, 24}));
  EXPECT_EQ(bounds_of(footprint(rows, Side::destination, {}, 0)), (Ints{0, 12}));
}

TEST(Slicing, GivesTheSlicesBetweenTheEdgesOneVariant) {
  const Slicing slicing =
      slice_windows({Axis{80, 3, 1, 1, 1, 80}}, {16, 1, 1, 1, 1}, {100}, {7})[0];
  Ints variants, sources;
  for (const Slice& slice : slicing.slices) {
    variants.push_back(slice.variant);
    sources.push_back(slice.src);
  }
  EXPECT_EQ(variants, (Ints{0, 1, 1, 1, 2}));
  EXPECT_EQ(sources, (Ints{0, 1500, 3100, 4700, 6300}));
}

TEST(Stages, AShortAxisIsOneStageAndALongOneIsScanned) {
  const std::vector<Stage> few = stages_for(3, Codes::none), many = stages_for(65, Codes::none);
  ASSERT_EQ(few.size() * many.size(), 1U);
  EXPECT_EQ(few[0].taps.size(), 3U);
  EXPECT_FALSE(few[0].scans);
  EXPECT_TRUE(many[0].scans);
  EXPECT_LT(many[0].taps.size(), 2 * 400U);
}

TEST(Stages, WithCodesTheTapsGrowAsTheLogarithmOfTheKernel) {
  size_t taps = 0;
  for (const Stage& stage : stages_for(256, Codes::argmax)) {
    EXPECT_FALSE(stage.scans);
    taps += stage.taps.size();
  }
  EXPECT_GE(taps, 4 * 4U);  // as 4^4 is 256
  EXPECT_LE(taps, 4 * 8U);  // four for each doubling
}

TEST(TilePlan, SlicesCoverTheOutputAndGiveEachThreadWork) {
  const Descriptor descriptor = descriptor_of(kMaxPool, {1, 1, 2000, 2000}, {3, 2, 1});
  const TilePlan plan = plan_pooling({descriptor}, context_of(Residence::shared, 8));
  int64_t tiles = 1;
  for (size_t dim = 0; dim < kDims; ++dim) {
    int64_t next = 0;
    for (const Slice& slice : plan.slices[dim]) {
      EXPECT_EQ(slice.span.begin, std::exchange(next, slice.span.end));
    }
    EXPECT_EQ(next, pooled_extents(descriptor.geometry)[dim]);
    tiles *= plan.slices[dim].size();
  }
  EXPECT_GE(tiles, 4 * 8);
  EXPECT_LE(plan.programs.size(), 9U);
  EXPECT_LE(plan.scratch_bytes(), 256 << 10);
}

TEST(TilePlan, PrefetchesBeyondTheCoreAndStreamsBeyondTheCaches) {
  const Descriptor descriptor = descriptor_of(kMaxPool, {4, 8, 256, 256}, {3, 1, 1});
  for (const Residence residence : {Residence::core, Residence::shared, Residence::memory}) {
    const TilePlan plan = plan_pooling({descriptor}, context_of(residence));
    EXPECT_EQ(plan.programs[0].prefetched_bytes > 0, residence != Residence::core);
    EXPECT_EQ(plan.streams, residence == Residence::memory);
  }
}

TEST(TilePlan, StreamsEvenIfPrefetchingIsLeftToTheHardware) {
  const Descriptor descriptor = descriptor_of(kMaxPool, {4, 8, 256, 256}, {3, 1, 1});
  for (const Residence residence : {Residence::shared, Residence::memory}) {
    PlanContext context = context_of(residence);
    context.prefetches = false;
    const TilePlan plan = plan_pooling({descriptor}, context);
    EXPECT_EQ(plan.programs[0].prefetched_bytes, 0);
    EXPECT_EQ(plan.streams, residence == Residence::memory);
  }
}

}  // namespace
}  // namespace poolfold::cpu
