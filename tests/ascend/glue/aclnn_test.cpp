// aclnnMaxPool3D and the acl calls around it, as a client of the host library sees them.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "acl_client.hpp"
#include "core/strided.hpp"
#include "opdev/op_errno.h"
#include "poolfold/ops.hpp"

namespace {

using client::Call;
using client::Ints;
using client::recent_error;
using poolfold::DType;

// Seeded numbers, stored densely or else with gaps, reversed axes and the axes in any order.
struct Stored {
  Ints shape;
  Ints strides;
  int64_t offset = 0;
  DType dtype;
  std::vector<std::uint16_t> words;

  Stored(const Ints& extents, DType type, bool dense, std::mt19937& random)
      : shape(extents), strides(extents.size()), dtype(type) {
    std::vector<std::size_t> inner_to_outer(shape.size());
    std::iota(inner_to_outer.rbegin(), inner_to_outer.rend(), 0);
    if (!dense) std::shuffle(inner_to_outer.begin(), inner_to_outer.end(), random);
    offset = random() % 3;
    int64_t step = 1;
    for (const std::size_t axis : inner_to_outer) {
      const bool reversed = !dense && random() % 4 == 0 && shape[axis] > 0;
      strides[axis] = reversed ? -step : step;
      offset += reversed ? step * (shape[axis] - 1) : 0;
      step *= std::max<int64_t>(shape[axis], 1) + (dense ? 0 : random() % 2);
    }
    words.resize((step + 2) * size_of(dtype) / 2);
    // Finite and not zero in all three types, so that equal values have equal bits.
    for (std::uint16_t& word : words) word = (random() & 0xbfffU) | 0x0400U;
  }

  poolfold::View view() { return {&words[offset * size_of(dtype) / 2], dtype, shape, strides}; }

  client::Tensor tensor(aclDataType type) {
    const int64_t capacity = words.size() * 2 / size_of(dtype);
    const aclFormat format = shape.size() == 6 ? ACL_FORMAT_NDC1HWC0 : ACL_FORMAT_ND;
    return {words.data(), shape, strides, offset, {capacity}, type, format};
  }
};

TEST(Aclnn, MatchesTheCpuBackEndOnAnyView) {
  const std::pair<DType, aclDataType> types[] = {
      {DType::float32, ACL_FLOAT}, {DType::float16, ACL_FLOAT16}, {DType::bfloat16, ACL_BF16}};
  const char* paddings[] = {"CALCULATED", "CALCULATED", "SAME", "VALID"};
  int with_results = 0;
  for (unsigned seed = 0; seed < 144; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto draw = [&](std::size_t count, int64_t least, int64_t most) {
      Ints values(count);
      for (int64_t& value : values) value = least + random() % (most - least + 1);
      return values;
    };
    poolfold::ops::MaxPool3DAttrs attrs{draw(3, 1, 3),
                                        draw(3, 1, 3),
                                        paddings[random() % 4],
                                        draw(6, 0, 2),
                                        draw(3, 1, 2),
                                        random() % 2 == 0,
                                        random() % 2 == 0 ? "NCDHW" : "NDHWC"};
    const auto [dtype, type] = types[seed % 3];
    const unsigned blocked_tensors = seed / 3 % 3;
    Ints shape = draw(5, 3, 6);
    if (blocked_tensors > 0) attrs.out_format = "NDC1HWC0";
    if (blocked_tensors > 1) shape = *poolfold::ops::to_ndc1hwc0_shape(shape, attrs.data_format);

    Stored x(shape, dtype, seed / 9 % 2 == 0, random);
    Stored out(*poolfold::ops::max_pool_3d_shape(shape, attrs), dtype, seed / 18 % 2 == 0, random);
    Stored expected = out;
    poolfold::ops::max_pool_3d(x.view(), attrs, expected.view());
    const Call call{x.tensor(type), out.tensor(type),        attrs.ksize,
                    attrs.strides,  attrs.padding.c_str(),   attrs.pads,
                    attrs.dilation, attrs.ceil_mode ? 7 : 0, attrs.data_format.c_str()};
    ASSERT_EQ(call.run(), ACLNN_SUCCESS) << recent_error();
    ASSERT_TRUE(out.words == expected.words) << "in the view, or in the gaps around it";
    with_results += poolfold::element_count(out.shape) > 0;
  }
  EXPECT_GT(with_results, 120);
}

// Two windows of 2 x 2 x 2 over one channel.
class AclnnCall : public testing::Test {
 protected:
  const std::vector<float> untouched = {-1, -1, -1, -1};
  std::vector<float> x = {1, 9, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0, 0, 0, 0, 8};
  std::vector<float> out = untouched;
  Call call{client::Tensor{x.data(), {1, 2, 2, 4, 1}}, client::Tensor{out.data(), {1, 1, 1, 2, 1}}};
  uint64_t bytes = 77;
  aclOpExecutor* executor = nullptr;

