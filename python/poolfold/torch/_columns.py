"""The fold and unfold operators, each the other's derivative. Tensors have a batch axis."""

from typing import Any

import torch
from torch import Tensor

from poolfold.torch import _shapes
from poolfold.torch._devices import kernels_for
from poolfold.torch._operator import Operator, dense
from poolfold.torch._shapes import Shape
from poolfold.torch._window import Window


class _Fold(Operator):
    def allocate(self, cols: Tensor, size: Shape, _: bool, window: Window) -> Any:
        return cols.new_empty(_shapes.folded(cols.shape, size, window))

    def compute(self, cols: Tensor, size: Shape, mean: bool, window: Window) -> Any:
        image = self.allocate(cols, size, mean, window)
        kernels_for(cols).fold(dense(cols), mean, window, image)
        return image

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        size, mean, window = ctx.rest
        # An empty batch may have an image too large to count the terms of.
        if mean and grad.numel():
            # 16-bit floats can't count far, so the quotient is taken wide and rounded once.
            wide = torch.promote_types(grad.dtype, torch.float32)
            ones = torch.ones(
                _shapes.unfolded((1, 1, *size), window), dtype=wide, device=grad.device
            )
            grad = (grad / fold(ones, size, False, window).clamp(min=1)).to(grad.dtype)
        return unfold(grad, window)


class _Unfold(Operator):
    def allocate(self, x: Tensor, window: Window) -> Any:
        return x.new_empty(_shapes.unfolded(x.shape, window))

    def compute(self, x: Tensor, window: Window) -> Any:
        cols = self.allocate(x, window)
        kernels_for(x).unfold(dense(x), window, cols)
        return cols

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return fold(grad, ctx.shape[2:], False, *ctx.rest)


fold: Operator = _Fold("fold", "Tensor cols, SymInt[] output_size, bool mean")
unfold: Operator = _Unfold("unfold", "Tensor x")
