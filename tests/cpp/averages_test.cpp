// Averages and adaptive pooling on seeded problems, against the reference and guard pages: on each
// instruction set and on 1 to 3 threads, and then with each implementation forced in turn.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <optional>

#include "cpu/implementations.hpp"
#include "support/calls.hpp"

namespace reference {
namespace {

namespace cpu = poolfold::cpu;
using poolfold::Kind;

bool has(const std::string& name, const char* part) { return name.find(part) != std::string::npos; }

// The direct kernels then decline every call.
bool has_one_lane() { return cpu::available_isas().front() == cpu::Isa::portable; }

Kind kind_of(const Call& call) {
  if (has(call.name, "training")) return Kind::pool_grad_from_argmax;
  if (has(call.name, "argmax")) return Kind::indices_from_argmax;
  const bool is_grad = has(call.name, "grad");
  if (has(call.name, "avg")) return is_grad ? Kind::average_grad : Kind::average;
  return is_grad ? Kind::pool_grad_from_indices : Kind::pool;
}

DType any_float(RandomCase& random) {
  return random.one_in(3) ? DType::float32 : static_cast<DType>(random.between(0, 3));
}

// The scalar loops visit each tap of each window.
int64_t visits(const Problem& p) { return count(p.columns_shape()); }

int64_t elements(const Shape& image, const Shape& pooled) { return count(image) + count(pooled); }

Problem with_any_planes(RandomCase& random, std::vector<Slide> slides) {
  Problem p{any_float(random), random.between(1, 3), 1, std::move(slides)};
  p.channels = random.one_of({1, 1, 2, 3, 4, 8, 16, 17, 64, random.between(1, 300)});
  p.same = random.one_in(6);
  p.ceil_mode = !p.same && random.one_in(3);
  p.channels_last = random.one_in(2);
  return p;
}

// Has up to about `windows` windows.
Slide slide_of(RandomCase& random, int64_t kernel, int64_t stride, int64_t windows) {
  const int64_t dilation = random.one_in(5) ? random.between(2, 6) : 1;
  const int64_t span = dilation * (kernel - 1) + 1;
  const int64_t before = random.one_of({0, span / 2, span / 2, random.between(0, span + 2)});
  const int64_t after = random.one_in(3) ? random.between(0, span + 2) : before;
  const int64_t extent = std::max<int64_t>(1, span - before - after);
  return {extent + random.between(0, windows * stride), kernel, stride, dilation, before, after};
}

Problem each_stride(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  for (Slide& s : slides) {
    const int64_t stride = random.one_in(8) ? random.between(10, 70) : random.between(1, 9);
    const int64_t kernel = random.one_of({stride, stride + 1, random.between(1, 2 * stride + 1)});
    s = slide_of(random, kernel, stride, &s == &slides.back() ? random.one_of({6, 80}) : 4);
  }
  return with_any_planes(random, slides);
}

// The order of a sum has one more level after 8, 64 and 512 terms.
Problem one_long_axis(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  for (Slide& s : slides) s = slide_of(random, random.between(1, 3), random.between(1, 2), 5);
  const int64_t level = random.one_of({16, 64, 72, 512});
  const int64_t kernel =
      random.one_of({random.between(9, 70), random.between(9, 600), level + random.between(-1, 1)});
  const int64_t stride = random.one_of({1, 1, 1, 2, random.between(2, 9), kernel / 2, kernel});
  slides[random.between(0, slides.size() - 1)] =
      slide_of(random, kernel, stride, random.one_of({3, 40, 2 * kernel}));
  return with_any_planes(random, slides);
}

Problem global(RandomCase& random) {
  const int64_t side = random.one_of({7, 7, 8, 14, 56, random.between(1, 70)});
  const Shape shapes[] = {
      {side, side},
      {side, random.between(1, 70)},
      {random.between(1, 10), random.one_of({1, side}), random.one_of({1, 4, side})},
      {random.between(1, 9000)}};
  std::vector<Slide> slides;
  for (const int64_t n : shapes[random.between(0, 3)])
    slides.push_back({n, n, n > 70 || random.one_in(2) ? n : 1});
  Problem p = with_any_planes(random, slides);
  p.same = false;
  return p;
}

// Either side may have one more level in the order of its sum.
Problem long_without_padding(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 2));
  for (Slide& s : slides) {
    const int64_t level = random.one_of({8, 16, 64, 128, 512, slides.size() == 1 ? 4096 : 64});
    const int64_t kernel =
        random.one_of({1, random.between(1, level), level + random.between(-1, 1)});
    const int64_t stride = random.one_of({kernel, random.between(1, kernel + 3)});
    s = {kernel + random.between(0, random.one_of({0, 2, 20}) * stride), kernel, stride};
  }
  if (random.one_in(4)) {  // a whole volume
    slides.clear();
    for (const int64_t most : {random.one_of({9, 80}), int64_t{12}, random.one_of({20, 80})}) {
      const int64_t n = random.between(1, most);
      slides.push_back({n, n, n});
    }
  }
  return {any_float(random), random.between(1, 3), random.one_of({1, 3, 17}), slides};
}

