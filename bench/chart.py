"""Draws the manual's chart from `poolfold bench --json`.

    python bench/chart.py IN.json OUT.png [TABLE]

The table's rows go to OUT.csv. The tables count from 0, which is the default.
Those of the cuda suite start with one for each type.
"""

import csv
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

_PEER_MARKS = (("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D"))
_OUR_MARK = ("#0059b3", "o")
_MOST_COLUMNS = 4
_PANEL_INCHES = (5.5, 6.5)


@dataclass(frozen=True)
class _Chart:
    peers: tuple[str, str, str]
    floor: str  # the column that the times are divided by
    floor_label: str
    panels: tuple[tuple[str, ...], ...]  # the functions in each


_CPU = _Chart(
    ("PyTorch", "oneDNN", "ORT"),
    "floor ms",
    "the memory floor",
    (("max_pool",), ("max_pool_grad", "fold", "unfold")),
)
_GPU = _Chart(
    ("ATen", "Inductor", "cuDNN"),
    "copy ms",
    "a device copy's",
    (
        ("max_pool",),
        ("max_pool_with_argmax",),
        ("max_pool_grad_from_argmax",),
        ("max_pool_grad",),
        ("avg_pool", "adaptive_avg_pool"),
        ("avg_pool_grad", "adaptive_avg_pool_grad"),
        ("fold",),
        ("unfold",),
    ),
)


def _draw(axes: Any, chart: _Chart, rows: list[dict[str, Any]]) -> None:
    marks = {**dict(zip(chart.peers, _PEER_MARKS, strict=True)), "poolfold": _OUR_MARK}
    for name, (colour, marker) in marks.items():
        timed = [(i, row) for i, row in enumerate(rows) if row.get(f"{name} ms")]
        ratios = [row[f"{name} ms"] / row[chart.floor] for _, row in timed]
        axes.scatter(ratios, [i for i, _ in timed], c=colour, marker=marker, s=22, label=name)
    labels = [row["case"] + (", last" if row["channels"] == "last" else "") for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    axes.set_ylim(len(rows), -1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(alpha=0.25)
    axes.set_xlabel(f"time over {chart.floor_label} (less is better)")


def _write_rows(rows: list[dict[str, Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({k: f"{v:.3g}" if isinstance(v, float) else v for k, v in row.items()})


def main(source: str, picture: str, index: str = "0") -> None:
    table = json.loads(Path(source).read_text(encoding="utf-8"))["tables"][int(index)]
    rows = table["rows"]
    chart = _GPU if any(_GPU.floor in row for row in rows) else _CPU
    columns = min(len(chart.panels), _MOST_COLUMNS)
    lines = len(chart.panels) // columns
    inches = (columns * _PANEL_INCHES[0], lines * _PANEL_INCHES[1])
    figure, panels = plt.subplots(lines, columns, figsize=inches, layout="constrained")
    for axes, ops in zip(panels.flat, chart.panels, strict=True):
        _draw(axes, chart, [row for row in rows if row["op"] in ops])
        axes.set_title(", ".join(ops))
    marks = panels.flat[0].get_legend_handles_labels()
    title = table["title"] if chart is _GPU else None  # It names the card.
    figure.legend(*marks, title=title, loc="outside upper center", ncols=4)
    figure.savefig(picture, dpi=90)
    _write_rows(rows, Path(picture).with_suffix(".csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
