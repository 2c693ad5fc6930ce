// Each function on more than 2^31 elements, checked at the far end. It takes 11 GiB of memory, so
// it runs only with POOLFOLD_TEST_HUGE=1.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstdlib>

#include "core/strided.hpp"
#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

constexpr int64_t kElements = (int64_t{1} << 31) + (1 << 22);
constexpr DType kType = DType::float16;

// Zeros, which take memory only where they are written.
class Vast {
 public:
  Vast(DType dtype, const Shape& shape)
      : bytes_(count(shape) * size_of(dtype)),
        view_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
              dtype, shape) {
    if (view_.data == MAP_FAILED) throw std::bad_alloc();
  }

  Vast(const Shape& shape, const Shape& corner, const Values& values) : Vast(kType, shape) {
    poolfold::copy_elements(Guarded(kType, corner, values).view(), far_corner(corner));
  }

  ~Vast() { munmap(view_.data, bytes_); }
  Vast(const Vast&) = delete;
  Vast& operator=(const Vast&) = delete;

  const poolfold::View& view() const { return view_; }

  std::string difference_from(const Shape& corner, const Values& expected) const {
    const Guarded copy(view_.dtype, corner);
    poolfold::copy_elements(far_corner(corner), copy.view());
    return copy.difference_from(expected);
  }

 private:
  poolfold::View far_corner(const Shape& corner) const {
    const poolfold::Strides strides = poolfold::dense_strides(view_.shape);
    int64_t first = 0;
    for (size_t i = 0; i < corner.size(); ++i) first += (view_.shape[i] - corner[i]) * strides[i];
    return {static_cast<char*>(view_.data) + first * size_of(view_.dtype), view_.dtype, corner,
            strides};
  }

  size_t bytes_;
  poolfold::View view_;
};

enum class Long : std::uint8_t { batch, row, plane };

// `end` is a small problem, and `whole` has it at the far end of one long axis. That axis has no
// pad and starts on a whole stride, so the two share their last windows.
class Huge : public testing::TestWithParam<Long> {
 protected:
  void SetUp() override {
    if (std::getenv("POOLFOLD_TEST_HUGE") == nullptr) GTEST_SKIP() << "needs POOLFOLD_TEST_HUGE=1";
  }

  void choose(int64_t stride, bool channels_last, int64_t elements = kElements) {
    end = {kType, 1, channels_last ? 3 : 1, {{40, 3, stride}}, false, false, channels_last};
    if (GetParam() != Long::row) end.slides.push_back({1001, 3, stride, 1, 1, 1});
    whole = end;
    const int64_t copies = poolfold::ceil_div(elements, count(end.image_shape()));
    (GetParam() == Long::batch ? whole.batch : whole.slides[0].extent) *= copies;
  }

  RandomCase random{1};
  Problem end, whole;
};

TEST_P(Huge, MaxPoolAndItsGradients) {
  for (const bool channels_last : {false, true}) {
    choose(1, channels_last);
    const Values image = random.values(kType, end.image_shape());
    const Values upstream = random.values(kType, end.pooled_shape());
    const Pooled pooled = max_pool(end, image);
    const Vast x(whole.image_shape(), end.image_shape(), image);
    const Vast grad(whole.pooled_shape(), end.pooled_shape(), upstream);
    const Vast y(kType, whole.pooled_shape());
    poolfold::max_pool(x.view(), whole.window(), y.view());
    EXPECT_EQ(y.difference_from(end.pooled_shape(), pooled.y), "");

    const Vast dx(kType, whole.image_shape());
    poolfold::max_pool_grad(x.view(), y.view(), grad.view(), whole.window(), dx.view());
    EXPECT_EQ(dx.difference_from(end.image_shape(), max_pool_grad(end, image, pooled.y, upstream)),
              "");
  }
}

TEST_P(Huge, TrainingStep) {
  for (const bool channels_last : {false, true}) {
    choose(1, channels_last);
    const Values image = random.values(kType, end.image_shape());
    const Values upstream = random.values(kType, end.pooled_shape());
    const Pooled pooled = max_pool(end, image);
    const Vast y(kType, whole.pooled_shape());
    const Vast argmax(DType::uint8, whole.pooled_shape());
    poolfold::max_pool_with_argmax(Vast(whole.image_shape(), end.image_shape(), image).view(),
                                   whole.window(), y.view(), argmax.view());
    EXPECT_EQ(y.difference_from(end.pooled_shape(), pooled.y), "");

    const Vast grad(whole.pooled_shape(), end.pooled_shape(), upstream);
    const Vast dx(kType, whole.image_shape());
    poolfold::max_pool_grad_from_argmax(grad.view(), argmax.view(), whole.image_shape(),
                                        whole.window(), dx.view());
    const Values expected = max_pool_grad_from_indices(end, upstream, pooled.indices);
    EXPECT_EQ(dx.difference_from(end.image_shape(), expected), "");
  }
}

