"""Kinds of fault that pooling and fold libraries have shipped, each with its right value.

Each test runs on every float type. Pooling runs in both layouts, on enough channels for vectors.
"""

import numpy as np
import pytest

import poolfold
from support import BFLOAT16, FLOATS, assert_same, refused, zeros

nan, inf = np.nan, np.inf
CHANNELS = 35


@pytest.fixture(params=FLOATS, ids=str)
def dtype(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["first", "last"])
def channels_last(request):
    return request.param


@pytest.fixture
def check(dtype, channels_last):
    """check(function, *input planes, expected plane, **window), with each plane in all channels."""

    def spread(plane):
        planes = np.array([plane] * CHANNELS, "float64").astype(dtype)[None]
        return np.ascontiguousarray(np.moveaxis(planes, 1, -1)) if channels_last else planes

    def run(function, *planes, **window):
        *inputs, expected = map(spread, planes)
        assert_same(function(*inputs, **window, channels_last=channels_last), expected)

    return run


def test_nan_at_any_place_in_window(check):
    x = [[nan, 8, -4, nan, 2, -1, -8, 5, 7, -9], [3, -7, 1, -2, nan, 6, -10, nan, 9, 4]]
    check(poolfold.max_pool, np.tile(x, 15), [[nan, nan, nan, nan, 9] * 15], kernel_size=2)


def test_minus_infinity_survives(check):
    check(poolfold.max_pool, [-inf] * 4 + [-7] + [-inf] * 4, [-inf, -7, -inf], kernel_size=3)


def test_negative_input_beats_padding(check):
    x = [
        [-11, -25, -12, -13, -15],
        [-14, -6, -22, -16, -23],
        [-19, -20, -10, -9, -24],
        [-8, -17, -18, -21, -7],
    ]
    check(poolfold.max_pool, x, [[-6, -6, -13], [-6, -6, -7]], kernel_size=3, stride=2, padding=1)


def test_window_wholly_in_padding(check):
    check(poolfold.max_pool, [2, -5, 6, 1], [-inf, 2, 6, 1, -inf], kernel_size=2, padding=3)


def test_ceil_mode_drops_window_past_input(check):
    # A third window would start at row 6, past the input, but at column 6, inside it.
    x = np.arange(42).reshape(6, 7)
    check(
        poolfold.max_pool, x, [[8, 11, 13], [29, 32, 34]], kernel_size=2, stride=3, ceil_mode=True
    )


def test_same_padding_counts_dilation(check):
    # The spans are 4 and 5, so each axis is padded by 1 before and 2 after.
    x = np.arange(30).reshape(5, 6)
    y = [[15, 17, 17], [21, 23, 23], [27, 29, 29], [15, 17, 17], [21, 23, 23]]
    check(
        poolfold.max_pool, x, y, kernel_size=(2, 3), stride=(1, 2), dilation=(3, 2), padding="same"
    )


def test_same_padding_is_never_negative(check):
    x = [9, 1, 2, 3, 4, 5, 8, 7, 0, 6, 11, 10]
    check(poolfold.max_pool, x, [9, 8], kernel_size=2, stride=6, padding="same")


def test_oversized_window_gives_empty_axis(check):
    check(poolfold.max_pool, np.ones((4, 2)), [[], []], kernel_size=(2, 3), stride=2)


def test_ceil_mode_keeps_one_oversized_window(check):
    x = [[-2, 3, 0, -8, -9], [-7, -3, 4, -5, 9]]
    check(poolfold.max_pool, x, [[4, 9]], kernel_size=3, stride=2, ceil_mode=True)


def test_dilated_window_starting_in_padding(check):
    x = [20, 3, -4, 7, 1, 12, -2, 5]
    check(poolfold.max_pool, x, [12, 20, 5, 12], kernel_size=3, stride=1, padding=1, dilation=3)


def test_channels_last_leftover_channels(dtype):
    for channels in range(1, 70):
        ramp = np.arange(channels)
        x = np.array([[ramp, -ramp - 2, -ramp - 1]]).astype(dtype)
        y = poolfold.max_pool(x, 2, 1, channels_last=True)
        assert_same(y, np.array([[ramp, -ramp - 1]]).astype(dtype))


def test_grad_tie_goes_to_first_in_row_major_order(check):
    x = [[1, 4, 3, 3, 0, 2], [4, 2, 3, 3, 5, 5]]
    routed = [[0, 1, 2, 0, 0, 0], [0, 0, 0, 0, 3, 0]]
    check(poolfold.max_pool_grad, x, [[4, 3, 5]], [[1, 2, 3]], routed, kernel_size=2)


