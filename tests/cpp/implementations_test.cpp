// Which implementation takes a call, why the others decline it, and what the plan cache tells
// apart.
#include "cpu/implementations.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "api/run.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"
#include "workload_problem.hpp"

namespace reference {
namespace {

using namespace poolfold;

Descriptor descriptor_of(const Operator& op, const Problem& problem) {
  const Shape image = problem.image_shape();
  return {op, problem.dtype,
          geometry_of(op.is_pooling() ? kMaxPool : kUnfold, {&image}, problem.window())};
}

Problem square(int64_t extent, int64_t kernel, int64_t stride, DType dtype = DType::float32) {
  const Slide slide{extent, kernel, stride};
  return {dtype, 2, 8, {slide, slide}};
}

cpu::PlanContext context_of(const Descriptor& descriptor, int threads = 2) {
  cpu::cache_bytes = 16 << 20;  // An earlier test in this process may have changed it.
  cpu::PlanContext context = cpu::context_for(descriptor, threads, nullptr);
  context.isa = cpu::available_isas().front();
  return context;
}

std::string choice_for(const Descriptor& descriptor) {
  return choose(descriptor, context_of(descriptor), nullptr).name;
}

// Empty if the implementation gives a plan.
std::string reason_of(const std::string& name, const Descriptor& descriptor, int threads = 2) {
  for (const cpu::Implementation& each : cpu::implementations()) {
    if (each.name != name) continue;
    const cpu::Outcome outcome = each.planner(descriptor, context_of(descriptor, threads));
    return std::holds_alternative<cpu::Plan>(outcome) ? ""
                                                      : std::get<cpu::Declined>(outcome).reason;
  }
  return "there is no " + name;
}

TEST(Implementations, HaveNamesOfTheirOwn) {
  std::set<std::string> names;
  for (const auto& each : cpu::implementations()) EXPECT_TRUE(names.insert(each.name).second);
}

TEST(Implementations, NoWorkloadFallsToTheScalarLoops) {
  size_t calls = 0;
  for (const char* table : {"/workloads.csv", "/more_workloads.csv"}) {
    for (const bench::Workload& row :
         bench::read_workloads(POOLFOLD_BENCH_DIR + std::string(table))) {
      const std::vector<Operator> operators =
          row.pools() ? std::vector{kMaxPool,           kMaxPool.with(Codes::indices),
                                    kMaxPoolWithArgmax, kMaxPoolGrad,
                                    kGradFromArgmax,    kMinPool}
                      : std::vector{kFold, kFold.with(Reduce::mean), kUnfold};
      for (const Operator& op : operators) {
        for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
          for (const bool last : {false, true}) {
            if (last && !row.pools()) continue;
            const Descriptor descriptor = descriptor_of(op, bench::problem_of(row, dtype, last));
            for (const cpu::Isa isa : cpu::available_isas()) {
              for (const int threads : {1, 16}) {
                cpu::PlanContext context = context_of(descriptor, threads);
                context.isa = isa;
                const std::string name = choose(descriptor, context, nullptr).name;
                ASSERT_NE(name.substr(0, 6), "scalar")
                    << op.checks.function() << " on " << row.name;
                ++calls;
              }
            }
          }
        }
      }
    }
  }
  EXPECT_GT(calls, 900U);
}

TEST(Implementations, TheFirstWithAPlanIsChosen) {
  EXPECT_EQ(choice_for(descriptor_of(kMinPool, square(56, 3, 2))), "simd_pool");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(56, 3, 1 << 21))), "scalar_pool");
  const Problem long_windows{DType::float32, 1, 1, {{1 << 22, 1 << 21, 1}}};
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, long_windows)), "scalar_separable");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(56, 31, 1))), "simd_scatter");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPoolGrad, square(56, 31, 1))), "simd_match");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(310, 300, 1))), "scalar_scatter");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(56, 3, 1 << 21))), "scalar_fold");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(2, 3, 2))), cpu::kNothingToDo);
}

