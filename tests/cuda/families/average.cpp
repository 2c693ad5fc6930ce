#include <functional>

#include "case.hpp"
#include "cases.hpp"
#include "support/averages.hpp"

namespace reference {
namespace {

using poolfold::View;

class Checker {
 public:
  RandomCase random{0};

  // `window` is the problem's own, or one that must give the same results.
  void average(const Problem& p, const Divisor& divisor, const Window& window) {
    const std::string words = describe(p) + describe(divisor);
    const Values image = terms(p.dtype, p.image_shape());
    const DeviceTensor x = input(p.dtype, p.image_shape(), image);
    expect("avg_pool", words, p.dtype, p.pooled_shape(), avg_pool(p, divisor, image),
           [&](const View& y) { cuda::avg_pool(x.view(), window, y, divisor, stream_); });

    const Values upstream = terms(p.dtype, p.pooled_shape());
    const DeviceTensor grad = input(p.dtype, p.pooled_shape(), upstream);
    expect("avg_pool_grad", words, p.dtype, p.image_shape(), avg_pool_grad(p, divisor, upstream),
           [&](const View& dx) {
             cuda::avg_pool_grad(grad.view(), dx.shape, window, dx, divisor, stream_);
           });
  }

  void average(const Problem& p) { average(p, random.divisor(), p.window()); }

  void adaptive_average(const Adaptive& p) {
    const Values image = terms(p.dtype, p.image_shape());
    const DeviceTensor x = input(p.dtype, p.image_shape(), image);
    expect("adaptive_avg_pool", describe(p), p.dtype, p.pooled_shape(), adaptive_avg_pool(p, image),
           [&](const View& y) { cuda::adaptive_avg_pool(x.view(), p.output_size(), y, stream_); });

    const Values upstream = terms(p.dtype, p.pooled_shape());
    const DeviceTensor grad = input(p.dtype, p.pooled_shape(), upstream);
    expect("adaptive_avg_pool_grad", describe(p), p.dtype, p.image_shape(),
           adaptive_avg_pool_grad(p, upstream), [&](const View& dx) {
             cuda::adaptive_avg_pool_grad(grad.view(), dx.shape, dx, p.channels_last, stream_);
           });
  }

  void adaptive_max(const Adaptive& p) {
    const Shape shape = p.pooled_shape();
    const Values image = random.values(p.dtype, p.image_shape());
    const Pooled pooled = adaptive_max_pool(p, image);
    const DeviceTensor x = input(p.dtype, p.image_shape(), image);
    const DeviceTensor indices(DType::int64, shape), maxima(p.dtype, shape);
    const auto with_indices = [&](const View& y, const View& winners) {
      cuda::adaptive_max_pool_with_indices(x.view(), p.output_size(), y, winners, stream_);
    };
    expect("adaptive_max_pool", describe(p), p.dtype, shape, pooled.y,
           [&](const View& y) { cuda::adaptive_max_pool(x.view(), p.output_size(), y, stream_); });
    expect("the indices", describe(p), DType::int64, shape, pooled.indices,
           [&](const View& winners) { with_indices(maxima.view(), winners); });
    expect("adaptive_max_pool_with_indices", describe(p), p.dtype, shape, pooled.y,
           [&](const View& y) { with_indices(y, indices.view()); });

    // An index outside the plane passes nothing, even if its lower half is the winner's.
    Values given = pooled.indices, valid = given;
    for (size_t i = 0; i < given.size(); ++i) {
      if (!random.one_in(8)) continue;
      given[i] = random.one_in(2) ? given[i] + 0x1p32 : random.one_of({-1, -9, count(p.extents)});
      valid[i] = -1;
    }
    const Values upstream = terms(p.dtype, shape);
    const DeviceTensor grad = input(p.dtype, shape, upstream);
    const DeviceTensor winners = input(DType::int64, shape, given);
    expect("adaptive_max_pool_grad", describe(p), p.dtype, p.image_shape(),
           adaptive_max_pool_grad(p, upstream, valid), [&](const View& dx) {
             cuda::adaptive_max_pool_grad(grad.view(), winners.view(), dx.shape, dx,
                                          p.channels_last, stream_);
           });
  }