// Rows and columns have up to three levels each, and the longest rows are summed in strips.
Problem large_with_channels_last(RandomCase& random) {
  std::vector<Slide> slides(random.one_of({1, 2, 2}));
  for (Slide& s : slides) {
    const int64_t level = random.one_of({8, 8, 16, 64, 72, 511});
    const int64_t kernel = random.one_of({random.between(2, level), level + random.between(-1, 1)});
    const int64_t stride = random.one_of({kernel, random.between(1, kernel + 3)});
    s = {kernel + random.between(0, random.one_of({0, 2}) * stride), kernel, stride};
  }
  Problem p{any_float(random), random.between(1, 2), random.one_of({2, 5, 32, 49, 150}), slides};
  p.channels_last = true;
  return p;
}

// Up to three levels on one axis, and rows with and without idle lanes.
Problem volume_with_channels_last(RandomCase& random) {
  std::vector<Slide> slides(3);
  const Slide* const longest = &slides[random.between(0, 2)];
  for (Slide& s : slides) {
    const int64_t kernel =
        &s == longest ? random.one_of({8, 9, 17, 64, 65, 75}) : random.between(1, 10);
    s = {kernel + random.one_of({0, 0, 3}), kernel, random.between(2, 4)};
  }
  Problem p{any_float(random), random.between(1, 2), random.one_of({3, 16, 32, 41}), slides};
  p.channels_last = true;
  return p;
}

// The threads share its columns. A volume's rows may be summed in several bands.
Problem one_plane_with_channels_last(RandomCase& random) {
  std::vector<Slide> slides(random.between(2, 3));
  for (Slide& s : slides) {
    const int64_t n = random.one_of({random.between(2, 9), random.between(8, 20), 64, 65, 130});
    s = {n, n, n};
  }
  const int64_t channels = random.one_of({2, 16, 32, 48, 75, 300});
  return {any_float(random), 1, channels, slides, false, false, true};
}

// Up to five levels, in each count of vectors.
Problem narrow_sequence(RandomCase& random) {
  const int64_t level = random.one_of({8, 64, 64, 512, 4096});
  const int64_t kernel =
      random.one_of({random.between(2, 2 * level), level + random.between(-1, 1)});
  const int64_t stride = random.between(kernel / 3 + 1, kernel + 3);
  const Slide slide{kernel + random.between(0, 2) * stride, kernel, stride};
  Problem p{any_float(random),
            random.between(1, 2),
            random.between(2, random.one_of({8, 32, 64})),
            {slide}};
  p.channels_last = true;
  return p;
}

// Pixels of whole cache lines, which are streamed, or whose last block of channels moves back.
Problem small_with_channels_last(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  const bool are_apart = random.one_in(2);
  for (Slide& s : slides) {
    const int64_t kernel = random.one_of({1, 2, 3, 3, random.between(4, 8)});
    const int64_t stride = are_apart ? kernel + random.one_of({0, 0, 2}) : random.between(1, 3);
    s = slide_of(random, kernel, stride, slides.size() == 1 ? 90 : 3);
    if (are_apart) s.dilation = 1;
  }
  Problem p = with_any_planes(random, slides);
  p.channels = random.one_of({32, 35, 64, 120, 128});
  p.channels_last = true;
  return p;
}

// The windows that have a kernel each, on pixels from part of a vector to an odd count of them.
Problem unrolled_with_channels_last(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  const int64_t kernel = slides.size() == 3 ? 3 : random.between(2, 3 + slides.size());
  for (Slide& s : slides) {
    s = slide_of(random, kernel, random.between(1, kernel), slides.size() == 1 ? 60 : 5);
    if (!random.one_in(5)) s.dilation = 1;
  }
  Problem p = with_any_planes(random, slides);
  p.channels = random.one_of({3, 8, 12, 16, 24, 32, 48, 83});
  p.channels_last = true;
  return p;
}