TEST(Implementations, TheUsualWindowsHaveDirectKernels) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  const bool has_avx512 = cpu::available_isas().front() == cpu::Isa::avx512;
  const bool has_avx2 = cpu::available_isas().front() == cpu::Isa::avx2;
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(56, 3, 1))),
            has_avx512 || has_avx2 ? "direct_rolling" : "direct_descend");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(320, 3, 2))), "direct_halve");
  const Slide three{40, 3, 1};
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, {DType::float32, 2, 8, {three, three, three}})),
            "direct_rolling");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPoolWithArgmax, square(56, 5, 1))), "direct_descend");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(56, 3, 1))), "direct_row_gather");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPoolWithArgmax, square(56, 7, 1))), "direct_slide");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(512, 11, 1))), "direct_cascade");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(640, 3, 2))), "direct_pairs");
  const Slide same{4, 3, 1, 1, 1, 1};
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, {DType::float32, 2, 64, {same, same}})),
            "direct_flat");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, {DType::float32, 2, 64, {same, same, same}})),
            "direct_neighbours");
  Problem channels_last = square(8, 2, 2);
  channels_last.channels = 256;
  channels_last.channels_last = true;
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool.with(Codes::indices), channels_last)),
            "direct_unrolled");
  const Slide pyramid{19, 13, 1, 1, 6, 6};
  EXPECT_EQ(
      choice_for(descriptor_of(kMaxPoolWithArgmax, {DType::float32, 1, 64, {pyramid, pyramid}})),
      "direct_scan");
  channels_last.dtype = DType::int32;
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool.with(Codes::indices), channels_last)),
            "direct_channels");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(32, 13, 1))), "direct_scatter");
  EXPECT_EQ(choice_for(descriptor_of(kIndicesFromArgmax, square(56, 3, 2))), "direct_indices");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(7, 7, 1))), "direct_taps");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(128, 2, 2))),
            has_avx512 ? "direct_halve_grad" : "direct_gather");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(224, 2, 2))), "direct_gather");
  const Slide stem{56, 3, 2, 1, 1, 1};
  const Problem volumes{DType::float32, 2, 8, {stem, stem, stem}};
  EXPECT_EQ(choice_for(descriptor_of(kMaxPoolWithArgmax, volumes)), "direct_halve");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, volumes)), "direct_halve_grad");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(7, 7, 1))), "direct_unpool");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(128, 64, 1))), "direct_accumulate");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(224, 16, 16))), "direct_patch_fold");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(224, 16, 8))), "direct_phase_fold");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(512, 64, 32))), "direct_comb_fold");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(56, 3, 1))), "direct_row_fold");
  EXPECT_EQ(choice_for(descriptor_of(kUnfold, square(56, 3, 2))), "direct_row_unfold");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, square(96, 3, 3))), "direct_pairs");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, square(200, 41, 20))), "direct_unpool");
  const int64_t lanes = cpu::lane_count(cpu::available_isas().front(), sizeof(float));
  const Slide seven{std::min<int64_t>(8 * lanes, 64), 7, 1, 1, 3, 3};  // too short for the cascade
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, {DType::float32, 1, 1, {seven, seven, seven}})),
            "direct_rolling");
  const Problem frames{DType::float32, 1, 1, {{160000, 16000, 8000}}};
  EXPECT_EQ(choice_for(descriptor_of(kFold, frames)), "direct_transposed_fold");
  EXPECT_EQ(choice_for(descriptor_of(kUnfold, frames)), "direct_transposed_unfold");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, square(28, 28, 28))), "direct_long_average");
  const Slide whole{14, 14, 14};
  const Problem squeezed{DType::float32, 2, 672, {whole, whole}, false, false, true};
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, squeezed)), "direct_channel_average");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, {DType::float64, 2, 3, {{10000, 125, 125, 2}}})),
            "direct_taps");
}

