"""The examples in the manual and in docstrings run as shown, and its links lead somewhere."""

import ast
import doctest
import importlib
import inspect
import re
import shlex

import numpy as np
import pytest

import poolfold
from manual import PAGES, all_blocks, block, text_of
from poolfold._cli import main
from support import ROOT, assert_same, python

# The fixture that a page needs, and the module whose signatures it shows.
NEEDS = {"docs/pytorch.md": "torch", "docs/onnxruntime.md": "provider"}
SIGNATURES = {
    "docs/functions.md": "poolfold",
    "docs/named-operators.md": "poolfold.ops",
    "docs/pytorch.md": "poolfold.torch",
    "docs/onnxruntime.md": "poolfold.onnxruntime",
    "docs/tiles.md": "poolfold.tiles",
}

# The blocks that are neither Python sessions nor signatures, by language. A new one needs a test.
OTHER_BLOCKS = {
    "README.md": "sh",  # here
    "README.zh-CN.md": "sh",  # here
    "docs/ascend-model.md": "console sh",  # test_ascend_model.py; tests/install
    "docs/ascend.md": "sh sh sh sh sh sh",  # tests/install
    "docs/command-line.md": "sh text",  # here
    "docs/cpp.md": "cpp sh cmake sh",  # tests/install
    "docs/cuda.md": "sh python cpp sh",  # test_cuda.py; tests/install
    "docs/onnxruntime.md": "sh cpp",  # tests/install
    "docs/performance.md": "sh",  # here
}


def shows_signatures(page, text):
    return page in SIGNATURES and re.match(r"\w+\(", text)


@pytest.mark.parametrize("page", PAGES)
def test_no_block_lacks_a_test(page):
    others = [
        language
        for language, text in all_blocks(page)
        if not text.startswith(">>>") and not shows_signatures(page, text)
    ]
    assert " ".join(others) == OTHER_BLOCKS.get(page, "")


@pytest.mark.parametrize(
    "module",
    [poolfold._functions, poolfold._averages, poolfold._adaptive, poolfold.ndimage, poolfold.ops],
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", [page for page in PAGES if ">>>" in text_of(page)])
def test_python_sessions(request, page):
    if page in NEEDS:
        request.getfixturevalue(NEEDS[page])
    failed, attempted = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 0) == (0, True)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize(("page", "module"), SIGNATURES.items())
def test_signatures(request, page, module):
    if page in NEEDS:
        request.getfixturevalue(NEEDS[page])
    (text,) = (text for _, text in all_blocks(page) if shows_signatures(page, text))
    source = re.sub(r"^(\w.*?\)) *(#[^\n]*)?$", r"def \1: ...", text, flags=re.S | re.M)
    shown = {}
    exec(source, {}, shown)
    assert len(shown) == len(ast.parse(source).body) > 0
    for name, function in shown.items():
        actual = getattr(importlib.import_module(module), name)
        assert parameters(function) == parameters(actual), name


@pytest.mark.parametrize(
    "module", ["", ".ops", ".ndimage", ".tiles", ".dask", ".torch", ".torch.tiles", ".onnxruntime"]
)
def test_the_index_has_every_public_name(request, module):
    if "torch" in module or "onnx" in module:
        request.getfixturevalue("torch" if "torch" in module else "provider")
    section = text_of("docs/api.md").split(f"## `poolfold{module}`\n")[1].split("\n## ")[0]
    cells = "".join(re.findall(r"^\|([^|]*)", section, re.M))
    exported = importlib.import_module(f"poolfold{module}")
    names = {name for name in exported.__all__ if not inspect.ismodule(getattr(exported, name))}
    assert set(re.findall(r"`(\w+)`", cells)) == names


def test_the_index_has_every_cpp_function():
    headers = "".join(path.read_text() for path in ROOT.glob("include/poolfold/*"))
    functions = set(re.findall(r"^POOLFOLD_API [^(]*?(\w+)\(", headers, re.M))
    listed = set(re.findall(r"`(\w+)`", text_of("docs/api.md").split("## C++")[1]))
    assert {re.sub("_shape$", "", name) for name in functions} - listed == set()


def test_command_line_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    image = np.arange(256, dtype="float32").reshape(1, 1, 16, 16)
    np.save("in.npy", image)
    for line in block("docs/command-line.md", "sh").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert_same(np.load("rebuilt.npy"), image)
    assert main(shlex.split("max-pool in.npy -o out.npy --kernel 2 --stride 0")) == 1
    assert capsys.readouterr().err == block("docs/command-line.md", "text")


def test_performance_page(tmp_path, monkeypatch):
    """Each command, on one small case unless it brings a shape of its own."""
    monkeypatch.chdir(tmp_path)
    timing, own_shape, chart = block("docs/performance.md", "sh").splitlines()
    script, *flags = shlex.split(timing, comments=True)
    assert (ROOT / script).read_text().endswith('poolfold bench "$@"\n')
    assert main(["bench", *flags, "--case", "tiny_pool", "--case", "tiny_fold"]) == 0
    assert main(shlex.split(own_shape, comments=True)[1:]) == 0
    _, script, *files = shlex.split(chart, comments=True)
    assert python(ROOT / script, *files).returncode == 0
    assert (tmp_path / files[-1]).read_bytes().startswith(b"\x89PNG")
    rows = (tmp_path / files[-1]).with_suffix(".csv").read_text().splitlines()
    assert [row.split(",")[0] for row in rows] == ["case", "tiny_pool", "tiny_fold"]


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md"])
def test_ci_runs_the_two_commands(page):
    commands = [line.split("#")[0].strip() for line in block(page, "sh").splitlines()]
    stage = text_of(".ci/run").partition("stage_tests() {")[2].partition("\n}")[0]
    assert commands == re.findall(r"^ .*\b(scripts/\w+)$", stage, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text_of(page)):
        name, _, anchor = target.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
