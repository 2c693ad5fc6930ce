#include "api/run.hpp"

#include "api/dense.hpp"

namespace poolfold {

void run_max_pool(const Geometry& geometry, cpu::Codes kind, const ConstView& x, const View& y,
                  const View& codes, const Executor& executor) {
  const Layout layout = cheapest_layout(geometry.channels_last, {x, y});
  const DenseInput input(x, layout);
  const DenseOutput output(y, layout);
  std::optional<DenseOutput> winners;
  if (kind != cpu::Codes::none) winners.emplace(codes, layout);
  cpu::max_pool({in_memory(geometry, layout), x.dtype, kind}, input.data(), output.data(),
                winners ? winners->data() : nullptr, executor);
  output.deliver();
  if (winners) winners->deliver();
}

void run_max_pool_grad(const Geometry& geometry, const ConstView& x, const ConstView& y,
                       const ConstView& grad, const View& dx, const Executor& executor) {
  const Layout layout = cheapest_layout(geometry.channels_last, {x, y, grad, dx});
  const DenseOutput output(dx, layout);
  cpu::max_pool_grad(in_memory(geometry, layout), x.dtype, DenseInput(x, layout).data(),
                     DenseInput(y, layout).data(), DenseInput(grad, layout).data(), output.data(),
                     executor);
  output.deliver();
}

void run_max_pool_grad_from_argmax(const Geometry& geometry, const ConstView& grad,
                                   const ConstView& argmax, const View& dx,
                                   const Executor& executor) {
  const Layout layout = cheapest_layout(geometry.channels_last, {grad, argmax, dx});
  const DenseOutput output(dx, layout);
  cpu::max_pool_grad_from_argmax(in_memory(geometry, layout), grad.dtype,
                                 DenseInput(grad, layout).data(), DenseInput(argmax, layout).data(),
                                 output.data(), executor);
  output.deliver();
}

void run_fold(const Geometry& geometry, Reduce reduce, const ConstView& cols, const View& image,
              const Executor& executor) {
  const DenseOutput output(image);
  cpu::fold(geometry, cols.dtype, reduce, DenseInput(cols).data(), output.data(), executor);
  output.deliver();
}

void run_unfold(const Geometry& geometry, const ConstView& image, const View& cols,
                const Executor& executor) {
  const DenseOutput output(cols);
  cpu::unfold(geometry, image.dtype, DenseInput(image).data(), output.data(), executor);
  output.deliver();
}

}  // namespace poolfold
