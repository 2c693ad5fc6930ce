"""Shapes and memory formats of results. The extents may be symbolic, under torch.compile."""

import bisect
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from poolfold import _core
from poolfold.torch._window import Window, ints

Shape = Sequence[int]

_UNKNOWN = -1
_LONG_AXIS = 2**61


def is_channels_last(x: Tensor) -> bool:
    """Whether PyTorch's pooling would give a channels-last result, also for a slice of one."""
    strides = x.stride()
    if len(strides) < 4 or not 0 < strides[1] <= strides[-1]:
        return False
    shape = x.shape
    reach = strides[1] * shape[1]
    for axis in range(len(strides) - 1, 1, -1):
        if strides[axis] < reach:
            return False
        reach = strides[axis] * shape[axis]
    return bool(strides[1] < reach <= strides[0])


def memory_format(dimensions: int, channels_last: bool) -> torch.memory_format:
    if not channels_last:
        return torch.contiguous_format
    return torch.channels_last if dimensions == 4 else torch.channels_last_3d


def pooled(image: Shape, window: Window) -> tuple[Shape, torch.dtype]:
    """The shape of a pooling's result, and the type of its argmax."""
    if _is_concrete(image):
        result: tuple[Shape, torch.dtype] = _core.torch.pooled_shape(image, window)
        return result
    _, argmax_dtype = _core.torch.pooled_shape([_UNKNOWN] * len(image), window)
    counts = [_count_windows(image, axis, window) for axis in range(2, len(image))]
    return (*image[:2], *counts), argmax_dtype


def folded(columns: Shape, output_size: Shape, window: Window) -> Shape:
    if _is_concrete((*columns, *output_size)):
        shape: Shape = _core.torch.folded_shape(columns, output_size, window)
        return shape
    return columns[0], columns[1] // _taps(len(output_size), window), *output_size


def unfolded(image: Shape, window: Window) -> Shape:
    if _is_concrete(image):
        shape: Shape = _core.torch.unfolded_shape(image, window)
        return shape
    (batch, channels, *counts), _ = pooled(image, window)
    return batch, channels * _taps(len(counts), window), math.prod(counts)


def _is_concrete(shape: Shape) -> bool:
    return torch.SymInt not in map(type, shape)


def _on_axis(values: Shape, axis: int) -> int:
    entries = ints(values)
    return entries[axis if len(entries) > 1 else 0]


def _taps(rank: int, window: Window) -> int:
    return math.prod(_on_axis(window[0], axis) for axis in range(rank))


def _count_windows(image: Shape, axis: int, window: Window) -> int:
    """The windows along a symbolic extent.

    Every padding rule comes to (extent + offset) // stride. The offset is read from where the
    library's count steps up, so that the rules stay in one place.
    """

    def count_at(extent: int) -> int:
        probe = [extent if i == axis else _UNKNOWN for i in range(len(image))]
        return pooled(probe, window)[0][axis]

    stride = _on_axis(window[1], axis - 2)
    extents = range(_LONG_AXIS, _LONG_AXIS + stride + 1)
    step = extents[bisect.bisect_right(extents, count_at(_LONG_AXIS), key=count_at)]
    offset = count_at(step) * stride - step
    return max(image[axis] + offset, 0) // stride
