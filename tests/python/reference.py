"""What the functions compute, as plain loops over windows and taps. Arrays are channels-first."""

import math
from itertools import product

import numpy as np


def per_axis(value, rank):
    return [value] * rank if isinstance(value, int) else list(value)


def axis_windows(n, k, s, d, padding, ceil_mode):
    """For each window on one axis, the positions of its taps."""
    span = d * (k - 1) + 1
    if padding == "same":
        count = -(-n // s)
        before = max(0, (count - 1) * s + span - n) // 2
    else:
        before, after = per_axis(0 if padding == "valid" else padding, 2)
        room = n + before + after - span
        count = (-(-room // s) if ceil_mode else room // s) + 1
        if ceil_mode and (count - 1) * s >= n + before:
            count -= 1
    return [[w * s - before + t * d for t in range(k)] for w in range(count)]


class Windows:
    def __init__(self, extents, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
        rank = len(extents)
        kernel = per_axis(kernel_size, rank)
        stride = kernel if stride is None else per_axis(stride, rank)
        pads = [padding] * rank if isinstance(padding, str) else per_axis(padding, rank)
        axes = [
            axis_windows(*axis, ceil_mode)
            for axis in zip(extents, kernel, stride, per_axis(dilation, rank), pads, strict=True)
        ]
        self.counts = tuple(len(axis) for axis in axes)
        self.taps = math.prod(kernel)
        flat = {position: index for index, position in enumerate(np.ndindex(*extents))}
        # pixels[window][tap] is a flat spatial index, or None in the padding.
        self.pixels = [[flat.get(tap) for tap in product(*window)] for window in product(*axes)]

    def real(self):
        for window, pixels in enumerate(self.pixels):
            yield window, [pixel for pixel in pixels if pixel is not None]


def _is_float(dtype):
    return dtype.kind not in "iub"


def _sum_type(dtype):
    return np.dtype("float64" if dtype == "float64" else "float32")


def _planes(array):
    """(N * C, flat spatial), in a type that NumPy compares natively."""
    planes = array.reshape(math.prod(array.shape[:2]), math.prod(array.shape[2:]))
    return planes.astype(_sum_type(array.dtype)) if _is_float(array.dtype) else planes


def _lowest(dtype):
    if _is_float(dtype):
        return -np.inf
    return False if dtype.kind == "b" else np.iinfo(dtype).min


def max_pool_with_indices(x, kernel_size, **window):
    windows = Windows(x.shape[2:], kernel_size, **window)
    planes = _planes(x)
    y = np.full((len(planes), len(windows.pixels)), _lowest(x.dtype), planes.dtype)
    indices = np.full(y.shape, -1, np.int64)
    for w, pixels in windows.real():
        for pixel in pixels:
            value = planes[:, pixel]
            wins = (indices[:, w] < 0) | (value > y[:, w]) | (value != value)
            y[wins, w] = value[wins]
            indices[wins, w] = pixel
    shape = x.shape[:2] + windows.counts
    return y.astype(x.dtype).reshape(shape), indices.reshape(shape)


def max_pool(x, kernel_size, **window):
    return max_pool_with_indices(x, kernel_size, **window)[0]


@np.errstate(all="ignore")
def grad_from_indices(grad, indices, input_shape):
    grads, winners = _planes(grad), _planes(indices)
    sums = np.zeros((len(grads), math.prod(input_shape[2:])), grads.dtype)
    for w in range(grads.shape[1]):
        rows = np.flatnonzero(winners[:, w] >= 0)
        sums[rows, winners[rows, w]] += grads[rows, w]
    return sums.astype(grad.dtype).reshape(input_shape)


def max_pool_grad(x, y, grad, kernel_size, **window):
    planes, maxima = _planes(x), _planes(y)
    first = np.full(maxima.shape, -1)
    for w, pixels in Windows(x.shape[2:], kernel_size, **window).real():
        for pixel in reversed(pixels):
            first[planes[:, pixel] == maxima[:, w], w] = pixel
    return grad_from_indices(grad, first.reshape(y.shape), x.shape)


def unfold(x, kernel_size, stride=1, **window):
    windows = Windows(x.shape[2:], kernel_size, stride, **window)
    planes = _planes(x)
    cols = np.zeros((len(planes), windows.taps, len(windows.pixels)), x.dtype)
    for w, pixels in enumerate(windows.pixels):
        for tap, pixel in enumerate(pixels):
            if pixel is not None:
                cols[:, tap, w] = planes[:, pixel]
    return cols.reshape(len(x), x.shape[1] * windows.taps, len(windows.pixels))


@np.errstate(all="ignore")
def fold(cols, output_size, kernel_size, stride=1, reduce="sum", **window):
    windows = Windows(output_size, kernel_size, stride, **window)
    batch, channels = len(cols), cols.shape[1] // windows.taps
    entries = _planes(cols).reshape(batch * channels, windows.taps, len(windows.pixels))
    sums = np.zeros((len(entries), math.prod(output_size)), entries.dtype)
    terms = np.zeros(sums.shape[1], entries.dtype)
    for tap in range(windows.taps):
        for w, pixels in enumerate(windows.pixels):
            if pixels[tap] is not None:
                sums[:, pixels[tap]] += entries[:, tap, w]
                terms[pixels[tap]] += 1
    if reduce == "mean":
        sums /= np.maximum(terms, 1)
    return sums.astype(cols.dtype).reshape(batch, channels, *output_size)