TEST_P(Huge, Indices) {
  choose(2, false);
  const Values image = random.values(kType, end.image_shape());
  Pooled pooled = max_pool(end, image);
  const int64_t skipped = count(whole.output_size()) - count(end.output_size());
  for (double& index : pooled.indices) index += skipped;
  const Vast y(kType, whole.pooled_shape());
  const Vast indices(DType::int64, whole.pooled_shape());
  poolfold::max_pool_with_indices(Vast(whole.image_shape(), end.image_shape(), image).view(),
                                  whole.window(), y.view(), indices.view());
  EXPECT_EQ(y.difference_from(end.pooled_shape(), pooled.y), "");
  EXPECT_EQ(indices.difference_from(end.pooled_shape(), pooled.indices), "");
}

TEST_P(Huge, Fold) {
  choose(2, false);
  const Values cols = random.values(kType, end.columns_shape());
  const Vast image(kType, whole.image_shape());
  poolfold::fold(Vast(whole.columns_shape(), end.columns_shape(), cols).view(), whole.output_size(),
                 whole.window(), image.view());
  EXPECT_EQ(image.difference_from(end.image_shape(), fold(end, cols, false)), "");
}

TEST_P(Huge, Unfold) {
  choose(2, false);
  const Values image = random.values(kType, end.image_shape());
  const Vast cols(kType, whole.columns_shape());
  poolfold::unfold(Vast(whole.image_shape(), end.image_shape(), image).view(), whole.window(),
                   cols.view());
  EXPECT_EQ(cols.difference_from(end.columns_shape(), unfold(end, image)), "");
}

std::string axis_name(const testing::TestParamInfo<Long>& info) {
  const char* const names[] = {"Batch", "Row", "Plane"};
  return names[static_cast<int>(info.param)];
}

INSTANTIATE_TEST_SUITE_P(Cpu, Huge, testing::Values(Long::batch, Long::row, Long::plane),
                         axis_name);

using HugeNamed = Huge;

TEST_P(HugeNamed, MaxPool3DAndMaxPoolV3Grad) {
  choose(2, false);
  const Values image = random.values(kType, end.image_shape());
  const Values upstream = random.values(kType, end.pooled_shape());
  const Values maxima = max_pool(end, image).y;
  const Vast x(whole.image_shape(), end.image_shape(), image);
  const Vast y(kType, whole.pooled_shape());
  const auto as_volume = [](poolfold::View view) {
    view.shape.push_back(1);
    return view;
  };
  poolfold::ops::max_pool_3d(
      as_volume(x.view()),
      {{3, 3, 1}, {2, 2, 1}, "CALCULATED", {0, 0, 1, 1, 0, 0}, {1}, false, "NCDHW"},
      as_volume(y.view()));
  EXPECT_EQ(y.difference_from(end.pooled_shape(), maxima), "");

  const Vast grad(whole.pooled_shape(), end.pooled_shape(), upstream);
  const Vast dx(kType, whole.image_shape());
  poolfold::ops::max_pool_v3_grad(x.view(), y.view(), grad.view(),
                                  {{1, 1, 3, 3}, {1, 1, 2, 2}, "CALCULATED", {0, 0, 1, 1}},
                                  dx.view());
  EXPECT_EQ(dx.difference_from(end.image_shape(), max_pool_grad(end, image, maxima, upstream)), "");
}

// Its result may not pass INT32_MAX elements, but its input may.
TEST_P(HugeNamed, Col2ImV2) {
  choose(2, false, kElements / 2);
  ASSERT_GT(count(whole.columns_shape()), kElements);
  const Values cols = random.values(kType, end.columns_shape());
  const Vast image(kType, whole.image_shape());
  poolfold::ops::col2im_v2(Vast(whole.columns_shape(), end.columns_shape(), cols).view(),
                           {whole.output_size(), {3, 3}, {1, 1}, {0, 1}, {2, 2}}, image.view());
  EXPECT_EQ(image.difference_from(end.image_shape(), fold(end, cols, false)), "");
}

INSTANTIATE_TEST_SUITE_P(Cpu, HugeNamed, testing::Values(Long::batch, Long::plane), axis_name);

}  // namespace
}  // namespace reference
