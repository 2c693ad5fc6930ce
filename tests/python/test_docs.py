"""The examples in the manual and in docstrings run as shown."""

import doctest
import re
import shlex

import numpy as np
import pytest

import poolfold
from poolfold._cli import main
from support import ROOT, assert_same


@pytest.mark.parametrize("module", [poolfold._functions, poolfold.ops])
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_pages(page):
    failed, attempted = doctest.testfile(str(ROOT / page), module_relative=False)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.usefixtures("provider")
def test_onnxruntime_page():
    page = str(ROOT / "docs" / "onnxruntime.md")
    failed, attempted = doctest.testfile(page, module_relative=False)
    assert (failed, attempted > 0) == (0, True)


def test_command_line_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = np.arange(256, dtype="float32").reshape(1, 1, 16, 16)
    np.save("in.npy", image)
    page = (ROOT / "docs" / "command-line.md").read_text()
    for line in re.search("```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert_same(np.load("rebuilt.npy"), image)
