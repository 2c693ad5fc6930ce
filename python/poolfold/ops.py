"""The named operators MaxPoolV3Grad, MaxPool3D and Col2ImV2, with CANN's attributes and limits.

Each has a `*_shape` companion that takes shapes in place of arrays, checks all that can be checked
from them and infers the result's shape. There -1 is an unknown extent and None an unknown rank.

`backend="ascend-model"` runs the operator's Ascend kernel on a CPU model of the chip, which checks
every access. It is for testing, and far slower than "cpu".
"""

from typing import SupportsIndex

from poolfold import _core
from poolfold._types import Array, ArrayT, InferredShape, Ints, PartialShape, PerAxis

__all__ = [
    "col2im_v2",
    "col2im_v2_shape",
    "from_ndc1hwc0",
    "from_ndc1hwc0_shape",
    "max_pool_3d",
    "max_pool_3d_shape",
    "max_pool_v3_grad",
    "max_pool_v3_grad_shape",
    "to_ndc1hwc0",
    "to_ndc1hwc0_shape",
]


def max_pool_v3_grad(
    orig_input: ArrayT,
    orig_output: Array,
    grad: Array,
    ksize: Ints,
    strides: Ints,
    padding_mode: str = "CALCULATED",
    pads: Ints = (0, 0, 0, 0),
    data_format: str = "NCHW",
    global_pooling: bool = False,
    ceil_mode: bool = False,
    *,
    backend: str = "cpu",
    deterministic: bool = False,
) -> ArrayT:
    """MaxPoolV3Grad: `poolfold.max_pool_grad` of 4-D float32 or float16 arrays.

    Args:
        orig_input: What was pooled.
        orig_output: The result of that pooling.
        grad: The gradient of `orig_output`.
        ksize: Four entries in `data_format`: 1 for N and C, 1 to 255 for H and W.
        strides: Likewise, 1 to 63 for H and W.
        padding_mode: "CALCULATED", or "SAME" or "VALID", which ignore `pads`.
        pads: Top, bottom, left, right.
        data_format: "NCHW" or "NHWC".
        global_pooling: Must be False.
        ceil_mode: With "CALCULATED" only. `orig_output` may keep or drop a last window that
            starts past the input.
        backend: "cpu" or "ascend-model".
        deterministic: Sum in a fixed order on a backend that otherwise would not. "cpu" always
            does.
    """
    attrs = (ksize, strides, padding_mode, pads, data_format, global_pooling, ceil_mode)
    return _core.max_pool_v3_grad(orig_input, orig_output, grad, attrs, backend, deterministic)


def max_pool_v3_grad_shape(
    orig_input: PartialShape,
    orig_output: PartialShape,
    grad: PartialShape,
    ksize: Ints,
    strides: Ints,
    padding_mode: str = "CALCULATED",
    pads: Ints = (0, 0, 0, 0),
    data_format: str = "NCHW",
    global_pooling: bool = False,
    ceil_mode: bool = False,
) -> InferredShape:
    """Return the shape of `max_pool_v3_grad`'s result."""
    attrs = (ksize, strides, padding_mode, pads, data_format, global_pooling, ceil_mode)
    return _core.max_pool_v3_grad_shape(orig_input, orig_output, grad, attrs)


def max_pool_3d(
    x: ArrayT,
    ksize: PerAxis,
    strides: PerAxis,
    padding: str,
    pads: Ints = (0,) * 6,
    dilation: PerAxis = (1,),
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    *,
    out_format: str | None = None,
    backend: str = "cpu",
) -> ArrayT:
    """MaxPool3D: `poolfold.max_pool` of a float32, float16 or bfloat16 volume.

    Args:
        x: 5-D in `data_format`, or 6-D NDC1HWC0 with C0 = 16.
        ksize: 1 entry, 3 (D, H, W) or 5 (in `data_format`, with 1 for N and C).
        strides: Likewise.
        padding: "CALCULATED", or "SAME" or "VALID", which ignore `pads` and `ceil_mode`.
        pads: Front, back, top, bottom, left, right.
        dilation: As `ksize`, but the N and C entries are ignored.
        ceil_mode: Round the number of windows up.
        data_format: "NDHWC" or "NCDHW".
        out_format: "ND" or "NDC1HWC0"; None is the storage format of `x`. An NDC1HWC0 result from
            a 5-D `x` has 0 in its unused channel lanes.
        backend: "cpu" or "ascend-model".
    """
    attrs = (ksize, strides, padding, pads, dilation, ceil_mode, data_format, out_format)
    return _core.max_pool_3d(x, attrs, backend)


def max_pool_3d_shape(
    x: PartialShape,
    ksize: PerAxis,
    strides: PerAxis,
    padding: str,
    pads: Ints = (0,) * 6,
    dilation: PerAxis = (1,),
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    *,
    out_format: str | None = None,
) -> InferredShape:
    """Return the shape of `max_pool_3d`'s result.

    Example:
        >>> max_pool_3d_shape((-1, 16, -1, 57, 3), [3], [2], "SAME")
        (-1, 8, -1, 29, 3)
    """
    attrs = (ksize, strides, padding, pads, dilation, ceil_mode, data_format, out_format)
    return _core.max_pool_3d_shape(x, attrs)


def col2im_v2(
    x: ArrayT,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints,
    padding: Ints,
    stride: Ints,
    *,
    backend: str = "cpu",
) -> ArrayT:
    """Col2ImV2: 2-D `poolfold.fold` of a float32 or float16 (N, C * kH * kW, windows) array.

    Each list is (H, W). The result has at most INT32_MAX elements.
    """
    return _core.col2im_v2(x, (output_size, kernel_size, dilation, padding, stride), backend)


def col2im_v2_shape(
    x: PartialShape,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints,
    padding: Ints,
    stride: Ints,
) -> InferredShape:
    """Return the shape of `col2im_v2`'s result."""
    return _core.col2im_v2_shape(x, (output_size, kernel_size, dilation, padding, stride))


def to_ndc1hwc0(x: ArrayT, data_format: str) -> ArrayT:
    """Copy an "NDHWC" or "NCDHW" `x` to (N, D, C1, H, W, 16), with 0 in the unused lanes."""
    return _core.to_ndc1hwc0(x, data_format)


def to_ndc1hwc0_shape(x: PartialShape, data_format: str) -> InferredShape:
    """Return the shape of `to_ndc1hwc0`'s result."""
    return _core.to_ndc1hwc0_shape(x, data_format)


def from_ndc1hwc0(x: ArrayT, channels: SupportsIndex, data_format: str) -> ArrayT:
    """Copy an NDC1HWC0 `x` that holds this many channels to "NDHWC" or "NCDHW"."""
    return _core.from_ndc1hwc0(x, channels, data_format)


def from_ndc1hwc0_shape(
    x: PartialShape, channels: SupportsIndex, data_format: str
) -> InferredShape:
    """Return the shape of `from_ndc1hwc0`'s result."""
    return _core.from_ndc1hwc0_shape(x, channels, data_format)
