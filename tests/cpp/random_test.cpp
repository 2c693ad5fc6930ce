// Seeded problems against the reference, with every tensor against a guard page: on each
// instruction set and on 1, 2 and 7 threads, and then with each implementation forced in turn.
#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "api/run.hpp"
#include "cpu/implementations.hpp"
#include "cpu/scalar/scalar.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

namespace cpu = poolfold::cpu;
using poolfold::Kind;

// How many problems of the current test each implementation has taken when it was forced.
std::map<std::string, size_t> problems_taken;

bool forced_one_ran = false;

void note_what_ran() {
  const cpu::Implementation* const forced = cpu::forced_implementation;
  forced_one_ran |= forced != nullptr && cpu::last_implementation == std::string(forced->name);
}

bool starts_with(const std::string& name, const char* prefix) { return name.rfind(prefix, 0) == 0; }

// The general implementations take problems of each size, and a direct one those of one size.
bool is_meant_for(const std::string& name, Size size) {
  static const std::map<std::string, Size> sizes = {{"direct_cascade", Size::sliding},
                                                    {"direct_flat", Size::sliding},
                                                    {"direct_rolling", Size::sliding},
                                                    {"direct_slide", Size::sliding},
                                                    {"direct_scan", Size::sliding},
                                                    {"direct_descend", Size::sliding},
                                                    {"direct_row_gather", Size::sliding},
                                                    {"direct_raster", Size::sliding},
                                                    {"direct_patch_fold", Size::sliding},
                                                    {"direct_pairs", Size::halving},
                                                    {"direct_gather", Size::halving},
                                                    {"direct_row_fold", Size::halving},
                                                    {"direct_row_unfold", Size::halving},
                                                    {"direct_halve", Size::halving},
                                                    {"direct_halve_grad", Size::halving},
                                                    {"direct_channel_gather", Size::sliding},
                                                    {"direct_channel_scatter", Size::sliding},
                                                    {"direct_unrolled", Size::halving}};
  if (cpu::available_isas().front() == cpu::Isa::portable) return false;
  // averages_test.cpp has their problems.
  if (name == "direct_adaptive" || name == "direct_bins") return false;
  if (name == "direct_neighbours") return false;  // Only fixed problems have its window.
  if (name == "direct_axiswise" || name == "direct_parts") return false;  // Each has a test file.
  const auto found = sizes.find(name);
  return size == (found == sizes.end() ? Size::apart : found->second);
}

// `kind` is that of the last call that `check` makes.
void with_each_implementation(Kind kind, const std::function<void(Against)>& check) {
  poolfold::set_num_threads(2);
  for (const cpu::Implementation& each : cpu::implementations()) {
    // The first phase of `max_pool_grad` is a pooling.
    if (each.kind != kind && (kind != Kind::pool_grad || each.kind != Kind::pool)) continue;
    SCOPED_TRACE(std::string("forcing ") + each.name);
    cpu::forced_implementation = &each;
    bool taken = false;
    for (const cpu::Isa isa : cpu::available_isas()) {
      SCOPED_TRACE(name_of(isa));
      cpu::set_active_isa(isa);
      forced_one_ran = false;
      check(Against::end);
      note_what_ran();
      taken |= forced_one_ran;
      if (starts_with(each.name, "scalar")) break;
    }
    if (each.kind == kind) problems_taken[each.name] += taken;
  }
  cpu::forced_implementation = nullptr;
}

void on_each_machine(Kind kind, const std::function<void(Against)>& check) {
  for (const cpu::Isa isa : cpu::available_isas()) {
    cpu::set_active_isa(isa);
    for (const int threads : {1, 2, 7}) {
      SCOPED_TRACE(std::string(name_of(isa)) + " on " + std::to_string(threads) + " threads");
      poolfold::set_num_threads(threads);
      // With no cache to count on, even small calls prefetch and stream.
      cpu::cache_bytes = threads == 1 ? 16 << 20 : 0;
      check(threads == 2 ? Against::start : Against::end);
    }
  }
  with_each_implementation(kind, check);
}