TEST(Implementations, FewRowsAndSmallPlanesHaveKernelsOfTheirOwn) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  const auto signal = [](Slide slide) { return Problem{DType::float32, 1, 1, {slide}}; };
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, signal({8000, 4, 4}))), "direct_pairs");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, signal({8000, 5, 5, 3}))), "direct_strided");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, signal({8000, 3, 12}))), "direct_strided");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, signal({8000, 2, 1}))), "direct_pairs");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, signal({8000, 4, 1}))), "direct_cascade");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, signal({100, 2, 1}))), "direct_pairs");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, signal({8000, 22, 5}))), "direct_sequence_average");
  EXPECT_EQ(choice_for(descriptor_of(kUnfold, signal({57196, 44100, 44100, 1, 22049, 22049}))),
            "direct_spaced_unfold");
  EXPECT_EQ(choice_for(descriptor_of(kFold, square(128, 2, 9))), "direct_sparse_fold");
  EXPECT_EQ(choice_for(descriptor_of(kUnfold, square(128, 2, 9))), "direct_sparse_unfold");
  const Problem patches{DType::float32, 2, 64, {{14, 7, 7}, {14, 7, 7}}};
  EXPECT_EQ(choice_for(descriptor_of(kFold, patches)), "direct_listed_fold");
  EXPECT_EQ(choice_for(descriptor_of(kUnfold, patches)), "direct_listed_unfold");
}

TEST(Implementations, AnImageOfOneColumnIsPlannedAsASequence) {
  const Slide length{8000, 3, 2};
  const Problem sequence{DType::float32, 2, 8, {length}};
  const Problem column{DType::float32, 2, 8, {length, {1, 1, 3}}};
  for (const Operator& op : {kMaxPool, kMaxPoolWithArgmax, kGradFromArgmax, kFold, kUnfold})
    EXPECT_EQ(choice_for(descriptor_of(op, column)), choice_for(descriptor_of(op, sequence)));
}

TEST(Implementations, WindowsFarApartHaveKernelsOfTheirOwn) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  const Problem planes{DType::float32, 4, 256, {{20, 2, 5}, {20, 2, 5}}};
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool.with(Codes::indices), planes)), "direct_spaced");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPoolWithArgmax, planes)), "direct_spaced");
  EXPECT_EQ(choice_for(descriptor_of(kFold, planes)), "direct_listed_fold");
  EXPECT_EQ(choice_for(descriptor_of(kUnfold, planes)), "direct_listed_unfold");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPoolGrad, square(128, 2, 16))),
            "direct_spaced_average_grad");
}

TEST(Implementations, WindowsWithChannelsLastAvoidTheTilePrograms) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  const auto last = [](int64_t channels, std::vector<Slide> slides) {
    return Problem{DType::float32, 1, channels, std::move(slides), false, false, true};
  };
  const Slide eight{12, 8, 4, 1, 3, 3};
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, last(128, {eight, eight, eight}))),
            "direct_channel_scatter");
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, last(32, {eight, eight, eight}))),
            "direct_unpool");
  for (const Slide& slide : {Slide{24, 3, 3}, {24, 4, 2}}) {
    EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, last(512, {slide, slide}))),
              "direct_channel_gather");
  }
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, last(128, {{1435, 43, 5}}))),
            "direct_scatter");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, last(512, {{99, 99, 99}}))),
            "direct_channel_average");
  for (const Slide& whole : {Slide{8, 8, 8}, {11, 11, 11}}) {
    EXPECT_EQ(choice_for(descriptor_of(kAvgPool, last(64, {whole, whole, whole}))),
              "direct_channel_average");
  }
  const Slide side{56, 56, 56};
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, last(128, {side, side}))), "direct_column_average");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPoolGrad, last(128, {side, side}))),
            "direct_disjoint_average_grad");
  const Slide head{7, 7, 7};
  EXPECT_EQ(choice_for(descriptor_of(kAvgPoolGrad, last(128, {head, head}))),
            "direct_average_global_grad");
  const Slide around{20, 5, 1, 1, 2, 2};
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, last(512, {around, around}))), "direct_axiswise");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, last(6, {{999, 999, 999}}))),
            "direct_narrow_average");
  const Slide half{600, 300, 300};
  EXPECT_EQ(choice_for(descriptor_of(kGradFromArgmax, last(3, {half, half}))), "direct_unpool");
  const Problem thirds = last(352, {{4785, 3, 3}});
  EXPECT_EQ(choice_for(descriptor_of(kAvgPool, thirds)), "direct_small_average");
  EXPECT_EQ(choice_for(descriptor_of(kAvgPoolGrad, thirds)), "direct_disjoint_average_grad");
  EXPECT_EQ(choice_for(descriptor_of(kMaxPool, last(3, {{3000, 3000, 3000}}))), "direct_channels");
}

