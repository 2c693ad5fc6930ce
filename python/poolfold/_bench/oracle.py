"""The right answers in plain NumPy, one tap at a time, on channels-first float32 arrays."""

import itertools
from collections.abc import Iterator
from types import EllipsisType
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from poolfold._bench.cases import Case

Floats: TypeAlias = NDArray[np.float32]
_Places: TypeAlias = tuple[EllipsisType | slice, ...]


def _taps(case: Case) -> Iterator[_Places]:
    """For each tap in row-major order, its place in every window of the padded image."""
    for tap in itertools.product(*map(range, case.kernel)):
        axes = zip(tap, case.dilation, case.stride, case.windows, strict=True)
        yield (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes))


def _padded(case: Case, image: Floats, value: float) -> Floats:
    return np.pad(image, [(0, 0), (0, 0)] + [(p, p) for p in case.pad], constant_values=value)


def _overlap_add(case: Case, terms: Iterator[tuple[_Places, Floats]]) -> Floats:
    sums = _padded(case, np.zeros(case.shape, np.float32), 0)
    for places, term in terms:
        sums[places] += term
    real = (slice(p, p + n) for p, n in zip(case.pad, case.shape[2:], strict=True))
    places = (..., *real)
    return sums[places]


def max_pool(case: Case, x: Floats) -> Floats:
    padded = _padded(case, x, -np.inf)
    y = np.full(case.pooled_shape, -np.inf, np.float32)
    for places in _taps(case):
        np.maximum(y, padded[places], out=y)
    return y


def max_pool_grad(case: Case, x: Floats, y: Floats, grad: Floats) -> Floats:
    padded = _padded(case, x, np.nan)
    backwards = list(enumerate(_taps(case)))[::-1]  # For one pixel, that is ascending window order.
    winner = np.full(y.shape, -1, np.int32)
    for tap, places in backwards:
        winner[padded[places] == y] = tap
    return _overlap_add(case, ((places, grad * (winner == tap)) for tap, places in backwards))


def fold(case: Case, cols: Floats) -> Floats:
    by_tap = cols.reshape(*case.shape[:2], -1, *case.windows)
    return _overlap_add(case, ((places, by_tap[:, :, i]) for i, places in enumerate(_taps(case))))


def unfold(case: Case, x: Floats) -> Floats:
    padded = _padded(case, x, 0)
    return np.stack([padded[places] for places in _taps(case)], axis=2).reshape(case.columns_shape)