// Each kernel is built for one type and one stride, and chance alone misses some of the pairs. It
// also misses rows of whole cache lines, which are streamed, and scans of each type.
std::vector<Problem> each_type_and_stride(Use use, bool floats_only) {
  std::vector<Problem> problems;
  for (int type = 0; type <= static_cast<int>(floats_only ? DType::float64 : DType::boolean);
       ++type) {
    const auto add = [&](int64_t channels, const std::vector<Slide>& slides) -> Problem& {
      return problems.emplace_back(Problem{static_cast<DType>(type), 1, channels, slides});
    };
    for (const int64_t stride : {1, 2, 3, 4, 7, 16}) {
      for (const int64_t steps : {3, 70}) {
        add(2, {{steps * stride + 1, stride + 1, stride, 1, 1, 1}});
        add(2, {{steps * stride, stride, stride, 1, 0, 0}});
      }
    }
    for (const int64_t stride : {1, 2}) {
      const Slide few{5, 3, stride, 1, 1, 1};
      add(2, {few, {320 * stride, 3, stride, 1, 1, 1}});
      add(2, {few, {320 * stride, stride, stride, 1, 0, 0}});
      if (use != Use::pooling) continue;
      add(2, {{2200, 2, stride, 1, 1, 1}});
      add(2, {{2200, 3, stride, 1, 2, 2}});
      add(2, {{300, 3, 1, 19 * stride, 20, 37}});
      add(2, {few, {200 * stride + 1, 4, 4, 1, 3 * (stride - 1), 3}});
      add(320, {few}).channels_last = true;
      const Slide many{25, 9 * stride + 1, stride, 1, 4, 7};
      add(stride == 1 ? 67 : 2, {many, {10, 9, 1, 1, 4, 4}}).channels_last = stride == 1;
    }
  }
  return problems;
}

void add_unit_axes_and_small_planes(std::vector<Problem>& problems) {
  // Axes of one element, whose stride means nothing, after and between the others.
  for (const Slide& unit : {Slide{1, 1, 1}, {1, 1, 3, 2}}) {
    const Slide slide{41, 3, 2, 1, 1, 1};
    problems.push_back({DType::float32, 2, 3, {slide, unit}});
    problems.push_back({DType::float32, 2, 3, {slide, unit, unit}});
    problems.push_back({DType::float32, 2, 3, {slide, unit, {9, 2, 1}}});
    problems.push_back({DType::float32, 2, 3, {slide, {9, 2, 1}, unit}});
  }
  // Windows apart on many small planes, which share a list, and of which the last are a short
  // batch.
  for (const DType dtype : {DType::float32, DType::float16, DType::float64}) {
    for (const Slide& slide : {Slide{9, 1, 4}, {11, 3, 5, 1, 2, 1}, {13, 2, 6, 3, 1, 2}}) {
      problems.push_back({dtype, 3, 167, {slide, slide}});
      problems.push_back({dtype, 1, 71, {{4, 2, 3, 1, 1, 1}, slide, slide}});
    }
  }
}

