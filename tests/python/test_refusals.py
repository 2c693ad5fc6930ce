"""Bad calls of the general functions, each with its exact error."""

import numpy as np
import pytest

import poolfold as pf
from support import each_view, refused, zeros

X, Y, COLS = zeros(1, 2, 4, 6), zeros(1, 2, 2, 3), zeros(1, 4, 4)
ARGMAX = zeros(1, 2, 2, 3, dtype="uint8")
INDICES = zeros(1, 2, 2, 3, dtype="int64")

WINDOWED = {
    pf.max_pool: {"x": X},
    pf.max_pool_with_argmax: {"x": X},
    pf.max_pool_grad: {"x": X, "y": Y, "grad": Y},
    pf.max_pool_grad_from_argmax: {"grad": Y, "argmax": ARGMAX, "input_shape": X.shape},
    pf.avg_pool: {"x": X},
    pf.avg_pool_grad: {"grad": Y, "input_shape": X.shape},
    pf.fold: {"cols": COLS, "output_size": (3, 3)},
    pf.unfold: {"x": X},
}
ADAPTIVE = {
    pf.adaptive_avg_pool: {"x": X, "output_size": (2, 3)},
    pf.adaptive_max_pool: {"x": X, "output_size": (2, 3)},
    pf.adaptive_avg_pool_grad: {"grad": Y, "input_shape": X.shape},
    pf.adaptive_max_pool_grad: {"grad": Y, "indices": INDICES, "input_shape": X.shape},
}
GOOD = {function: good | {"kernel_size": 2} for function, good in WINDOWED.items()} | ADAPTIVE
POOLING = list(WINDOWED)[:6]
WITH_OUT = [function for function in GOOD if function is not pf.max_pool_with_argmax]

AT_LEAST_1 = "values of at least 1"
ONE_AN_AXIS = "an int, or one entry for each spatial axis (2 here)"
INTS = "an int, or one int for each spatial axis"
SIZES = "an int, or an int or None for each spatial axis"
PADDINGS = 'an int, an int or a (before, after) pair for each spatial axis, "same" or "valid"'
FLOAT_TYPES = "float32, float16, bfloat16 or float64"
ARRAYS = "a NumPy array, a PyTorch tensor or a DLPack producer"