  // Calls `f(dtype, batch, channels, channels_last)` for each variant of a kernel with lanes.
  template <class F>
  static void with_each_variant(F f) {
    for (const DType dtype : kTypes) {
      f(dtype, 1, 8, false);
      f(dtype, 1, 16, true);
      f(dtype, 1, 3, dtype == DType::float16);
    }
  }

  bool may_misalign = false;

 private:
  // Mostly values whose sum depends on its order, and else zeros, subnormals and infinities.
  Values terms(DType dtype, const Shape& shape) {
    return random.one_in(4) ? random.values(dtype, shape) : random.addends(dtype, shape);
  }

  int64_t offset() { return may_misalign && random.one_in(8) ? 1 : 0; }

  DeviceTensor input(DType dtype, const Shape& shape, const Values& values) {
    return {Guarded(dtype, shape, values), stream_, offset()};
  }

  void expect(const std::string& what, const std::string& problem, DType dtype, const Shape& shape,
              const Values& expected, const std::function<void(const View&)>& call) {
    const DeviceTensor out(Guarded(dtype, shape), stream_, offset());
    call(out.view());
    const std::string difference = out.difference_from(expected, stream_);
    if (difference.empty()) return;
    throw std::runtime_error(what + choice_in_words() + " on " + problem + ": " + difference);
  }

