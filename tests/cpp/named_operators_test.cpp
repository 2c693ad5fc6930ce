// The named operators against the reference, and their inference.
#include <gtest/gtest.h>

#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

namespace ops = poolfold::ops;

TEST(MaxPoolV3Grad, MatchesTheReferenceInBothFormats) {
  for (const bool last : {false, true}) {
    const Problem p{DType::float16, 2,    5,   {{11, 3, 2, 1, 1, 0}, {9, 2, 1, 1, 0, 1}},
                    false,          true, last};
    ops::MaxPoolV3GradAttrs attrs{{1, 1, 3, 2}, {1, 1, 2, 1}, "CALCULATED", {1, 0, 0, 1},
                                  "NCHW",       false,        true};
    if (last) attrs = {{1, 3, 2, 1}, {1, 2, 1, 1}, "CALCULATED", {1, 0, 0, 1}, "NHWC", false, true};
    RandomCase random(5);
    const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
    const Guarded y(p.dtype, p.pooled_shape(), max_pool(p, x.values()).y);
    const Guarded grad(p.dtype, p.pooled_shape(), random.values(p.dtype, p.pooled_shape()));
    const Guarded dx(p.dtype, p.image_shape());
    ops::max_pool_v3_grad(x.view(), y.view(), grad.view(), attrs, dx.view());
    EXPECT_EQ(dx.difference_from(max_pool_grad(p, x.values(), y.values(), grad.values())), "");
  }
}

TEST(MaxPool3D, GivesTheSameInEveryStorageFormat) {
  for (const bool last : {false, true}) {
    const Problem p{DType::bfloat16, 2,   19, {{5, 2, 1}, {6, 3, 2}, {7, 2, 2, 2}}, true,
                    false,           last};
    ops::MaxPool3DAttrs attrs{{2, 3, 2}, {1, 2, 2}, "SAME"};
    attrs.dilation = {1, 1, 2};
    attrs.data_format = last ? "NDHWC" : "NCDHW";
    const Guarded x(p.dtype, p.image_shape(), RandomCase(7).values(p.dtype, p.image_shape()));
    const Values expected = max_pool(p, x.values()).y;
    const Guarded y(p.dtype, p.pooled_shape());
    ops::max_pool_3d(x.view(), attrs, y.view());
    EXPECT_EQ(y.difference_from(expected), "");

    const Guarded blocked_x(p.dtype, {2, 5, 2, 6, 7, 16});
    const Guarded blocked_y(p.dtype, {2, 5, 2, 3, 4, 16});
    const Guarded unblocked_y(p.dtype, p.pooled_shape());
    ops::to_ndc1hwc0(x.view(), attrs.data_format, blocked_x.view());
    ops::max_pool_3d(blocked_x.view(), attrs, blocked_y.view());
    ops::from_ndc1hwc0(blocked_y.view(), p.channels, attrs.data_format, unblocked_y.view());
    EXPECT_EQ(unblocked_y.difference_from(expected), "");

    attrs.out_format = "NDC1HWC0";
    const Guarded converted(p.dtype, blocked_y.view().shape);
    ops::max_pool_3d(x.view(), attrs, converted.view());
    EXPECT_EQ(converted.difference_from(blocked_y.values()), "");
    EXPECT_EQ(converted.values().back(), 0);
  }
}

TEST(Col2ImV2, MatchesTheReference) {
  const Problem p{DType::float32, 2, 3, {{9, 3, 2, 1, 1, 1}, {12, 2, 1, 3, 2, 2}}};
  const Guarded cols(p.dtype, p.columns_shape(), RandomCase(9).values(p.dtype, p.columns_shape()));
  const Guarded image(p.dtype, p.image_shape());
  ops::col2im_v2(cols.view(), {{9, 12}, {3, 2}, {1, 3}, {1, 2}, {2, 1}}, image.view());
  EXPECT_EQ(image.difference_from(fold(p, cols.values(), false)), "");
}

TEST(Inference, PassesUnknownExtentsAndRanksThrough) {
  const ops::MaxPool3DAttrs pool{{2}, {2}, "VALID"};
  EXPECT_EQ(ops::max_pool_3d_shape(Shape{-1, 8, -1, 5, 3}, pool), (Shape{-1, 4, -1, 2, 3}));
  EXPECT_EQ(ops::max_pool_3d_shape(std::nullopt, pool), std::nullopt);
  const ops::Col2ImV2Attrs fold{{4, 5}, {2, 2}, {1, 1}, {0, 0}, {1, 1}};
  EXPECT_EQ(ops::col2im_v2_shape(Shape{-1, 8, -1}, fold), (Shape{-1, 2, 4, 5}));
  const ops::MaxPoolV3GradAttrs grad{{1, 1, 2, 2}, {1, 1, 2, 2}};
  EXPECT_EQ(ops::max_pool_v3_grad_shape(Shape{1, -1, 4, 4}, std::nullopt, Shape{1, 3, 2, 2}, grad),
            (Shape{1, -1, 4, 4}));
}

}  // namespace
}  // namespace reference
