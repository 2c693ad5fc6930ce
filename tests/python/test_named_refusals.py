"""Every check of the named operators, with its exact error, in the call and in shape inference."""

import numpy as np
import pytest

from poolfold import ops
from support import BFLOAT16, refused, zeros

GRAD, POOL, COL2IM = "max_pool_v3_grad", "max_pool_3d", "col2im_v2"
PACK, UNPACK = "to_ndc1hwc0", "from_ndc1hwc0"

GOOD = {
    GRAD: {
        "orig_input": zeros(1, 2, 4, 6),
        "orig_output": zeros(1, 2, 2, 3),
        "grad": zeros(1, 2, 2, 3),
        "ksize": (1, 1, 2, 2),
        "strides": (1, 1, 2, 2),
    },
    POOL: {"x": zeros(1, 4, 4, 4, 3), "ksize": (2,), "strides": (2,), "padding": "CALCULATED"},
    COL2IM: {
        "x": zeros(1, 4, 4),
        "output_size": (3, 3),
        "kernel_size": (2, 2),
        "dilation": (1, 1),
        "padding": (0, 0),
        "stride": (1, 1),
    },
    PACK: {"x": zeros(1, 2, 2, 2, 3), "data_format": "NDHWC"},
    UNPACK: {"x": zeros(1, 2, 1, 2, 2, 16), "channels": 3, "data_format": "NDHWC"},
}

MODES = '"SAME", "VALID" or "CALCULATED"'
FORMATS_3D = '"NDHWC" or "NCDHW"'
UNIT_N_AND_C = "1 on the N and C axes of data_format"
POSITIVE_DHW = "values of at least 1 on the D, H and W axes"
INT32_ELEMENTS = "at most INT32_MAX (2147483647) elements"


def check(name, changes, complaint, expected, kind=ValueError):
    arguments = GOOD[name] | changes
    shapes = {key: getattr(value, "shape", value) for key, value in arguments.items()}
    message = f"{name}: {complaint}; expected {expected}"
    with refused(kind, message):
        getattr(ops, name)(**arguments)
    with refused(kind, message):
        getattr(ops, f"{name}_shape")(**shapes)


@pytest.mark.parametrize(
    ("name", "attribute", "value", "expected"),
    [
        (GRAD, "data_format", "NC1HWC0", '"NCHW" or "NHWC"'),
        (GRAD, "padding_mode", "same", MODES),
        (GRAD, "global_pooling", True, "false"),
        (GRAD, "ksize", (2, 2), "4 entries"),
        (GRAD, "strides", (1, 1, 1, 2, 2), "4 entries"),
        (GRAD, "pads", (0, 0), "4 entries"),
        (GRAD, "ksize", (2, 1, 2, 2), UNIT_N_AND_C),
        (GRAD, "ksize", (1, 2, 2, 1), UNIT_N_AND_C),
        (GRAD, "strides", (2, 1, 2, 2), UNIT_N_AND_C),
        (GRAD, "strides", (1, 2, 2, 2), UNIT_N_AND_C),
        (GRAD, "ksize", (1, 1, 0, 2), "1 to 255 on the H and W axes"),
        (GRAD, "ksize", (1, 1, 2, 256), "1 to 255 on the H and W axes"),
        (GRAD, "strides", (1, 1, 2, 0), "1 to 63 on the H and W axes"),
        (GRAD, "strides", (1, 1, 64, 2), "1 to 63 on the H and W axes"),
        (GRAD, "pads", (0, 0, 0, -1), "values of at least 0"),
        (POOL, "data_format", "NCHW", FORMATS_3D),
        (POOL, "padding", "EXPLICIT", MODES),
        (POOL, "out_format", "NDHWC", '"ND" or "NDC1HWC0"'),
        (POOL, "ksize", (2, 2), "1, 3 or 5 entries"),
        (POOL, "strides", (), "1, 3 or 5 entries"),
        (POOL, "dilation", (1, 1, 1, 1), "1, 3 or 5 entries"),
        (POOL, "ksize", (0,), POSITIVE_DHW),
        (POOL, "strides", (1, -1, 1), POSITIVE_DHW),
        (POOL, "dilation", (1, 1, 1, 0, 1), POSITIVE_DHW),
        (POOL, "ksize", (1, 1, 2, 2, 2), UNIT_N_AND_C),
        (POOL, "strides", (2, 2, 2, 2, 1), UNIT_N_AND_C),
        (POOL, "pads", (1, 1, 1), "6 entries"),
        (POOL, "pads", (0, 0, -1, 0, 0, 0), "values of at least 0"),
        (COL2IM, "output_size", (3, 3, 3), "2 entries"),
        (COL2IM, "kernel_size", (2,), "2 entries"),
        (COL2IM, "dilation", (), "2 entries"),
        (COL2IM, "padding", (0, 0, 0, 0), "2 entries"),
        (COL2IM, "stride", (1,), "2 entries"),
        (COL2IM, "output_size", (3, 0), "values of at least 1"),
        (COL2IM, "kernel_size", (0, 2), "values of at least 1"),
        (COL2IM, "dilation", (1, 0), "values of at least 1"),
        (COL2IM, "stride", (0, 1), "values of at least 1"),
        (COL2IM, "padding", (0, -1), "values of at least 0"),
        (COL2IM, "output_size", (65536, 32768), INT32_ELEMENTS),
        (COL2IM, "kernel_size", (2**31, 1), "values of at most INT32_MAX"),
        (COL2IM, "padding", (0, 2**30), "padded extents of at most INT32_MAX"),
        (PACK, "data_format", "ND", FORMATS_3D),
        (UNPACK, "data_format", "ndhwc", FORMATS_3D),
        (UNPACK, "channels", -1, "at least 0"),
        (UNPACK, "channels", 17, "ceil(channels / 16) to be 1, the C1 of x"),
    ],
)
def test_bad_attribute(name, attribute, value, expected):
    shown = f'"{value}"' if isinstance(value, str) else str(value).lower()
    check(name, {attribute: value}, f"{attribute} is {shown}", expected)


