"""The cuda suite: each case on poolfold, beside a device copy, ATen, Inductor and cuDNN.

It takes each row of workloads.csv and average_workloads.csv forward and backward, with pooling in
both layouts, and checks poolfold's result against the CPU's. Inductor compiles in worker processes.
A note names the rows that it did not reach, and those on which a peer fails or gives another
result.
"""

from dataclasses import dataclass
from statistics import geometric_mean

import torch

from poolfold._bench import cuda
from poolfold._bench.cases import Case, average_workloads, in_both_layouts, workloads
from poolfold._bench.cuda import aten, cudnn, entry, inductor, timing
from poolfold._bench.cuda.problem import DTYPES, Problem, are_equal, in_all_directions
from poolfold._bench.report import Row, Table, progress

_PEERS = ("ATen", "Inductor", "cuDNN")
_LARGE_MIB = 32
_SHORT_KERNEL = 3
_LABELS_IN_A_NOTE = 6


@dataclass
class _Result:
    case: Case
    dtype: str
    size: int
    seconds: float
    copy: float
    host: dict[str, float]
    peers: dict[str, entry.Outcome]

    @property
    def task(self) -> inductor.Task:
        return self.case, self.dtype, self.size

    @property
    def timed_peers(self) -> dict[str, float]:
        return {name: time for name, time in self.peers.items() if isinstance(time, float)}

    @property
    def percent_of_copy(self) -> float:
        return 100 * self.copy / self.seconds

    def row(self) -> Row:
        peers = self.timed_peers
        times = {"poolfold": self.seconds, **dict.fromkeys(_PEERS), **peers, "copy": self.copy}
        return {
            "case": self.case.name,
            "op": self.case.op,
            "channels": self.case.layout,
            "MiB": self.size / 2**20,
            **{f"{name} ms": seconds and seconds * 1e3 for name, seconds in times.items()},
            "% of copy": self.percent_of_copy,
            "speed-up": min(peers.values()) / self.seconds if peers else None,
            **{f"{name} host ms": seconds * 1e3 for name, seconds in self.host.items()},
        }


def _measure(case: Case, dtype: str) -> _Result:
    problem = Problem(case, dtype)
    ours = problem.ours()
    with torch.cuda.profiler.profile():  # All that `ncu --profile-from-start off` sees.
        results = ours.results()
        torch.cuda.synchronize()
    expected = ours.on_cpu().results()
    if not are_equal(results, expected):
        raise RuntimeError("the result differs from the CPU's")
    size = sum(tensor.nbytes for tensor in (*ours.inputs, *results))
    result = _Result(
        case,
        dtype,
        size,
        timing.device_seconds(ours, size),
        timing.copy_seconds(size),
        {"poolfold": timing.host_seconds(ours)},
        {},
    )
    for name, peer in {"ATen": aten.call, "cuDNN": cudnn.call}.items():
        try:
            if call := peer(problem):
                result.peers[name] = entry.checked_seconds(call, expected[0], size)
                if name == "ATen":
                    result.host[name] = timing.host_seconds(call)
        except Exception as error:
            result.peers[name] = entry.refusal(error)
    return result


def _absences(results: list[_Result]) -> list[str]:
    labels: dict[str, list[str]] = {}
    for result in results:
        for name, outcome in result.peers.items():
            if isinstance(outcome, str):
                labels.setdefault(f"{name} {outcome}", []).append(entry.label(result.case))
    notes = []
    for why, rows in labels.items():
        shown, rest = rows[:_LABELS_IN_A_NOTE], rows[_LABELS_IN_A_NOTE:]
        notes.append(f"{why}: {', '.join(shown)}{f' and {len(rest)} more' if rest else ''}.")
    return notes


def _summaries(dtype: str, results: list[_Result]) -> list[Row]:
    large = [r for r in results if r.size > _LARGE_MIB << 20]
    groups = {
        "all": results,
        f"above {_LARGE_MIB} MiB": large,
        f"of those, kernels up to {_SHORT_KERNEL}": [
            r for r in large if max(r.case.kernel) <= _SHORT_KERNEL
        ],
    }
    rows: list[Row] = []
    for what, members in groups.items():
        if not members:
            continue
        shares = [r.percent_of_copy for r in members]
        row: Row = {"type": dtype, "what": what, "rows": len(members)}
        row |= {"% of copy": geometric_mean(shares), "least": min(shares)}
        for name in _PEERS:
            behind = [r.seconds > r.timed_peers[name] for r in members if name in r.timed_peers]
            row[f"behind {name}"] = f"{sum(behind)} of {len(behind)}"
        rows.append(row)
    return rows


def _measure_all(cases: list[Case], dtype: str) -> tuple[list[_Result], list[str]]:
    """The results and the failures: one row's fault leaves the other rows their times."""
    results, failures = [], []
    for index, case in enumerate(cases):
        label = f"{entry.label(case)}, {dtype}"
        try:
            results.append(_measure(case, dtype))
            line = f"{label}: {results[-1].percent_of_copy:.0f}% of a copy"
        except RuntimeError as error:
            failures.append(line := f"{label}: {entry.refusal(error)}")
        progress(index + 1, len(cases), line)
    return results, failures


def run(cases: list[Case] | None, dtypes: list[str], compile_seconds: float = 180) -> list[Table]:
    for dtype in dtypes:
        if dtype not in DTYPES:
            raise ValueError(f"the cuda suite has no {dtype}; expected {', '.join(DTYPES)}")
    gpu = cuda.machine()["GPU"]
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}."
    cases = in_all_directions(cases or in_both_layouts(workloads() + average_workloads()))
    by_type = {dtype: _measure_all(cases, dtype) for dtype in dtypes}
    tasks = [result.task for results, _ in by_type.values() for result in results]
    compiled = inductor.measure(tasks, compile_seconds)

    tables = []
    summary = Table(f"{gpu}, geometric means", [], [versions, timing.METHOD, aten.NOTE])
    for dtype, (results, failures) in by_type.items():
        for result in results:
            result.peers["Inductor"] = compiled[result.task]
        rows = [result.row() for result in results]
        tables.append(Table(f"{gpu}, {dtype}", rows, _absences(results), failures))
        summary.rows += _summaries(dtype, results)
    return [*tables, summary]
