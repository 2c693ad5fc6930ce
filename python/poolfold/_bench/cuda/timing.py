"""What a call costs the GPU with a cold cache, and what it costs the host.

A time is a call's share of a replayed CUDA graph, whose calls each have tensors of their own and
together move four times the L2 cache.
"""

import functools
import math
import statistics
import time
from itertools import pairwise
from typing import Any

import torch

from poolfold._bench.cuda import problem
from poolfold._bench.cuda.problem import Call

_CACHES = 4
_FEWEST_CALLS, _MOST_CALLS = 4, 256
_REPLAYS = 7
_HOST_CALLS = 15

METHOD = (
    f"A time is a call's share of a CUDA graph, the median of {_REPLAYS} replays. The graph makes "
    f"{_FEWEST_CALLS} to {_MOST_CALLS} calls, each on tensors of its own, that together move "
    f"{_CACHES} times the L2 cache. The host's time is that of an eager call, which does not wait."
)


@functools.cache
def _stream() -> Any:
    """The default stream can't be captured."""
    return torch.cuda.Stream()


def _calls_for(size: int) -> int:
    cache: int = torch.cuda.get_device_properties(0).L2_cache_size
    return min(max(math.ceil(_CACHES * cache / size), _FEWEST_CALLS), _MOST_CALLS)


def device_seconds(call: Call, size: int) -> float:
    """`size` is the number of bytes that the call has to move."""
    inputs = [[tensor.clone() for tensor in call.inputs] for _ in range(_calls_for(size))]
    events = [torch.cuda.Event(enable_timing=True) for _ in range(_REPLAYS + 1)]
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(_stream()):
        call.results()  # Whatever a library sets up for a stream stays out of the graph.
        with torch.cuda.graph(graph, stream=_stream()):
            results = [call.function(*tensors) for tensors in inputs]
        for event in events:
            graph.replay()
            event.record()
    torch.cuda.synchronize()
    del results  # Until here, so that no two calls wrote to the same memory.
    milliseconds: float = statistics.median(a.elapsed_time(b) for a, b in pairwise(events))
    return milliseconds / 1e3 / len(inputs)


def copy_seconds(size: int) -> float:
    """To read and write `size` bytes in all, by the faster of a memcpy and a plain kernel."""
    source = torch.rand(math.ceil(size / 8), dtype=torch.float32, device=problem.DEVICE)
    return min(device_seconds(Call(copy, (source,)), size) for copy in (torch.clone, torch.neg))


def host_seconds(call: Call) -> float:
    times = [time.perf_counter()]
    for _ in range(_HOST_CALLS):
        call.function(*call.inputs)
        times.append(time.perf_counter())
    torch.cuda.synchronize()
    return statistics.median(b - a for a, b in pairwise(times))
