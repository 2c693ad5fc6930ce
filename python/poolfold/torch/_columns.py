"""The fold and unfold operators, each the other's derivative. Tensors have a batch axis."""

from typing import Any

import torch
from torch import Tensor

from poolfold.torch._calls import Shape, prepare, run
from poolfold.torch._eager import Prepared, is_recorded
from poolfold.torch._operator import Operator
from poolfold.torch._window import Window


class _Fold(Operator):
    def call(self, fake: bool, cols: Tensor, size: Shape, mean: bool, window: Window) -> Any:
        reduce = "mean" if mean else "sum"
        return run(fake, "fold", "fold", (cols,), window, output_size=size, reduce=reduce)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        size, mean, window = ctx.rest
        # An empty batch may have an image too large to count the terms of.
        if mean and grad.numel():
            # 16-bit floats can't count far, so the quotient is taken wide and rounded once.
            wide = torch.promote_types(grad.dtype, torch.float32)
            _, rows, windows = ctx.shape
            ones = torch.ones(1, rows // grad.shape[1], windows, dtype=wide, device=grad.device)
            grad = (grad / fold(ones, size, False, window).clamp(min=1)).to(grad.dtype)
        return unfold(grad, window)


class _Unfold(Operator):
    def call(self, fake: bool, x: Tensor, window: Window) -> Any:
        return run(fake, "unfold", "unfold", (x,), window)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return fold(grad, ctx.shape[2:], False, *ctx.rest)


fold: Operator = _Fold("fold", "Tensor cols, SymInt[] output_size, bool mean")
unfold: Operator = _Unfold("unfold", "Tensor x")


def prepare_fold(cols: Tensor, size: Shape, window: Window) -> Prepared:
    """A fold that sums, for a batch of which `is_ordinary` holds."""
    call = prepare("fold", "fold", (cols,), window, False, {"output_size": size})
    return fold.step((cols, size, False, window), call) if is_recorded(cols) else call


def prepare_unfold(x: Tensor, window: Window) -> Prepared:
    call = prepare("unfold", "unfold", (x,), window, False, {})
    return unfold.step((x, window), call) if is_recorded(x) else call
