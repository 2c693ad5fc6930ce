// `direct_axiswise` against the reference. It takes only short windows that keep the size, and no
// indices, so few random problems reach it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support/forcing.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

namespace cpu = poolfold::cpu;

constexpr std::string_view kName = "direct_axiswise";

Slide same(int64_t extent, int64_t kernel, int64_t dilation = 1) {
  return {extent, kernel, 1, dilation, (kernel - 1) / 2 * dilation, kernel / 2 * dilation};
}

// The channels, and whether they are last: planes of single or of a few elements, and wide pixels.
constexpr std::pair<int64_t, bool> kPixels[] = {{3, false}, {3, true}, {67, true}};

Problem problem_of(DType dtype, std::pair<int64_t, bool> pixel, std::vector<Slide> slides) {
  Problem problem{dtype, 2, pixel.first, std::move(slides)};
  problem.channels_last = pixel.second;
  return problem;
}

// Each type has its own passes for each count of taps.
std::vector<Problem> problems() {
  std::vector<Problem> all;
  for (const auto& pixel : kPixels) {
    const auto add = [&](DType dtype, std::vector<Slide> slides) {
      all.push_back(problem_of(dtype, pixel, std::move(slides)));
    };
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      for (int64_t kernel = 1; kernel <= 5; ++kernel)
        add(dtype, {same(9, 6 - kernel), same(7 + kernel, kernel)});
    }
    add(DType::float32, {same(70, 5)});
    add(DType::float32, {same(11, 5, 2), same(13, 3, 3)});
    add(DType::float32, {same(35, 2), same(2, 3)});
    add(DType::float32, {same(5, 3, 2), same(6, 4), same(12, 3)});
    add(DType::bfloat16, {same(3, 5), same(9, 3), same(8, 2)});
  }
  // Uneven pads, and tiles that are cut in depth and in height.
  all.push_back(problem_of(DType::float32, {64, true}, {{6, 4, 1, 1, 3, 0}, {7, 3, 1, 1, 0, 2}}));
  all.push_back(problem_of(DType::float32, {1, false}, {same(70, 3), same(12, 3), same(11, 3)}));
  all.push_back(problem_of(DType::float32, {64, true}, {same(3, 2), same(60, 3), same(3, 3)}));
  return all;
}

class Axiswise : public Forcing {
 protected:
  Axiswise() { force(kName); }

  // The gradient of distinct terms shows which element each code names.
  static void check(const Problem& p, const Values& image, bool hands_on) {
    SCOPED_TRACE(say_on_fault(describe(p)));
    RandomCase random(first_seed());
    const Guarded grad(p.dtype, p.pooled_shape(), random.addends(p.dtype, p.pooled_shape()));
    const Pooled pooled = max_pool(p, image);
    const Values expected = max_pool_grad_from_indices(p, grad.values(), pooled.indices);
    with_each_isa([&](cpu::Isa /*isa*/) {
      for (const Against side : {Against::start, Against::end}) {
        poolfold::set_num_threads(side == Against::start ? 1 : 3);
        const Guarded x(p.dtype, p.image_shape(), image, side), y(p.dtype, p.pooled_shape(), side);
        const Guarded argmax(DType::uint8, p.pooled_shape(), side), dx(p.dtype, p.image_shape());
        poolfold::max_pool_with_argmax(x.view(), p.window(), y.view(), argmax.view());
        EXPECT_EQ(cpu::last_implementation != kName, hands_on);
        EXPECT_EQ(y.difference_from(pooled.y), "");
        if (p.dtype == DType::float32) {
          const Guarded values(p.dtype, p.pooled_shape(), side);
          poolfold::max_pool(x.view(), p.window(), values.view());
          EXPECT_EQ(cpu::last_implementation != kName, hands_on);
          EXPECT_EQ(values.difference_from(pooled.y), "");
        }
        poolfold::max_pool_grad_from_argmax(grad.view(), argmax.view(), p.image_shape(), p.window(),
                                            dx.view());
        EXPECT_EQ(dx.difference_from(expected), "");
      }
    });
  }

  static Values drawn_from(const Problem& p, std::initializer_list<double> levels) {
    RandomCase random(first_seed());
    Values values(count(p.image_shape()));
    for (double& value : values) value = levels.begin()[random.between(0, levels.size() - 1)];
    return values;
  }
};

TEST_F(Axiswise, GivesTiesToTheFirstElement) {
  for (const Problem& p : problems())
    check(p, drawn_from(p, {-3, -3, -2, -2, -1, -1, -1, -1, -0.0, 0.0, 0.5, HUGE_VAL}), false);
}

TEST_F(Axiswise, NamesNoPaddingInAWindowOfMinusInfinity) {
  for (const Problem& p : problems()) check(p, drawn_from(p, {-HUGE_VAL}), false);
}

TEST_F(Axiswise, HandsTheCallOnForANaNInAnyPixel) {
  for (const auto& pixel : kPixels) {
    Problem p = problem_of(DType::float32, pixel, {same(pixel.first > 3 ? 2 : 16, 3), same(4, 5)});
    p.batch = 1;
    for (int64_t at = 0; at < count(p.image_shape()); at += pixel.first + 1) {
      Values image = drawn_from(p, {1, 2, 3});
      image[at] = NAN;
      check(p, image, true);
    }
  }
}

TEST_F(Axiswise, MatchesAGivenYThatMayBeBelowTheMaximum) {
  for (const Problem& p : problems()) {
    SCOPED_TRACE(say_on_fault(describe(p)));
    RandomCase random(first_seed());
    const Values image = drawn_from(p, {-2, -1, -1, -1, 0, 1, 2, 3});
    const Guarded x(p.dtype, p.image_shape(), image);
    const Guarded grad(p.dtype, p.pooled_shape(), random.addends(p.dtype, p.pooled_shape()));
    Values maxima = max_pool(p, image).y;
    for (const bool is_lowered : {false, true}) {
      if (is_lowered) maxima[random.between(0, maxima.size() - 1)] = -1;
      const Guarded y(p.dtype, p.pooled_shape(), maxima), dx(p.dtype, p.image_shape());
      poolfold::max_pool_grad(x.view(), y.view(), grad.view(), p.window(), dx.view());
      EXPECT_EQ(dx.difference_from(max_pool_grad(p, image, maxima, grad.values())), "");
      EXPECT_EQ(y.difference_from(maxima), "");
    }
  }
}

}  // namespace
}  // namespace reference
