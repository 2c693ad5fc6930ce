// Laws that hold between results, checked on seeded problems without the reference's loops.
#include <gtest/gtest.h>

#include <functional>
#include <numeric>

#include "support/memory.hpp"
#include "support/random_case.hpp"
#include "support/sound_geometry.hpp"

namespace reference {
namespace {

void for_each_problem(Use use, const std::function<void(Problem, RandomCase&)>& check) {
  for (int seed = 0; seed < 204 && !testing::Test::HasFailure(); ++seed) {
    RandomCase random(first_seed() + seed);
    const Size size = seed < 4 ? Size::large : seed % 3 == 0 ? Size::long_windows : Size::small;
    const Problem problem = random.problem(size, use, true);
    SCOPED_TRACE(describe(problem));
    check(problem, random);
  }
}

// Their sums are exact in float32, whatever the order.
Values small_integers(const Shape& shape, RandomCase& random) {
  Values values(count(shape));
  for (double& value : values) value = random.between(-4, 4);
  return values;
}

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double sum(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// From one layout of a shape in `problem` to the other.
Values transposed(const Problem& problem, const Values& values) {
  if (values.empty()) return values;
  const int64_t entry = values.size() / problem.batch;
  const int64_t columns = problem.channels_last ? problem.channels : entry / problem.channels;
  Values result(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t place = i % entry;
    result[i - place + place % columns * (entry / columns) + place / columns] = values[i];
  }
  return result;
}

// All that the pooling functions give for one input.
struct Pooling {
  Pooling(const Problem& p, const Values& image, const Values& upstream)
      : y(p.dtype, p.pooled_shape()),
        indices(DType::int64, p.pooled_shape()),
        dx(p.dtype, p.image_shape()),
        dx_from_argmax(p.dtype, p.image_shape()) {
    const Guarded x(p.dtype, p.image_shape(), image);
    const Guarded grad(p.dtype, p.pooled_shape(), upstream);
    const Guarded argmax(argmax_dtype(p.image_shape(), p.window()), p.pooled_shape());
    poolfold::max_pool_with_indices(x.view(), p.window(), y.view(), indices.view());
    poolfold::max_pool_with_argmax(x.view(), p.window(), y.view(), argmax.view());
    poolfold::max_pool(x.view(), p.window(), y.view());
    poolfold::max_pool_grad(x.view(), y.view(), grad.view(), p.window(), dx.view());
    poolfold::max_pool_grad_from_argmax(grad.view(), argmax.view(), p.image_shape(), p.window(),
                                        dx_from_argmax.view());
  }

  void expect_same(const Pooling& other, const std::function<Values(Values)>& arrange) const {
    for (const auto part :
         {&Pooling::y, &Pooling::indices, &Pooling::dx, &Pooling::dx_from_argmax}) {
      EXPECT_EQ((this->*part).difference_from(arrange((other.*part).values())), "");
    }
  }

  Guarded y, indices, dx, dx_from_argmax;
};

TEST(Property, FoldAndUnfoldAreAdjoint) {
  for_each_problem(Use::columns, [](Problem p, RandomCase& random) {
    if (size_of(p.dtype) == 2) p.dtype = DType::float32;
    const Guarded x(p.dtype, p.image_shape(), small_integers(p.image_shape(), random));
    const Guarded cols(p.dtype, p.columns_shape(), small_integers(p.columns_shape(), random));
    const Guarded unfolded(p.dtype, p.columns_shape());
    const Guarded folded(p.dtype, p.image_shape());
    poolfold::unfold(x.view(), p.window(), unfolded.view());
    poolfold::fold(cols.view(), p.output_size(), p.window(), folded.view());
    EXPECT_EQ(dot(unfolded.values(), cols.values()), dot(x.values(), folded.values()));
  });
}

TEST(Property, TheGradientKeepsTheSumOfWindowsWithARealElement) {
  for_each_problem(Use::pooling, [](Problem p, RandomCase& random) {
    if (size_of(p.dtype) == 2) p.dtype = DType::float32;
    const Values grad = small_integers(p.pooled_shape(), random);
    const Pooling result(p, small_integers(p.image_shape(), random), grad);
    Values is_real = result.indices.values();
    for (double& index : is_real) index = index >= 0 ? 1 : 0;
    EXPECT_EQ(sum(result.dx.values()), dot(grad, is_real));
    EXPECT_EQ(sum(result.dx_from_argmax.values()), dot(grad, is_real));
  });
}

TEST(Property, LayoutsAgree) {
  for_each_problem(Use::pooling, [](const Problem& p, RandomCase& random) {
    const Values x = random.values(p.dtype, p.image_shape());
    const Values grad = random.values(p.dtype, p.pooled_shape());
    Problem other = p;
    other.channels_last = !p.channels_last;
    Pooling(other, transposed(p, x), transposed(p, grad))
        .expect_same(Pooling(p, x, grad), [&](const Values& part) { return transposed(p, part); });
  });
}

TEST(Property, ThreadsChangeNoPooling) {
  for (int seed = 0; seed < 8; ++seed) {
    RandomCase random(first_seed() + seed);
    const Problem p = random.problem(Size::large, Use::pooling, true);
    SCOPED_TRACE(describe(p));
    const Values x = random.values(p.dtype, p.image_shape());
    const Values grad = random.values(p.dtype, p.pooled_shape());
    poolfold::set_num_threads(1);
    const Pooling alone(p, x, grad);
    poolfold::set_num_threads(random.between(2, 16));
    Pooling(p, x, grad).expect_same(alone, [](Values part) { return part; });
  }
}

TEST(Property, ThreadsChangeNoFoldOrUnfold) {
  for (int seed = 0; seed < 8; ++seed) {
    RandomCase random(first_seed() + seed);
    const Problem p = random.problem(Size::large, Use::columns, true);
    SCOPED_TRACE(describe(p));
    const Guarded cols(p.dtype, p.columns_shape(), random.values(p.dtype, p.columns_shape()));
    const Guarded image(p.dtype, p.image_shape());
    const Guarded again(p.dtype, p.columns_shape());
    const auto run_on = [&](int threads) {
      poolfold::set_num_threads(threads);
      poolfold::fold(cols.view(), p.output_size(), p.window(), image.view());
      poolfold::unfold(image.view(), p.window(), again.view());
    };
    run_on(1);
    const Values folded = image.values(), unfolded = again.values();
    run_on(random.between(2, 16));
    EXPECT_EQ(image.difference_from(folded), "");
    EXPECT_EQ(again.difference_from(unfolded), "");
  }
}

TEST(Property, AnAcceptedGeometryNeverOverflows) {
  RandomCase random(first_seed());
  const auto number = [&](int64_t least) {
    const int64_t power = poolfold::kInt64Max >> random.between(0, 62);
    const int64_t near = random.one_in(2) ? power : poolfold::kInt64Max >> random.between(0, 1);
    return std::max(least, random.one_in(2) ? random.between(0, 5) : near - random.between(0, 3));
  };
  int accepted = 0;
  constexpr int kProblems = 30000;
  for (int i = 0; i < kProblems; ++i) {
    Problem p{
        DType::float32, random.one_in(9) ? number(0) : 1, random.one_in(9) ? number(0) : 1, {}};
    p.slides.resize(random.one_in(2) ? 1 : random.between(2, 3));
    for (Slide& s : p.slides) {
      s = {number(0), number(1), number(1), random.one_in(2) ? 1 : number(1), number(0), number(0)};
    }
    p.same = random.one_in(5);
    p.ceil_mode = !p.same && random.one_in(3);
    try {
      ASSERT_EQ(fault_in_geometry(p, random.one_in(3) ? Use::columns : Use::pooling), "")
          << describe(p);
      ++accepted;
    } catch (const poolfold::Error&) {
      continue;
    }
  }
  EXPECT_GT(accepted, kProblems / 10);
  EXPECT_LT(accepted, kProblems - kProblems / 10);
}

}  // namespace
}  // namespace reference