@pytest.mark.parametrize(
    ("name", "attribute", "value", "expected"),
    [
        (GRAD, "ksize", (1, 1, 2.0, 2), "a list of ints"),
        (GRAD, "global_pooling", "no", "True or False"),
        (POOL, "padding", 0, "a str"),
        (POOL, "strides", None, "a list of ints"),
        (COL2IM, "padding", ((0, 1), (0, 1)), "a list of ints"),
        (COL2IM, "padding", "same", "a list of ints"),
        (UNPACK, "channels", 3.0, "an int"),
    ],
)
def test_attribute_of_the_wrong_type(name, attribute, value, expected):
    check(name, {attribute: value}, f"{attribute} is {value!r}", expected, TypeError)


@pytest.mark.parametrize(
    ("name", "argument", "shape", "expected"),
    [
        (GRAD, "orig_input", (2, 4, 6), "4 axes, (N, C, H, W)"),
        (GRAD, "orig_output", (1, 1, 2, 2, 3), "4 axes, (N, C, H, W)"),
        (GRAD, "grad", (12,), "4 axes, (N, C, H, W)"),
        (GRAD, "grad", (1, 2, 3, 2), "(1, 2, 2, 3), that of orig_output"),
        (POOL, "x", (1, 4, 4, 3), "5 axes, or 6 for NDC1HWC0"),
        (POOL, "x", (1, 4, 1, 4, 4, 8), "(N, D, C1, H, W, C0) with C0 = 16"),
        (COL2IM, "x", (1, 1, 4, 4), "3 axes, (N, C * kH * kW, windows)"),
        (COL2IM, "x", (1, 6, 4), "axis 1 to be divisible by prod(kernel_size) = 4"),
        (COL2IM, "x", (1, 4, 9), "axis 2 to be 4, for (2, 2) windows"),
        (PACK, "x", (1, 2, 2, 3), "5 axes, in data_format"),
        (UNPACK, "x", (1, 2, 2, 2, 16), "6 axes, (N, D, C1, H, W, C0)"),
    ],
)
def test_bad_shape(name, argument, shape, expected):
    check(name, {argument: zeros(*shape)}, f"the shape of {argument} is {shape}", expected)


