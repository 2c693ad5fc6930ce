"""Cases as the CSV table that CANN's test tool, TTK, runs in its kernel and GEIR modes.

TTK draws its own values, so a group about values, such as `tied_maxima`, keeps only its shapes.
Where windows overlap, MaxPoolV3Grad's values are positive, as a sum that cancels would fail a
relative error.
"""

import csv
from collections.abc import Sequence
from typing import TextIO

from .case import Case, Tensor


def _columns(side: str, tensors: Sequence[Tensor]) -> dict[str, object]:
    return {
        f"{side}_shapes": tuple(tensor.shape for tensor in tensors),
        f"{side}_dtypes": tuple(tensor.dtype for tensor in tensors),
        f"{side}_formats": tuple(tensor.format for tensor in tensors),
        f"{side}_ori_shapes": tuple(tensor.origin_shape or tensor.shape for tensor in tensors),
        f"{side}_ori_formats": tuple(tensor.origin_format for tensor in tensors),
    }


def _row(case: Case) -> dict[str, object]:
    # TTK draws values of its own, and holds an error against the result. Where sums may run in any
    # order they must not cancel, so that the result is also the sum of the magnitudes.
    any_order = case.tolerance > 0 or case.deterministic
    constants = {tensor.name: list(tensor.constant) for tensor in case.inputs if tensor.constant}
    return {
        "testcase_name": case.name,
        "op_name": case.operator,
        **_columns("input", case.inputs),
        **_columns("output", [case.output]),
        "attributes": constants | case.attributes,
        "input_data_ranges": ((0.5, 4) if any_order else (-4, 4),) * len(case.inputs),
        "remark": "deterministic" if case.deterministic else "",
    }


def write_csv(cases: Sequence[Case], file: TextIO) -> None:
    rows = [_row(case) for case in cases]
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
