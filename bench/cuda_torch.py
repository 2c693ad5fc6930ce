"""Times PyTorch on the GPU as bench/cuda.cpp times poolfold, and prints a table for that to read.

python bench/cuda_torch.py bench/workloads.csv
"""

import csv
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

WARM_UPS = 3
RUNS = 21
FLUSH_BYTES = 512 << 20


def microseconds(enqueue: Callable[[], object], flush: Any) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times: list[float] = []
    for _ in range(WARM_UPS + RUNS):
        flush.zero_()
        start.record()
        enqueue()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop))
    return 1000 * statistics.median(times[WARM_UPS:])


def ints(field: str) -> list[int]:
    return [int(entry) for entry in field.split("x")]


def pools(workload: dict[str, str]) -> bool:
    return workload["op"] in ("max_pool", "max_pool_grad")


def counterparts(workload: dict[str, str], x: Any) -> dict[str, Callable[[], object]]:
    """PyTorch's nearest call to each poolfold function that the workload times."""
    kernel, stride, pad, dilation = (
        ints(workload[column]) for column in ("kernel", "stride", "pad", "dilation")
    )
    functional = torch.nn.functional
    if not pools(workload):
        if len(kernel) != 2:
            return {}  # PyTorch folds and unfolds only images
        unfold = partial(functional.unfold, x, kernel, dilation, pad, stride)
        fold = partial(functional.fold, unfold(), x.shape[2:], kernel, dilation, pad, stride)
        return {"fold": fold, "unfold": unfold}
    name = f"max_pool{len(kernel)}d"
    window = (kernel, stride, pad, dilation, False)
    if workload["op"] == "max_pool":
        return {"max_pool": partial(getattr(functional, name), x, *window)}
    forward = partial(getattr(torch.ops.aten, f"{name}_with_indices"), x, *window)
    y, indices = forward()
    gradient = getattr(torch.ops.aten, f"{name}_with_indices_backward")
    backward = partial(gradient, torch.randn_like(y), x, *window, indices)
    # PyTorch has one backward, from saved indices, so it stands beside both of poolfold's.
    return {
        "max_pool_with_argmax": forward,
        "max_pool_grad_from_argmax": backward,
        "max_pool_grad": backward,
    }


def main(workloads: Path) -> None:
    flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    print("row,microseconds")
    for workload in csv.DictReader(workloads.read_text().splitlines()):
        for dtype in ("float32", "float16", "bfloat16"):
            for channels in ("first", "last") if pools(workload) else ("first",):
                x = torch.randn(ints(workload["shape"]), dtype=getattr(torch, dtype), device="cuda")
                if channels == "last":
                    x = x.movedim(1, -1).contiguous().movedim(-1, 1)
                for function, call in counterparts(workload, x).items():
                    time = microseconds(call, flush)
                    print(f"{workload['name']} {dtype} {channels} {function},{time}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
