#include "support/random_case.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

namespace reference {

Slide RandomCase::slide(Size size, int64_t longest) {
  Slide s;
  s.extent = between(size == Size::small && one_in(20) ? 0 : 1, longest);
  const bool long_window = size == Size::long_windows || (size == Size::large && one_in(5));
  s.kernel = between(1, long_window ? std::min<int64_t>(70, 4 + longest / 3) : 4);
  s.stride = one_of({1, 1, 1, 2, 2, 3, s.kernel, between(1, long_window ? 40 : 6)});
  s.dilation = one_of({1, 1, 1, 2, between(1, 6)});
  s.before = one_of({0, 0, s.kernel / 2, s.kernel / 2, between(0, s.kernel * s.dilation + 2)});
  s.after = one_in(3) ? between(0, s.kernel * s.dilation + 2) : s.before;
  return s;
}

Slide RandomCase::sliding(int64_t longest, int64_t kernel, int64_t dilation) {
  const int64_t span = dilation * (kernel - 1) + 1;
  const int64_t before = one_of({span / 2, span / 2, 0, between(0, span - 1)});
  const int64_t after = one_in(4) ? between(0, span - 1) : before;
  const int64_t least = std::max(dilation, span - before - after);
  return {least + between(0, longest), kernel, 1, dilation, before, after};
}

Slide RandomCase::apart(int64_t longest) {
  const int64_t extent = between(1, longest);
  if (one_in(4)) return {extent, extent, extent};
  const int64_t kernel = between(1, std::min(extent, one_of({4, 9, 18, 70, 70})));
  const int64_t dilation = one_in(5) ? one_of({2, 2, 3, between(4, 20)}) : 1;
  const int64_t stride = dilation * kernel + (one_in(4) ? between(0, 20) : 0);
  const int64_t pad = one_in(5) ? between(0, kernel - 1) : 0;
  return {extent, kernel, stride, dilation, pad, pad};
}

Problem RandomCase::candidate(Size size, Use use) {
  Problem problem;
  const int64_t rank = between(size == Size::sliding || size == Size::halving ? 2 : 1, 3);
  const int64_t longest[][3] = {{150, 40, 12}, {600, 80, 30}, {300000, 700, 80},
                                {0, 80, 14},   {0, 100, 20},  {2000, 80, 20}};
  const int64_t extent = longest[static_cast<int>(size)][rank - 1];
  int64_t kernel = size == Size::sliding ? one_of({3, 3, 5, between(3, 9), between(3, 33)}) : 0;
  const int64_t dilation = size == Size::sliding && one_in(5) ? between(2, 3) : 1;
  if (size == Size::halving) kernel = between(2, 3);
  for (int64_t i = 0; i < rank; ++i) {
    if (size == Size::halving) {
      problem.slides.emplace_back(sliding(between(0, extent), kernel, 1)).stride = 2;
      continue;
    }
    if (size != Size::sliding) {
      problem.slides.push_back(size == Size::apart ? apart(extent) : slide(size, extent));
      continue;
    }
    if (one_in(6)) kernel = between(3, 9);
    const bool is_flat_depth = rank == 3 && i == 0 && one_in(4);
    problem.slides.push_back(sliding(between(0, extent), is_flat_depth ? 1 : kernel, dilation));
  }
  problem.batch = one_in(40) ? 0 : between(1, 3);
  problem.channels = one_of({1, 1, 2, 3, 4, 8, 16, 17, between(0, 70), between(1, 300)});
  problem.same = one_in(6);
  problem.ceil_mode = use == Use::pooling && !problem.same && one_in(3);
  problem.channels_last = use == Use::pooling && one_in(2);
  return problem;
}

Problem RandomCase::problem(Size size, Use use, bool floats_only) {
  for (;;) {
    Problem problem = candidate(size, use);
    const Shape columns = problem.columns_shape();
    const int64_t terms =
        std::max<int64_t>(columns[0], 1) * std::max<int64_t>(columns[1], 1) * columns[2];
    const int64_t pixels = count(problem.image_shape());
    const int64_t elements = pixels + (use == Use::pooling ? count(problem.pooled_shape()) : terms);
    const bool fits = size == Size::large
                          ? terms < 6000000 && pixels > 0 && elements > 400000 && elements < 1000000
                          : terms < 400000 && elements < 40000;
    if (!fits || (use == Use::columns && columns[2] == 0)) continue;
    problem.dtype =
        static_cast<DType>(one_of({0, between(0, 3), between(0, floats_only ? 3 : 12)}));
    // Some of the kernels for stride 1 have no other type.
    if (size == Size::sliding && one_in(3)) problem.dtype = DType::float32;
    return problem;
  }
}

Values RandomCase::values(DType dtype, const Shape& shape) {
  Values values(count(shape));
  if (!is_floating(dtype)) {
    const int bits = dtype == DType::boolean ? 1
                     : one_in(2)             ? 2
                                             : 8 * static_cast<int>(size_of(dtype));
    const double step = std::ldexp(1, std::max(0, bits - 32));
    const int64_t last = (int64_t{1} << std::min(bits, 32)) - 1;
    for (double& value : values) value = lowest(dtype) + between(0, last) * step;
    return values;
  }
  const int least_exponent[] = {-149, -24, -133, -1074};
  const double tiny = std::ldexp(1, least_exponent[static_cast<int>(dtype)]);
  const double specials[] = {0.0, -0.0, tiny, -tiny, 3 * tiny, -HUGE_VAL, HUGE_VAL, NAN, -NAN};
  const int64_t last_special = one_of({4, 5, 8});
  const int64_t rarity = one_of({2, 20, 2000, 1 << 30});
  const int64_t levels = one_of({2, 1 << 30, 1 << 30});
  const double offset = one_in(4) ? -4 : 0;
  for (double& value : values) {
    value = one_in(rarity) ? specials[between(0, last_special)]
                           : round_to(dtype, offset + 3.3 * between(-levels, levels) / levels);
  }
  return values;
}

Values RandomCase::addends(DType dtype, const Shape& shape) {
  Values values(count(shape));
  for (double& value : values)
    value = round_to(dtype, between(-(1 << 30), 1 << 30) / 3.3e6 / (1 << between(0, 12)));
  for (const double special : {HUGE_VAL, -HUGE_VAL, double{NAN}}) {
    if (!values.empty() && one_in(6)) values[between(0, values.size() - 1)] = special;
  }
  return values;
}

poolfold::Divisor RandomCase::divisor() {
  poolfold::Divisor divisor{one_in(2)};
  if (one_in(5)) divisor.divisor_override = one_of({1, 4, -1, -7, between(2, 999), (1 << 24) + 1});
  return divisor;
}

std::uint64_t first_seed() {
  const char* chosen = std::getenv("POOLFOLD_TEST_SEED");
  return chosen != nullptr ? std::stoull(chosen) << 16 : 0;
}

std::string describe(const Problem& problem) {
  std::ostringstream text;
  text << name_of(problem.dtype) << ", N " << problem.batch << ", C " << problem.channels
       << (problem.channels_last ? " last" : "") << (problem.same ? ", same" : "")
       << (problem.ceil_mode ? ", ceil" : "");
  for (const Slide& s : problem.slides) {
    text << " [n " << s.extent << " k " << s.kernel << " s " << s.stride << " d " << s.dilation
         << " pads " << s.before << " " << s.after << "]";
  }
  return text.str();
}

}  // namespace reference
