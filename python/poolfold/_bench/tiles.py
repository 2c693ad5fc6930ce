"""The tiles suite: poolfold.tiles beside a loop of PyTorch operations, MONAI and the floor.

Rows 0 to 7 time cut, blend and apply. Rows 8 to 11 label a volume of 32 classes from one memory map
to another, and one ten times as deep, and on Linux give the peak of anonymous memory.
"""

from collections.abc import Callable, Sequence
from functools import partial

from poolfold._bench import peers
from poolfold._bench.cases import Case
from poolfold._bench.report import Row, Table, progress
from poolfold._bench.timing import race

# This comes first, as it gives PyTorch the thread count and instruction set to load with.
if "PyTorch" not in peers.installed():
    raise ValueError("the tiles suite needs PyTorch: pip install torch")

import torch

from poolfold._bench import tiles_calls, tiles_memory
from poolfold._bench.tiles_calls import Calls, Image, Race

IMAGES = [Image((3, 1080, 1920), tile=256, stride=128), Image((1, 160, 160, 160), 64, 32)]
_CALLS: dict[str, Callable[[Calls], Race]] = {
    "cut": Calls.cut,
    "blend": Calls.blend,
    "apply": partial(Calls.apply, batch_size=1),
    "apply, batches of 4": partial(Calls.apply, batch_size=4),
}
_NOTES = [
    "float32, with Gaussian weights. The speed-up is on the faster peer. For cut, PyTorch is "
    "torch.stack; otherwise, a loop of in-place operations, given the image of summed weights.",
    "cut and blend write into a ready output. MONAI can't, and blends only what a predictor "
    "returns: here a copy of each ready tile, which it overwrites. In apply, fn adds 1.",
]


def _times(image: Image, function: str) -> Row:
    race_of = _CALLS[function](Calls(image))
    for name, run in race_of.runs.items():
        if not race_of.is_right(run()):
            raise ValueError(f"{name} gave a wrong result in {function} of {image}")
    floors = dict(enumerate(race_of.floors))
    seconds = race({**race_of.runs, **floors})
    floor, own = min(seconds.pop(key) for key in floors), seconds["poolfold"]
    return {
        "function": function,
        "image": str(image),
        **{f"{name} ms": value * 1e3 for name, value in seconds.items()},
        "floor ms": floor * 1e3,
        "speed-up": min(value for name, value in seconds.items() if name != "poolfold") / own,
        "over floor": own / floor,
    }


def run(cases: list[Case] | None, dtypes: list[str], only: Sequence[int] = ()) -> list[Table]:
    if cases is not None:
        raise ValueError("the tiles suite has cases of its own")
    monai = tiles_calls.monai_version()
    steps = [("times", partial(_times, image, name)) for image in IMAGES for name in _CALLS]
    steps += [
        ("memory", partial(tiles_memory.measure, depth, library))
        for library in (["poolfold", "MONAI"] if monai else ["poolfold"])
        for depth in tiles_memory.DEPTHS
    ]
    numbers = only or range(len(steps))
    for number in numbers:
        if number not in range(len(steps)):
            raise ValueError(f"--only is {number}; expected a row from 0 to {len(steps) - 1}")
    rows: dict[str, list[Row]] = {"times": [], "memory": []}
    for index, number in enumerate(numbers):
        table, step = steps[number]
        progress(index + 1, len(numbers), f"{table}: {', '.join(map(str, step.args))}")
        rows[table].append({"number": number, **step()})
    versions = f"Peers: PyTorch {torch.__version__}, MONAI {monai or 'is not installed'}."
    tables = [
        Table("Tiles", rows["times"], [versions, *_NOTES]),
        Table("Tiles, peak memory", rows["memory"], [tiles_memory.NOTE]),
    ]
    return [table for table in tables if table.rows]
