"""The named operators against the plain reference, and their shape inference."""

import numpy as np
import pytest

import reference
from poolfold import ops
from support import BFLOAT16, assert_same, awkward, normal

narrow_floats = pytest.mark.parametrize("dtype", ["float32", "float16"])


def in_format(array, data_format):
    return np.ascontiguousarray(np.moveaxis(array, 1, -1)) if data_format[-1] == "C" else array


def entries(spatial, data_format, others=1):
    return [others, *spatial, others] if data_format[-1] == "C" else [others, others, *spatial]


def blocked(x):
    """NCDHW to NDC1HWC0, channel by channel."""
    n, channels, depth, height, width = x.shape
    out = np.zeros((n, depth, -(-channels // 16), height, width, 16), x.dtype)
    for c in range(channels):
        out[:, :, c // 16, :, :, c % 16] = x[:, c]
    return out


@narrow_floats
@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("mode", "ceil_mode", "padding"),
    [
        ("SAME", False, "same"),
        ("VALID", False, "valid"),
        ("CALCULATED", False, [(2, 0), (1, 3)]),
        ("CALCULATED", True, [(2, 0), (1, 3)]),
    ],
)
def test_max_pool_v3_grad(rng, dtype, data_format, mode, ceil_mode, padding):
    window = {"kernel_size": (3, 4), "stride": (2, 3), "padding": padding, "ceil_mode": ceil_mode}
    x = awkward(rng, (2, 5, 10, 20), dtype)
    y = reference.max_pool(x, **window)
    grad = normal(rng, y.shape, dtype)
    expected = in_format(reference.max_pool_grad(x, y, grad, **window), data_format)
    arrays = [in_format(array, data_format) for array in (x, y, grad)]
    ksize, strides = entries((3, 4), data_format), entries((2, 3), data_format)
    attrs = (ksize, strides, mode, (2, 0, 1, 3), data_format, False, ceil_mode)
    assert_same(ops.max_pool_v3_grad(*arrays, *attrs), expected)
    assert_same(ops.max_pool_v3_grad(*arrays, *attrs, backend="cpu", deterministic=True), expected)
    assert ops.max_pool_v3_grad_shape(*(a.shape for a in arrays), *attrs) == expected.shape


@pytest.mark.parametrize("windows", [2, 3])
def test_max_pool_v3_grad_takes_both_ceil_mode_counts(windows):
    x = np.array([[[[1, 2, 0, 4, 3, 0]]]], "float32")
    y, grad = (np.array([[[row[:windows]]]], "float32") for row in ([2, 4, 0], [10, 20, 30]))
    routed = ops.max_pool_v3_grad(x, y, grad, (1, 1, 1, 2), (1, 1, 1, 3), ceil_mode=True)
    assert routed.ravel().tolist() == [0, 10, 0, 20, 0, 0]


def test_max_pool_v3_grad_at_its_limits_has_no_windows():
    x, y = np.ones((1, 1, 4, 4), "float32"), np.ones((1, 1, 0, 0), "float32")
    assert_same(ops.max_pool_v3_grad(x, y, y, (1, 1, 255, 255), (1, 1, 63, 63)), np.zeros_like(x))


@pytest.mark.parametrize("dtype", ["float32", "float16", BFLOAT16], ids=str)
@pytest.mark.parametrize("data_format", ["NDHWC", "NCDHW"])
@pytest.mark.parametrize(
    ("mode", "window"),
    [
        ("SAME", {"padding": "same"}),
        ("VALID", {"padding": "valid"}),
        ("CALCULATED", {"padding": [(1, 0), (0, 2), (2, 1)], "ceil_mode": True}),
    ],
)
def test_max_pool_3d(rng, dtype, data_format, mode, window):
    x = awkward(rng, (2, 19, 6, 8, 9), dtype)
    y = reference.max_pool(x, (2, 3, 2), stride=(2, 1, 3), dilation=(1, 2, 2), **window)
    attrs = {
        "ksize": entries((2, 3, 2), data_format),
        "strides": (2, 1, 3),
        "padding": mode,
        "pads": (1, 0, 0, 2, 2, 1),
        "dilation": entries((1, 2, 2), data_format, others=0),
        "ceil_mode": True,
        "data_format": data_format,
    }
    plain = in_format(x, data_format)
    for source, out_format, expected in [
        (plain, None, in_format(y, data_format)),
        (plain, "ND", in_format(y, data_format)),
        (plain, "NDC1HWC0", blocked(y)),
        (blocked(x), None, blocked(y)),
    ]:
        assert_same(ops.max_pool_3d(source, **attrs, out_format=out_format), expected)
        assert ops.max_pool_3d_shape(source.shape, **attrs, out_format=out_format) == expected.shape


@pytest.mark.parametrize("two", [2, [2], [2, 2, 2], [1, 2, 2, 2, 1]], ids=str)
def test_max_pool_3d_attribute_lengths(rng, two):
    x = normal(rng, (1, 3, 4, 5, 6))
    y = ops.max_pool_3d(in_format(x, "NDHWC"), two, two, "VALID")
    assert_same(y, in_format(reference.max_pool(x, 2), "NDHWC"))


def test_unused_lanes_are_zero_even_in_a_window_of_padding():
    x = np.ones((1, 1, 1, 1, 1), "float32")
    y = ops.max_pool_3d(x, [1], [1], "CALCULATED", (1, 0, 0, 0, 0, 0), out_format="NDC1HWC0")
    assert y.reshape(2, 16).tolist() == [[-np.inf] + [0] * 15, [1] + [0] * 15]


@pytest.mark.parametrize("channels", [0, 1, 16, 35])
@pytest.mark.parametrize("data_format", ["NDHWC", "NCDHW"])
def test_ndc1hwc0_round_trip(rng, channels, data_format):
    x = normal(rng, (2, channels, 3, 4, 5), BFLOAT16)
    plain = in_format(x, data_format)
    assert_same(ops.to_ndc1hwc0(plain, data_format), blocked(x))
    assert_same(ops.from_ndc1hwc0(blocked(x), channels, data_format), plain)


@narrow_floats
@pytest.mark.parametrize("batch", [0, 2])
def test_col2im_v2(rng, dtype, batch):
    window = {"kernel_size": (3, 2), "dilation": (1, 2), "padding": (1, 2), "stride": (2, 1)}
    x = normal(rng, (batch, 3 * 6, 4 * 11), dtype)
    assert_same(ops.col2im_v2(x, (7, 9), **window), reference.fold(x, (7, 9), **window))


@pytest.mark.parametrize(
    ("x", "y", "grad"),
    [
        (None, None, None),
        (None, (1, 2, 3, 3), (1, 2, 3, 3)),
        ((-1, 2, -1, 6), (4, -1, 9, 3), None),
        ((1, 2, 6, 6), None, (-1, -1, -1, -1)),
    ],
)
def test_max_pool_v3_grad_inference(x, y, grad):
    assert ops.max_pool_v3_grad_shape(x, y, grad, (1, 1, 2, 2), (1, 1, 2, 2)) == x


@pytest.mark.parametrize(
    ("x", "out_format", "expected"),
    [
        (None, None, None),
        ((-1, 8, -1, 7, 3), None, (-1, 4, -1, 4, 3)),
        ((2, 8, 8, 8, -1), "NDC1HWC0", (2, 4, -1, 4, 4, 16)),
        ((2, -1, 3, 8, 8, -1), None, (2, -1, 3, 4, 4, 16)),
    ],
)
def test_max_pool_3d_inference(x, out_format, expected):
    assert ops.max_pool_3d_shape(x, [3], [2], "SAME", out_format=out_format) == expected


@pytest.mark.parametrize(
    ("x", "expected"), [(None, None), ((-1, 8, -1), (-1, 2, 3, 5)), ((7, -1, 8), (7, -1, 3, 5))]
)
def test_col2im_v2_inference(x, expected):
    assert ops.col2im_v2_shape(x, (3, 5), (2, 2), (1, 1), (0, 0), (1, 1)) == expected


def test_ndc1hwc0_inference():
    assert ops.to_ndc1hwc0_shape((-1, 17, 3, 4, 5), "NCDHW") == (-1, 3, 2, 4, 5, 16)
    assert ops.from_ndc1hwc0_shape((-1, 3, -1, 4, 5, 16), 17, "NDHWC") == (-1, 3, 4, 5, 17)
    assert ops.to_ndc1hwc0_shape(None, "NDHWC") is None
    assert ops.from_ndc1hwc0_shape(None, 3, "NDHWC") is None
