"""Col2ImV2 in plain NumPy, to check a kernel against. It trusts its arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def col2_im_v2_golden(
    x: NDArray[Any],
    output_size: Sequence[int],
    kernel_size: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int],
    stride: Sequence[int],
) -> NDArray[Any]:
    """Sum the columns into a padded float32 image, tap by tap, then crop and round once."""
    padded = np.add(output_size, np.multiply(padding, 2))
    span = np.multiply(dilation, np.subtract(kernel_size, 1)) + 1
    windows = (padded - span) // stride + 1
    batch, channels = x.shape[0], x.shape[1] // (kernel_size[0] * kernel_size[1])
    columns = x.astype(np.float32).reshape(batch, channels, *kernel_size, *windows)

    image = np.zeros((batch, channels, *padded), np.float32)
    for i, j in np.ndindex(*kernel_size):
        covered = image[:, :, i * dilation[0] :: stride[0], j * dilation[1] :: stride[1]]
        covered[:, :, : windows[0], : windows[1]] += columns[:, :, i, j]
    (top, left), (height, width) = padding, output_size
    return image[:, :, top : top + height, left : left + width].astype(x.dtype)
