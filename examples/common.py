"""What the examples share: their flags, the check against PyTorch and saving a picture."""

import argparse
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray


def picture_path(description: str | None, default: str) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-o", "--output", type=Path, default=default, help=f"default: {default}")
    path: Path = parser.parse_args().output
    if not path.parent.is_dir():
        parser.error(f"there is no folder {path.parent}")
    return path


def check(what: str, result: NDArray[Any], expected: NDArray[Any], source: str) -> None:
    """Stop unless the two are equal in every element."""
    if not np.array_equal(result, expected):
        sys.exit(f"{what} differs from {source}")
    print(f"{what} equals {source}")


def check_against_torch(what: str, result: NDArray[Any], compute: Callable[[Any], Any]) -> None:
    """Compare with `compute(torch)`, if PyTorch is installed."""
    if importlib.util.find_spec("torch") is None:
        print(f"{what} is not compared, as PyTorch is not installed")
        return
    check(what, result, compute(importlib.import_module("torch")).numpy(), "PyTorch's")


def save_panels(
    path: Path,
    title: str,
    panels: dict[str, NDArray[Any]],
    marks: dict[str, NDArray[Any]] | None = None,
) -> None:
    """Save images in a row, by caption. `marks` has the (row, column) pairs to ring in each."""
    figure = Figure(figsize=(4 * len(panels), 4.7), layout="constrained")
    figure.suptitle(title)
    for axes, (caption, image) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(image, cmap="gray")
        axes.set_title(caption)
        axes.set_axis_off()
        if marks is not None:
            rows, columns = marks[caption].T
            axes.scatter(columns, rows, s=120, facecolors="none", edgecolors="red", linewidths=2)
    figure.savefig(path)
    print(f"saved {path}")