// Rows that outgrow a direct kernel's scratch, at each count of lanes, and far strides and gaps.
void add_long_rows(std::vector<Problem>& problems, Use use, bool floats_only) {
  if (use == Use::columns) {
    problems.push_back({DType::float32, 1, 2, {{20, 2, 1}, {8, 8, 1 << 20}}});
    problems.push_back({DType::float32, 1, 1, {{20000, 9, 1, 1000}}});
    // Patches that tile small and large images, with squares that are whole, short or moved back.
    for (const DType dtype : {DType::float32, DType::bfloat16, DType::float64}) {
      for (const int64_t kernel : {5, 8, 9, 16, 21}) {
        for (const int64_t windows : {2, 8, 9, 16, 19}) {
          const Slide width{kernel * windows, kernel, kernel};
          problems.push_back({dtype, 1, 2, {{6, 3, 3}, width}});
          if (windows >= 16) problems.push_back({dtype, 1, 1, {{6, 2, 2}, {20, 4, 4}, width}});
        }
      }
    }
    // Combs whose teeth are streamed, cut by the padding, or short of taps or of phases.
    for (const DType dtype : {DType::float32, DType::float16, DType::float64}) {
      problems.push_back({dtype, 1, 2, {{12, 4, 2, 1, 1, 2}, {448, 128, 64, 1, 32, 64}}});
      problems.push_back({dtype, 1, 1, {{6, 4, 2}, {7, 2, 3}, {300, 75, 37, 1, 5, 40}}});
    }
    // Channels too large to prefetch whole, with more rows than one list holds.
    problems.push_back({DType::float32, 1, 2, {{1500, 3, 1, 1, 1, 1}, {21, 3, 1, 1, 1, 1}}});
    problems.push_back(
        {DType::float32, 1, 1, {{30, 3, 1, 1, 1, 1}, {24, 5, 1}, {40, 7, 3, 2, 4, 3}}});
    // Sparse windows in several tiles, apart or with their taps between each other's.
    for (const DType dtype : {DType::float32, DType::bfloat16, DType::float64}) {
      problems.push_back({dtype, 1, 2, {{300, 3, 8, 1, 1, 2}, {310, 2, 9, 1, 1, 0}}});
      problems.push_back({dtype, 1, 1, {{90000, 3, 7, 7, 9, 4}}});
    }
    // Blocks that have only some of the phases or steps of each axis.
    problems.push_back({DType::float32, 1, 1, {{3, 2, 1}, {41000, 7, 5, 1, 3, 3}}});
    problems.push_back({DType::float16, 1, 2, {{5, 4, 2}, {1500, 410, 150, 1, 200, 9}}});
    problems.push_back({DType::float64, 1, 1, {{700, 3, 2, 1, 1, 1}, {45, 8, 6}}});
    problems.push_back({DType::float32, 1, 1, {{600, 290, 280}, {3, 2, 1}, {20, 9, 9}}});
    return;
  }
  // A deep window, whose rows are held in several tiles.
  problems.push_back(
      {DType::float32, 1, 1, {{11, 7, 1, 1, 3, 3}, {30, 3, 1}, {700, 3, 1, 1, 1, 1}}});
  problems.push_back({DType::float32, 1, 2, {{5, 3, 3, 1, 1, 1}, {200, 3, 3, 1, 2, 2}}});
  // Planes that are pooled in depth alone.
  problems.push_back({DType::bfloat16, 1, 2, {{7, 3, 1, 1, 1, 1}, {30, 1, 1}, {33, 1, 1}}});
  // Planes whose places together outgrow 16 bits, and one whose last place is the spare one.
  problems.push_back({DType::float16, 1, 9, {{91, 5, 2, 1, 2, 2}, {93, 4, 2, 1, 1, 2}}});
  problems.push_back({DType::float32, 1, 2, {{255, 3, 5, 1, 1, 1}, {257, 3, 4, 1, 1, 1}}});
  // Few terms of 16 bits, some of which meet.
  problems.push_back({DType::bfloat16, 1, 3, {{90, 15, 6}, {100, 16, 7}}});
  // Blocks of channels, of which the last moves back, under windows that are shorter or longer than
  // the image.
  for (const DType dtype : {DType::float32, DType::float16, DType::float64}) {
    for (const int64_t kernel : {2, 5, 13, 24}) {
      for (const bool channels_last : {false, true}) {
        const Slide height{9, kernel, 1, 1, kernel - 1, kernel / 2},
            width{19, kernel, 1, 1, kernel / 2, kernel / 3};
        problems.emplace_back(Problem{dtype, 2, 32 + 5 * kernel, {height, width}}).channels_last =
            channels_last;
      }
    }
  }
  // Several bands in each of a few tiles, and several planes in one go.
  for (const int64_t kernel : {3, 5}) {
    for (const int64_t dilation : {1, 3}) {
      const auto slide = [&](int64_t extent) { return Slide{extent, kernel, 1, dilation, 2, 1}; };
      problems.push_back({DType::float32, 1, 2, {slide(150), slide(131)}});
      problems.push_back({DType::float32, 1, 2, {slide(150), slide(19)}});
      problems.push_back({DType::float32, 1, 70, {slide(14), slide(23)}});
      problems.emplace_back(Problem{DType::float32, 1, 48, {slide(31), slide(24)}}).channels_last =
          true;
    }
  }
  for (const int64_t channels : {4, 8, 16}) {
    for (const int64_t kernel : {1, 2})
      problems.emplace_back(Problem{DType::float32, 1, channels, {{3, 3, 1}, {2000, kernel, 1}}})
          .channels_last = true;
  }
  // Wide pixels take their taps in runs, of a long row or of short rows, with a short last run.
  const auto add_wide = [&](DType dtype, int64_t channels, const std::vector<Slide>& slides) {
    problems.emplace_back(Problem{dtype, 1, channels, slides}).channels_last = true;
  };
  // Planes that are pooled one by one: windows that share one, touch or skip one, in several tiles.
  for (const Slide& depth :
       {Slide{21, 3, 2, 1, 1, 1}, {6, 2, 2}, {8, 2, 3, 1, 1, 0}, {4, 2, 1, 1, 1, 0}})
    add_wide(DType::float32, 32, {depth, {36, 3, 2, 1, 1, 1}, {31, 2, 2}});
  add_wide(DType::float16, 448, {{5, 3, 2, 1, 1, 1}, {12, 2, 2}, {11, 3, 2, 1, 1, 1}});
  add_wide(DType::float64, 112, {{5, 3, 2, 1, 2, 1}, {14, 1, 1}, {61, 2, 1}});
  // Rings of rows in several pieces, in tiles that are cut on each axis, and streamed or not.
  const auto same = [](int64_t extent, int64_t kernel, int64_t dilation = 1) {
    return Slide{extent, kernel, 1, dilation, kernel / 2, kernel / 2};
  };
  add_wide(DType::float64, 40, {same(2, 9), same(15, 3), same(67, 2)});
  add_wide(DType::float32, 48, {same(13, 3, 2), same(4, 2), same(30, 4, 3)});
  // A pixel and its neighbours, in blocks of volumes or of one plane, which may be streamed.
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const int64_t extent : {1, 2, 7, 12, 13}) {
      const int64_t dilation = extent < 7 ? 1 : 1 + extent % 2;
      const Slide gapped{extent, 3, 1, dilation, dilation, dilation};
      problems.push_back({dtype, 1, 9, {same(4, 3), same(extent, 3), same(extent, 3)}});
      problems.push_back({dtype, 1, 5, {gapped, gapped, gapped}});
      add_wide(dtype, 3, {same(3, 3), same(5, 3), gapped});
    }
  }
  for (const DType dtype : {DType::float32, DType::bfloat16, DType::uint8}) {
    if (dtype == DType::uint8 && floats_only) continue;
    problems.push_back({dtype, 1, 1, {same(16, 7), same(2240, 5)}});
    problems.push_back({dtype, 1, 1, {same(9001, 30, 2)}});
  }
  // Pixels that a few windows hold, or none, in blocks of channels that are streamed or move back.
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16, DType::float64}) {
    for (const Slide& slide : {Slide{11, 3, 3},
                               {12, 2, 3, 1, 1, 0},
                               {13, 2, 5, 3, 2, 2},
                               {12, 5, 2, 1, 4, 3},
                               {17, 3, 4, 6, 5, 5},
                               {14, 3, 3, 2}}) {
      add_wide(dtype, 128, {{5, 2, 2}, slide, slide});
      add_wide(dtype, 75, {slide, {4, 4, 1}});
      Slide sequence = slide;
      sequence.extent *= 70;
      add_wide(dtype, 120, {sequence});
    }
  }
  add_wide(DType::bfloat16, 1030, {{12, 12, 1}, {11, 11, 1}});
  add_wide(DType::float32, 1030, {{150, 70, 9, 2, 3, 5}});
  add_wide(DType::float32, 1100, {{23, 19, 2, 1, 1, 1}, {2, 1, 1}});
  add_wide(DType::float16, 1024, {{13, 11, 2}, {4, 3, 1}});
  add_wide(DType::float64, 520, {{2, 2, 1}, {70, 67, 3}});
}

