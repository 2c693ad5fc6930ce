"""One call of an operator of the library, on real tensors or on fake ones."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from poolfold import _core
from poolfold.torch._cuda_call import CudaCall, empty_results
from poolfold.torch._window import Window

Shape: TypeAlias = Sequence[int]
Call: TypeAlias = _core.CpuCall | CudaCall


def run(
    fake: bool,
    name: str,
    function: str,
    inputs: tuple[Tensor, ...],
    window: Window,
    channels_last: bool | None = False,
    **options: Any,
) -> Any:
    """Return the result or a tuple of both, which a fake call leaves uninitialised.

    `name` is the operator and `function` what messages call it. `channels_last` is the memory
    format of the results, and None that of the last input. The options are those of the general
    functions.
    """
    if channels_last is None:
        channels_last = is_channels_last(inputs[-1])
    if not fake:
        return prepare(name, function, inputs, window, channels_last, options)(*inputs)
    if symbolic := _symbolic_results(name, function, inputs, window, options):
        shape, dtypes = symbolic
    else:
        descriptor = _core.describe_for_torch(name, function, inputs, window, options)
        shape, dtypes = descriptor.output_shape, descriptor.output_dtypes
    results = empty_results(inputs[0], shape, dtypes, channels_last)
    return results[0] if len(results) == 1 else tuple(results)


def prepare(
    name: str,
    function: str,
    inputs: tuple[Tensor, ...],
    window: Window,
    channels_last: bool,
    options: dict[str, Any],
) -> Call:
    """The call of `run`, for any real tensors of the inputs' forms."""
    x = inputs[0]
    if x.is_cpu:
        return _core.prepare_on_cpu(name, function, inputs, window, channels_last, options)
    if not x.is_cuda:
        _core.refuse("poolfold.torch", "a tensor", f"on device {x.device}", "the CPU or CUDA")
    descriptor = _core.describe_for_torch(name, function, inputs, window, options)
    return CudaCall(descriptor, channels_last)


def is_channels_last(x: Tensor) -> bool:
    """Whether PyTorch's pooling would give a channels-last result, also for a slice of one.

    Dynamo traces this on symbolic strides, so it can't be in the extension.
    """
    strides = x.stride()
    if len(strides) < 3 or not 0 < strides[1] <= strides[-1]:
        return False
    shape = x.shape
    reach = strides[1] * shape[1]
    for axis in range(len(strides) - 1, 1, -1):
        if strides[axis] < reach:
            return False
        reach = strides[axis] * shape[axis]
    return bool(strides[1] < reach <= strides[0])


def _symbolic_results(
    name: str, function: str, inputs: tuple[Tensor, ...], window: Window, options: dict[str, Any]
) -> tuple[Shape, list[torch.dtype]] | None:
    """The results' shape and types if an extent is a SymInt, with which C++ can't compute."""
    x = inputs[0]
    size = options.get("output_size", options.get("input_shape", x.shape)[2:])
    if torch.SymInt not in map(type, (*x.shape, *inputs[-1].shape, *size)):
        return None
    if not window:
        indices = [torch.int64] if options.get("return_indices") else []
        return (*x.shape[:2], *size), [x.dtype, *indices]
    flags = {key: value for key, value in options.items() if isinstance(value, bool)}
    dtypes, axes = _core.describe_window(name, function, x.dtype, len(size), window, flags)
    batch, channels = x.shape[:2]
    taps = math.prod(kernel for kernel, *_ in axes)
    if name == "fold":
        return (batch, channels // taps, *size), dtypes
    if "input_shape" in options:
        return x.shape if name == "indices_from_argmax" else options["input_shape"], dtypes
    windows = [
        max(extent + shift + stride, 0) // stride
        for extent, (_, stride, shift, *_) in zip(size, axes, strict=True)
    ]
    if name == "unfold":
        return (batch, channels * taps, math.prod(windows)), dtypes
    return (batch, channels, *windows), dtypes
