"""MaxPool3D in plain NumPy, to check a kernel against. It trusts its arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

C0 = 16


def _depth_height_width(values: Sequence[int], data_format: str) -> list[int]:
    if len(values) == 5:
        return [values[data_format.index(axis)] for axis in "DHW"]
    return list(values) * (3 // len(values))


def _windows_and_front_pad(
    extent: int, span: int, stride: int, padding: str, pads: Sequence[int], ceil_mode: bool
) -> tuple[int, int]:
    if padding == "SAME":
        windows = -(-extent // stride)
        return windows, max(0, (windows - 1) * stride + span - extent) // 2
    before, after = pads if padding == "CALCULATED" else (0, 0)
    room = extent + before + after - span
    windows = room // stride + 1
    if ceil_mode and padding == "CALCULATED":
        windows = -(-room // stride) + 1
        windows -= (windows - 1) * stride >= extent + before
    return max(windows, 0), before


def _to_ndc1hwc0(ndhwc: NDArray[np.float32]) -> NDArray[np.float32]:
    blocks = -(-ndhwc.shape[4] // C0)
    lanes = np.zeros((*ndhwc.shape[:4], blocks * C0), np.float32)
    lanes[..., : ndhwc.shape[4]] = ndhwc
    return np.moveaxis(lanes.reshape(*ndhwc.shape[:4], blocks, C0), 4, 2)


def max_pool3_d_golden(
    x: NDArray[Any],
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    pads: Sequence[int] = (0,) * 6,
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    out_format: str | None = None,
) -> NDArray[Any]:
    """The largest real element of each window. A 6-D `x` is NDC1HWC0, and so is its result."""
    axes = (1, 3, 4) if x.ndim == 6 else tuple(data_format.index(axis) for axis in "DHW")
    kernel, stride, step = (_depth_height_width(v, data_format) for v in (ksize, strides, dilation))

    y = x.astype(np.float32)
    for i, axis in enumerate(axes):
        lines = np.moveaxis(y, axis, 0)
        span = step[i] * (kernel[i] - 1) + 1
        windows, before = _windows_and_front_pad(
            len(lines), span, stride[i], padding, pads[2 * i : 2 * i + 2], ceil_mode
        )
        pooled = np.empty((windows, *lines.shape[1:]), np.float32)
        for window in range(windows):
            taps = window * stride[i] - before + np.arange(0, span, step[i])
            real = taps[(taps >= 0) & (taps < len(lines))]
            pooled[window] = lines[real].max(axis=0, initial=-np.inf)
        y = np.moveaxis(pooled, 0, axis)

    if out_format == "NDC1HWC0" and x.ndim == 5:
        y = _to_ndc1hwc0(np.moveaxis(y, data_format.index("C"), 4))
    return y.astype(x.dtype)
