"""Each operator's golden.py agrees with PyTorch, and both back ends agree with golden.py."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

from poolfold import ops

Array = NDArray[Any]
ASCEND = Path(__file__).parents[2] / "ascend"
SEEDS = range(120)
PADDINGS = ("CALCULATED", "CALCULATED", "SAME", "VALID")

backends = pytest.mark.parametrize("backend", ["cpu", "ascend-model"])


def load_golden(stem: str) -> Callable[..., Array]:
    entry: Callable[..., Array] = runpy.run_path(str(ASCEND / stem / "golden.py"))[f"{stem}_golden"]
    return entry


pool_golden = load_golden("max_pool3_d")
grad_golden = load_golden("max_pool_v3_grad")
fold_golden = load_golden("col2_im_v2")


def ints(rng: np.random.Generator, least: int, most: int, count: int) -> list[int]:
    return [int(value) for value in rng.integers(least, most + 1, count)]


def tied_values(rng: np.random.Generator, shape: list[int], dtype: Any) -> Array:
    """Few distinct numbers, so that windows have ties, and the odd NaN or infinity."""
    values = rng.integers(-4, 5, shape).astype(np.float32)
    rare = rng.random(shape) < 0.02
    values[rare] = rng.choice([np.nan, np.inf, -np.inf], rare.sum())
    return values.astype(dtype)


def assert_same(actual: Array, expected: Array, seed: int) -> None:
    assert actual.dtype == expected.dtype
    assert_array_equal(
        actual.astype(np.float32), expected.astype(np.float32), f"seed {seed}", strict=True
    )


def window_list(rng: np.random.Generator, most: int, data_format: str) -> list[int]:
    """One of MaxPool3D's window attributes, with 1, 3 or 5 entries."""
    sizes = dict(zip("DHW", ints(rng, 1, most, 3), strict=True))
    forms = [sizes["D"]], list(sizes.values()), [sizes.get(axis, 1) for axis in data_format]
    return forms[int(rng.integers(3))]


@backends
def test_max_pool_3d_matches_golden(backend: Any) -> None:
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        data_format = ("NDHWC", "NCDHW")[seed % 2]
        extents = dict(zip("DHW", ints(rng, 3, 8, 3), strict=True), N=2, C=int(rng.integers(1, 20)))
        dtype = (np.float32, np.float16, ml_dtypes.bfloat16)[seed % 3]
        x = tied_values(rng, [extents[axis] for axis in data_format], dtype)
        blocked_tensors = seed // 6 % 3
        if blocked_tensors == 2:
            x = ops.to_ndc1hwc0(x, data_format)
        attrs: dict[str, Any] = {
            "ksize": window_list(rng, 3, data_format),
            "strides": window_list(rng, 3, data_format),
            "padding": PADDINGS[rng.integers(4)],
            "pads": ints(rng, 0, 3, 6),
            "dilation": window_list(rng, 2, data_format),
            "ceil_mode": bool(rng.integers(2)),
            "data_format": data_format,
            "out_format": "NDC1HWC0" if blocked_tensors else None,
        }
        assert_same(ops.max_pool_3d(x, **attrs, backend=backend), pool_golden(x, **attrs), seed)


@backends
def test_max_pool_v3_grad_matches_golden(backend: Any) -> None:
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        kernel, stride, pads = ints(rng, 1, 4, 2), ints(rng, 1, 4, 2), ints(rng, 0, 3, 4)
        padding = PADDINGS[rng.integers(4)]
        ceil_mode = padding == "CALCULATED" and bool(rng.integers(2))
        x = tied_values(rng, [2, 3, *ints(rng, 3, 12, 2)], (np.float32, np.float16)[seed % 2])
        y = pool_golden(
            x[:, :, None],
            [1, *kernel],
            [1, *stride],
            padding,
            [0, 0, *pads],
            [1],
            ceil_mode,
            "NCDHW",
        )[:, :, 0]
        grad = rng.standard_normal(y.shape).astype(x.dtype)

        data_format = ("NCHW", "NHWC")[seed // 2 % 2]
        order = ["NCHW".index(axis) for axis in data_format]
        ksize, strides = ([[1, 1, *pair][axis] for axis in order] for pair in (kernel, stride))
        tensors = [tensor.transpose(order) for tensor in (x, y, grad)]
        arguments: list[Any] = [
            *tensors,
            ksize,
            strides,
            padding,
            pads,
            data_format,
            False,
            ceil_mode,
        ]
        actual = ops.max_pool_v3_grad(*arguments, backend=backend, deterministic=True)
        assert_same(actual, grad_golden(*arguments), seed)


def fold_case(seed: int, dtype: Any) -> tuple[Array, dict[str, Any]]:
    rng = np.random.default_rng(seed)
    attrs = {
        "output_size": ints(rng, 7, 14, 2),
        "kernel_size": ints(rng, 1, 4, 2),
        "dilation": ints(rng, 1, 2, 2),
        "padding": ints(rng, 0, 3, 2),
        "stride": ints(rng, 1, 4, 2),
    }
    axes = zip(*attrs.values(), strict=True)
    rows, columns = (len(range(0, n + 2 * p - d * (k - 1), s)) for n, k, d, p, s in axes)
    taps = attrs["kernel_size"][0] * attrs["kernel_size"][1]
    return rng.standard_normal((2, 3 * taps, rows * columns)).astype(dtype), attrs


@backends
def test_col2im_v2_matches_golden(backend: Any) -> None:
    for seed in SEEDS:
        x, attrs = fold_case(seed, (np.float32, np.float16)[seed % 2])
        assert_same(ops.col2im_v2(x, **attrs, backend=backend), fold_golden(x, **attrs), seed)


def test_fold_golden_matches_pytorch() -> None:
    torch = pytest.importorskip("torch")
    for seed in SEEDS:
        x, attrs = fold_case(seed, np.float32)
        expected = torch.nn.functional.fold(torch.from_numpy(x), **attrs).numpy()
        assert_same(fold_golden(x, **attrs), expected, seed)


def test_pooling_goldens_match_pytorch() -> None:
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        kernel, stride, dilation = ints(rng, 1, 4, 3), ints(rng, 1, 3, 3), ints(rng, 1, 2, 3)
        pad = [int(rng.integers(k // 2 + 1)) for k in kernel]
        pads, ceil_mode = np.repeat(pad, 2).tolist(), seed % 2 == 0
        x = tied_values(rng, [2, 3, *ints(rng, 7, 10, 3)], np.float32)
        y = functional.max_pool3d(torch.from_numpy(x), kernel, stride, pad, dilation, ceil_mode)
        actual = pool_golden(x, kernel, stride, "CALCULATED", pads, dilation, ceil_mode, "NCDHW")
        assert_same(actual, y.numpy(), seed)

        # Without NaN, because PyTorch passes a NaN window's gradient on.
        image = np.where(np.isnan(x), np.float32(0), x)[:, :, 0]
        leaf = torch.tensor(image, requires_grad=True)
        y = functional.max_pool2d(leaf, kernel[1:], stride[1:], pad[1:], ceil_mode=ceil_mode)
        grad = rng.standard_normal(y.shape).astype(np.float32)
        y.backward(torch.from_numpy(grad))
        window = [1, 1, *kernel[1:]], [1, 1, *stride[1:]], "CALCULATED", pads[2:]
        assert_same(grad_golden(image, y.detach().numpy(), grad, *window), leaf.grad.numpy(), seed)