// Rows that join, or whose windows lie in the padding, with up to three levels of additions.
Problem sequence(RandomCase& random) {
  const int64_t level = random.one_of({8, 16, 64, 128, 511});
  const int64_t kernel = random.one_of({random.between(1, level), level + random.between(-1, 1)});
  const int64_t stride = random.one_of({kernel, random.between(1, kernel + 9)});
  Slide slide = slide_of(random, kernel, stride, random.one_of({0, 3, 60}));
  if (random.one_in(4)) slide = {stride * random.between(1, 20), std::min(kernel, stride), stride};
  slide.dilation = 1;
  return {any_float(random), random.between(1, 3), random.one_of({1, 3, 17}), {slide}, false,
          random.one_in(3)};
}

// Planes enough to fill the lanes, with rows and columns on both sides of eight and of a vector.
Problem small_planes(RandomCase& random) {
  std::vector<Slide> slides;
  for (const int64_t most : {random.one_of({1, 1, 8}), random.one_of({10, 64}), int64_t{64}}) {
    const int64_t n = random.between(1, random.one_in(2) ? most : std::min<int64_t>(most, 18));
    slides.push_back({n, n, n});
  }
  return {any_float(random), 1, random.between(1, 50), slides};
}

// The windows that have a kernel of their own.
Problem of_networks(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  const int64_t sort = random.between(0, 2);
  if (sort == 0) slides.resize(2);
  for (Slide& s : slides) {
    const int64_t n = random.between(1, random.one_of({8, 8, 40, 150}));
    const int64_t kernel = &s == &slides.back() ? 2 : random.between(1, 2);
    const Slide sorts[] = {
        {n, 3, 1, 1, 1, 1}, {n * kernel + random.one_in(8), kernel, kernel}, {n, n, n}};
    s = sorts[sort];
  }
  return with_any_planes(random, slides);
}

// The last element of an odd extent is in no window.
Problem pairs_with_left_overs(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  for (Slide& s : slides) {
    const int64_t kernel = &s != &slides.back() && random.one_in(4) ? 1 : 2;
    const int64_t windows = random.between(1, random.one_of({4, 30, 200, 40000}));
    s = {windows * kernel + !random.one_in(3), kernel, kernel};
  }
  Problem p = with_any_planes(random, slides);
  p.same = p.ceil_mode = false;
  return p;
}

// One axis, or the planes, are long enough to be cut.
Problem many_tiles(RandomCase& random) {
  std::vector<Slide> slides(random.between(1, 3));
  for (Slide& s : slides) {
    const int64_t kernel = random.one_of({2, 3, 3, random.between(1, 9), random.between(9, 70)});
    const int64_t stride = random.one_of({1, 1, 2, kernel, random.between(1, 5)});
    s = slide_of(random, kernel, stride, random.one_of({8, 60, 400, 5000, 100000}));
  }
  return with_any_planes(random, slides);
}

Adaptive adaptive(RandomCase& random, int64_t longest) {
  const Problem planes = with_any_planes(random, {});
  Adaptive p{planes.dtype, planes.batch, planes.channels, {}, {}, planes.channels_last};
  if (random.one_in(6)) p.dtype = static_cast<DType>(random.between(4, 12));
  if (random.one_in(40)) (random.one_in(2) ? p.batch : p.channels) = 0;
  for (int64_t axes = random.between(1, 3); axes > 0; --axes) {
    const int64_t n = random.between(random.one_in(10) ? 0 : 1, random.one_of({6, 30, longest}));
    const int64_t above = n + random.between(1, n + 1);
    const int64_t far_above = random.between(1, random.one_of({12, 90})) * (n + 1);
    p.extents.push_back(n);
    p.windows.push_back(
        random.one_of({1, n, n / 2, n / 3, random.between(1, 7), random.between(0, n),
                       random.between(0, n), above, far_above}));
  }
  return p;
}

class Averages : public testing::Test {
 protected:
  // Problems whose tensors together have about this many elements.
  struct Limits {
    int64_t least, most;
  };

  void TearDown() override { cpu::forced_implementation = nullptr; }

