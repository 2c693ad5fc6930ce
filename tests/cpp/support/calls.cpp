#include "support/calls.hpp"

#include <memory>

#include "support/random_case.hpp"

namespace reference {

std::string Call::difference(const poolfold::Executor& executor) const {
  const Guarded out(dtype, shape);
  run(out.view(), executor);
  const std::string found = out.difference_from(expected);
  return found.empty() ? found : name + ": " + found;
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
