// Views that are not dense.
#include <gtest/gtest.h>

#include <cstring>

#include "support/memory.hpp"
#include "support/random_case.hpp"

namespace reference {
namespace {

using poolfold::ConstView;
using poolfold::View;
using poolfold::Window;

TEST(Views, ReversedBroadcastAndSliced) {
  const float data[] = {1, 9, 5, 9, 2, 9, 3, 9};
  float out[8] = {};
  const ConstView reversed(data + 6, {1, 2, 4}, {0, 0, -2});
  poolfold::max_pool(reversed, Window{2}, {out, {1, 2, 2}, {0, 4, 2}});
  EXPECT_EQ(Values(out, out + 8), (Values{3, 0, 5, 0, 3, 0, 5, 0}));
}

TEST(Views, Unaligned) {
  const double values[] = {1, 4, 3, 2};
  alignas(8) char input[sizeof(values) + 1];
  alignas(8) char output[2 * sizeof(double) + 3];
  std::memcpy(input + 1, values, sizeof(values));
  poolfold::max_pool({input + 1, DType::float64, {1, 1, 4}}, Window{2},
                     {output + 3, DType::float64, {1, 1, 2}});
  Values result(2);
  std::memcpy(result.data(), output + 3, 2 * sizeof(double));
  EXPECT_EQ(result, (Values{4, 3}));
}

// The same memory with the channel axis second in its shape.
View as_channels_first(const View& last) {
  const Shape& s = last.shape;
  return {
      last.data, last.dtype, {s[0], s[3], s[1], s[2]}, {s[1] * s[2] * s[3], 1, s[2] * s[3], s[3]}};
}

TEST(Views, ChannelsLastStridesUnderAChannelsFirstShape) {
  Problem p{DType::float32, 2, 5, {{9, 3, 2, 1, 1, 1}, {8, 2, 1}}};
  const Window window = p.window();
  p.channels_last = true;
  RandomCase random(1);
  const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
  const Guarded y(p.dtype, p.pooled_shape());
  const Guarded indices(DType::int64, p.pooled_shape());
  const Guarded dx(p.dtype, p.image_shape());
  const View image = as_channels_first(x.view());
  const View pooled = as_channels_first(y.view());
  poolfold::max_pool_with_indices(image, window, pooled, as_channels_first(indices.view()));
  poolfold::max_pool_grad(image, pooled, pooled, window, as_channels_first(dx.view()));

  const Pooled expected = max_pool(p, x.values());
  EXPECT_EQ(y.difference_from(expected.y), "");
  EXPECT_EQ(indices.difference_from(expected.indices), "");
  EXPECT_EQ(dx.difference_from(max_pool_grad(p, x.values(), expected.y, expected.y)), "");
}

// The sides lie around those of a square of 16 bytes, and of a tile.
TEST(Views, AreTransposedInEitherDirection) {
  RandomCase random(first_seed());
  for (const DType dtype : {DType::uint8, DType::int16, DType::int32, DType::int64}) {
    for (const int64_t channels : {2, 3, 4, 7, 8, 15, 16, 17, 131, 260}) {
      for (const int64_t length : {2, 3, 5, 8, 16, 19, 33, 129, 257}) {
        const Shape first{2, channels, 1, length}, last{2, 1, length, channels};
        const Values values = random.values(dtype, first);
        Values moved(values.size());
        for (int64_t i = 0; i < count(first); ++i) {
          const int64_t n = i / length / channels, c = i / length % channels;
          moved[(n * length + i % length) * channels + c] = values[i];
        }
        const Guarded x(dtype, first, values), y(dtype, last), z(dtype, first);
        poolfold::max_pool(x.view(), Window{1}, as_channels_first(y.view()));
        poolfold::max_pool(as_channels_first(y.view()), Window{1}, z.view());
        ASSERT_EQ(y.difference_from(moved), "") << channels << " by " << length;
        ASSERT_EQ(z.difference_from(values), "") << channels << " by " << length;
      }
    }
  }
}

TEST(Views, InterleavedSlicesOfOneBufferDoNotOverlap) {
  float data[] = {1, 0, 2, 0, 3, 0};
  poolfold::max_pool(View(data, {1, 1, 3}, {0, 0, 2}), Window{2, 1, {{0, 1}}},
                     {data + 1, {1, 1, 3}, {0, 0, 2}});
  EXPECT_EQ(Values(data, data + 6), (Values{1, 2, 2, 3, 3, 3}));
}

}  // namespace
}  // namespace reference
