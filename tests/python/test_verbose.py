"""POOLFOLD_VERBOSE."""

import os
import subprocess
import sys

import pytest

import poolfold

CALLS = """
import numpy as np, poolfold
x = np.ones((2, 3, 12, 10), np.float32)
y = poolfold.max_pool(x, 3, 2, padding=((1, 0), (0, 2)))
poolfold.max_pool(x.astype(np.int64), 2, 2**21, channels_last=True, return_indices=True)
poolfold.max_pool_grad(x, y, y, 3, 2, padding=((1, 0), (0, 2)))
poolfold.fold(poolfold.unfold(x, 2), (12, 10), 2, reduce="mean")
poolfold.ops.max_pool_3d(np.ones((3, 2, 1, 4, 4, 16), np.float16), [2], [2], "VALID")
poolfold.max_pool(x[:0], 2)
"""


def stderr_at(level, status=0, calls=CALLS):
    environment = {**os.environ, "POOLFOLD_VERBOSE": level, "POOLFOLD_NUM_THREADS": "3"}
    command = [sys.executable, "-c", calls]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_each_call_prints_one_line():
    lines = [line.split() for line in stderr_at("1").splitlines()]
    assert [words[:2] for words in lines] == [
        ["poolfold:", name]
        for name in [
            "max_pool",
            "max_pool",
            "max_pool_grad",
            "unfold",
            "fold",
            "max_pool_3d",
            "max_pool",
        ]
    ]
    pool, integers, grad, unfold, fold, blocked, empty = (
        dict(word.split("=") for word in words[2:]) for words in lines
    )
    takes_strips = poolfold.info()["isa"] != "portable"
    assert pool.pop("implementation") == ("direct_halve" if takes_strips else "simd_pool")
    assert float(pool.pop("time").removesuffix("ms")) > 0
    assert pool == {
        "kind": "pool",
        "dtype": "float32",
        "batch": "2",
        "channels": "3",
        "layout": "channels_first",
        "size": "12x10",
        "kernel": "3x3",
        "stride": "2x2",
        "dilation": "1x1",
        "before": "1x0",
        "after": "0x2",
        "windows": "6x5",
        "reduction": "max",
        "codes": "none",
        "threads": "3",
    }
    assert (integers["layout"], integers["codes"]) == ("channels_last", "indices")
    assert integers["implementation"] == "scalar_pool"
    assert grad["implementation"] == "simd_match"
    assert unfold["implementation"] == "simd_unfold"
    assert (fold["implementation"], fold["reduction"]) == ("simd_fold", "mean")
    assert blocked["implementation"] in ("direct_channels", "simd_pool")
    assert blocked["batch"] == "3"
    assert empty["implementation"] == "none"


def test_averages_and_adaptive_pooling_print_their_kinds():
    calls = """
import numpy as np, poolfold
x = np.ones((2, 3, 12, 10), np.float32)
poolfold.avg_pool_grad(poolfold.avg_pool(x, 2), x.shape, 2)
poolfold.adaptive_avg_pool_grad(poolfold.adaptive_avg_pool(x, (5, 4)), x.shape)
y, indices = poolfold.adaptive_max_pool(x, (5, 4), return_indices=True)
poolfold.adaptive_max_pool_grad(y, indices, x.shape)
"""
    lines = [line.split() for line in stderr_at("1", calls=calls).splitlines()]
    fields = {words[1]: dict(word.split("=") for word in words[2:]) for words in lines}
    assert {name: (each["kind"], each["windows"]) for name, each in fields.items()} == {
        "avg_pool": ("average", "6x5"),
        "avg_pool_grad": ("average_grad", "6x5"),
        "adaptive_avg_pool": ("average", "5x4"),
        "adaptive_avg_pool_grad": ("average_grad", "5x4"),
        "adaptive_max_pool": ("pool", "5x4"),
        "adaptive_max_pool_grad": ("pool_grad_from_indices", "5x4"),
    }


def test_level_two_says_why_an_implementation_declined():
    reason = "a stride, span or pad is above 2^20"
    assert f"poolfold: simd_pool declines: {reason}\n" in stderr_at("2")


@pytest.mark.parametrize("level", ["", "0"])
def test_off(level):
    assert stderr_at(level) == ""


def test_another_value_is_refused():
    assert 'ValueError: max_pool: POOLFOLD_VERBOSE is "loud"; expected' in stderr_at("loud", 1)