def each(functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


def call(function, **changes):
    return function(**GOOD[function] | changes)


def check(function, changes, kind, complaint, expected):
    with refused(kind, f"{function.__name__}: {complaint}; expected {expected}"):
        call(function, **changes)


@each(WINDOWED)
@pytest.mark.parametrize(
    ("name", "value", "kind", "shown", "expected"),
    [
        ("kernel_size", 0, ValueError, "0", AT_LEAST_1),
        ("kernel_size", (2, -1), ValueError, "(2, -1)", AT_LEAST_1),
        ("stride", 0, ValueError, "0", AT_LEAST_1),
        ("dilation", [1, 0], ValueError, "(1, 0)", AT_LEAST_1),
        ("padding", -1, ValueError, "-1", "values of at least 0"),
        ("padding", (0, (1, -1)), ValueError, "(0, (1, -1))", "values of at least 0"),
        ("kernel_size", (2,), ValueError, "(2,)", ONE_AN_AXIS),
        ("stride", (), ValueError, "()", ONE_AN_AXIS),
        ("dilation", (1, 1, 1), ValueError, "(1, 1, 1)", ONE_AN_AXIS),
        ("padding", (0, 0, 0, 0), ValueError, "(0, 0, 0, 0)", ONE_AN_AXIS),
        ("padding", "full", ValueError, '"full"', PADDINGS),
        ("padding", "same\0", ValueError, r'"same\x00"', PADDINGS),
        ("padding", [(1, 2, 3), 0], ValueError, "[(1, 2, 3), 0]", PADDINGS),
        ("stride", 2**63, ValueError, "9223372036854775808", "values that fit int64"),
        ("kernel_size", 2.0, TypeError, "2.0", INTS),
        ("kernel_size", True, TypeError, "True", INTS),
        ("kernel_size", None, TypeError, "None", INTS),
        ("kernel_size", "2", TypeError, "'2'", INTS),
        ("stride", (2, 1.5), TypeError, "(2, 1.5)", INTS),
        ("stride", {1, 2}, TypeError, "{1, 2}", INTS),
        ("dilation", np.ones(2), TypeError, "array([1., 1.])", INTS),
        ("padding", ["same", 0], TypeError, "['same', 0]", PADDINGS),
    ],
)
def test_bad_window(function, name, value, kind, shown, expected):
    check(function, {name: value}, kind, f"{name} is {shown}", expected)


@each(WINDOWED)
def test_geometry_that_overflows(function):
    complaint = f"kernel_size is 3 with dilation {2**62}"
    changes = {"kernel_size": 3, "dilation": 2**62}
    check(function, changes, ValueError, complaint, "a span that does not overflow int64")
    complaint = f"padding is {2**62} around an extent of {3 if function is pf.fold else 4}"
    expected = "a padded extent that does not overflow int64"
    check(function, {"padding": 2**62}, ValueError, complaint, expected)


@each(POOLING)
@pytest.mark.parametrize("padding", ["same", "valid"])
def test_ceil_mode_with_named_padding(function, padding):
    changes = {"ceil_mode": True, "padding": padding}
    check(
        function, changes, ValueError, "ceil_mode is true", 'false with "same" or "valid" padding'
    )


@each(POOLING)
@pytest.mark.parametrize("name", ["ceil_mode", "channels_last"])
@pytest.mark.parametrize("value", ["False", 2, None])
def test_bad_flag(function, name, value):
    check(function, {name: value}, TypeError, f"{name} is {value!r}", "True or False")


@each([function for function, good in GOOD.items() if "x" in good])
@pytest.mark.parametrize("shape", [(), (4,), (4, 4), (1, 1, 2, 2, 2, 2)])
def test_bad_rank(function, shape):
    expected = "(N, C, *spatial) with 1 to 3 spatial axes"
    if len(shape) == 2:
        expected += "; poolfold.ndimage filters a plain 2-D image"
    check(function, {"x": zeros(*shape)}, ValueError, f"the shape of x is {shape}", expected)


@each(GOOD)
@pytest.mark.parametrize(
    ("value", "shown"), [([[[1.0]]], "of type list"), (None, "None"), (b"12", "of type bytes")]
)
def test_not_an_array(function, value, shown):
    name = next(iter(GOOD[function]))
    check(function, {name: value}, TypeError, f"{name} is {shown}", ARRAYS)


@pytest.mark.parametrize("dtype", ["complex64", "O", "U1", "S2", "M8[s]", "V2", [("a", "f4")]])
def test_unknown_type(dtype):
    expected = (
        "one that poolfold knows: float32, float16, bfloat16, float64, an integer type or bool"
    )
    x = np.zeros(X.shape, dtype)
    check(pf.max_pool, {"x": x}, TypeError, f"the type of x is {x.dtype}", expected)


def test_a_mask_is_not_silently_dropped():
    expected = "a plain one, such as x.filled(value)"
    check(pf.max_pool, {"x": np.ma.masked_equal(X, 0)}, TypeError, "x is a masked array", expected)


@pytest.mark.parametrize(
    ("function", "name", "dtype", "expected"),
    [
        (pf.max_pool_grad, "x", "int32", FLOAT_TYPES),
        (pf.max_pool_grad, "y", "float64", "float32, that of x"),
        (pf.max_pool_grad, "grad", "float16", "float32, that of x"),
        (pf.max_pool_grad_from_argmax, "grad", "bool", FLOAT_TYPES),
        (
            pf.max_pool_grad_from_argmax,
            "argmax",
            "int64",
            "uint8, which max_pool_with_argmax gives for this window",
        ),
        (pf.fold, "cols", "uint8", FLOAT_TYPES),
        (pf.avg_pool, "x", "uint8", FLOAT_TYPES),
        (pf.avg_pool_grad, "grad", "int64", FLOAT_TYPES),
        (pf.adaptive_avg_pool, "x", "bool", FLOAT_TYPES),
        (pf.adaptive_avg_pool_grad, "grad", "int32", FLOAT_TYPES),
        (pf.adaptive_max_pool_grad, "grad", "int16", FLOAT_TYPES),
        (pf.adaptive_max_pool_grad, "indices", "int32", "int64, which the pooling gives"),
    ],
)
def test_wrong_type(function, name, dtype, expected):
    changes = {name: GOOD[function][name].astype(dtype)}
    check(function, changes, TypeError, f"the type of {name} is {dtype}", expected)


@pytest.mark.parametrize(
    ("function", "name", "shape", "expected"),
    [
        (pf.max_pool_grad, "y", (1, 2, 2, 2), "(1, 2, 2, 3), from x and the window"),
        (pf.max_pool_grad, "grad", (2, 2, 3), "(1, 2, 2, 3), that of y"),
        (
            pf.max_pool_grad_from_argmax,
            "grad",
            (1, 2, 3, 2),
            "(1, 2, 2, 3), from input_shape and the window",
        ),
        (pf.max_pool_grad_from_argmax, "argmax", (1, 1, 2, 3), "(1, 2, 2, 3), that of grad"),
        (pf.avg_pool_grad, "grad", (1, 2, 3, 2), "(1, 2, 2, 3), from input_shape and the window"),
        (pf.adaptive_avg_pool_grad, "grad", (1, 2, 2), "as many axes as input_shape, (1, 2, 4, 6)"),
        (
            pf.adaptive_avg_pool_grad,
            "grad",
            (1, 3, 2, 3),
            "(1, 2, 2, 3), with the batch and channels of input_shape",
        ),
        (pf.adaptive_max_pool_grad, "indices", (1, 2, 3, 2), "(1, 2, 2, 3), that of grad"),
        (pf.fold, "cols", (4, 4), "(N, C * prod(kernel_size), windows)"),
        (pf.fold, "cols", (1, 5, 4), "axis 1 to be divisible by prod(kernel_size) = 4"),
        (pf.fold, "cols", (1, 4, 5), "axis 2 to be 4, for (2, 2) windows"),
    ],
)
def test_wrong_shape(function, name, shape, expected):
    changes = {name: zeros(*shape, dtype=GOOD[function][name].dtype)}
    check(function, changes, ValueError, f"the shape of {name} is {shape}", expected)


@each([function for function, good in GOOD.items() if "input_shape" in good])
def test_input_shape_has_no_unknown_extents(function):
    changes, complaint = {"input_shape": (-1, 2, 4, 6)}, "the shape of the input is (-1, 2, 4, 6)"
    check(function, changes, ValueError, complaint, "extents of at least 0")


@each([pf.avg_pool, pf.avg_pool_grad])
@pytest.mark.parametrize(
    ("name", "value", "kind", "expected"),
    [
        ("divisor_override", 0, ValueError, "any other int"),
        ("divisor_override", 2**63, ValueError, "values that fit int64"),
        ("divisor_override", 2.0, TypeError, "an int"),
        ("divisor_override", True, TypeError, "an int"),
        ("count_include_pad", None, TypeError, "True or False"),
    ],
)
def test_bad_divisor(function, name, value, kind, expected):
    check(function, {name: value}, kind, f"{name} is {value}", expected)


@each([pf.adaptive_avg_pool, pf.adaptive_max_pool])
@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (-1, ValueError, "values of at least 0"),
        ((2, -(2**63)), ValueError, "values of at least 0"),
        (2**63, ValueError, "values that fit int64"),
        ((2,), ValueError, ONE_AN_AXIS),
        ((2, 2, 2), ValueError, ONE_AN_AXIS),
        (2.0, TypeError, SIZES),
        (True, TypeError, SIZES),
        ((2, "3"), TypeError, SIZES),
    ],
)
def test_bad_output_size(function, value, kind, expected):
    check(function, {"output_size": value}, kind, f"output_size is {value}", expected)


