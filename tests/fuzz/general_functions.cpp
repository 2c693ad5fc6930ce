// The arguments of the general functions, and the CPU's tiling of those that are accepted.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "choices.hpp"
#include "cpu/implementations.hpp"
#include "cpu/runtime/cache_size.hpp"
#include "cpu/runtime/isa.hpp"
#include "support/calls.hpp"
#include "support/sound_geometry.hpp"

namespace fuzz {
namespace {

using namespace reference;

// Small calls would reach few of the direct kernels unless those are forced.
void choose_machine(Choices& choose) {
  namespace cpu = poolfold::cpu;
  const std::vector<cpu::Isa> isas = cpu::available_isas();
  cpu::set_active_isa(isas[choose.between(0, isas.size() - 1)]);
  cpu::cache_bytes = choose.flip() ? 0 : 16 << 20;
  const cpu::Implementation* const forced =
      cpu::implementations().begin() + choose.between(0, cpu::implementations().size() - 1);
  const bool is_direct = std::string(forced->name).rfind("direct", 0) == 0;
  cpu::forced_implementation = is_direct && choose.flip() ? forced : nullptr;
}

Problem problem_from(Choices& choose) {
  Problem p{choose.dtype(DType::float64), choose.number(1), choose.number(1), {}};
  p.slides.resize(choose.rarely() ? choose.between(0, 4) : choose.between(1, 3));
  for (Slide& s : p.slides) {
    s = {choose.number(1), choose.number(1), choose.number(1),
         choose.number(1), choose.number(0), choose.number(0)};
  }
  p.same = choose.flip();
  p.ceil_mode = choose.flip();
  p.channels_last = choose.flip();
  return p;
}

// The reference visits padding too, and counts windows in floating point.
bool suits_the_reference(const Problem& p) {
  double visits = std::max<double>(1, p.batch) * std::max<double>(1, p.channels);
  for (const Slide& s : p.slides) {
    if (std::max({s.extent, s.kernel, s.stride, s.dilation, s.before, s.after}) > 1 << 24)
      return false;
    if (s.extent * s.kernel / s.stride > 1 << 20)
      return false;  // an average's gradient has so many terms
  }
  const Shape pooled = p.pooled_shape();
  for (size_t i = 0; i < p.slides.size(); ++i) {
    visits *= std::max<double>(1, pooled[i + (p.channels_last ? 1 : 2)]) * p.slides[i].kernel;
  }
  return visits < 30000;
}

// Without NaN, both ways to the gradient agree.
void compare_gradients(const Problem& p, const Shape& pooled) {
  const Shape image = p.image_shape();
  Values values(count(image));
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * 7 % 11;
  const Guarded x(p.dtype, image, values);
  const Guarded y(p.dtype, pooled);
  const Guarded argmax(argmax_dtype(image, p.window()), pooled);
  poolfold::max_pool_with_argmax(x.view(), p.window(), y.view(), argmax.view());
  const Guarded plain(p.dtype, pooled);
  poolfold::max_pool(x.view(), p.window(), plain.view());
  require_no(plain.difference_from(y.values()));

  const Guarded grad(p.dtype, pooled, Values(count(pooled), 1));
  const Guarded one(p.dtype, image), other(p.dtype, image);
  poolfold::max_pool_grad(x.view(), y.view(), grad.view(), p.window(), one.view());
  poolfold::max_pool_grad_from_argmax(grad.view(), argmax.view(), image, p.window(), other.view());
  require_no(one.difference_from(other.values()));
}

void compare_minima(const Problem& p, RandomCase& random) {
  const Guarded x(p.dtype, p.image_shape(), random.values(p.dtype, p.image_shape()));
  const Guarded y(p.dtype, p.pooled_shape()), indices(DType::int64, p.pooled_shape());
  const Pooled expected = min_pool(p, x.values());
  poolfold::min_pool(x.view(), p.window(), y.view());
  require_no(y.difference_from(expected.y));
  poolfold::min_pool_with_indices(x.view(), p.window(), y.view(), indices.view());
  require_no(indices.difference_from(expected.indices));
}

// Over its real taps, an image of ones averages to 1, or to 0 in a window that has none. The
// gradient shares each 1 out again.
void compare_averages(Problem p, const Shape& pooled) {
  p.dtype = DType::float64;
  const Shape image = p.image_shape();
  const Guarded x(p.dtype, image, Values(count(image), 1));
  const Guarded y(p.dtype, pooled), maxima(p.dtype, pooled), dx(p.dtype, image);
  poolfold::avg_pool(x.view(), p.window(), y.view());
  poolfold::avg_pool_grad(y.view(), image, p.window(), dx.view());
  poolfold::avg_pool(x.view(), p.window(), y.view(), {false});
  poolfold::avg_pool_grad(y.view(), image, p.window(), dx.view(), {false});
  poolfold::max_pool(x.view(), p.window(), maxima.view());
  Values expected = maxima.values();
  for (double& value : expected) value = std::max(value, 0.0);
  require_no(y.difference_from(expected));
  const auto total = [](const Values& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
  };
  require(std::abs(total(dx.values()) - total(expected)) < 1e-6,
          "an average's gradient has another sum");
}

// The problem's kernel is the output size.
void compare_adaptive(const Problem& p, RandomCase& random) {
  Adaptive adaptive{p.dtype, p.batch, p.channels, p.output_size(), {}, p.channels_last};
  for (const Slide& s : p.slides) adaptive.windows.push_back(s.kernel);
  const Shape pooled =
      poolfold::adaptive_avg_pool_shape(adaptive.image_shape(), adaptive.output_size());
  require(pooled == adaptive.pooled_shape(), "the shape of an adaptive pooling");
  if (!is_small(adaptive.image_shape()) || !is_small(pooled)) return;
  // The reference lists each window's pixels, also where a tensor is empty.
  Shape visits;
  for (const Slide& s : p.slides) visits.push_back(std::max({s.extent, s.kernel, int64_t{1}}));
  if (!is_small(visits)) return;
  for (const Call& call : adaptive_calls(adaptive, random)) require_no(call.difference());
}

// The mean of an image's own tiles is that image, wherever a tile covers it.
void compare_round_trip(const Problem& p) {
  const Shape columns = poolfold::unfold_shape(p.image_shape(), p.window());
  require_no(fault_in_geometry(p, Use::columns));
  if (!is_small(columns)) return;
  const Guarded image(p.dtype, p.image_shape(), Values(count(p.image_shape()), 2));
  const Guarded cols(p.dtype, columns), again(p.dtype, columns);
  poolfold::unfold(image.view(), p.window(), cols.view());
  poolfold::fold(cols.view(), p.output_size(), p.window(), image.view(), poolfold::Reduce::mean);
  poolfold::unfold(image.view(), p.window(), again.view());
  require_no(again.difference_from(cols.values()));
}

}  // namespace

void adaptive_functions(Choices& choose) {
  choose_machine(choose);
  const size_t rank = choose.between(1, 3);
  Adaptive p{choose.dtype(DType::float64), choose.number(1),     choose.number(1),
             choose.list(rank, 1),         choose.list(rank, 1), choose.flip()};
  if (!p.windows.empty() && choose.rarely()) p.windows[0] = poolfold::kKeepExtent;
  const Shape image = p.image_shape();
  const Shape pooled = poolfold::adaptive_max_pool_shape(image, p.output_size());
  // The reference knows no kKeepExtent, which any entry may have been drawn as.
  for (size_t i = 0; i < p.windows.size(); ++i) {
    if (p.windows[i] == poolfold::kKeepExtent) p.windows[i] = p.extents[i];
  }
  require(poolfold::adaptive_avg_pool_grad_shape(pooled, image, p.channels_last) == image,
          "the shape of an adaptive gradient");
  if (!is_small(image) || !is_small(pooled) || !is_small(p.extents) || !is_small(p.windows) ||
      count(pooled) == 0)
    return;

  // Any index is either routed or refused.
  Values indices(count(pooled));
  for (double& index : indices) index = choose.between(-1, count(p.extents) - 1);
  if (choose.rarely()) indices.back() = static_cast<double>(choose.number(0) >> 1);
  const Values ones(indices.size(), 1);
  const Guarded dx(p.dtype, image);
  poolfold::adaptive_max_pool_grad(Guarded(p.dtype, pooled, ones).view(),
                                   Guarded(DType::int64, pooled, indices).view(), image, dx.view(),
                                   p.channels_last);
  require(indices.back() >= -1 && indices.back() < count(p.extents), "a bad index was taken");
  require_no(dx.difference_from(adaptive_max_pool_grad(p, ones, indices)));
}

void general_functions(Choices& choose) {
  choose_machine(choose);
  const Problem p = problem_from(choose);
  require_no(fault_in_geometry(p, Use::pooling));
  const Shape pooled = poolfold::max_pool_shape(p.image_shape(), p.window());
  if (!is_small(p.image_shape()) || !is_small(pooled)) return;
  compare_gradients(p, pooled);
  compare_averages(p, pooled);
  RandomCase random(choose.between(0, 255));
  if (suits_the_reference(p)) {
    for (const Call& call : every_call(p)) require_no(call.difference());
    compare_minima(p, random);
    Divisor divisor = random.divisor();
    if (choose.rarely()) divisor.divisor_override = choose.number(-4);
    for (const Call& call : average_calls(p, divisor, random)) require_no(call.difference());
  }
  choose.flip() ? compare_adaptive(p, random) : compare_round_trip(p);
}

}  // namespace fuzz
