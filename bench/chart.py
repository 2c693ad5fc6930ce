"""Draws the manual's chart from `poolfold bench --json`: python bench/chart.py IN.json OUT.png"""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

_PANELS = (("max_pool",), ("max_pool_grad", "fold", "unfold"))
_PEERS = {"PyTorch": ("#d55e00", "s"), "oneDNN": ("#009e73", "^"), "ORT": ("#cc79a7", "D")}


def _draw(axes: Any, rows: list[dict[str, Any]]) -> None:
    marks = {**_PEERS, "poolfold": ("#0059b3", "o")}
    for name, (colour, marker) in marks.items():
        timed = [(i, row) for i, row in enumerate(rows) if row.get(f"{name} ms")]
        ratios = [row[f"{name} ms"] / row["floor ms"] for _, row in timed]
        axes.scatter(ratios, [i for i, _ in timed], c=colour, marker=marker, s=22, label=name)
    labels = [row["case"] + (", last" if row["channels"] == "last" else "") for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    axes.set_ylim(len(rows), -1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(alpha=0.25)
    axes.set_xlabel("time over the memory floor (less is better)")


def main(source: Path, picture: Path) -> None:
    rows = json.loads(source.read_text(encoding="utf-8"))["tables"][0]["rows"]
    figure, panels = plt.subplots(1, len(_PANELS), figsize=(11, 6.5), layout="constrained")
    for axes, ops in zip(panels, _PANELS, strict=True):
        _draw(axes, [row for row in rows if row["op"] in ops])
        axes.set_title(", ".join(ops))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