// Planes at stride 2, whose last windows are whole, hang over, or leave pixels out. Their rows have
// part of a strip or several, and a band has several planes or part of one.
std::vector<Problem> halved_planes() {
  std::vector<Problem> problems;
  const DType types[] = {DType::float32, DType::float32, DType::float16, DType::bfloat16};
  for (const auto& [kernel, pad] : {std::pair{2, 0}, {3, 0}, {3, 1}}) {
    for (const int64_t width : {3, 6, 15, 16, 17, 34, 67}) {
      for (const int64_t height : {3, 8, 71}) {
        const Slide rows{height, kernel, 2, 1, pad, pad}, columns{width, kernel, 2, 1, pad, pad};
        Problem problem{types[problems.size() % 4], 1, 1 + 200 / height, {rows, columns}};
        problem.ceil_mode = problems.size() % 5 < 2;
        if (problems.size() % 7 == 0) {
          problem.channels = 2;
          problem.slides.insert(problem.slides.begin(), {3, 1, 1});
        }
        problems.push_back(problem);
      }
    }
  }
  return problems;
}

// The same planes in volumes, whose last windows also hang over or leave planes out.
void add_halved_volumes(std::vector<Problem>& problems) {
  const Slide depths[] = {{4, 2, 2}, {5, 2, 2},          {5, 1, 2},          {3, 2, 1},
                          {6, 3, 2}, {7, 3, 2, 1, 1, 1}, {4, 3, 2, 1, 1, 1}, {3, 3, 1, 1, 1, 1}};
  for (size_t i = 0, planes = problems.size(), count = 0; i < planes; ++i) {
    Problem problem = problems[i];
    if (problem.slides.size() > 2) continue;
    const size_t choices = problem.slides[1].kernel == 3 ? std::size(depths) : 4;
    problem.channels = problem.slides[0].extent > 8 ? 1 : 5;
    problem.slides.insert(problem.slides.begin(), depths[(count + count / 8) % choices]);
    ++count;
    problems.push_back(problem);
  }
}