def test_grad_overlap_caused_by_dilation(check):
    x, routed = [1, 0, 8, 0, 2, 0, 9, 0, 3], [0, 0, 3, 0, 0, 0, 7, 0, 0]
    check(poolfold.max_pool_grad, x, [8, 8, 9, 9], [1, 2, 3, 4], routed, kernel_size=2, dilation=2)


def test_grad_sum_rounds_once(check, dtype):
    # Beyond `large`, adding 1 in the 16-bit type itself changes nothing.
    large = 256 if dtype == BFLOAT16 else 2048
    x, routed = [0, 1, 2, 3, 9, 3, 2, 1, 0], [0, 0, 0, 0, large + 4, 0, 0, 0, 0]
    check(poolfold.max_pool_grad, x, [9] * 5, [large, 1, 1, 1, 1], routed, kernel_size=5, stride=1)


def test_grad_nan_window_gives_nothing(check):
    x, routed = [nan, nan, nan, 4, nan, 6, 1, 3, 2], [0, 0, 0, 0, 0, 0, 0, 3, 0]
    check(poolfold.max_pool_grad, x, [nan, nan, 3], [1, 2, 3], routed, kernel_size=3)


def test_grad_minus_infinity_skips_padding(check):
    x, y = np.full((3, 3), -inf), np.full((2, 2), -inf)
    grad, routed = [[1, 2], [3, 4]], [[1, 2, 0], [3, 4, 0], [0, 0, 0]]
    check(poolfold.max_pool_grad, x, y, grad, routed, kernel_size=3, stride=2, padding=1)


def test_grad_batch_mismatch_is_refused():
    with refused(
        ValueError,
        "max_pool_grad: the shape of grad is (1, 1, 1, 1, 1); expected (2, 1, 1, 1, 1), that of y",
    ):
        poolfold.max_pool_grad(zeros(2, 1, 2, 2, 2), zeros(2, 1, 1, 1, 1), zeros(1, 1, 1, 1, 1), 2)


def test_fold_3d_with_stride(dtype):
    cols = np.arange(1, 33).reshape(1, 4, 8).astype(dtype)
    image = [
        [[1, 9, 0, 2, 10], [0] * 5, [3, 11, 0, 4, 12]],
        [[22, 38, 0, 24, 40], [0] * 5, [26, 42, 0, 28, 44]],
        [[21, 29, 0, 22, 30], [0] * 5, [23, 31, 0, 24, 32]],
    ]
    actual = poolfold.fold(cols, (3, 3, 5), (2, 1, 2), stride=(1, 2, 3))
    assert_same(actual, np.array([[image]], dtype))


def test_fold_drops_uneven_padding(dtype):
    # Each kernel offset holds its own bit, so a sum tells which offsets reached the pixel.
    cols = np.repeat([1, 2, 4, 8], 12).reshape(1, 4, 12).astype(dtype)
    actual = poolfold.fold(cols, (3, 3), 2, padding=[(1, 0), (0, 2)])
    assert_same(actual, np.array([[[[5, 15, 15], [5, 15, 15], [4, 12, 12]]]], dtype))


def test_fold_sum_rounds_once(dtype):
    large = 256 if dtype == BFLOAT16 else 2048
    cols = np.array([[[0.5, 0, 0, large], [0, -3, 1, 0], [0, 1, 5, 0], [2, 0, 0, 0.25]]], dtype)
    image = [[0.5, 0, -3], [0, large + 4, 0], [5, 0, 0.25]]
    assert_same(poolfold.fold(cols, (3, 3), 2), np.array([[image]], dtype))


def test_fold_oversized_window_is_refused():
    # The window counts -2 and -3 multiply to the 6 columns given.
    with refused(
        ValueError,
        "fold: kernel_size is 2, which spans 6 on spatial axis 0 of extent 3; "
        "expected at least one window within the padded extent",
    ):
        poolfold.fold(zeros(1, 4, 6), (3, 2), 2, dilation=5)


def test_unfold_same_with_even_kernel(dtype):
    x = np.array([[[[1, 6, 3], [5, 2, 4]]]], dtype)
    cols = [[1, 6, 3, 5, 2, 4], [6, 3, 0, 2, 4, 0], [5, 2, 4, 0, 0, 0], [2, 4, 0, 0, 0, 0]]
    assert_same(poolfold.unfold(x, 2, padding="same"), np.array([cols], dtype))


def test_unfold_empty_batch(dtype):
    assert_same(poolfold.unfold(np.zeros((0, 2, 4, 5), dtype), (2, 3)), np.zeros((0, 12, 9), dtype))


def test_dilated_kernel_overflow_is_refused():
    with refused(
        ValueError,
        "max_pool: kernel_size is 4294967297 with dilation 4294967296; "
        "expected a span that does not overflow int64",
    ):
        poolfold.max_pool(zeros(1, 1, 4), 2**32 + 1, 1, dilation=2**32)
