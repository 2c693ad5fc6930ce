"""A call on CUDA tensors, checked once and then run any number of times."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from poolfold import _core, _cuda

Outline: TypeAlias = tuple[torch.dtype, tuple[int, ...]]


def empty_results(
    like: Tensor, shape: Sequence[int], dtypes: list[torch.dtype], channels_last: bool
) -> list[Tensor]:
    return [_cuda.empty(shape, dtype, like.device, channels_last) for dtype in dtypes]


def _form(x: Tensor) -> tuple[Any, ...]:
    return x.dtype, x.shape, x.stride(), x.get_device(), x.is_neg()


class CudaCall:
    """The counterpart of `_core.CpuCall`. `channels_last` is the memory format of the results."""

    def __init__(
        self, descriptor: _core.Descriptor, channels_last: bool, outlines: Sequence[Outline] = ()
    ) -> None:
        """`outlines` are those of inputs that autograd makes, and a hook may have changed."""
        self._descriptor, self._channels_last, self._outlines = descriptor, channels_last, outlines
        self.output_shape = descriptor.output_shape
        # Of the last launch that copied no input: its inputs' forms, its descriptor as the checks
        # left it, and its results' strides and types. Threads share them, so they change as one.
        self._checked: tuple[Any, Any, Any] = None, None, None

    def __call__(self, *inputs: Tensor) -> Any:
        results = self._run_again(inputs) or self._check_and_run(inputs)
        return results[0] if len(results) == 1 else tuple(results)

    def gradient(self, channels_last: bool, trusts_indices: bool, /) -> "CudaCall":
        """The GPU refuses no index, so it needs no trust."""
        return CudaCall(self._descriptor.gradient(), channels_last, self._output_outlines())

    def indices(self) -> "CudaCall":
        return CudaCall(self._descriptor.indices(), self._channels_last)

    def _output_outlines(self) -> list[Outline]:
        return [(dtype, self.output_shape) for dtype in self._descriptor.output_dtypes]

    def _run_again(self, inputs: tuple[Tensor, ...]) -> list[Tensor] | None:
        forms, descriptor, outputs = self._checked
        if list(map(_form, inputs)) != forms:
            return None
        x, shape = inputs[0], self.output_shape
        results = [x.new_empty_strided(shape, strides, dtype=t) for strides, t in outputs]
        ran = _cuda.enqueue(x, _core.cuda.launch_again, descriptor, [*inputs, *results])
        return results if ran else None

    def _check_and_run(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        x, descriptor, is_last = inputs[0], self._descriptor, self._channels_last
        for tensor, expected in zip(inputs, self._outlines, strict=False):
            if (given := (tensor.dtype, tuple(tensor.shape))) != expected:
                what = "the type and shape of a gradient or of a saved tensor"
                _core.refuse(
                    "poolfold.torch", what, str(given), f"{expected}, as in the forward call"
                )
        if (device := inputs[-1].device) != x.device:
            _core.refuse("poolfold.torch", "a saved tensor", f"on device {device}", str(x.device))
        results = empty_results(x, self.output_shape, descriptor.output_dtypes, is_last)
        operands = [_cuda.dense(tensor, is_last).resolve_neg() for tensor in inputs]
        checked = _cuda.enqueue(x, _core.cuda.launch, descriptor, operands + results, 0)
        if all(operand is given for operand, given in zip(operands, inputs, strict=True)):
            outputs = [(result.stride(), result.dtype) for result in results]
            self._checked = list(map(_form, inputs)), checked, outputs
        return results
