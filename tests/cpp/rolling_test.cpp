// `direct_rolling` looks for NaNs only in the rows and planes that are new to a band. A random
// problem seldom has its only NaN where that could go wrong.
#include <gtest/gtest.h>

#include <cmath>
#include <utility>

#include "support/forcing.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

namespace cpu = poolfold::cpu;

constexpr std::string_view kName = "direct_rolling";

class Rolling : public Forcing {
 protected:
  Rolling() { force(kName); }

  // The middle one of three channels has the NaN, as the ends of a tensor take another path.
  static void expect_each_nan_found(std::vector<Slide> slides) {
    const Problem p{DType::float32, 1, 3, std::move(slides)};
    SCOPED_TRACE(say_on_fault(describe(p)));
    RandomCase random(first_seed());
    Values image(count(p.image_shape()));
    for (double& value : image) value = random.between(-999, 999);
    const Values expected = max_pool(p, image).y;
    const Guarded x(p.dtype, p.image_shape(), image), y(p.dtype, p.pooled_shape());
    auto* const elements = static_cast<float*>(x.view().data);
    const int64_t pixels = count(p.output_size());
    with_each_isa([&](cpu::Isa isa) {
      // Narrower vectors hold no shift of a wide window.
      const bool is_narrow = isa != cpu::Isa::avx512 && isa != cpu::Isa::avx2;
      if (is_narrow && p.slides.back().kernel > 7) return;
      poolfold::max_pool(x.view(), p.window(), y.view());
      ASSERT_EQ(cpu::last_implementation, kName);
      ASSERT_EQ(y.difference_from(expected), "");
      for (int64_t at = pixels; at < 2 * pixels; ++at) {
        const float number = std::exchange(elements[at], NAN);
        poolfold::max_pool(x.view(), p.window(), y.view());
        ASSERT_NE(cpu::last_implementation, kName) << at - pixels;
        elements[at] = number;
      }
    });
  }
};

TEST_F(Rolling, FindsANaNInAnyPixelOfAnImage) {
  for (const int64_t kernel : {3, 5, 7, 9}) {
    for (const int64_t pad : {int64_t{0}, kernel / 2, kernel - 1})
      expect_each_nan_found({{22, kernel, 1, 1, pad, pad}, {19, kernel, 1, 1, pad, 0}});
  }
  expect_each_nan_found({{27, 3, 1, 2, 1, 0}, {21, 3, 1, 2, 2, 2}});
}

TEST_F(Rolling, FindsANaNInAnyPixelOfAVolume) {
  for (const Slide& depth : {Slide{5, 3, 1}, Slide{4, 2, 1, 1, 1, 0}, Slide{4, 3, 1, 1, 2, 2},
                             Slide{7, 3, 1, 2}, Slide{6, 3, 1, 2, 1, 2}, Slide{8, 5, 1}})
    expect_each_nan_found({depth, {11, 3, 1}, {10, 3, 1, 1, 1, 1}});
}

}  // namespace
}  // namespace reference