  void compare(const Problem& p, RandomCase& random) {
    const Divisor divisor = random.divisor();
    SCOPED_TRACE(say_on_fault(describe(p) + describe(divisor)));
    ASSERT_EQ(poolfold::avg_pool_shape(p.image_shape(), p.window()), p.pooled_shape());
    ASSERT_EQ(poolfold::avg_pool_grad_shape(p.pooled_shape(), p.image_shape(), p.window()),
              p.image_shape());
    const Against side = random.one_in(3) ? Against::start : Against::end;
    compare(average_calls(p, divisor, random, side), side, visits(p) <= 400000);
  }

  void compare(const Adaptive& p, RandomCase& random) {
    SCOPED_TRACE(say_on_fault(describe(p)));
    const Shape image = p.image_shape(), pooled = p.pooled_shape();
    ASSERT_EQ(poolfold::adaptive_avg_pool_shape(image, p.output_size()), pooled);
    ASSERT_EQ(poolfold::adaptive_max_pool_shape(image, p.output_size()), pooled);
    ASSERT_EQ(poolfold::adaptive_avg_pool_grad_shape(pooled, image, p.channels_last), image);
    ASSERT_EQ(poolfold::adaptive_max_pool_grad_shape(pooled, pooled, image, p.channels_last),
              image);
    const Against side = random.one_in(3) ? Against::start : Against::end;
    compare(adaptive_calls(p, random, side), side, true);
  }

  template <class Draw>
  void compare_seeded(int problems, Draw draw) {
    for (int i = 0; i < problems && !HasFailure(); ++i) {
      RandomCase random(first_seed() + i);
      compare(draw(random), random);
    }
  }

  void compare_drawn(int problems, Size size) {
    compare_seeded(problems,
                   [=](RandomCase& random) { return random.problem(size, Use::pooling, true); });
    expect_general_ones_ran(problems / 4);
  }

  void compare_drawn(int problems, Problem (*candidate)(RandomCase&), Limits limits,
                     int64_t most_visits) {
    compare_seeded(problems, [=](RandomCase& random) {
      for (;;) {
        Problem p = candidate(random);
        double pixels = 1;
        for (const Slide& s : p.slides) pixels *= s.extent;
        if (pixels > limits.most) continue;
        const int64_t size = elements(p.image_shape(), p.pooled_shape());
        if (size >= limits.least && size <= limits.most && visits(p) <= most_visits) return p;
      }
    });
    expect_general_ones_ran(problems / 4);
  }

  void expect_ran(const char* part_of_name, int least, std::optional<Kind> kind = {}) {
    if (has_one_lane()) return;
    for (const cpu::Implementation& each : cpu::implementations()) {
      if (!has(each.name, part_of_name) || each.kind != kind.value_or(each.kind)) continue;
      EXPECT_GT(calls_taken_[&each], least) << each.name;
    }
  }

  void compare_adaptive(int problems, int64_t longest, Limits limits) {
    compare_seeded(problems, [=](RandomCase& random) {
      for (;;) {
        Adaptive p = adaptive(random, longest);
        if (std::max(count(p.extents), count(p.windows)) > limits.most) continue;
        const int64_t size = elements(p.image_shape(), p.pooled_shape());
        if (size >= limits.least && size <= limits.most) return p;
      }
    });
    for (const cpu::Implementation& each : cpu::implementations()) {
      const bool needs_lanes = has(each.name, "adaptive");
      if (needs_lanes ? has_one_lane() : each.kind != Kind::pool_grad_from_indices) continue;
      EXPECT_GT(calls_taken_[&each], problems / 10) << each.name;
    }
  }

 private:
  void expect_general_ones_ran(int least) {
    for (const cpu::Implementation& each : cpu::implementations()) {
      if (each.kind != Kind::average && each.kind != Kind::average_grad) continue;
      if (has(each.name, "direct")) continue;
      EXPECT_GT(calls_taken_[&each], has(each.name, "scalar") ? 0 : least) << each.name;
    }
  }

  // Returns the name of the implementation that ran.
  static std::string run(const Call& call, Against side, cpu::Isa isa, int threads) {
    cpu::set_active_isa(isa);
    poolfold::set_num_threads(threads);
    // With no cache to count on, even small calls prefetch and stream.
    cpu::cache_bytes = threads == 1 ? 16 << 20 : 0;
    const std::string difference = call.difference(poolfold::default_executor(), side);
    EXPECT_EQ(difference, "") << cpu::last_implementation << " with " << name_of(isa) << " on "
                              << threads << " threads";
    return cpu::last_implementation;
  }