TEST(Implementations, AFoldThatOutgrowsTheTileProgramsIsAccumulated) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  const Problem tall{DType::float32, 1, 1, {{20000, 9000, 9000}, {8, 2, 2}}};
  EXPECT_EQ(choice_for(descriptor_of(kFold, tall)), "direct_accumulate");
  const Problem deep{DType::float32, 1, 1, {{60000, 40000, 9}, {128, 8, 8, 2}}};
  EXPECT_EQ(reason_of("simd_fold", descriptor_of(kFold, deep)), "the kernel is too long");
  EXPECT_EQ(choice_for(descriptor_of(kFold, deep)), "direct_accumulate");
}

TEST(Implementations, AThinLastTileKeepsAGradientInVectors) {
  const Slide slide{175, 84, 42, 1, 42, 42};
  const Descriptor descriptor =
      descriptor_of(kGradFromArgmax, {DType::float16, 1, 16, {slide, slide}, false, false, true});
  for (const int threads : {1, 2, 7}) EXPECT_EQ(reason_of("simd_scatter", descriptor, threads), "");
}

TEST(Implementations, ADirectKernelThatMeetsANaNHandsTheCallOn) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  cpu::set_active_isa(cpu::available_isas().front());
  const Problem p = square(12, 3, 1);
  const Guarded y(p.dtype, p.pooled_shape());
  for (int64_t at = 0; at < count(p.image_shape()); at += 7) {
    Values image(count(p.image_shape()), 1);
    max_pool(Guarded(p.dtype, p.image_shape(), image).view(), p.window(), y.view());
    ASSERT_STREQ(cpu::last_implementation, "direct_rolling");
    image[at] = std::nan("");
    max_pool(Guarded(p.dtype, p.image_shape(), image).view(), p.window(), y.view());
    ASSERT_STREQ(cpu::last_implementation, "simd_pool") << at;
    ASSERT_EQ(y.difference_from(max_pool(p, image).y), "") << at;
  }
}

TEST(Implementations, EveryTypeIsPooledInVectors) {
  for (int type = 0; type <= static_cast<int>(DType::boolean); ++type) {
    for (const Operator& op : {kMaxPool, kMaxPoolWithArgmax, kMinPool.with(Codes::indices)}) {
      const Problem problem = square(200, 41, 2, static_cast<DType>(type));
      EXPECT_EQ(choice_for(descriptor_of(op, problem)), "simd_pool") << describe(problem);
      // At stride 1 the cascade may go first, by the count of lanes.
      const Problem sliding = square(200, 41, 1, problem.dtype);
      EXPECT_EQ(reason_of("simd_pool", descriptor_of(op, sliding)), "") << describe(sliding);
    }
  }
}

TEST(Implementations, EveryTypeHasAdaptiveMaximaInVectors) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  for (int type = 0; type <= static_cast<int>(DType::boolean); ++type) {
    // The choice between these widths depends on the count of lanes.
    for (const auto& [width, kernel] : {std::pair{10, "direct_adaptive"}, {500, "direct_taps"}}) {
      const ConstView x{nullptr, static_cast<DType>(type), {2, 8, 61, width}};
      EXPECT_EQ(choice_for(poolfold::describe(kAdaptiveMaxPool, {x}, {}, {7, 7})), kernel);
    }
    const ConstView mask{nullptr, static_cast<DType>(type), {1, 1, 61, 6}};
    EXPECT_EQ(choice_for(poolfold::describe(kAdaptiveMaxPool, {mask}, {}, {7, 7})), "direct_bins");
  }
}