class Random : public testing::TestWithParam<Size> {
 protected:
  static void for_each_problem(Use use, bool floats_only,
                               const std::function<void(const Problem&, RandomCase&)>& check,
                               bool has_direct_kernels = true) {
    problems_taken.clear();
    const size_t counts[] = {600, 300, 24, 200, 200, 200};
    const size_t drawn = counts[static_cast<int>(GetParam())];
    std::vector<Problem> fixed;
    if (GetParam() == Size::small) fixed = each_type_and_stride(use, floats_only);
    if (GetParam() == Size::sliding) add_long_rows(fixed, use, floats_only);
    if (GetParam() == Size::apart) add_unit_axes_and_small_planes(fixed);
    if (GetParam() == Size::halving && use == Use::pooling) {
      fixed = halved_planes();
      add_halved_volumes(fixed);
    }
    for (size_t i = 0; i < drawn + fixed.size() && !HasFailure(); ++i) {
      RandomCase random(first_seed() + i);
      const Problem problem =
          i < drawn ? random.problem(GetParam(), use, floats_only) : fixed[i - drawn];
      SCOPED_TRACE(say_on_fault(describe(problem)));
      check(problem, random);
    }
    for (const auto& [name, taken] : problems_taken) {
      if (!starts_with(name, "direct")) {
        EXPECT_GT(taken, drawn / 4) << name;
      } else if (has_direct_kernels && is_meant_for(name, GetParam())) {
        EXPECT_GT(taken, drawn / 10) << name;
      }
    }
  }
};

// Takes the reference, then the library's functions.
template <auto expect, auto shape_of, auto pool, auto pool_with_indices>
void check_pooling(const Problem& p, RandomCase& random) {
  const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
  const Pooled expected = expect(p, x.values());
  ASSERT_EQ(shape_of(p.image_shape(), p.window()), p.pooled_shape());
  on_each_machine(Kind::pool, [&](Against side) {
    const Guarded input(x, side);
    const Guarded y(p.dtype, p.pooled_shape(), side);
    pool(input.view(), p.window(), y.view(), poolfold::default_executor());
    note_what_ran();
    EXPECT_EQ(y.difference_from(expected.y), "");

    const Guarded again(p.dtype, p.pooled_shape(), side);
    const Guarded indices(DType::int64, p.pooled_shape(), side);
    pool_with_indices(input.view(), p.window(), again.view(), indices.view(),
                      poolfold::default_executor());
    EXPECT_EQ(again.difference_from(expected.y), "");
    EXPECT_EQ(indices.difference_from(expected.indices), "");
  });
}

TEST_P(Random, MaxPoolAndItsIndices) {
  for_each_problem(Use::pooling, false,
                   check_pooling<max_pool, poolfold::max_pool_shape, poolfold::max_pool,
                                 poolfold::max_pool_with_indices>);
}

TEST_P(Random, MinPoolAndItsIndices) {
  for_each_problem(Use::pooling, false,
                   check_pooling<min_pool, poolfold::min_pool_shape, poolfold::min_pool,
                                 poolfold::min_pool_with_indices>,
                   false);
}

