#include "case.hpp"
#include "cases.hpp"

namespace reference {
namespace {

// In each type, with data of its own.
void check(RandomCase& random, Problem problem, bool channels_last = false) {
  problem.channels_last = channels_last;
  for (const DType dtype : kTypes) {
    problem.dtype = dtype;
    Case(problem, problem.window(), random).check_fastest_pooling();
  }
}

Problem problem_of(int64_t batch, int64_t channels, const std::vector<Slide>& slides) {
  return {DType::float32, batch, channels, slides};
}

// Each with vectors along the width, with vectors of channels, and with neither.
void check_small_windows(RandomCase& random) {
  for (const Slide& window : {Slide{0, 2, 2}, Slide{0, 3, 2, 1, 1, 1}, Slide{0, 3, 1, 1, 1, 1},
                              Slide{0, 5, 1, 1, 2, 2}}) {
    const auto over = [&](int64_t extent) {
      Slide slide = window;
      slide.extent = extent;
      return slide;
    };
    const auto padded = [&](int64_t extent) {
      return Slide{extent,
                   window.kernel,
                   window.stride,
                   1,
                   random.between(0, window.kernel - 1),
                   random.between(0, window.kernel - 1)};
    };
    const Slide unpooled{2};
    for (const std::vector<Slide>& leading : std::vector<std::vector<Slide>>{{},
                                                                             {unpooled},
                                                                             {over(5)},
                                                                             {unpooled, padded(4)},
                                                                             {padded(3), over(3)},
                                                                             {over(4), unpooled}}) {
      const auto with = [&](const Slide& width) {
        std::vector<Slide> slides = leading;
        slides.push_back(width);
        return slides;
      };
      for (const int64_t width : {16, 12, 6}) check(random, problem_of(1, 2, with(over(width))));
      check(random, problem_of(1, 8, with(padded(3))), true);
      Problem odd = problem_of(random.between(1, 2), 3, with(padded(5)));
      odd.ceil_mode = random.one_in(2);
      check(random, odd, random.one_in(2));
    }
  }
}

// Several passes on an axis, several rounds in a pass, and several tiles on each axis.
void check_overlapping_windows(RandomCase& random) {
  const Slide five{6, 5, 1, 1, 2, 2};
  const Slide dilated{9, 3, 1, 2, 1, 1};
  check(random, problem_of(1, 3, {{11, 13, 1, 1, 6, 6}, {9, 7, 1, 1, 3, 5}}));
  check(random, problem_of(1, 1, {five, five, five}));
  check(random, problem_of(1, 1, {dilated, dilated, dilated}));
  check(random, problem_of(1, 2, {{200, 70, 2, 1, 75, 3}}));
  check(random, problem_of(1, 22, {five, {6, 4, 1, 1, 2, 2}}), true);
  check(random, problem_of(2, 3, {{2}, {12, 6, 2, 1, 3, 3}, five}), true);
  check(random, problem_of(1, 1, {{61, 4}, {55, 4}}));
}

// Teams within a warp and across warps, on joined rows and on rows of their own.
void check_large_windows(RandomCase& random) {
  for (const bool channels_last : {false, true}) {
    check(random, problem_of(2, 3, {{7, 7}, {7, 7}}), channels_last);
    check(random, problem_of(1, 2, {{3, 3}, {20, 20}, {19, 19}}), channels_last);
    check(random, problem_of(1, 2, {{3, 2, 2}, {9, 6, 6, 1, 2, 2}, {23, 9, 20, 2, 18, 1}}),
          channels_last);
  }
  check(random, problem_of(1, 18, {{9, 5, 5, 1, 1, 1}, {8, 8}}), true);
}

// Cells with gaps, with padding, and past the last window.
void check_disjoint_windows(RandomCase& random) {
  check(random, problem_of(1, 2, {{3, 1, 2}, {8, 2, 3, 1, 1, 0}, {8, 2, 2}}));
  for (const bool channels_last : {false, true}) {
    check(random, problem_of(1, 8, {{8, 3, 3}, {9, 3, 4, 1, 2, 0}}), channels_last);
  }
  check(random, problem_of(1, 8, {{5, 2, 2}, {13, 5, 6}}), true);
}

void check_kernels() {
  check_general_variants(Use::pooling);
  RandomCase random(0);
  check_small_windows(random);
  check_overlapping_windows(random);
  check_large_windows(random);
  check_disjoint_windows(random);
}

const bool added = add_family({"selection", check_kernels});

}  // namespace
}  // namespace reference
