"""`poolfold demo`: the three named operators on a built-in input, checked against plain NumPy."""

import timeit
from argparse import Namespace
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from poolfold import ops
from poolfold._cli.command import Command, CommandError, add_threads
from poolfold._cli.info import print_info

Floats: TypeAlias = NDArray[np.float32]

# One window serves every axis of every operator.
_KERNEL, _STRIDE, _PAD = 3, 2, 1
_TIMED_RUNS = 20


class _Job(NamedTuple):
    operator: str
    x: Floats
    run: Callable[[], Floats]
    expected: Floats


def _windows(x: Floats) -> Floats:
    """(N, C, *windows, taps) of a channels-first array, with -inf as the padding."""
    rank = x.ndim - 2
    padded = np.pad(x, [(0, 0)] * 2 + [(_PAD, _PAD)] * rank, constant_values=-np.inf)
    for axis in range(2, x.ndim):
        every_start = sliding_window_view(padded, _KERNEL, axis)
        padded = every_start.take(range(0, every_start.shape[axis], _STRIDE), axis)
    return padded.reshape(*padded.shape[: x.ndim], -1)


def _add_windows(taps: Floats, size: int, order: range) -> Floats:
    """Sum (N, C, taps, *windows) into square images, one tap after another in this order."""
    padded = np.zeros((*taps.shape[:2], size + 2 * _PAD, size + 2 * _PAD), np.float32)
    reach = taps.shape[-1] * _STRIDE
    for tap in order:
        i, j = divmod(tap, _KERNEL)
        padded[..., i : i + reach : _STRIDE, j : j + reach : _STRIDE] += taps[:, :, tap]
    return padded[..., _PAD:-_PAD, _PAD:-_PAD]


def _max_pool_3d(rng: np.random.Generator) -> _Job:
    x = rng.standard_normal((1, 8, 16, 56, 56), np.float32)

    def run() -> Floats:
        pads = [_PAD] * 6
        return ops.max_pool_3d(x, [_KERNEL], [_STRIDE], "CALCULATED", pads, data_format="NCDHW")

    return _Job("MaxPool3D", x, run, _windows(x).max(axis=-1))


def _max_pool_v3_grad(rng: np.random.Generator) -> _Job:
    # Few distinct values, so that many windows have a tie to break.
    x = rng.integers(-9, 9, (2, 32, 56, 56)).astype(np.float32)
    windows = _windows(x)
    y = windows.max(axis=-1)
    grad = rng.standard_normal(y.shape, np.float32)

    def run() -> Floats:
        ksize, strides = (1, 1, _KERNEL, _KERNEL), (1, 1, _STRIDE, _STRIDE)
        return ops.max_pool_v3_grad(x, y, grad, ksize, strides, pads=[_PAD] * 4)

    taps = range(_KERNEL**2)
    winners = windows.argmax(axis=-1)
    routed = np.stack([grad * (winners == tap) for tap in taps], axis=2)
    # For one pixel, ascending window order is descending tap order.
    return _Job("MaxPoolV3Grad", x, run, _add_windows(routed, x.shape[-1], taps[::-1]))


def _col2im_v2(rng: np.random.Generator) -> _Job:
    size = 56
    windows = (size + 2 * _PAD - _KERNEL) // _STRIDE + 1
    taps = rng.standard_normal((2, 32, _KERNEL**2, windows, windows), np.float32)
    x = taps.reshape(len(taps), -1, windows**2)

    def run() -> Floats:
        return ops.col2im_v2(x, [size] * 2, [_KERNEL] * 2, [1, 1], [_PAD] * 2, [_STRIDE] * 2)

    return _Job("Col2ImV2", x, run, _add_windows(taps, size, range(_KERNEL**2)))


def _print_row(operator: str, source: str, result: str, time: str, check: str) -> None:
    print(f"{operator:<15}{source:<15}{result:<14}{time:>9}  {check}")


def _run(args: Namespace) -> None:
    print_info(args)
    print(f"\nfloat32, kernel {_KERNEL}, stride {_STRIDE}, padding {_PAD}; best of {_TIMED_RUNS}")
    _print_row("operator", "input", "output", "time", "against NumPy")
    rng = np.random.default_rng(0)
    wrong = []
    for job in (_max_pool_3d(rng), _max_pool_v3_grad(rng), _col2im_v2(rng)):
        result = job.run()
        exact = np.array_equal(result, job.expected)
        seconds = min(timeit.repeat(job.run, number=1, repeat=_TIMED_RUNS))
        source, output = ("x".join(map(str, array.shape)) for array in (job.x, result))
        time = f"{seconds * 1e3:.3f} ms"
        _print_row(job.operator, source, output, time, "exact" if exact else "DIFFERS")
        if not exact:
            wrong.append(job.operator)
    if wrong:
        raise CommandError(f"the result of {' and '.join(wrong)} differs from NumPy's")


COMMAND = Command("demo", "run and check the three operators on built-in input", add_threads, _run)
