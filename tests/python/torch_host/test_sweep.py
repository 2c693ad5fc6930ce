"""`poolfold bench --suite sweep`. Nothing here depends on a measured time."""

import json

import pytest

from poolfold._bench.random_calls import FLOATS, INTEGERS, MOST_ELEMENTS, candidates
from poolfold._cli import main
from torch_host.support import F, need, pt, torch

CALLS = [next(candidates(0, number)) for number in range(1000)]


def pools(call, window):
    return call.case.op == "max_pool" and call.case.name == window


def adapts(call, op, window):
    return call.case.op == f"adaptive_{op}_pool" and call.case.name == window


KINDS = {
    "a long filter of uint16": lambda c: c.dtype == "uint16" and pools(c, "long"),
    "label maps": lambda c: c.dtype in ("int32", "int64"),
    "indices with NaN": lambda c: c.nan and c.indices,
    "training with NaN in long windows": lambda c: c.nan and c.training and pools(c, "long"),
    "a fold of long frames": lambda c: c.function == "fold" and c.case.kernel[1] >= 16000,
    "a fold of large patches at stride 1": lambda c: (
        c.function == "fold" and min(c.case.kernel) >= 32 and max(c.case.stride) == 1
    ),
    "an unfold of long frames": lambda c: c.function == "unfold" and c.case.kernel[1] >= 1024,
    "1-D inference without overlap": lambda c: (
        c.case.rank == 1 and c.case.kernel == c.case.stride and pools(c, "long") and not c.training
    ),
    "subsampling with indices": lambda c: (
        max(c.case.kernel) == 1 and "windows apart" in c.kinds() and c.indices
    ),
    "global, channels last": lambda c: pools(c, "global") and c.case.channels_last,
    "global training": lambda c: pools(c, "global") and c.training,
    "channels-last indices": lambda c: pools(c, "small") and c.case.channels_last and c.indices,
    "a long average at stride 1": lambda c: (
        c.case.op == "avg_pool" and c.case.name == "long" and max(c.case.stride) == 1
    ),
    "an average of real taps, in training": lambda c: (
        not c.case.count_include_pad and any(c.case.pad) and c.training
    ),
    "a global average in training": lambda c: adapts(c, "avg", "global") and c.training,
    "a global adaptive maximum in training": lambda c: adapts(c, "max", "global") and c.training,
    "uneven averages": lambda c: adapts(c, "avg", "adaptive") and not c.case.is_regular,
    "uneven maxima with indices": lambda c: not c.case.is_regular and c.indices,
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_draw_has(kind):
    assert any(map(KINDS[kind], CALLS))


def test_the_draw_is_seeded_and_bounded():
    assert CALLS[7] == next(candidates(0, 7)) != next(candidates(1, 7))
    assert {call.dtype for call in CALLS} == {*FLOATS, *INTEGERS}
    assert all(min(call.case.windows) > 0 and call.elements <= MOST_ELEMENTS for call in CALLS)


@pytest.fixture
def sweep(monkeypatch, tmp_path):
    """Runs it with a clock that gives PyTorch's and poolfold's seconds, briefly and at length."""
    module = need("poolfold._bench.sweep")

    def run(briefly, at_length, *flags):
        def alternate(runs, seconds, rounds):
            times = briefly if rounds == module._BRIEFLY["rounds"] else at_length
            return dict(zip(runs, times, strict=True))

        monkeypatch.setattr(module, "alternate", alternate)
        file = tmp_path / "tables.json"
        status = main(["bench", "--suite", "sweep", "--json", str(file), *flags])
        return status or {t["title"]: t["rows"] for t in json.loads(file.read_text())["tables"]}

    return run


def test_poolfold_runs_each_call_on_one_thread_and_on_two(sweep, monkeypatch):
    monkeypatch.setattr(need("poolfold.torch._computations").Computation, "run_on_pytorch", None)
    threads = torch.get_num_threads()
    tables = sweep((2, 1), (1, 1), "--calls", "40", "--seed", "3")
    for where in ("seed 3, 1 thread", "seed 3, 2 threads"):
        assert tables[f"Losers, {where}"] == []
        overall = tables[f"Speed-ups, {where}"][0]
        assert (overall["calls"], overall["median"], overall["least"]) == (40, 2, 2)
        assert len(tables[f"Short calls, {where}"]) == 3
    assert torch.get_num_threads() == threads


def test_the_longer_timing_stands(sweep):
    flags = ("--calls", "2", "--threads", "1")
    assert sweep((1, 2), (1, 1), *flags)["Losers, seed 0, 1 thread"] == []
    losers = sweep((1, 1.05), (1, 4), *flags)["Losers, seed 0, 1 thread"]
    assert [(row["number"], row["speed-up"]) for row in losers] == [(0, 0.25), (1, 0.25)]
    assert sweep((1, 2), (1, 4), "--only", "1")["Calls, seed 0, 1 thread"] == losers[1:]


def test_short_calls_are_exempt(sweep):
    tables = sweep((40e-6, 1), (40e-6, 1), "--calls", "2")
    assert tables["Losers, seed 0, 1 thread"] == []
    assert tables["Speed-ups, seed 0, 1 thread"][0]["calls"] == 0
    assert tables["Short calls, seed 0, 1 thread"][-1]["call"] == "the 2 exempt"


@pytest.mark.parametrize("name", ["unfold", "avg_pool2d", "adaptive_avg_pool2d"])
def test_a_wrong_result_is_not_timed(sweep, monkeypatch, capsys, name):
    monkeypatch.setattr(pt, name, lambda *args, **kwargs: getattr(F, name)(*args, **kwargs) + 1e-4)
    number = next(i for i, c in enumerate(CALLS) if (c.function, c.dtype) == (name, "float32"))
    assert sweep(None, None, "--only", str(number)) == 1
    assert f"gave a wrong result on {CALLS[number]}" in capsys.readouterr().err