@each([pf.adaptive_avg_pool, pf.adaptive_max_pool])
def test_adaptive_bounds_that_overflow(function):
    complaint = f"output_size is {2**62} over an extent of 4"
    expected = "a product of the two that does not overflow int64"
    check(function, {"output_size": (2**62, 1)}, ValueError, complaint, expected)


@each(ADAPTIVE)
def test_bad_adaptive_layout(function):
    check(function, {"channels_last": 2}, TypeError, "channels_last is 2", "True or False")


@pytest.mark.parametrize("index", [24, -2, 2**32, -(2**63)])
@each_view
def test_an_index_outside_the_plane_is_refused_before_out_is_touched(index, view):
    indices, out = INDICES.copy(), np.full(X.shape, 7, "float32")
    indices[0, -1, -1, -1] = index
    changes, complaint = {"indices": view(indices), "out": out}, f"an entry of indices is {index}"
    expected = "-1, or a place among the 24 of a plane of input_shape"
    check(pf.adaptive_max_pool_grad, changes, ValueError, complaint, expected)
    assert (out == 7).all()


@pytest.mark.parametrize("place", [0, 2**17, 2**18 - 1])
def test_a_bad_index_is_found_in_any_share_of_a_large_array(place):
    indices = np.zeros((4, 2**8, 2**8), "int64")
    indices.flat[place] = 300
    with pytest.raises(ValueError, match="an entry of indices is 300"):
        pf.adaptive_max_pool_grad(np.ones(indices.shape, "float32"), indices, (4, 2**8, 300))