TEST(Implementations, SayWhyTheyDecline) {
  EXPECT_EQ(reason_of("simd_pool", descriptor_of(kMaxPool, square(56, 3, 2))), "");
  EXPECT_EQ(reason_of("simd_pool", descriptor_of(kMaxPool.with(Reduce::sum), square(56, 3, 2))),
            "a tap may not count twice");
  EXPECT_EQ(reason_of("simd_unfold", descriptor_of(kUnfold, square(56, 3, 1 << 21))),
            "a stride, span or pad is above 2^20");
  EXPECT_EQ(reason_of("simd_gather", descriptor_of(kGradFromArgmax, square(56, 16, 1))),
            "a window has over 255 taps");
  EXPECT_EQ(reason_of("simd_gather", descriptor_of(kGradFromArgmax, square(56, 15, 1))),
            "a scatter costs less");
  EXPECT_EQ(reason_of("simd_scatter", descriptor_of(kGradFromArgmax, square(256, 256, 1))),
            "a window has over 65,535 taps");
}

bool has_avx2() {
  const auto isas = cpu::available_isas();
  return std::count(isas.begin(), isas.end(), cpu::Isa::avx2) > 0;
}

std::string choice_on_avx2(const Descriptor& descriptor,
                           cpu::Residence residence = cpu::Residence::shared) {
  cpu::PlanContext context = context_of(descriptor);
  context.isa = cpu::Isa::avx2;
  context.residence = residence;
  return choose(descriptor, context, nullptr).name;
}

TEST(Implementations, NarrowVectorsHaveDirectKernelsForShortAndThinProblems) {
  if (!has_avx2()) GTEST_SKIP() << "there is no AVX2";
  const auto choice = [](const Operator& op, int64_t channels, std::vector<Slide> slides,
                         bool channels_last = false) {
    Problem problem{DType::float32, 64, channels, std::move(slides)};
    problem.channels_last = channels_last;
    return choice_on_avx2(descriptor_of(op, problem));
  };
  EXPECT_EQ(choice(kMaxPool, 8, {{7, 7, 7}}), "direct_taps");
  EXPECT_EQ(choice(kMaxPool, 8, {{28, 28, 28}, {28, 28, 28}}, true), "direct_channels");
  EXPECT_EQ(choice(kMaxPool, 3, {{3000, 3000, 3000}}, true), "direct_channels");
  EXPECT_EQ(choice(kMaxPoolWithArgmax, 8, {{100, 13, 1}}), "direct_scan");
  const Slide same{20, 5, 1, 1, 2, 2}, stem{112, 3, 2, 1, 1, 1};
  EXPECT_EQ(choice(kMaxPoolWithArgmax, 8, {stem, stem}), "direct_halve");
  EXPECT_EQ(choice(kGradFromArgmax, 8, {stem, stem}), "direct_halve_grad");
  EXPECT_EQ(choice(kMaxPoolWithArgmax, 8, {same, same}), "direct_axiswise");
  EXPECT_EQ(choice(kMaxPoolWithArgmax, 64, {same, same, same}, true), "direct_axiswise");
  EXPECT_EQ(choice(kGradFromArgmax, 8, {{8, 2, 2}, {8, 2, 2}, {8, 2, 2}}), "direct_scatter");
  EXPECT_EQ(choice(kGradFromArgmax, 8, {{64, 2, 2}, {64, 2, 2}, {64, 2, 2}}), "direct_halve_grad");
  EXPECT_EQ(choice(kGradFromArgmax, 8, {{8, 2, 2}, {256, 2, 2}, {256, 2, 2}}), "simd_gather");
  EXPECT_EQ(choice(kGradFromArgmax, 3, {{200, 2, 2}, {200, 2, 2}}, true), "direct_unpool");
  EXPECT_EQ(choice(kAvgPool, 8, {{364, 4, 4}}), "direct_sequence_average");
  EXPECT_EQ(choice(kFold, 8, {{47, 8, 8, 2}, {69, 8, 8, 2}}), "direct_listed_fold");
  EXPECT_EQ(choice(kFold, 8, {{12, 8, 4, 1, 3, 3}, {10, 8, 4, 1, 3, 3}}), "direct_row_fold");
}