  void expect_refusal(void (*spoil)(Call&), aclnnStatus status, const std::string& cause) {
    Call spoilt = call;
    spoil(spoilt);
    EXPECT_EQ(spoilt.prepare(&bytes, &executor), status) << cause;
    EXPECT_EQ(recent_error().substr(0, cause.size() + 13), "max_pool_3d: " + cause);
    EXPECT_TRUE(bytes == 77 && executor == nullptr && out == untouched) << cause;
  }
};

TEST_F(AclnnCall, TakesDefaultsForNullOptions) {
  call.padding = "CALCULATED";
  ASSERT_EQ(call.run(), ACLNN_SUCCESS) << recent_error();
  EXPECT_EQ(out, (std::vector<float>{9, 8, -1, -1}));
}

TEST_F(AclnnCall, ReadsABroadcastInput) {
  call.x->strides = {0, 0, 0, 1, 0};
  ASSERT_EQ(call.run(), ACLNN_SUCCESS) << recent_error();
  EXPECT_EQ(out, (std::vector<float>{9, 3, -1, -1}));
}

TEST_F(AclnnCall, NeedsNoMemoryForAnEmptyBatch) {
  call.x = {nullptr, {0, 2, 2, 4, 1}};
  call.out = {nullptr, {0, 1, 1, 2, 1}};
  ASSERT_EQ(call.prepare(&bytes, &executor), ACLNN_SUCCESS) << recent_error();
  EXPECT_EQ(bytes, 0U);
  EXPECT_EQ(aclnnMaxPool3D(nullptr, 0, executor, nullptr), ACLNN_SUCCESS);
}

TEST_F(AclnnCall, FillsWindowsThatHoldOnlyPadding) {
  call.x = {nullptr, {1, 0, 2, 4, 1}};
  call.padding = "CALCULATED";
  call.pads = {1, 1, 0, 0, 0, 0};
  ASSERT_EQ(call.run(), ACLNN_SUCCESS) << recent_error();
  EXPECT_EQ(out, (std::vector<float>{-INFINITY, -INFINITY, -1, -1}));
}

TEST_F(AclnnCall, GivesNullPointersTheirOwnCode) {
  constexpr aclnnStatus kNull = 161001;
  expect_refusal([](Call& c) { c.x.reset(); }, kNull, "x is null");
  expect_refusal([](Call& c) { c.out.reset(); }, kNull, "out is null");
  expect_refusal([](Call& c) { c.ksize.reset(); }, kNull, "ksize is null");
  expect_refusal([](Call& c) { c.strides.reset(); }, kNull, "strides is null");
  expect_refusal([](Call& c) { c.padding = nullptr; }, kNull, "padding is null");
  EXPECT_EQ(call.prepare(nullptr, &executor), kNull);
  EXPECT_EQ(call.prepare(&bytes, nullptr), kNull);
  EXPECT_EQ(aclnnMaxPool3D(nullptr, 0, nullptr, nullptr), kNull);
}

TEST_F(AclnnCall, NamesWhatIsInvalid) {
  const std::pair<void (*)(Call&), const char*> faults[] = {
      {[](Call& c) { c.x->type = c.out->type = ACL_INT32; }, "the type of x is int32"},
      {[](Call& c) { c.x->type = ACL_DT_UNDEFINED; }, "the type of x is CANN's type -1"},
      {[](Call& c) { c.out->type = ACL_FLOAT16; }, "the type of out is float16"},
      {[](Call& c) { c.x->format = ACL_FORMAT_NC1HWC0; }, "the format of x"},
      {[](Call& c) { c.out->format = ACL_FORMAT_NDC1HWC0; }, "the format of out"},
      {[](Call& c) { c.x->shape.pop_back(); }, "the shape of x"},
      {[](Call& c) { c.x->shape[0] = -1; }, "the shape of x"},
      {[](Call& c) { c.out->shape[3] = 3; }, "the shape of out"},
      {[](Call& c) { c.x->data = nullptr; }, "the data of x is null"},
      {[](Call& c) { c.x->storage = {15}; }, "x is a view of"},
      {[](Call& c) { c.out->offset = -1; }, "out is a view of"},
      {[](Call& c) { c.out->data = c.x->data; }, "out is a view that overlaps x"},
      {[](Call& c) { c.out->strides = Ints(5, 0); }, "out is a view that overlaps itself"},
      {[](Call& c) { c.ksize = Ints{}; }, "ksize is ()"},
      {[](Call& c) { c.strides = Ints{0}; }, "strides is (0,)"},
      {[](Call& c) { c.dilation = Ints{-1}; }, "dilation is (-1,)"},
      {[](Call& c) { c.padding = "same"; }, "padding is \"same\""},
      {[](Call& c) { c.data_format = "NCHW"; }, "data_format is \"NCHW\""}};
  for (const auto& [spoil, cause] : faults) expect_refusal(spoil, 161002, cause);
}

TEST_F(AclnnCall, RefusesTooLittleWorkspaceAndThenStillRuns) {
  call.out->strides = {4, 4, 4, 2, 1};
  ASSERT_EQ(call.prepare(&bytes, &executor), ACLNN_SUCCESS) << recent_error();
  std::vector<char> workspace(bytes);
  EXPECT_EQ(aclnnMaxPool3D(nullptr, bytes, executor, nullptr), ACLNN_ERR_PARAM_NULLPTR);
  EXPECT_EQ(aclnnMaxPool3D(workspace.data(), bytes - 1, executor, nullptr),
            ACLNN_ERR_PARAM_INVALID);
  EXPECT_EQ(out, untouched);
  EXPECT_EQ(aclnnMaxPool3D(workspace.data(), bytes, executor, nullptr), ACLNN_SUCCESS);
  EXPECT_EQ(out, (std::vector<float>{9, -1, 8, -1}));
}

TEST_F(AclnnCall, SpendsAnExecutorUnlessItIsRepeatable) {
  ASSERT_EQ(call.prepare(&bytes, &executor), ACLNN_SUCCESS) << recent_error();
  EXPECT_EQ(aclnnMaxPool3D(nullptr, bytes, executor, nullptr), ACLNN_SUCCESS);
  EXPECT_EQ(aclnnMaxPool3D(nullptr, bytes, executor, nullptr), ACLNN_ERR_PARAM_INVALID);

  ASSERT_EQ(call.prepare(&bytes, &executor), ACLNN_SUCCESS) << recent_error();
  ASSERT_EQ(aclSetAclOpExecutorRepeatable(executor), ACLNN_SUCCESS);
  for (const float largest : {20.0F, 30.0F}) {
    x[0] = largest;
    EXPECT_EQ(aclnnMaxPool3D(nullptr, bytes, executor, nullptr), ACLNN_SUCCESS);
    EXPECT_EQ(out[0], largest);
  }
  EXPECT_EQ(aclDestroyAclOpExecutor(executor), ACLNN_SUCCESS);
  EXPECT_EQ(aclDestroyAclOpExecutor(executor), ACLNN_ERR_PARAM_INVALID);
}

}  // namespace
