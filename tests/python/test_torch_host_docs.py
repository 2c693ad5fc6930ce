"""The PyTorch page of the manual and its example run as shown."""

import doctest
import re

import pytest

from support import ROOT, python

pytestmark = pytest.mark.usefixtures("torch")


def test_page():
    failed, attempted = doctest.testfile(str(ROOT / "docs" / "pytorch.md"), module_relative=False)
    assert (failed, attempted > 0) == (0, True)


def test_example():
    done = python(ROOT / "examples" / "accelerate_model.py")
    assert done.returncode == 0, done.stderr
    assert "swapped modules: ['1', '4']" in done.stdout
    before, after = map(int, re.search(r"(\d+) bytes before, (\d+) after", done.stdout).groups())
    assert after < before / 2
