#include "support/calls.hpp"

#include <memory>

#include "api/run.hpp"

namespace reference {
namespace {

std::shared_ptr<const Guarded> terms(RandomCase& random, DType dtype, const Shape& shape,
                                     Against side) {
  const bool is_plain = is_floating(dtype) && !random.one_in(3);
  return std::make_shared<const Guarded>(
      dtype, shape, is_plain ? random.addends(dtype, shape) : random.values(dtype, shape), side);
}

// The calls from an adaptive argmax, which only poolfold.torch makes.
std::vector<Call> adaptive_argmax_calls(const Adaptive& p, const Values& indices,
                                        const std::shared_ptr<const Guarded>& x,
                                        const std::shared_ptr<const Guarded>& grad, Against side) {
  using namespace poolfold;
  const Shape image = p.image_shape(), pooled = p.pooled_shape();
  Window layout;
  layout.channels_last = p.channels_last;
  const Descriptor pool = poolfold::describe(kAdaptiveMaxPool.with(Codes::argmax), {x->view()},
                                             layout, Shape(p.windows));
  const auto from_argmax = [=](const Operator& op) {
    return [=](const View& out, const Executor& executor) {
      const Guarded y(p.dtype, pooled, side), argmax(pool.output_dtype(1), pooled, side);
      poolfold::run(pool, {x->view(), y.view(), argmax.view()}, executor);
      const Tensors tensors = op.writes_image() ? Tensors{grad->view(), argmax.view(), out}
                                                : Tensors{argmax.view(), out};
      poolfold::run(poolfold::describe(op, tensors, layout, image), tensors, executor);
    };
  };
  return {
      {"indices from an adaptive argmax", DType::int64, pooled, indices,
       from_argmax(kAdaptiveIndicesFromArgmax)},
      {"adaptive training step", p.dtype, image, adaptive_max_pool_grad(p, grad->values(), indices),
       from_argmax(kAdaptiveGradFromArgmax)}};
}

}  // namespace

std::string Call::difference(const poolfold::Executor& executor, Against side) const {
  const Guarded out(dtype, shape, side);
  run(out.view(), executor);
  const std::string found = out.difference_from(expected);
  return found.empty() ? found : name + ": " + found;
}

std::vector<Call> average_calls(const Problem& p, const Divisor& divisor, RandomCase& random,
                                Against side) {
  const Shape image = p.image_shape();
  const poolfold::Window window = p.window();
  const auto x = terms(random, p.dtype, image, side);
  const auto grad = terms(random, p.dtype, p.pooled_shape(), side);
  return {{"avg_pool", p.dtype, p.pooled_shape(), avg_pool(p, divisor, x->values()),
           [=](auto& out, auto& executor) {
             poolfold::avg_pool(x->view(), window, out, divisor, executor);
           }},
          {"avg_pool_grad", p.dtype, image, avg_pool_grad(p, divisor, grad->values()),
           [=](auto& out, auto& executor) {
             poolfold::avg_pool_grad(grad->view(), image, window, out, divisor, executor);
           }}};
}

std::vector<Call> adaptive_calls(const Adaptive& p, RandomCase& random, Against side) {
  const DType dtype = p.dtype;
  const Shape image = p.image_shape();
  const Shape pooled = p.pooled_shape();
  const poolfold::OutputSize size = p.output_size();
  const bool last = p.channels_last;
  const auto x = terms(random, dtype, image, side);
  Pooled winners = adaptive_max_pool(p, x->values());
  std::vector<Call> calls = {
      {"adaptive_max_pool", dtype, pooled, winners.y,
       [=](auto& out, auto& executor) {
         poolfold::adaptive_max_pool(x->view(), size, out, executor);
       }},
      {"adaptive_max_pool's values beside indices", dtype, pooled, winners.y,
       [=](auto& out, auto& executor) {
         poolfold::adaptive_max_pool_with_indices(
             x->view(), size, out, Guarded(DType::int64, pooled, side).view(), executor);
       }},
      {"adaptive_max_pool's indices", DType::int64, pooled, winners.indices,
       [=](auto& out, auto& executor) {
         poolfold::adaptive_max_pool_with_indices(
             x->view(), size, Guarded(dtype, pooled, side).view(), out, executor);
       }}};
  if (!is_floating(dtype)) return calls;

  const auto grad = terms(random, dtype, pooled, side);
  for (Call& call : adaptive_argmax_calls(p, winners.indices, x, grad, side))
    calls.push_back(std::move(call));

  // The caller's index need not lie in its window.
  const int64_t rarity = random.one_in(2) ? 1 << 30 : random.between(1, 10);
  for (double& index : winners.indices) {
    if (random.one_in(rarity)) index = random.between(-1, count(p.extents) - 1);
  }
  const auto indices = std::make_shared<const Guarded>(DType::int64, pooled, winners.indices, side);
  calls.push_back({"adaptive_max_pool_grad", dtype, image,
                   adaptive_max_pool_grad(p, grad->values(), winners.indices),
                   [=](auto& out, auto& executor) {
                     poolfold::adaptive_max_pool_grad(grad->view(), indices->view(), image, out,
                                                      last, executor);
                   }});
  calls.push_back({"adaptive_avg_pool", dtype, pooled, adaptive_avg_pool(p, x->values()),
                   [=](auto& out, auto& executor) {
                     poolfold::adaptive_avg_pool(x->view(), size, out, executor);
                   }});
  calls.push_back({"adaptive_avg_pool_grad", dtype, image,
                   adaptive_avg_pool_grad(p, grad->values()), [=](auto& out, auto& executor) {
                     poolfold::adaptive_avg_pool_grad(grad->view(), image, out, last, executor);
                   }});
  return calls;
}

std::vector<Call> every_call(const Problem& p) {
  RandomCase random(3);
  const auto tensor = [&](const Shape& shape, const Values& values) {
    return std::make_shared<const Guarded>(p.dtype, shape, values);
  };
  const Shape image = p.image_shape();
  const Shape pooled = p.pooled_shape();
  const poolfold::Window window = p.window();
  const auto x = tensor(image, random.values(p.dtype, image));
  const auto grad = tensor(pooled, random.values(p.dtype, pooled));
  const Pooled winners = max_pool(p, x->values());
  const auto y = tensor(pooled, winners.y);
  const DType dtype = p.dtype;

  std::vector<Call> calls = {
      {"max_pool", dtype, pooled, winners.y,
       [=](auto& out, auto& executor) { poolfold::max_pool(x->view(), window, out, executor); }},
      {"max_pool_with_indices", DType::int64, pooled, winners.indices,
       [=](auto& out, auto& executor) {
         poolfold::max_pool_with_indices(x->view(), window, Guarded(dtype, pooled).view(), out,
                                         executor);
       }},
      {"max_pool_grad", dtype, image, max_pool_grad(p, x->values(), winners.y, grad->values()),
       [=](auto& out, auto& executor) {
         poolfold::max_pool_grad(x->view(), y->view(), grad->view(), window, out, executor);
       }},
      {"training step", dtype, image,
       max_pool_grad_from_indices(p, grad->values(), winners.indices),
       [=](auto& out, auto& executor) {
         const Guarded argmax(argmax_dtype(image, window), pooled);
         poolfold::max_pool_with_argmax(x->view(), window, Guarded(dtype, pooled).view(),
                                        argmax.view(), executor);
         poolfold::max_pool_grad_from_argmax(grad->view(), argmax.view(), image, window, out,
                                             executor);
       }}};
  for (Call& call : average_calls(p, {}, random)) calls.push_back(std::move(call));
  if (p.channels_last || p.ceil_mode || p.columns_shape()[2] == 0) return calls;

  const auto cols = tensor(p.columns_shape(), random.values(dtype, p.columns_shape()));
  calls.push_back({"fold", dtype, image, fold(p, cols->values(), true),
                   [=, size = p.output_size()](auto& out, auto& executor) {
                     poolfold::fold(cols->view(), size, window, out, poolfold::Reduce::mean,
                                    executor);
                   }});
  calls.push_back(
      {"unfold", dtype, p.columns_shape(), unfold(p, x->values()),
       [=](auto& out, auto& executor) { poolfold::unfold(x->view(), window, out, executor); }});
  return calls;
}

}  // namespace reference
