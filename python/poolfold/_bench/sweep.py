"""Many ordinary calls through poolfold.torch beside PyTorch, to find those on which it loses.

A call's function, rank, layout, type, window, indices, training and NaN are drawn, with up to 2^23
elements or taps. Its result must equal PyTorch's before it is timed, and an average must be close
to PyTorch's in float64. Any call that seems slower than PyTorch is timed again at greater length,
and that figure stands. A fold is listed with the shape of its image.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from poolfold._bench import peers, random_calls
from poolfold._bench.cases import Case
from poolfold._bench.report import Row, Table, progress, spread
from poolfold._bench.timing import alternate

# This comes first, as it gives PyTorch the instruction set to load with.
if "PyTorch" not in peers.installed():
    raise ValueError("the sweep suite needs PyTorch: pip install torch")

import torch
from torch.nn import functional

import poolfold.torch
from poolfold._bench.torch_calls import Prepared

_LOSES_BELOW = 0.9
_SUSPECT_BELOW = 1.0  # so that a loser can't pass on one lucky short timing
_EXEMPT_SECONDS = 50e-6
_BRIEFLY = {"seconds": 0.012, "rounds": 3}
_AT_LENGTH = {"seconds": 0.1, "rounds": 9}
_PROGRESS_EVERY = 50


@dataclass
class _Result:
    number: int
    call: random_calls.Call
    theirs: float
    ours: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours

    @property
    def is_exempt(self) -> bool:
        return self.theirs < _EXEMPT_SECONDS


def _prepare(seed: int, number: int) -> Prepared:
    calls = random_calls.candidates(seed, number)
    while True:
        call = next(calls)
        try:
            return Prepared(call)
        except RuntimeError:
            if not call.may_be_refused:
                raise


def _time(
    theirs: Callable[[], object], ours: Callable[[], object], length: dict[str, Any]
) -> tuple[float, float]:
    seconds = alternate({"PyTorch": theirs, "poolfold": ours}, **length)
    return seconds["PyTorch"], seconds["poolfold"]


def _measure(number: int, prepared: Prepared) -> _Result:
    prepared.check()
    runs = prepared.theirs, prepared.ours
    result = _Result(number, prepared.call, *_time(*runs, _BRIEFLY))
    if result.is_exempt or result.speedup >= _SUSPECT_BELOW:
        return result
    return _Result(number, prepared.call, *_time(*runs, _AT_LENGTH))


def _times(theirs: float, ours: float) -> Row:
    return {"PyTorch µs": theirs * 1e6, "poolfold µs": ours * 1e6, "speed-up": theirs / ours}


def _listed(title: str, results: list[_Result], notes: list[str]) -> Table:
    worst_first = sorted(results, key=lambda result: result.speedup)
    rows: list[Row] = [
        {"number": r.number, "call": str(r.call), **_times(r.theirs, r.ours)} for r in worst_first
    ]
    return Table(title, rows, notes if rows else ["None."])


def _by_kind(title: str, results: list[_Result]) -> Table:
    kinds = defaultdict(list)
    for result in results:
        for kind in result.call.kinds():
            kinds[kind].append(result.speedup)
    groups = {"all": [result.speedup for result in results], **dict(sorted(kinds.items()))}
    rows: list[Row] = [
        {
            "kind": kind,
            "calls": len(speedups),
            **spread(speedups),
            "losers": sum(speedup < _LOSES_BELOW for speedup in speedups),
        }
        for kind, speedups in groups.items()
    ]
    note = (
        f"PyTorch {torch.__version__}. The speed-up is a geometric mean. Calls that take PyTorch "
        f"under {_EXEMPT_SECONDS * 1e6:.0f} µs are exempt, and not counted here."
    )
    return Table(title, rows, [note])


def _overheads(functions: Any) -> dict[str, Callable[[], object]]:
    tiny = torch.randn(1, 1, 8, 8)
    leaf, grad = tiny.clone().requires_grad_(), torch.randn(1, 1, 4, 4)
    # Far more lengths than a cache of plans holds.
    lengths, values = random.Random(0).sample(range(50, 1050), 1000), torch.randn(8 * 1050)
    sequences = itertools.cycle([values[: 8 * n].view(1, 8, n) for n in lengths])
    pool = functions.max_pool2d
    return {
        "a tiny call": partial(pool, tiny, 2),
        "with its backward": lambda: torch.autograd.grad(pool(leaf, 2), leaf, grad),
        "a new shape on each call": lambda: functions.max_pool1d(next(sequences), 3, 2, 1),
    }


def _short_calls(title: str, exempt: list[_Result]) -> Table:
    theirs, ours = _overheads(functional), _overheads(poolfold.torch)
    rows: list[Row] = [
        {"call": name, **_times(*_time(theirs[name], ours[name], _AT_LENGTH))} for name in ours
    ]
    if exempt:
        rows.append({"call": f"the {len(exempt)} exempt", **spread([r.speedup for r in exempt])})
    return Table(title, rows)


def run(
    cases: list[Case] | None,
    dtypes: list[str],
    seed: int = 0,
    calls: int = 1000,
    only: Sequence[int] = (),
    threads: Sequence[int] = (1, 2),
) -> list[Table]:
    if cases is not None:
        raise ValueError("the sweep suite has cases of its own")
    if calls < 1:
        raise ValueError(f"--calls is {calls}; expected at least 1")
    numbers = only or range(calls)
    results: dict[int, list[_Result]] = {count: [] for count in threads}
    tables = []
    threads_before = torch.get_num_threads()
    try:
        for index, number in enumerate(numbers):
            if index % _PROGRESS_EVERY == 0:
                progress(index + 1, len(numbers), f"sweep of seed {seed}")
            prepared = _prepare(seed, number)
            for count in threads:
                torch.set_num_threads(count)
                results[count].append(_measure(number, prepared))
        for count, measured in results.items():
            torch.set_num_threads(count)
            where = f"seed {seed}, {count} thread{'s' * (count > 1)}"
            if only:
                tables.append(_listed(f"Calls, {where}", measured, []))
                continue
            counted = [result for result in measured if not result.is_exempt]
            losers = [result for result in counted if result.speedup < _LOSES_BELOW]
            again = f"To repeat one: poolfold bench --suite sweep --seed {seed} --only NUMBER"
            tables += [
                _listed(f"Losers, {where}", losers, [again]),
                _by_kind(f"Speed-ups, {where}", counted),
                _short_calls(f"Short calls, {where}", [r for r in measured if r.is_exempt]),
            ]
    finally:
        torch.set_num_threads(threads_before)
    return tables
