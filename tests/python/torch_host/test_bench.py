"""`poolfold bench --suite torch`. Nothing here depends on a measured time."""

import functools
import json
import sys

import pytest

from poolfold._cli import main
from torch_host.support import F, need, pt, torch


@pytest.fixture
def suite(monkeypatch):
    """With a clock that gives poolfold 1 second and the others 3."""
    module = need("poolfold._bench.torch_host")
    monkeypatch.setattr(
        module,
        "race",
        lambda runs, **_: {name: 1.0 if name == "poolfold" else 3.0 for name in runs},
    )
    return module


def bench(tmp_path, op, shape):
    file = tmp_path / "tables.json"
    flags = ["--suite", "torch", "--shape", shape, "--kernel", "2", "--json", str(file)]
    return main(["bench", op, *flags]) or json.loads(file.read_text())["tables"][0]


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    "op", ["max-pool", "max-pool-grad", "fold", "unfold", "avg-pool", "avg-pool-grad"]
)
def test_each_operation(tmp_path, op):
    table = bench(tmp_path, op, "2x4x16x16")
    (row,) = table["rows"]
    assert row["speed-up"] == 3
    assert table["notes"][-1] == "Speed-up: geometric mean 3.00, least 3.00."
    if op == "max-pool-grad":
        assert row["poolfold saved MiB"] * 2**20 == 512
        assert row["PyTorch saved MiB"] * 2**20 == 2048 * 4 + 512 * 8


@pytest.mark.usefixtures("suite")
def test_says_what_pytorch_refuses(tmp_path):
    table = bench(tmp_path, "fold", "1x1x4x4x4")
    assert (table["rows"], table["notes"][-1]) == ([], "PyTorch refuses 1x1x4x4x4.")


@pytest.mark.usefixtures("suite")
def test_a_wrong_result_is_not_timed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pt, "unfold", lambda *args, **kwargs: F.unfold(*args, **kwargs) + 1)
    assert bench(tmp_path, "unfold", "1x1x4x4") in (1, 2)
    assert "gave a wrong result" in capsys.readouterr().err


def test_compiled_models(suite, monkeypatch):
    model = "3-D U-Net encoder"
    monkeypatch.setattr(suite, "MODELS", {model: (suite.MODELS[model][0], (1, 1, 8, 8, 8))})
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    rows = suite.compiled_models().rows
    assert [(row["pass"], row["speed-up"]) for row in rows] == [("inference", 3), ("training", 3)]


@pytest.mark.parametrize(
    ("name", "parameters", "averages"),
    [("PoolFormer-S12", 11_915_176, 12), ("Inception v3", 23_834_568, 9)],
)
def test_the_averaging_models_have_their_published_sizes(suite, name, parameters, averages):
    build, _ = suite.MODELS[name]
    with torch.device("meta"):
        model = build()
    assert sum(p.numel() for p in model.parameters()) == parameters
    assert sum(isinstance(m, torch.nn.AvgPool2d) for m in model.modules()) == averages


def test_averaging_models_run_poolfolds_averages(suite, monkeypatch):
    name, build = "PoolFormer-S12", suite.torch_networks.poolformer_s12
    monkeypatch.setattr(suite, "MODELS", {name: (lambda: build()[:3], (1, 3, 32, 32))})
    rows = suite.whole_models().rows
    # PyTorch's average saves its input, and poolfold's nothing.
    assert all(row["poolfold saved MiB"] < row["PyTorch saved MiB"] for row in rows[1::2])
    monkeypatch.setattr(
        pt, "accelerate", lambda model, exact: setattr(model[1].pool, "divisor_override", 9)
    )
    with pytest.raises(ValueError, match="changed the results of PoolFormer"):
        suite.whole_models()


def test_whole_models(suite, monkeypatch):
    model = "3-D U-Net encoder"
    monkeypatch.setattr(suite, "MODELS", {model: (suite.MODELS[model][0], (1, 1, 8, 8, 8))})
    rows = suite.whole_models().rows
    assert [row["pass"] for row in rows] == ["inference", "training"] * 2
    assert all(row["poolfold saved MiB"] < row["PyTorch saved MiB"] for row in rows[1::2])


def test_a_model_whose_package_is_missing_is_left_out(suite, monkeypatch):
    name = "torchvision GoogLeNet"
    monkeypatch.setattr(suite, "MODELS", {name: suite.MODELS[name]})
    monkeypatch.setitem(sys.modules, "torchvision.models", None)
    table = suite.whole_models()
    assert table.rows == []
    assert table.notes[-1].startswith(f"{name} is left out")