TEST(Implementations, NarrowVectorsLeaveSmallSearchesAndLongFramesToTilePrograms) {
  if (!has_avx2()) GTEST_SKIP() << "there is no AVX2";
  const Slide three{24, 3, 1};
  const Descriptor search =
      descriptor_of(kMaxPoolWithArgmax, {DType::float32, 2, 8, {three, three, three}});
  EXPECT_EQ(choice_on_avx2(search, cpu::Residence::core), "simd_pool");
  const Descriptor frames = descriptor_of(kFold, {DType::float16, 8, 1, {{262912, 1024, 256}}});
  EXPECT_EQ(choice_on_avx2(frames, cpu::Residence::memory), "simd_fold");
  EXPECT_EQ(choice_on_avx2(frames, cpu::Residence::core), "direct_transposed_fold");
}

TEST(Implementations, AnIndexInThePaddingMustFit31BitsToo) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  const auto reason_with = [](int64_t dilation) {
    const Slide rows{1 << 14, 16, 1, dilation, 8 * dilation, 8 * dilation};
    const Problem problem{DType::float32, 1, 1, {rows, {1 << 14, 2, 2}}};
    return reason_of("direct_pairs", descriptor_of(kMaxPool.with(Codes::indices), problem));
  };
  EXPECT_EQ(reason_with(1 << 13), "");
  EXPECT_EQ(reason_with(1 << 14), "a code needs over 31 bits");
}

TEST(Implementations, NoneComputesAnotherReductionThanItWasAsked) {
  EXPECT_THROW(choice_for(descriptor_of(kMaxPool.with(Reduce::mean), square(56, 3, 2))),
               std::logic_error);
}

TEST(Implementations, LongWindowsOfNaNStayInTheVectorKernels) {
  const Slide slide{100, 50, 1};
  const Problem p{DType::float32, 1, 1, {slide, slide}};
  const Guarded x(p.dtype, p.image_shape(), Values(count(p.image_shape()), std::nan("")));
  const Guarded y(p.dtype, p.pooled_shape()), indices(DType::int64, p.pooled_shape());
  max_pool_with_indices(x.view(), p.window(), y.view(), indices.view());
  EXPECT_STREQ(cpu::last_implementation, "simd_pool");
  EXPECT_EQ(indices.difference_from(max_pool(p, x.values()).indices), "");
}

// The implementation of the gradient of an x of ones, whose y is `given` throughout.
std::string gradient_given(double given, const Slide& slide) {
  const Problem p{DType::float32, 1, 1, {slide}};
  const Guarded x(p.dtype, p.image_shape(), Values(count(p.image_shape()), 1));
  const Guarded y(p.dtype, p.pooled_shape(), Values(count(p.pooled_shape()), given));
  max_pool_grad(x.view(), y.view(), y.view(), p.window(), Guarded(p.dtype, p.image_shape()).view());
  return cpu::last_implementation;
}

TEST(Implementations, AFallToTheScalarLoopsAtRunTimeShows) {
  const Slide huge{40000, 20000, 1};
  EXPECT_EQ(gradient_given(0, huge), "scalar_separable");
  for (const double given : {1.0, 2.0, std::nan("")}) {
    EXPECT_EQ(gradient_given(given, huge), "simd_match") << given;
  }
}

TEST(Implementations, AYBelowTheMaximumIsSearchedForInVectors) {
  if (cpu::available_isas().front() == cpu::Isa::portable) GTEST_SKIP() << "there is one lane";
  cpu::set_active_isa(cpu::available_isas().front());
  EXPECT_EQ(gradient_given(0, {40000, 1000, 1}), "simd_match");
}

