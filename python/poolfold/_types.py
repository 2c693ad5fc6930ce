"""The types in the public signatures."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias, TypedDict, TypeVar


class Array(Protocol):
    """A NumPy array, a PyTorch tensor or any other DLPack producer."""

    def __dlpack__(self) -> Any: ...


# A result is of its first input's kind. The exception, NumPy for other producers, can't be spelt
# without importing PyTorch.
ArrayT = TypeVar("ArrayT", bound=Array)

Ints: TypeAlias = Sequence[SupportsIndex] | Array
PerAxis: TypeAlias = SupportsIndex | Ints
Padding: TypeAlias = PerAxis | Sequence[PerAxis] | str

# -1 is an unknown extent and None an unknown rank.
PartialShape: TypeAlias = Sequence[SupportsIndex] | None
InferredShape: TypeAlias = tuple[int, ...] | None


class Info(TypedDict):
    version: str
    isa: str
    available_isas: list[str]
    num_threads: int
