// The paths of channels-last kernels that need more channels, threads or pixels than a random
// problem has.
#include <algorithm>
#include <cmath>

#include "api/run.hpp"
#include "support/forcing.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

namespace cpu = poolfold::cpu;

using WidePixels = Forcing;

Problem channels_last(DType dtype, int64_t channels, std::vector<Slide> slides) {
  return {dtype, 1, channels, std::move(slides), false, false, true};
}

// Sequences, images and volumes, with whole windows and padded ones, and with codes of each width.
std::vector<Problem> overlapping(DType dtype, int64_t channels) {
  return {channels_last(dtype, channels, {{23, 5, 2, 2, 3, 1}}),
          channels_last(dtype, channels, {{310, 290, 9}}),
          channels_last(dtype, channels, {{9, 3, 2, 1, 1, 1}, {10, 4, 1, 2, 2, 0}}),
          channels_last(dtype, channels, {{7, 3, 1, 2}, {5, 2, 2, 1, 0, 1}, {6, 3, 2, 1, 1, 0}})};
}

void expect_right_indices(const Problem& p, const Values& image, std::string_view name) {
  SCOPED_TRACE(say_on_fault(describe(p)));
  const Pooled expected = max_pool(p, image);
  const Guarded x(p.dtype, p.image_shape(), image), y(p.dtype, p.pooled_shape());
  const Guarded indices(DType::int64, p.pooled_shape());
  poolfold::max_pool_with_indices(x.view(), p.window(), y.view(), indices.view());
  EXPECT_EQ(cpu::last_implementation, name);
  EXPECT_EQ(y.difference_from(expected.y), "");
  EXPECT_EQ(indices.difference_from(expected.indices), "");
}

TEST_F(WidePixels, OfNarrowIntegersHaveTheirIndices) {
  force("direct_channels");
  RandomCase random(first_seed());
  with_each_isa([&](cpu::Isa /*isa*/) {
    for (const DType dtype : {DType::int8, DType::uint8, DType::int16, DType::uint16}) {
      for (const int64_t channels : {19, 131}) {
        for (const Problem& p : overlapping(dtype, channels))
          expect_right_indices(p, random.values(dtype, p.image_shape()), "direct_channels");
      }
    }
  });
}

TEST_F(WidePixels, OfNarrowIntegersHaveIndicesBeyond15Bits) {
  force("direct_channels");
  for (const int64_t width : {0x7ffe, 0x7fff}) {
    const Problem p = channels_last(DType::uint8, 17, {{2, 2, 2}, {width, 2, width}});
    Values image(count(p.image_shape()), 1);
    std::fill_n(image.begin() + (width + 1) * p.channels, p.channels, 2);  // the last tap
    with_each_isa([&](cpu::Isa /*isa*/) { expect_right_indices(p, image, "direct_channels"); });
  }
}

TEST_F(WidePixels, DecodeAnyArgmaxAsTheScalarLoopsDo) {
  RandomCase random(first_seed());
  for (const Problem& p : overlapping(DType::float32, 131)) {
    SCOPED_TRACE(say_on_fault(describe(p)));
    int64_t taps = 1;
    for (const Slide& slide : p.slides) taps *= slide.kernel;
    Values given(count(p.pooled_shape()));
    for (double& code : given) code = random.between(0, taps + 1);
    const Guarded codes(argmax_dtype(p.image_shape(), p.window()), p.pooled_shape(), given);
    const auto decode_by = [&](std::string_view name) {
      force(name);
      const Guarded indices(DType::int64, p.pooled_shape());
      run(describe(poolfold::kIndicesFromArgmax, {codes.view()}, p.window(), p.image_shape()),
          {codes.view(), indices.view()}, poolfold::default_executor());
      EXPECT_EQ(cpu::last_implementation, name);
      return indices.values();
    };
    const Values expected = decode_by("scalar_indices");
    with_each_isa([&](cpu::Isa /*isa*/) { EXPECT_EQ(decode_by("direct_indices"), expected); });
  }
}