TEST(PlanCache, TellsApartWhatAPlanDependsOn) {
  const Descriptor base = descriptor_of(kMaxPool, square(56, 3, 2));
  const cpu::PlanContext context = context_of(base);
  const auto plan = choose_cached(base, context, nullptr);
  Descriptor renamed = base;
  renamed.checks = Checks("max_pool2d");
  EXPECT_EQ(choose_cached(renamed, context, nullptr), plan);

  std::vector<Descriptor> others(8, base);
  others[7].reduction = Reduction::min;
  others[0].dtype = DType::float64;
  others[1].codes = Codes::argmax;
  others[2].kind = Kind::unfold;
  others[3].depth_outermost = true;
  others[4].geometry.channels_last = true;
  others[5].geometry.channels = 9;
  others[6].geometry.axes[2].after = 1;
  for (const Descriptor& other : others) EXPECT_NE(choose_cached(other, context, nullptr), plan);
  std::vector<cpu::PlanContext> contexts(6, context);
  contexts[5].streams = !context.streams;
  contexts[4].prefetches = !context.prefetches;
  contexts[3].expects_nan = true;
  contexts[0].threads = 3;
  contexts[1].residence = cpu::Residence::shared;
  contexts[2].streams_aligned = !context.streams_aligned;
  for (const cpu::Isa isa : cpu::available_isas()) {
    if (isa != context.isa) contexts.emplace_back(context).isa = isa;
  }
  for (const auto& other : contexts) EXPECT_NE(choose_cached(base, other, nullptr), plan);
  EXPECT_EQ(choose_cached(base, context, nullptr), plan);
}

// No public function has a compact argmax of such windows, so the descriptor is made by hand.
TEST(AdaptiveWindows, ArePooledAndTakeTheirGradient) {
  RandomCase random(first_seed());
  for (int64_t n = 1; n <= 12; ++n) {
    for (int64_t m = 1; m <= 14; ++m) {
      const Values image = random.values(DType::float64, {n});
      Values winners, routed(n);
      int64_t longest = 0;
      for (int64_t i = 0; i < m; ++i) {
        const auto begin = static_cast<int64_t>(std::floor(1.0 * i * n / m));
        const auto end = static_cast<int64_t>(std::ceil((i + 1.0) * n / m));
        int64_t winner = begin;
        for (int64_t at = begin; at < end; ++at) {
          if (image[at] > image[winner] || std::isnan(image[at])) winner = at;
        }
        winners.push_back(winner);
        ++routed[winner];
        longest = std::max(longest, end - begin);
      }
      const Geometry geometry{
          1, 1, false, 1, {{{}, {}, {n, longest, 1, 1, 0, m, 0, Spacing::adaptive}}}};
      const Descriptor pooling{kMaxPoolWithArgmax, DType::float64, geometry};
      EXPECT_EQ(reason_of("simd_pool", pooling), "the windows are not evenly spaced");

      const Guarded x(DType::float64, {1, 1, n}, image), dx(DType::float64, {1, 1, n});
      const Guarded y(DType::float64, {1, 1, m}), ones(DType::float64, {1, 1, m}, Values(m, 1));
      const Guarded argmax(DType::uint8, {1, 1, m}), indices(DType::int64, {1, 1, m});
      run(pooling, {x.view(), y.view(), argmax.view()}, default_executor());
      run({kIndicesFromArgmax, DType::uint8, geometry}, {argmax.view(), indices.view()},
          default_executor());
      run({kGradFromArgmax, DType::float64, geometry}, {ones.view(), argmax.view(), dx.view()},
          default_executor());
      EXPECT_EQ(indices.difference_from(winners), "") << m << " over " << n;
      EXPECT_EQ(dx.difference_from(routed), "") << m << " over " << n;
    }
  }
}

}  // namespace
}  // namespace reference
