"""The pooling operators and their derivatives. Tensors are (N, C, *spatial)."""

from typing import Any

import torch
from torch import Tensor

from poolfold.torch import _shapes
from poolfold.torch._devices import kernels_for
from poolfold.torch._operator import Operator, dense, under_transform
from poolfold.torch._shapes import Shape, memory_format
from poolfold.torch._window import Window


def _empty(like: Tensor, shape: Shape, dtype: torch.dtype, channels_last: bool) -> Tensor:
    layout = memory_format(len(shape), channels_last)
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=layout)


def _dense(tensor: Tensor, channels_last: bool) -> Tensor:
    return dense(tensor, memory_format(tensor.dim(), channels_last))


def _pick_winners(values: Tensor, argmax: Tensor, channels_last: bool, window: Window) -> Tensor:
    """Each window's element of `values` at its argmax, or 0 where it has none."""
    indices = _indices_from_argmax(argmax, values.shape[2:], channels_last, window)
    flat = (*values.shape[:2], values.shape[2:].numel())
    planes = values.reshape(flat)
    # The index -1 finds the zero in front. Planes without a window may be too many to pad.
    padded = torch.nn.functional.pad(planes, (1, 0)) if indices.numel() else planes
    return padded.gather(2, indices.flatten(2) + 1).reshape(indices.shape)


class _MaxPool(Operator):
    """For calls that need no gradient. Should one be taken after all, it pools again."""

    def allocate(self, x: Tensor, channels_last: bool, window: Window) -> Any:
        return _empty(x, _shapes.pooled(x.shape, window)[0], x.dtype, channels_last)

    def compute(self, x: Tensor, channels_last: bool, window: Window) -> Any:
        y = self.allocate(x, channels_last, window)
        kernels_for(x).max_pool(_dense(x, channels_last), window, y)
        return y

    def save(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> tuple[Tensor, ...]:
        return operands[:1]

    def argmax(self, ctx: Any) -> Tensor:
        return _max_pool_with_argmax(ctx.saved_tensors[0].detach(), *ctx.rest)[1]

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return _max_pool_grad(grad, self.argmax(ctx), ctx.shape[2:], *ctx.rest)

    def tangent(self, ctx: Any, tangent: Tensor) -> Tensor:
        return _pick_winners(tangent, self.argmax(ctx), *ctx.rest)


class _MaxPoolWithIndices(_MaxPool):
    def allocate(self, x: Tensor, channels_last: bool, window: Window) -> Any:
        y = super().allocate(x, channels_last, window)
        return y, _empty(x, y.shape, torch.int64, channels_last)

    def compute(self, x: Tensor, channels_last: bool, window: Window) -> Any:
        results = self.allocate(x, channels_last, window)
        kernels_for(x).max_pool_with_indices(_dense(x, channels_last), window, *results)
        return results


class _MaxPoolWithArgmax(_MaxPool):
    def allocate(self, x: Tensor, channels_last: bool, window: Window) -> Any:
        shape, code = _shapes.pooled(x.shape, window)
        return _empty(x, shape, x.dtype, channels_last), _empty(x, shape, code, channels_last)

    def compute(self, x: Tensor, channels_last: bool, window: Window) -> Any:
        y, argmax = self.allocate(x, channels_last, window)
        kernels_for(x).max_pool_with_argmax(_dense(x, channels_last), window, y, argmax)
        return y, argmax

    def save(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> tuple[Tensor, ...]:
        return (results[1],)

    def argmax(self, ctx: Any) -> Tensor:
        return ctx.saved_tensors[0]


class _MaxPoolGrad(Operator):
    def allocate(
        self, grad: Tensor, _: Tensor, size: Shape, channels_last: bool, __: Window
    ) -> Any:
        return _empty(grad, (*grad.shape[:2], *size), grad.dtype, channels_last)

    def compute(
        self, grad: Tensor, argmax: Tensor, size: Shape, channels_last: bool, window: Window
    ) -> Any:
        out = self.allocate(grad, argmax, size, channels_last, window)
        operands = _dense(grad, channels_last), _dense(argmax, channels_last)
        kernels_for(grad).max_pool_grad_from_argmax(*operands, window, out)
        return out

    def save(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> tuple[Tensor, ...]:
        return (operands[1],)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        _, channels_last, window = ctx.rest
        return _pick_winners(grad, ctx.saved_tensors[0], channels_last, window)


class _IndicesFromArgmax(Operator):
    def allocate(self, argmax: Tensor, _: Shape, channels_last: bool, __: Window) -> Any:
        return _empty(argmax, argmax.shape, torch.int64, channels_last)

    def compute(self, argmax: Tensor, size: Shape, channels_last: bool, window: Window) -> Any:
        out = self.allocate(argmax, size, channels_last, window)
        image = (*argmax.shape[:2], *size)
        kernels_for(argmax).indices_from_argmax(_dense(argmax, channels_last), image, window, out)
        return out


_IMAGE = "Tensor x, bool channels_last"
_WINNERS = "Tensor argmax, SymInt[] input_size, bool channels_last"
_max_pool = _MaxPool("max_pool", _IMAGE)
_max_pool_with_indices = _MaxPoolWithIndices("max_pool_with_indices", _IMAGE, "(Tensor, Tensor)")
_max_pool_with_argmax = _MaxPoolWithArgmax("max_pool_with_argmax", _IMAGE, "(Tensor, Tensor)")
_max_pool_grad = _MaxPoolGrad("max_pool_grad_from_argmax", f"Tensor grad, {_WINNERS}")
_indices_from_argmax = _IndicesFromArgmax("indices_from_argmax", _WINNERS)


def max_pool(x: Tensor, channels_last: bool, window: Window, return_indices: bool) -> Any:
    # Under vmap a tensor does not say whether it requires grad.
    if not (torch.is_grad_enabled() and (x.requires_grad or under_transform())):
        if return_indices:
            return _max_pool_with_indices(x, channels_last, window)
        return _max_pool(x, channels_last, window)
    y, argmax = _max_pool_with_argmax(x, channels_last, window)
    if return_indices:
        return y, _indices_from_argmax(argmax, x.shape[2:], channels_last, window)
    return y