TEST_P(Random, TrainingStepFollowsTheIndices) {
  for_each_problem(Use::pooling, true, [](const Problem& p, RandomCase& random) {
    const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
    const Guarded grad(p.dtype, p.pooled_shape(), random.values(p.dtype, p.pooled_shape()));
    const Pooled pooled = max_pool(p, x.values());
    const Values expected = max_pool_grad_from_indices(p, grad.values(), pooled.indices);
    on_each_machine(Kind::pool_grad_from_argmax, [&](Against side) {
      const Guarded y(p.dtype, p.pooled_shape(), side);
      const Guarded argmax(argmax_dtype(p.image_shape(), p.window()), p.pooled_shape(), side);
      const Guarded dx(p.dtype, p.image_shape(), side);
      poolfold::max_pool_with_argmax(Guarded(x, side).view(), p.window(), y.view(), argmax.view());
      poolfold::max_pool_grad_from_argmax(Guarded(grad, side).view(), argmax.view(),
                                          p.image_shape(), p.window(), dx.view());
      EXPECT_EQ(y.difference_from(pooled.y), "");
      EXPECT_EQ(dx.difference_from(expected), "");
    });
  });
}

TEST_P(Random, WrongArgmaxStaysInBoundsAndGivesOneAnswer) {
  for_each_problem(Use::pooling, true, [](const Problem& p, RandomCase& random) {
    const DType codes = argmax_dtype(p.image_shape(), p.window());
    const Guarded argmax(codes, p.pooled_shape(), random.values(codes, p.pooled_shape()));
    const Guarded grad(p.dtype, p.pooled_shape(), random.values(p.dtype, p.pooled_shape()));
    Values first;
    on_each_machine(Kind::pool_grad_from_argmax, [&](Against side) {
      const Guarded dx(p.dtype, p.image_shape(), side);
      poolfold::max_pool_grad_from_argmax(grad.view(), argmax.view(), p.image_shape(), p.window(),
                                          dx.view());
      if (first.empty()) first = dx.values();
      EXPECT_EQ(dx.difference_from(first), "");
    });
  });
}

TEST_P(Random, MaxPoolGrad) {
  for_each_problem(Use::pooling, true, [](const Problem& p, RandomCase& random) {
    const Values image = random.values(p.dtype, p.image_shape());
    Values maxima = max_pool(p, image).y;
    // The caller's y need not be the maximum: it may match a lesser element, or none.
    const int64_t rarity = random.one_in(2) ? 1 << 30 : random.one_in(2) ? 10 : 1;
    for (double& value : maxima) {
      if (!image.empty() && random.one_in(rarity))
        value = image[random.between(0, image.size() - 1)];
    }
    const Guarded x(p.dtype, p.image_shape(), image);
    const Guarded y(p.dtype, p.pooled_shape(), maxima);
    const Guarded grad(p.dtype, p.pooled_shape(), random.values(p.dtype, p.pooled_shape()));
    const Values expected = max_pool_grad(p, image, maxima, grad.values());
    on_each_machine(Kind::pool_grad, [&](Against side) {
      const Guarded dx(p.dtype, p.image_shape(), side);
      const Guarded given(y, side);
      poolfold::max_pool_grad(Guarded(x, side).view(), given.view(), Guarded(grad, side).view(),
                              p.window(), dx.view());
      EXPECT_EQ(dx.difference_from(expected), "");
      EXPECT_EQ(given.difference_from(maxima), "");
    });
  });
}

TEST_P(Random, Fold) {
  for_each_problem(Use::columns, true, [](const Problem& p, RandomCase& random) {
    const Guarded cols(p.dtype, p.columns_shape(), random.values(p.dtype, p.columns_shape()));
    const bool mean = random.one_in(3);
    const Values expected = fold(p, cols.values(), mean);
    ASSERT_EQ(poolfold::fold_shape(p.columns_shape(), p.output_size(), p.window()),
              p.image_shape());
    on_each_machine(Kind::fold, [&](Against side) {
      const Guarded image(p.dtype, p.image_shape(), side);
      poolfold::fold(Guarded(cols, side).view(), p.output_size(), p.window(), image.view(),
                     mean ? poolfold::Reduce::mean : poolfold::Reduce::sum);
      EXPECT_EQ(image.difference_from(expected), "");
    });
  });
}

