"""The backend "ascend-model" and `poolfold plan`. The kernels' own tests are in tests/ascend."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import poolfold
from manual import block
from poolfold import ops
from poolfold._cli import main
from support import BFLOAT16, assert_same, awkward, normal

MODEL = "ascend-model"


def assert_as_on_cpu(operator, *arguments, **options):
    assert_same(operator(*arguments, **options, backend=MODEL), operator(*arguments, **options))


def gradient_arguments(rng, dtype="float32"):
    x = normal(rng, (2, 5, 30, 31), dtype)
    y = poolfold.max_pool(x, 3, 1, 1)
    return x, y, normal(rng, y.shape, dtype), (1, 1, 3, 3), (1, 1, 1, 1), "SAME"


@pytest.mark.parametrize("dtype", ["float32", "float16", BFLOAT16])
@pytest.mark.parametrize("data_format", ["NDHWC", "NCDHW"])
def test_max_pool_3d(rng, dtype, data_format):
    x = awkward(rng, (2, 5, 6, 9, 19), dtype)
    reversed_and_sliced = x[::-1, :, :, 1::2]
    channels_innermost = np.moveaxis(x, -1, 1)
    for view in (x, reversed_and_sliced, channels_innermost, x[:0]):
        for out_format in ("ND", "NDC1HWC0"):
            options = {"data_format": data_format, "out_format": out_format}
            assert_as_on_cpu(ops.max_pool_3d, view, 3, (1, 2, 2), "SAME", **options)
    assert_as_on_cpu(ops.max_pool_3d, ops.to_ndc1hwc0(x, data_format), 2, 2, "VALID")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_col2im_v2(rng, dtype):
    columns = normal(rng, (2, 18, 20), dtype)
    assert_as_on_cpu(ops.col2im_v2, columns, (7, 9), (3, 3), (1, 1), (1, 1), (2, 2))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_deterministic_gradient_is_exact(rng, dtype):
    assert_as_on_cpu(ops.max_pool_v3_grad, *gradient_arguments(rng, dtype), deterministic=True)


def test_atomic_gradient_differs_only_by_the_order_of_its_sums(rng):
    x, y, grad, *attrs = gradient_arguments(rng)
    error = np.abs(
        ops.max_pool_v3_grad(x, y, grad, *attrs, backend=MODEL)
        - ops.max_pool_v3_grad(x, y, grad, *attrs)
    )
    assert error.any()
    assert (error <= 1e-5 * ops.max_pool_v3_grad(x, y, np.abs(grad), *attrs)).all()


def test_calls_from_several_threads(rng):
    arguments = gradient_arguments(rng)
    with ThreadPoolExecutor(3) as pool:
        calls = [
            pool.submit(assert_as_on_cpu, ops.max_pool_v3_grad, *arguments, deterministic=True)
            for _ in range(6)
        ]
    assert [call.exception() for call in calls] == [None] * 6


def test_command_line_backend(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = normal(rng, (1, 4, 6, 6, 3))
    np.save("x.npy", x)
    line = f"max-pool-3d x.npy -o y.npy --ksize 2 --strides 2 --backend {MODEL}"
    assert main(shlex.split(line)) == 0
    assert_same(np.load("y.npy"), ops.max_pool_3d(x, 2, 2, "VALID"))


def plan(capsys, line):
    assert main(["plan", *shlex.split(line)]) == 0
    *rows, note = capsys.readouterr().out.splitlines()
    assert "not device times" in note
    return dict(row.split(maxsplit=1) for row in rows)


def test_plan_of_max_pool_3d(capsys):
    line = "--shape 1x32x96x96x96 --data-format ncdhw --ksize 2 --strides 2 --dtype float16"
    rows = plan(capsys, f"max-pool-3d {line} --chip Ascend910B --cores 40")
    size = 32 * 96**3 * 2
    assert rows["key"] == "1 (channels first)"
    assert rows["cores"] == "40 of 40"
    assert rows["read"] == f"{size:,} bytes, 1.00 times the minimum of {size:,}"
    assert rows["written"].startswith(f"{size // 8:,} bytes, 1.00 times")
    assert 0 < int(rows["buffer"].split()[0].replace(",", "")) <= 196_608


@pytest.mark.parametrize(
    ("flags", "key", "workspace"),
    [
        ("--ksize 2 --deterministic", "0 (direct)", 0),
        ("--ksize 3 --pads 1", "1 (atomic)", 4 * 5 * 40 * 40),
        ("--ksize 3 --pads 1 --deterministic", "2 (deterministic)", 2 * 5 * 20 * 20),
    ],
)
def test_plan_of_the_gradient(capsys, flags, key, workspace):
    rows = plan(capsys, f"max-pool-v3-grad --shape 1x5x40x40 --strides 2 {flags}")
    assert (rows["chip"], rows["key"], rows["cores"]) == ("ascend950", key, "2 of 64")
    assert rows["loads"] == "1 x 1,024, 1 x 976 windows"
    assert rows["workspace"].startswith(f"{workspace:,} bytes")
    assert rows["read"].startswith("at most")


def test_plan_of_an_empty_batch(capsys):
    rows = plan(capsys, "col2im-v2 --shape 0x4x4 --output-size 4 --kernel 2 --stride 2")
    assert (rows["cores"], rows["loads"], rows["read"]) == ("1 of 64", "1 x 0 pixels", "0 bytes")


def test_plan_in_the_manual(capsys):
    line, shown = block("docs/ascend-model.md", "console").split("\n", 1)
    assert main(shlex.split(line)[2:]) == 0
    assert capsys.readouterr().out == shown


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--shape 1x4x4x4", "expected 5 axes"),
        ("--shape 1x-1x4x4x4", "(1, -1, 4, 4, 4)"),
        ("--shape 1x9999x9999x9999x4", "at most 256 GiB"),
        ("--shape 1x4x4x4x4 --dtype int8", 'dtype is "int8"'),
        ("--shape 1x4x4x4x4 --chip ascend950", 'chip is "ascend950"; expected "ascend910b"'),
        ("--shape 1x4x4x4x4 --cores 0", "core count is 0; expected 1 to 65535"),
    ],
)
def test_plan_names_what_it_refuses(capsys, flags, cause):
    assert main(shlex.split(f"plan max-pool-3d --ksize 2 --strides 2 {flags}")) == 1
    out, error = capsys.readouterr()
    assert out == ""
    assert cause in error