@pytest.mark.parametrize(
    ("name", "value", "kind", "shown", "expected"),
    [
        ("output_size", (3, -3), ValueError, "(3, -3)", "values of at least 0"),
        ("output_size", (1, 1, 3, 3), ValueError, "(1, 1, 3, 3)", "an int or 1 to 3 entries"),
        ("reduce", "max", ValueError, '"max"', '"sum" or "mean"'),
        ("reduce", None, TypeError, "None", "a str"),
    ],
)
def test_bad_fold_argument(name, value, kind, shown, expected):
    check(pf.fold, {name: value}, kind, f"{name} is {shown}", expected)


def test_unfold_needs_a_window_on_each_axis():
    complaint = "kernel_size is (2, 7), which spans 7 on spatial axis 1 of extent 6"
    expected = "at least one window within the padded extent"
    check(pf.unfold, {"kernel_size": (2, 7)}, ValueError, complaint, expected)


@each(WITH_OUT)
def test_bad_out_is_refused_untouched(function):
    shape = call(function).shape
    good, wide = np.full(shape, 7, "float32"), np.full(shape, 7, "float64")
    expected = "float32, that of the result"
    check(function, {"out": wide}, TypeError, "the type of out is float64", expected)
    complaint, expected = f"the shape of out is {shape[1:]}", f"{shape}, that of the result"
    check(function, {"out": good[0]}, ValueError, complaint, expected)
    check(function, {"out": []}, TypeError, "out is of type list", ARRAYS)
    if function in WINDOWED:
        check(function, {"out": good, "stride": 0}, ValueError, "stride is 0", AT_LEAST_1)
    folded = np.lib.stride_tricks.as_strided(good, strides=(4,) * good.ndim)
    complaint = "out is a view that overlaps itself"
    check(function, {"out": folded}, ValueError, complaint, "a place for each element")
    good.flags.writeable = False
    check(function, {"out": good}, ValueError, "out is read-only", "a writable array")
    assert (good == 7).all()
    assert (wide == 7).all()


@each(WITH_OUT)
@pytest.mark.parametrize("input_swapped", [False, True])
@pytest.mark.parametrize("out_swapped", [False, True])
def test_out_that_overlaps_an_input(function, input_swapped, out_swapped):
    memory = np.zeros(1024, "uint8")

    def in_memory(like, swapped, offset):
        dtype = like.dtype.newbyteorder() if swapped else like.dtype
        return np.ndarray(like.shape, dtype, memory, offset)

    result = call(function)
    for name, array in GOOD[function].items():
        if isinstance(array, np.ndarray):
            inside = {name: in_memory(array, input_swapped, 0)}
            out = in_memory(result, out_swapped, array.nbytes - 1)
            complaint = f"out is a view that overlaps {name}"
            check(function, inside | {"out": out}, ValueError, complaint, "memory of its own")
            out = in_memory(result, out_swapped, array.nbytes)
            assert call(function, **inside, out=out) is out


@pytest.mark.parametrize(("pad", "size"), [(2**57, f"{2**60 + 4}"), (2**61, f"over {2**63 - 1}")])
def test_a_result_that_cannot_be_allocated(pad, size):
    shape = (1, 1, 2 * pad + 1)
    message = f"max_pool: can't allocate the result, float32 of shape {shape} ({size} bytes)"
    with refused(MemoryError, message):
        pf.max_pool(zeros(1, 1, 1), 1, padding=pad)


def test_a_wrong_type_is_named_before_a_result_that_cannot_be_allocated():
    far = {"kernel_size": 1, "stride": 2**58}
    huge, one, integer = zeros(1, 1, 2**58), zeros(1, 1, 1), zeros(1, 1, 1, dtype="int8")
    with pytest.raises(TypeError, match="the type of cols is int8"):
        pf.fold(integer, huge.shape[2:], **far)
    with pytest.raises(TypeError, match="the type of grad is int8"):
        pf.max_pool_grad(huge, one, integer, **far)
    with pytest.raises(TypeError, match="the type of argmax is int8"):
        pf.max_pool_grad_from_argmax(one, integer, huge.shape, **far)


def test_an_empty_result_whose_other_extents_are_too_large_for_numpy():
    with pytest.raises(MemoryError, match="can't allocate the result"):
        pf.max_pool(zeros(0, 1, 1), 1, padding=2**61)


def test_a_result_whose_size_overflows():
    complaint = f"the shape of the result is (1, 2, {2**40 + 2}, {2**40 + 3})"
    expected = "a size that does not overflow int64"
    check(pf.max_pool, {"padding": 2**40}, ValueError, complaint, expected)


def test_scratch_memory_that_cannot_be_allocated():
    x = zeros(1, 1, 2**58)
    with refused(MemoryError, f"max_pool: can't allocate scratch memory for x of shape {x.shape}"):
        pf.max_pool(x, 1, 2**58)