  // The scalar loops are slow, and the same on each instruction set.
  void compare(const std::vector<Call>& calls, Against side, bool forces_scalar) {
    for (const Call& call : calls) {
      for (const cpu::Isa isa : cpu::available_isas()) {
        if (has(run(call, side, isa, 3), "scalar")) break;
        run(call, side, isa, 1);
      }
      for (const cpu::Implementation& each : cpu::implementations()) {
        if (each.kind != kind_of(call) || (has(each.name, "scalar") && !forces_scalar)) continue;
        cpu::forced_implementation = &each;
        bool taken = false;
        for (const cpu::Isa isa : cpu::available_isas()) {
          const std::string name = run(call, side, isa, 2);
          taken |= name == each.name;
          // Most maxima have other windows to take, on which random_test.cpp forces them.
          if (has(name, "scalar") || (each.kind == Kind::pool && !taken)) break;
        }
        calls_taken_[&each] += taken;
      }
      cpu::forced_implementation = nullptr;
    }
  }

  std::map<const cpu::Implementation*, int> calls_taken_;
};

TEST_F(Averages, OfSmallProblems) { compare_drawn(400, Size::small); }
TEST_F(Averages, OfLongWindows) { compare_drawn(100, Size::long_windows); }
TEST_F(Averages, AtStrideOne) { compare_drawn(100, Size::sliding); }
TEST_F(Averages, AtStrideTwo) { compare_drawn(100, Size::halving); }
TEST_F(Averages, OfWindowsApart) {
  compare_drawn(100, Size::apart);
  expect_ran("direct_spaced", 40, Kind::average_grad);
}
TEST_F(Averages, AtEachStride) { compare_drawn(250, each_stride, {1, 15000}, 100000); }
TEST_F(Averages, OfHundredsOfTaps) { compare_drawn(200, one_long_axis, {1, 20000}, 400000); }
TEST_F(Averages, OfWholePlanes) { compare_drawn(100, global, {1, 30000}, 30000); }
TEST_F(Averages, OfLongWindowsWithoutPadding) {
  compare_drawn(120, long_without_padding, {1, 40000}, 60000);
  expect_ran("direct_long", 80);
}
TEST_F(Averages, OfLargeWindowsWithChannelsLast) {
  compare_drawn(80, large_with_channels_last, {1, 40000}, 60000);
  RandomCase random(first_seed());
  compare(Problem{DType::float64, 1, 70, {{9, 9, 9}, {512, 512, 512}}, false, false, true}, random);
  compare(Problem{DType::float32, 1, 3, {{75, 75, 75}, {130, 130, 130}}, false, false, true},
          random);
  for (const int64_t length : {513, 4097, 32768})
    compare(Problem{DType::float32, 1, 2, {{length, length, length}}, false, false, true}, random);
  expect_ran("direct_channel_average", 80);
}
TEST_F(Averages, OfVolumesWithChannelsLast) {
  compare_drawn(50, volume_with_channels_last, {1, 60000}, 100000);
  expect_ran("direct_channel_average", 45);
}
TEST_F(Averages, OfOneWholePlaneWithChannelsLast) {
  compare_drawn(80, one_plane_with_channels_last, {1, 150000}, 150000);
  expect_ran("direct_column_average", 70);
}
TEST_F(Averages, OfSequencesOfAFewChannels) {
  compare_drawn(100, narrow_sequence, {1, 60000}, 100000);
  expect_ran("direct_narrow", 80);
}
TEST_F(Averages, OfSmallWindowsWithChannelsLast) {
  compare_drawn(150, small_with_channels_last, {1, 50000}, 200000);
  expect_ran("direct_small", 50);
  expect_ran("direct_disjoint", 50);
}
TEST_F(Averages, OfUnrolledWindowsWithChannelsLast) {
  compare_drawn(200, unrolled_with_channels_last, {1, 40000}, 200000);
  expect_ran("direct_small", 100);
  expect_ran("direct_shares", 40);
}
TEST_F(Averages, OfSequences) {
  compare_drawn(200, sequence, {1, 30000}, 100000);
  expect_ran("direct_sequence", 150);
}
TEST_F(Averages, OfSmallPlanes) {
  compare_drawn(120, small_planes, {1, 20000}, 20000);
  expect_ran("direct_average_global", 90);
}
TEST_F(Averages, OfWholePlanesWithEachCountOfVectorsInARow) {
  RandomCase random(first_seed());
  for (int64_t width = 3; width < 210; width += width < 40 ? 3 : 13) {
    const int64_t height = width % 2 == 0 ? 67 : 10;
    compare(Problem{DType::float32, 1, 2, {{height, height, height}, {width, width, width}}},
            random);
  }
  expect_ran("direct_long", 25);
}
TEST_F(Averages, OfManyTiles) { compare_drawn(24, many_tiles, {70000, 200000}, 3000000); }
TEST_F(Averages, OfTheWindowsOfNetworks) {
  compare_drawn(400, of_networks, {1, 12000}, 100000);
  compare_drawn(24, of_networks, {60000, 150000}, 1000000);
  expect_ran("direct_average", 8);
}
TEST_F(Averages, OfPairsWithLeftOvers) {
  compare_drawn(100, pairs_with_left_overs, {1, 12000}, 12000);
  compare_drawn(16, pairs_with_left_overs, {100000, 250000}, 250000);
  expect_ran("direct_average_pairs", 115);
}
TEST_F(Averages, AndMaximaOfAdaptiveWindows) { compare_adaptive(240, 700, {0, 8000}); }
TEST_F(Averages, AndMaximaOfAdaptiveWindowsInManyTiles) {
  compare_adaptive(12, 20000, {60000, 120000});
}

