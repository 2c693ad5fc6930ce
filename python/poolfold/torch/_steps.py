"""A prepared training step on an ordinary tensor, as one node of autograd's graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from poolfold import _core
from poolfold.torch._calls import Call


class Step(NamedTuple):
    forward: Call  # gives the result, or that and its codes
    indices: Callable[[Tensor], Tensor] | None  # from the codes, if the caller wants them
    backward: Call
    # For a backward pass that is itself differentiated or traced: see `Operator.backward`.
    operator: Any
    shape: tuple[int, ...]
    rest: tuple[Any, ...]


class _Context(NamedTuple):
    shape: tuple[int, ...]
    rest: tuple[Any, ...]
    saved_tensors: tuple[Tensor, ...]


def forward(ctx: Any, step: Step, x: Tensor) -> Any:
    ctx.step = step
    ctx.set_materialize_grads(False)
    results = step.forward(x)
    if type(results) is not tuple:
        return results
    y, codes = results
    ctx.save_for_backward(codes)
    return y if step.indices is None else (y, step.indices(codes))


def backward(ctx: Any, grad: Tensor | None, *_: object) -> tuple[None, Tensor | None]:
    if grad is None:
        return None, None
    step = ctx.step
    if not torch.compiler.is_compiling() and _core.is_final_gradient(grad):
        return None, step.backward(grad, *ctx.saved_tensors)
    return None, step.operator.backward(_Context(step.shape, step.rest, ctx.saved_tensors), grad)