TEST_P(Random, Unfold) {
  for_each_problem(Use::columns, false, [](const Problem& p, RandomCase& random) {
    const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
    const Values expected = unfold(p, x.values());
    ASSERT_EQ(poolfold::unfold_shape(p.image_shape(), p.window()), p.columns_shape());
    on_each_machine(Kind::unfold, [&](Against side) {
      const Guarded cols(p.dtype, p.columns_shape(), side);
      poolfold::unfold(Guarded(x, side).view(), p.window(), cols.view());
      EXPECT_EQ(cols.difference_from(expected), "");
    });
  });
}

Values decode(const Problem& p, const Guarded& codes, Against side) {
  const Guarded indices(DType::int64, p.pooled_shape(), side);
  run(describe(poolfold::kIndicesFromArgmax, {codes.view()}, p.window(), p.image_shape()),
      {codes.view(), indices.view()}, poolfold::default_executor());
  return indices.values();
}

TEST_P(Random, ArgmaxDecodesToTheIndices) {
  for_each_problem(Use::pooling, false, [](const Problem& p, RandomCase& random) {
    const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
    const Guarded codes(argmax_dtype(p.image_shape(), p.window()), p.pooled_shape());
    poolfold::max_pool_with_argmax(x.view(), p.window(), Guarded(p.dtype, p.pooled_shape()).view(),
                                   codes.view());
    const Values expected = max_pool(p, x.values()).indices;
    on_each_machine(Kind::indices_from_argmax, [&](Against side) {
      EXPECT_EQ(decode(p, Guarded(codes, side), side), expected);
    });
  });
}

TEST_P(Random, WrongArgmaxDecodesToOneAnswer) {
  for_each_problem(Use::pooling, false, [](const Problem& p, RandomCase& random) {
    const DType type = argmax_dtype(p.image_shape(), p.window());
    const Guarded codes(type, p.pooled_shape(), random.values(type, p.pooled_shape()));
    const Values first = decode(p, codes, Against::end);
    for (const double index : first) ASSERT_TRUE(index >= -1 && index < count(p.output_size()));
    on_each_machine(Kind::indices_from_argmax,
                    [&](Against side) { EXPECT_EQ(decode(p, codes, side), first); });
  });
}

// A gradient matches with these loops only for windows too long for the reference.
TEST_P(Random, ScalarLoopsMatchTheGivenY) {
  for_each_problem(Use::pooling, true, [](const Problem& p, RandomCase& random) {
    if (count(p.image_shape()) == 0 || count(p.pooled_shape()) == 0) return;
    const Values image = random.values(p.dtype, p.image_shape());
    Values maxima = max_pool(p, image).y;
    for (double& value : maxima) {
      if (random.one_in(4)) value = image[random.between(0, image.size() - 1)];
    }
    const Guarded x(p.dtype, p.image_shape(), image);
    const Guarded y(p.dtype, p.pooled_shape(), maxima);
    const Guarded grad(p.dtype, p.pooled_shape(), random.values(p.dtype, p.pooled_shape()));
    const Values expected = max_pool_grad(p, image, maxima, grad.values());
    const poolfold::Descriptor descriptor =
        describe(poolfold::kMaxPoolGrad, {x.view(), y.view(), grad.view()}, p.window());
    cpu::PlanContext context = cpu::context_for(descriptor, 2, nullptr);
    context.ignores_cost = true;
    for (const cpu::Planner match : {cpu::scalar::pool, cpu::scalar::pool_separably}) {
      const Guarded dx(p.dtype, p.image_shape());
      std::get<cpu::Plan>(plan_match_then(match, cpu::scalar::scatter, descriptor, context))
          .run({x.view().data, y.view().data, grad.view().data, dx.view().data},
               poolfold::default_executor());
      EXPECT_EQ(dx.difference_from(expected), "");
    }
  });
}

std::string size_name(const testing::TestParamInfo<Size>& info) {
  const char* const names[] = {"Small", "LongWindows", "Large", "Sliding", "Halving", "Apart"};
  return names[info.index];
}

INSTANTIATE_TEST_SUITE_P(Cpu, Random,
                         testing::Values(Size::small, Size::long_windows, Size::large,
                                         Size::sliding, Size::halving, Size::apart),
                         size_name);

}  // namespace
}  // namespace reference
