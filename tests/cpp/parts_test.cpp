// `direct_parts` against the reference. Few random problems have so few global windows.
#include <gtest/gtest.h>

#include <cmath>

#include "support/forcing.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

namespace cpu = poolfold::cpu;

Problem whole(DType dtype, int64_t batch, int64_t channels, bool channels_last, const Shape& size) {
  Problem problem{dtype, batch, channels, {}, false, false, channels_last};
  for (const int64_t extent : size) problem.slides.push_back({extent, extent, 1});
  return problem;
}

// An argmax of each width that fits the memory, and last stretches that are whole, short or single.
std::vector<Problem> problems(DType dtype) {
  return {whole(dtype, 1, 1, false, {70001}), whole(dtype, 2, 2, false, {9, 11, 13}),
          whole(dtype, 1, 3, true, {65}), whole(dtype, 3, 19, true, {8, 16}),
          whole(dtype, 1, 70, true, {5, 7, 11})};
}

class Parts : public Forcing {
 protected:
  Parts() {
    force("direct_parts");
    poolfold::set_num_threads(5);
  }

  static void check(const Problem& p, const Values& image) {
    SCOPED_TRACE(say_on_fault(describe(p)));
    const Pooled maxima = max_pool(p, image), minima = min_pool(p, image);
    const Guarded x(p.dtype, p.image_shape(), image);
    const DType code_type = poolfold::argmax_dtype(p.image_shape(), p.window());
    with_each_isa([&](cpu::Isa /*isa*/) {
      const Guarded y(p.dtype, p.pooled_shape()), argmax(code_type, p.pooled_shape());
      poolfold::max_pool_with_argmax(x.view(), p.window(), y.view(), argmax.view());
      EXPECT_EQ(y.difference_from(maxima.y), "");
      EXPECT_EQ(argmax.difference_from(maxima.indices), "");
      const Guarded indices(DType::int64, p.pooled_shape());
      poolfold::min_pool_with_indices(x.view(), p.window(), y.view(), indices.view());
      EXPECT_EQ(y.difference_from(minima.y), "");
      EXPECT_EQ(indices.difference_from(minima.indices), "");
      poolfold::max_pool(x.view(), p.window(), y.view());
      EXPECT_EQ(y.difference_from(maxima.y), "");
      EXPECT_STREQ(cpu::last_implementation, "direct_parts");
    });
  }

  static void check_floats(std::initializer_list<double> levels) {
    RandomCase random(first_seed());
    for (const DType dtype : {DType::float32, DType::bfloat16}) {
      for (const Problem& p : problems(dtype)) {
        Values image(count(p.image_shape()), *levels.begin());
        for (size_t i = 0; i < image.size() / 50; ++i)
          image[random.between(0, image.size() - 1)] =
              levels.begin()[random.between(0, levels.size() - 1)];
        check(p, image);
      }
    }
  }
};

TEST_F(Parts, TakesEachType) {
  RandomCase random(first_seed());
  for (int type = 0; type <= static_cast<int>(DType::boolean); ++type) {
    for (const Problem& p : problems(static_cast<DType>(type)))
      check(p, random.values(p.dtype, p.image_shape()));
  }
}

TEST_F(Parts, GivesTiesToTheFirstElement) { check_floats({-1, -0.0, 0.0, -2}); }
TEST_F(Parts, NamesTheLastNaN) { check_floats({1, 2, NAN}); }
TEST_F(Parts, NamesNoPaddingInAWindowOfMinusInfinity) { check_floats({-HUGE_VAL}); }

}  // namespace
}  // namespace reference
