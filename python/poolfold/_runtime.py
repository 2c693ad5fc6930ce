"""Threads and instruction sets. Neither changes a result."""

from typing import SupportsIndex

from poolfold import _core
from poolfold._types import Info


def set_num_threads(n: SupportsIndex) -> None:
    """Set how many threads a call may use, the calling one included, for the whole process."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """Return how many threads a call may use.

    Until it is set, that is POOLFOLD_NUM_THREADS, else OMP_NUM_THREADS, else the number of CPUs
    that the process may use.
    """
    return _core.get_num_threads()


def info() -> Info:
    """Return a dict of `version`, `isa`, `available_isas` (best first) and `num_threads`.

    `isa` is the instruction set in use: POOLFOLD_ISA, else the best that this machine runs.
    """
    return _core.info()