@pytest.mark.parametrize("shape", [(2, 2, 2, 3), (1, 1, 2, 3), (1, 2, 3, 3), (1, 2, 2, 2)])
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_orig_output_must_fit_the_attributes(shape, ceil_mode):
    changes = {"orig_output": zeros(*shape), "grad": zeros(*shape), "ceil_mode": ceil_mode}
    expected = "(1, 2, 2, 3), from orig_input and the attributes"
    check(GRAD, changes, f"the shape of orig_output is {shape}", expected)


@pytest.mark.parametrize("mode", ["SAME", "VALID"])
def test_ceil_mode_needs_calculated_padding(mode):
    changes = {"padding_mode": mode, "ceil_mode": True}
    check(GRAD, changes, "ceil_mode is true", f'false with padding_mode "{mode}"')


def test_the_channel_axis_follows_the_data_format():
    check(GRAD, {"data_format": "NHWC"}, "ksize is (1, 1, 2, 2)", UNIT_N_AND_C)
    changes = {"data_format": "NCDHW", "ksize": (1, 2, 2, 2, 1)}
    check(POOL, changes, "ksize is (1, 2, 2, 2, 1)", UNIT_N_AND_C)


def test_a_blocked_input_has_a_blocked_result():
    changes = {"x": zeros(1, 4, 1, 4, 4, 16), "out_format": "ND"}
    check(POOL, changes, 'out_format is "ND"', '"NDC1HWC0", the format of a 6-D x')


def test_col2im_v2_needs_a_window_on_each_axis():
    complaint = "kernel_size is (2, 2), which spans 6 on spatial axis 0 of extent 3"
    check(COL2IM, {"dilation": (5, 5)}, complaint, "at least one window within the padded extent")


def test_int32_limits():
    y = zeros(2**31, 1, 1, 1)
    changes = {"orig_input": zeros(2**31, 1, 2, 2), "orig_output": y, "grad": y}
    check(GRAD, changes, f"the shape of orig_output is {y.shape}", INT32_ELEMENTS)
    complaint = f"the shape of the result is {(2**28, 1, 3, 3)}"
    check(COL2IM, {"x": zeros(2**28, 4, 4)}, complaint, INT32_ELEMENTS)


@pytest.mark.parametrize(
    ("name", "argument", "dtype", "expected"),
    [
        (GRAD, "orig_input", BFLOAT16, "float32 or float16"),
        (GRAD, "orig_input", "float64", "float32 or float16"),
        (GRAD, "orig_output", "float16", "float32, that of orig_input"),
        (GRAD, "grad", "float16", "float32, that of orig_input"),
        (POOL, "x", "float64", "float32, float16 or bfloat16"),
        (POOL, "x", "int8", "float32, float16 or bfloat16"),
        (COL2IM, "x", BFLOAT16, "float32 or float16"),
        (COL2IM, "x", "int32", "float32 or float16"),
    ],
)
def test_bad_element_type(name, argument, dtype, expected):
    arguments = GOOD[name] | {argument: GOOD[name][argument].astype(dtype)}
    complaint = f"the type of {argument} is {np.dtype(dtype)}"
    with refused(TypeError, f"{name}: {complaint}; expected {expected}"):
        getattr(ops, name)(**arguments)


@pytest.mark.parametrize("name", [GRAD, POOL, COL2IM])
def test_unknown_backend(name):
    with pytest.raises(ValueError, match=f'^{name}: backend is "gpu"; expected "cpu"'):
        getattr(ops, name)(**GOOD[name], backend="gpu")


@pytest.mark.parametrize(
    ("shape", "kind", "complaint"),
    [
        (
            (-2, 4, 4, 4, 3),
            ValueError,
            "the shape of x is (-2, 4, 4, 4, 3); "
            "expected extents of at least 0, or -1 for an unknown one",
        ),
        (
            (None, 4, 4, 4, 3),
            TypeError,
            "x is (None, 4, 4, 4, 3); expected a shape with -1 for an unknown extent, or None",
        ),
    ],
)
def test_bad_partial_shape(shape, kind, complaint):
    with refused(kind, f"max_pool_3d: {complaint}"):
        ops.max_pool_3d_shape(shape, [2], [2], "SAME")


def test_attributes_are_checked_under_an_unknown_rank():
    with refused(ValueError, "max_pool_3d: ksize is (2, 2); expected 1, 3 or 5 entries"):
        ops.max_pool_3d_shape(None, [2, 2], [2], "SAME")