  OwnStream stream_;
};

void check_each_variant(Checker& check) {
  const std::vector<Slide> windows[] = {
      {{6, 3, 1, 1, 1, 1}, {19, 3, 1, 1, 1, 1}},  // the stencil, over several warps
      {{4, 2, 2}, {5, 2, 2}, {13, 2, 2}},         // side by side, with pixels left over
      {{6, 2, 2}, {10, 2, 2}},
      {{4, 2, 2}, {2, 2, 2}, {6, 2, 2}},
      {{9, 3, 2, 1, 1, 1}, {7, 3, 2, 1, 1, 1}},
      {{3, 3, 1, 1, 1, 1}, {4, 3, 1, 1, 1, 1}, {5, 3, 1, 1, 1, 1}},
      {{11, 10, 1, 1, 4, 5}, {7, 9, 2, 1, 4, 4}},  // two levels, whose places the padding shifts
      {{70, 70, 70}}};
  Checker::with_each_variant([&](DType dtype, int64_t batch, int64_t channels, bool last) {
    for (const std::vector<Slide>& slides : windows) {
      check.average({dtype, batch, channels, slides, false, false, last});
    }
    const Adaptive uneven{dtype, batch, channels, {3, 11, 7}, {4, 4, 5}, last};
    check.adaptive_average(uneven);
    check.adaptive_max(uneven);
  });
}

// Each width of a vector along the rows.
void check_each_pack(Checker& check) {
  for (const DType dtype : kTypes) {
    for (const int64_t width : {24, 12, 6, 7}) {
      const auto with = [&](std::vector<Slide> slides, const Slide& last) {
        slides.push_back(last);
        const Problem problem{dtype, 3, 5, std::move(slides)};
        check.average(problem, Divisor{}, problem.window());
      };
      const Slide halved{width, 2, 2}, whole{width, width, width};
      with({}, halved);
      with({{22, 2, 2}}, halved);
      with({{4, 2, 2}, {3}}, halved);
      with({{4, 2, 2}, {6, 2, 2}}, halved);
      with({{19, 19, 19}}, whole);
      with({{9, 9, 9}, {10, 10, 10}}, whole);
      with({{25, 11, 7, 1, 5, 4}}, {width, 4, 3, 1, 2, 1});
      check.adaptive_average({dtype, 2, width, {23, 9}, {4, 2}, true});
    }
  }
}

// What the shapes above are too small for.
void check_large_shapes(Checker& check) {
  const std::vector<Problem> problems = {
      // Stencils that are all edge, and one over slices with an odd number of vectors.
      {DType::float32, 1, 4, {{1, 3, 1, 1, 1, 1}, {2, 3, 1, 1, 1, 1}}},
      {DType::float32, 2, 12, {{2}, {5, 3, 1, 1, 1, 1}, {3, 3, 1, 1, 1, 1}}, false, false, true},
      // Tiles that cut each axis, and a last one that moves back.
      {DType::float32, 1, 4, {{61, 5, 1, 1, 2, 2}, {47, 5, 1, 1, 2, 2}}},
      {DType::float16, 1, 8, {{1201, 4, 3, 2, 7, 1}}},
      {DType::float32, 1, 44, {{9, 3, 1, 1, 1}, {9, 3, 2}, {11, 4, 1, 1, 2, 2}}, false, true, true},
      {DType::float32, 1, 1, {{131, 31, 1, 1, 15, 15}, {83, 9, 1, 1, 4, 4}}},
      {DType::float32, 1, 4, {{150, 100, 1, 1, 37, 37}}},
      {DType::float32, 1, 148, {{7, 7, 7}, {7, 7, 7}}},
      // Trees over each axis, with padding, and with stretches of 1, 8 and 64 columns.
      {DType::float32, 1, 3, {{75, 75, 75}, {67, 67, 67}}},
      {DType::float32, 1, 19, {{41, 37, 30, 1, 11, 20}, {33, 29, 29, 1, 5}}, false, true, true},
      {DType::float32, 2, 1, {{10, 10, 10}, {9, 9, 9}, {12, 12, 12}}},
      {DType::float32, 1, 2, {{9000, 5000, 3000, 1, 1234, 1234}}},
      {DType::float32, 1, 1, {{50000, 50000, 50000}}},
      {DType::float32, 1, 2, {{1100, 1100, 1100}, {2, 2, 2}}},
      // Too long for any but the general kernel's deepest tree.
      {DType::float32, 1, 1, {{4200, 4200, 4200}, {1}}}};
  for (const Problem& problem : problems) check.average(problem);
  check.adaptive_average({DType::float32, 1, 4, {64, 61}, {6, 7}});
  check.adaptive_average({DType::float32, 1, 4, {5, 3}, {90, 47}});
  check.adaptive_average({DType::float32, 1, 2, {100, 101}, {3, 3}});
}

// Each window reaches from its pixel back to the start of the row. Eight to the fourth divides the
// padding that is added, so the terms keep their chains.
void check_huge_padding(Checker& check) {
  const Problem problem{DType::float32, 1, 4, {{90, 100, 1, 1, 99, 0}}};
  for (const int64_t added : {int64_t{4096}, int64_t{1} << 30, int64_t{1} << 61}) {
    Window window = problem.window();
    window.kernel_size = 100 + added;
    window.padding = poolfold::Pad(99 + added, 0);
    check.average(problem, Divisor{false}, window);
  }
}

void check_random_shapes(Checker& check, int problems) {
  RandomCase& random = check.random;
  for (int i = 0; i < problems; ++i) {
    const Size size = i % 8 == 0 ? Size::apart : i % 8 == 1 ? Size::long_windows : Size::small;
    Problem problem = random.problem(size, Use::pooling, true);
    problem.dtype = kTypes[i % 3];
    problem.channels = std::min(problem.channels, random.one_of({2, 8, 8}));
    check.average(problem);

    Adaptive adaptive{problem.dtype, 1, problem.channels, {}, {}, problem.channels_last};
    const int64_t longest[] = {90, 16, 6};
    for (size_t axis = 0; axis < problem.slides.size(); ++axis) {
      for (Shape* sizes : {&adaptive.extents, &adaptive.windows}) {
        sizes->push_back(random.one_in(25) ? 0
                                           : random.between(1, longest[problem.slides.size() - 1]));
      }
    }
    check.adaptive_average(adaptive);
    check.adaptive_max(adaptive);
  }
}

void check_kernels() {
  Checker check;
  with_each_choice([&] {
    check.may_misalign = false;
    check_each_variant(check);
    check_huge_padding(check);
    const bool fastest = cuda::choice == cuda::Choice::fastest;
    if (fastest) {
      check_each_pack(check);
      check_large_shapes(check);
    }
    check.may_misalign = true;
    check_random_shapes(check, fastest ? 90 : 20);
  });
}

const bool added = add_family({"average", check_kernels});

}  // namespace
}  // namespace reference
