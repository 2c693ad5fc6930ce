"""The averages and their adjoints, each the other's derivative. Tensors are (N, C, *spatial)."""

import math
from typing import Any

from torch import Tensor

from poolfold.torch._calls import Shape, prepare
from poolfold.torch._eager import Prepared, is_recorded
from poolfold.torch._operator import Pooling
from poolfold.torch._window import Window


class _AvgPool(Pooling):
    def call(self, fake: bool, x: Tensor, *operands: Any) -> Any:
        channels_last, *divisor, window = operands
        return self.run(fake, self.name, (x,), window, channels_last, **divisor_options(*divisor))

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return _avg_pool_grad(grad, ctx.shape[2:], *ctx.rest)


class _AvgPoolGrad(Pooling):
    def call(self, fake: bool, grad: Tensor, *operands: Any) -> Any:
        size, channels_last, *divisor, window = operands
        options = {"input_shape": (*grad.shape[:2], *size), **divisor_options(*divisor)}
        return self.run(fake, self.name, (grad,), window, channels_last, **options)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return avg_pool(grad, *ctx.rest[1:])


class _AdaptiveAvgPool(Pooling):
    def call(self, fake: bool, x: Tensor, size: Shape, channels_last: Any, window: Window) -> Any:
        return self.run(fake, self.name, (x,), window, channels_last, output_size=size)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        is_last = _gradient_is_last(grad.shape, ctx.rest[1])
        return _adaptive_avg_pool_grad(grad, ctx.shape[2:], is_last, ())


class _AdaptiveAvgPoolGrad(Pooling):
    def call(
        self, fake: bool, grad: Tensor, size: Shape, channels_last: Any, window: Window
    ) -> Any:
        shape = (*grad.shape[:2], *size)
        return self.run(fake, self.name, (grad,), window, channels_last, input_shape=shape)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return adaptive_avg_pool(grad, ctx.shape[2:], *ctx.rest[1:])


_DIVISOR = "bool? channels_last, bool count_include_pad, int? divisor_override"
avg_pool = _AvgPool("avg_pool", "avg_pool", f"Tensor x, {_DIVISOR}")
_avg_pool_grad = _AvgPoolGrad(
    "avg_pool", "avg_pool_grad", f"Tensor grad, SymInt[] input_size, {_DIVISOR}"
)
adaptive_avg_pool = _AdaptiveAvgPool(
    "adaptive_avg_pool", "adaptive_avg_pool", "Tensor x, SymInt[] output_size, bool? channels_last"
)
_adaptive_avg_pool_grad = _AdaptiveAvgPoolGrad(
    "adaptive_avg_pool",
    "adaptive_avg_pool_grad",
    "Tensor grad, SymInt[] input_size, bool? channels_last",
)


def divisor_options(count_include_pad: Any, divisor_override: Any) -> dict[str, Any]:
    return {"count_include_pad": count_include_pad, "divisor_override": divisor_override}


def _gradient_is_last(pooled: Shape, channels_last: Any) -> Any:
    """PyTorch's global average is a `mean`, whose gradient is contiguous."""
    return channels_last and bool(math.prod(pooled[2:]) != 1)


def prepare_avg_pool(
    function: str, x: Tensor, is_last: bool, window: Window, divisor: Any
) -> Prepared:
    """For a batch of which `is_ordinary` holds."""
    options = divisor_options(*divisor)
    pool = prepare("avg_pool", function, (x,), window, is_last, options)
    return avg_pool.step((x, is_last, *divisor, window), pool, is_last) if is_recorded(x) else pool


def prepare_adaptive_avg_pool(function: str, x: Tensor, is_last: bool, size: Any) -> Prepared:
    options = {"output_size": size}
    pool = prepare("adaptive_avg_pool", function, (x,), (), is_last, options)
    if not is_recorded(x):
        return pool
    gradient_is_last = _gradient_is_last(pool.output_shape, is_last)
    return adaptive_avg_pool.step((x, size, is_last, ()), pool, gradient_is_last)