TEST_F(Averages, AndMaximaOfShortAdaptiveWindowsInSequences) {
  compare_seeded(90, [](RandomCase& random) {
    Adaptive p = adaptive(random, 1);
    p.channels = std::max<int64_t>(1, p.channels);
    p.extents = {random.between(5, 5000 / (1 + p.channels))};
    p.windows = {random.between(p.extents[0] / 6 + 1, 3 * p.extents[0])};
    return p;
  });
  expect_ran("direct_uneven", 40);
}

TEST_F(Averages, AndMaximaOfShortAdaptiveWindowsInImages) {
  compare_seeded(40, [](RandomCase& random) {
    Adaptive p{any_float(random),
               random.between(1, 2),
               random.between(2, 70),
               {random.between(2, 12), 23},
               {random.between(2, 16), random.between(4, 40)}};
    if (random.one_in(8)) p.extents[0] = 37, p.windows[0] = random.between(9, 60);  // two tiles
    p.channels_last = true;
    return p;
  });
  expect_ran("direct_uneven", 30);
  expect_ran("direct_channel_gather", 20);
  expect_ran("direct_unpool", 35);
  expect_ran("direct_indices", 35);
}

TEST_F(Averages, AndMaximaOfShortAdaptiveWindowsInFewPlanes) {
  compare_seeded(60, [](RandomCase& random) {
    Adaptive p = adaptive(random, random.between(1, 3));
    p.channels_last = false;
    p.batch = 1;
    p.channels = random.between(1, 3);
    for (int64_t& extent : p.extents) extent = random.between(1, 6);
    for (int64_t& windows : p.windows) windows = random.between(1, 5);
    p.extents.back() = random.one_of({7, 31, 211, 701});
    p.windows.back() = random.between(p.extents.back() / 4 + 1, 2 * p.extents.back());
    return p;
  });
  expect_ran("direct_bins", 45);
}

TEST_F(Averages, AndMaximaOfLongAdaptiveWindowsInFewPlanes) {
  compare_seeded(60, [](RandomCase& random) {
    Adaptive p{any_float(random),
               1,
               random.between(1, 3),
               {random.between(300, 3000)},
               {random.between(2, 40)}};
    if (random.one_in(2)) return p;
    p.extents = {random.between(3, 12), p.extents[0] / 4};
    p.windows = {random.between(1, 5), random.one_of({1, p.windows[0]})};
    return p;
  });
  expect_ran("direct_taps", 50);
}

// Chance alone misses some pairs of a type and a stride, and rows of whole cache lines.
TEST_F(Averages, OfEachTypeAndStride) {
  RandomCase random(first_seed());
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16, DType::float64}) {
    for (int64_t stride = 1; stride <= 9 && !HasFailure(); ++stride) {
      const Slide few{5, 3, 2, 1, 1, 1};
      compare(Problem{dtype, 1, 2, {few, {128 * stride, stride, stride}}}, random);
      compare(Problem{dtype, 1, 2, {few, {128 * stride, stride + 2, stride, 1, 1, 1}}}, random);
      compare(
          Problem{dtype, 1, 64, {{4 * stride, stride + 2, stride, 1, 1, 1}}, false, false, true},
          random);
    }
  }
}

}  // namespace
}  // namespace reference
