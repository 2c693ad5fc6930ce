"""The filters suite: poolfold.ndimage beside OpenCV, SciPy and the floor.

OpenCV enters at its fastest: on one thread or on poolfold's, with any border that gives the same
values.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from poolfold import ndimage
from poolfold._bench import ours, peers
from poolfold._bench.cases import Case
from poolfold._bench.filter_problem import Filter, FilterProblem
from poolfold._bench.report import Row, Table, progress, spread
from poolfold._bench.timing import race

SHAPE = (2048, 2048)
_SIZES = (3, 5, 7, 15, 31, 63)
_DTYPES = {
    "maximum_filter": ("uint8", "uint16", "float32"),
    "minimum_filter": ("uint8", "uint16", "float32"),
    "uniform_filter": ("float32",),
}
FILTERS = [Filter(f, dtype, size) for f in _DTYPES for dtype in _DTYPES[f] for size in _SIZES]


def _measure(
    box: Filter, rivals: dict[str, peers.Peer[FilterProblem]], absences: dict[str, list[str]]
) -> dict[str, float]:
    problem = FilterProblem(box, SHAPE)
    own = problem.attempt(ndimage)
    own.run()
    if not problem.is_right(own.result()):
        raise ValueError(f"poolfold.ndimage gave a wrong result on {box}")
    runs: dict[str, Callable[[], object]] = {"poolfold": own.run}
    runs |= peers.entries(rivals, problem, str(box), absences)
    runs["plain"], runs["streaming"] = ours.floors([problem.image], problem.empty())
    seconds = race(runs)
    seconds["floor"] = min(seconds.pop("plain"), seconds.pop("streaming"))
    return seconds


def _row(number: int, seconds: dict[str, float], names: list[str]) -> Row:
    box, own = FILTERS[number], seconds["poolfold"]
    return {
        "number": number,
        "function": box.function,
        "dtype": box.dtype,
        "size": box.size,
        **{f"{name} ms": value * 1e3 for name, value in seconds.items()},
        **{f"speed-up on {name}": seconds[name] / own for name in names if name in seconds},
        "over floor": own / seconds["floor"],
    }


def _summary(times: dict[int, dict[str, float]], names: list[str]) -> Table:
    groups = defaultdict(list)
    for name in names:
        for number, seconds in times.items():
            if name in seconds:
                box = FILTERS[number]
                groups[name, box.function, box.dtype].append(seconds[name] / seconds["poolfold"])
    rows: list[Row] = [
        {"peer": name, "function": function, "dtype": dtype, "cases": len(each), **spread(each)}
        for (name, function, dtype), each in groups.items()
    ]
    return Table("Filters, geometric means", rows, [] if rows else ["No peer ran."])


def run(cases: list[Case] | None, dtypes: list[str], only: Sequence[int] = ()) -> list[Table]:
    if cases is not None:
        raise ValueError("the filters suite has cases of its own")
    numbers = only or range(len(FILTERS))
    for number in numbers:
        if number not in range(len(FILTERS)):
            raise ValueError(f"--only is {number}; expected a filter from 0 to {len(FILTERS) - 1}")
    rivals = peers.installed_for_filters()
    absences: dict[str, list[str]] = {}
    times = {}
    for index, number in enumerate(numbers):
        progress(index + 1, len(numbers), str(FILTERS[number]))
        times[number] = _measure(FILTERS[number], rivals, absences)
    rows = [_row(number, seconds, list(rivals)) for number, seconds in times.items()]
    notes = [f"Peers: {peers.versions(rivals)}. Edges are reflected, and SciPy has one thread."]
    notes += peers.absence_notes(absences)
    return [Table(f"Filters of {SHAPE[0]}x{SHAPE[1]}", rows, notes), _summary(times, list(rivals))]
