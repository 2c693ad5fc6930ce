"""MaxPoolV3Grad in plain NumPy, to check a kernel against. It trusts its arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def max_pool_v3_grad_golden(
    orig_input: NDArray[Any],
    orig_output: NDArray[Any],
    grad: NDArray[Any],
    ksize: Sequence[int],
    strides: Sequence[int],
    padding_mode: str = "CALCULATED",
    pads: Sequence[int] = (0, 0, 0, 0),
    data_format: str = "NCHW",
    global_pooling: bool = False,
    ceil_mode: bool = False,
) -> NDArray[Any]:
    """Send each window's `grad` to its first element that equals `orig_output`.

    `orig_output` says how many windows there are, so `ceil_mode` changes nothing here.
    """
    if global_pooling:
        raise ValueError("global_pooling is true; expected false")
    to_nchw = [data_format.index(axis) for axis in "NCHW"]
    x, y, dy = (t.transpose(to_nchw).astype(np.float32) for t in (orig_input, orig_output, grad))
    kernel = np.take(ksize, to_nchw[2:])
    stride = np.take(strides, to_nchw[2:])
    if padding_mode == "SAME":
        before = np.maximum((np.array(y.shape[2:]) - 1) * stride + kernel - x.shape[2:], 0) // 2
    else:
        before = np.array(pads[::2] if padding_mode == "CALCULATED" else (0, 0))

    dx = np.zeros(x.shape, np.float32)
    for row, column in np.ndindex(*y.shape[2:]):
        start = np.array((row, column)) * stride - before
        top, left = np.maximum(start, 0)
        bottom, right = np.maximum(start + kernel, 0)
        matches = x[:, :, top:bottom, left:right] == y[:, :, row, column, None, None]
        if matches.size == 0:
            continue
        n, c = np.nonzero(matches.any(axis=(2, 3)))
        first = matches.reshape(*x.shape[:2], -1).argmax(axis=2)[n, c]
        down, across = np.divmod(first, matches.shape[3])
        dx[n, c, top + down, left + across] += dy[n, c, row, column]
    return dx.transpose(np.argsort(to_nchw)).astype(orig_input.dtype)
