"""The rows of bench/workloads.csv as cases, so that what is timed is also checked.

Each runs in float32 and float16. MaxPool3D's run in NCDHW and NDHWC, and MaxPoolV3Grad's in NCHW
without determinism.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass

from ascend.cases import Case, col2_im_v2, max_pool3_d, max_pool_v3_grad
from ascend.cases.draw import Draw

from . import ROOT

GROUP = "workload"
DTYPES = "float32", "float16"


@dataclass(frozen=True)
class Row:
    stem: str  # of its cases' names
    batch: int
    channels: int
    axes: list[tuple[int, ...]]  # extent, kernel, stride, pad and dilation


def _max_pool(row: Row) -> Iterator[Case]:
    d, h, w = (max_pool3_d.Axis(e, k, s, (p, p), dilation) for e, k, s, p, dilation in row.axes)
    problem = max_pool3_d.Pooling(d, h, w, row.channels, row.batch)
    # A case's number picks its type and formats.
    for number in range(max_pool3_d.FORMS):
        form = max_pool3_d.suite.build(problem, Draw(row.stem, number), GROUP, row.stem)
        if form.output.dtype in DTYPES and form.output.format == "ND":
            name = f"{row.stem}_{form.output.dtype}_{form.attributes['data_format']}"
            yield max_pool3_d.suite.build(problem, Draw(name, number), GROUP, name)


def _max_pool_grad(row: Row) -> Iterator[Case]:
    h, w = (max_pool_v3_grad.Axis(e, k, s, (p, p)) for e, k, s, p, _ in row.axes)
    for dtype in DTYPES:
        problem = max_pool_v3_grad.Gradient(
            dtype, "NCHW", (row.batch, row.channels), (h, w), deterministic=False
        )
        name = f"{row.stem}_{dtype}"
        yield max_pool_v3_grad.suite.build(problem, Draw(name, 0), GROUP, name)


def _fold(row: Row) -> Iterator[Case]:
    h, w = (col2_im_v2.Axis(e, k, s, dilation, p) for e, k, s, p, dilation in row.axes)
    for dtype in DTYPES:
        problem = col2_im_v2.Fold(dtype, (row.batch, row.channels), (h, w))
        name = f"{row.stem}_{dtype}"
        yield col2_im_v2.suite.build(problem, Draw(name, 0), GROUP, name)


_BUILDERS = {
    "max_pool3_d": ("max_pool", _max_pool),
    "max_pool_v3_grad": ("max_pool_grad", _max_pool_grad),
    "col2_im_v2": ("fold", _fold),
}


def workloads_of(operator: str) -> Iterator[Case]:
    op, cases = _BUILDERS[operator]
    for row in csv.DictReader((ROOT / "bench/workloads.csv").read_text().splitlines()):
        if row["op"] == op:
            (batch, channels, *extents), *window = (
                [int(number) for number in row[column].split("x")]
                for column in ("shape", "kernel", "stride", "pad", "dilation")
            )
            axes = list(zip(extents, *window, strict=True))
            yield from cases(Row(f"{operator}_{GROUP}_{row['name']}", batch, channels, axes))