TEST_F(WidePixels, HaveOneGradientInAnyCountOfBands) {
  RandomCase random(first_seed());
  for (const Problem& p : overlapping(DType::float64, 262)) {
    SCOPED_TRACE(say_on_fault(describe(p)));
    const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
    const Guarded grad(p.dtype, p.pooled_shape(), random.addends(p.dtype, p.pooled_shape()));
    const Guarded argmax(argmax_dtype(p.image_shape(), p.window()), p.pooled_shape());
    poolfold::max_pool_with_argmax(x.view(), p.window(), Guarded(p.dtype, p.pooled_shape()).view(),
                                   argmax.view());
    const Values expected =
        max_pool_grad_from_indices(p, grad.values(), max_pool(p, x.values()).indices);
    force("direct_channel_scatter");
    for (const int threads : {1, 2, 3, 8}) {
      poolfold::set_num_threads(threads);
      const Guarded dx(p.dtype, p.image_shape());
      poolfold::max_pool_grad_from_argmax(grad.view(), argmax.view(), p.image_shape(), p.window(),
                                          dx.view());
      EXPECT_STREQ(cpu::last_implementation, "direct_channel_scatter");
      EXPECT_EQ(dx.difference_from(expected), "") << threads;
    }
  }
}

TEST_F(WidePixels, UnderHugeWindowsTakeAnyArgmaxAsTheScalarLoopsDo) {
  RandomCase random(first_seed());
  for (const DType dtype : {DType::float16, DType::float64}) {
    const Problem p =
        channels_last(dtype, 3, {{500, 260, 270, 1, 30, 0}, {700, 255, 520, 2, 0, 400}});
    const int64_t taps = p.slides[0].kernel * p.slides[1].kernel;
    Values given(count(p.pooled_shape()));
    for (double& code : given) code = random.between(0, taps - 1);
    given[0] = 0;  // in the padding
    given[1] = taps + 9000;
    given.back() = 0xffffffff;
    Values terms(given.size());
    for (double& term : terms) term = random.between(1, 99);
    const Guarded codes(DType::uint32, p.pooled_shape(), given);
    const Guarded grad(dtype, p.pooled_shape(), terms);
    const auto route_by = [&](std::string_view name) {
      force(name);
      const Guarded dx(dtype, p.image_shape());
      poolfold::max_pool_grad_from_argmax(grad.view(), codes.view(), p.image_shape(), p.window(),
                                          dx.view());
      EXPECT_EQ(cpu::last_implementation, name);
      return dx.values();
    };
    poolfold::set_num_threads(3);
    EXPECT_EQ(route_by("direct_unpool"), route_by("scalar_scatter"));
  }
}

void expect_unrolled_maxima(const Problem& p, RandomCase& random) {
  SCOPED_TRACE(say_on_fault(describe(p)));
  Values image(count(p.image_shape()));
  for (double& value : image) value = random.between(-9, 9);
  const Guarded x(p.dtype, p.image_shape(), image), y(p.dtype, p.pooled_shape());
  poolfold::max_pool(x.view(), p.window(), y.view());
  EXPECT_STREQ(cpu::last_implementation, "direct_unrolled");
  EXPECT_EQ(y.difference_from(max_pool(p, image).y), "");
  expect_right_indices(p, image, "direct_unrolled");
  image[random.between(0, image.size() - 1)] = NAN;
  poolfold::max_pool(Guarded(p.dtype, p.image_shape(), image).view(), p.window(), y.view());
  EXPECT_EQ(y.difference_from(max_pool(p, image).y), "");
}

TEST_F(WidePixels, HaveTheirMaximaWithEachCountOfUnrolledTaps) {
  force("direct_unrolled");
  RandomCase random(first_seed());
  const Slide pair{7, 2, 2, 1, 0, 1}, triple{8, 3, 2, 1, 1, 1};
  const std::vector<Slide> windows[] = {{{17, 2, 3}},    {triple},       {{19, 4, 1, 2, 3, 0}},
                                        {{21, 5, 5}},    {pair, triple}, {pair, pair, pair},
                                        {triple, triple}};
  with_each_isa([&](cpu::Isa /*isa*/) {
    for (const DType dtype : {DType::float32, DType::float64, DType::float16, DType::bfloat16}) {
      for (const auto& slides : windows) {
        // With no cache to count on, even small calls prefetch and stream.
        cpu::cache_bytes = random.one_of({0, 16 << 20});
        for (const int64_t channels : {16, 43, 64})
          expect_unrolled_maxima(channels_last(dtype, channels, slides), random);
      }
    }
  });
}

}  // namespace
}  // namespace reference
