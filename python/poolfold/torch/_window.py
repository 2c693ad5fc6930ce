"""Window arguments: as the caller gave them, and in the flat form of an operator's schema."""

import operator
from typing import Any, TypeAlias

import torch

# (kernel_size, stride, padding, dilation, ceil_mode), unchecked: the extension has the rules.
# That of an adaptive pooling is empty.
Window: TypeAlias = tuple[Any, ...]

# `pads` has a before and an after for each axis, and counts if `padding_mode` is empty.
SCHEMA = (
    "int[] kernel_size, int[] stride, int[] pads, str padding_mode, int[] dilation, bool ceil_mode"
)

_CONSTANTS = frozenset({int, bool, str, type(None), torch.Size})


def is_list(value: Any) -> bool:
    return isinstance(value, (tuple, list, range)) or (
        not isinstance(value, (int, torch.SymInt)) and getattr(value, "ndim", 0) > 0
    )


def frozen(values: Any) -> tuple[Any, ...]:
    """Nested tuples, as the caller may change a list or an array before backward runs."""
    for value in values:
        kind = type(value)
        if not (kind in _CONSTANTS or (kind is tuple and _CONSTANTS.issuperset(map(type, value)))):
            return tuple([_frozen_entry(v) if type(v) not in _CONSTANTS else v for v in values])
    return tuple(values)


def _frozen_entry(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return frozen(value)
    return value.tolist() if hasattr(value, "tolist") else value


def columns_rank(*arguments: Any) -> int:
    """The spatial axes of a fold or unfold: as many as its longest argument has, else 2.

    The library has this rule too, but Dynamo can't call the extension while it traces.
    """
    lengths = [len(value) for value in arguments if type(value) is not int and is_list(value)]
    return max(lengths) if lengths else 2


def has_torch_padding(padding: Any) -> bool:
    """Whether PyTorch's own operators can spell it."""
    if isinstance(padding, str):
        return False
    return not (is_list(padding) and any(is_list(entry) and len(entry) > 1 for entry in padding))


def is_constant(value: Any) -> bool:
    """Whether it is made of Python's own values, with no array or tensor."""
    if isinstance(value, (tuple, list)):
        return all(is_constant(entry) for entry in value)
    return value is None or isinstance(value, (int, str, torch.SymInt))


def each_axis(value: Any, rank: int) -> list[Any]:
    entries = list(value) if is_list(value) else [value]
    return entries * rank if len(entries) == 1 else entries


def with_kept_extents(output_size: Any, extents: Any) -> list[Any]:
    """An entry of None keeps its axis's extent."""
    return [n if m is None else m for m, n in zip(output_size, extents, strict=True)]


def is_global(output_size: Any) -> bool:
    return all(type(extent) is int and extent == 1 for extent in each_axis(output_size, 1))


def plain_pads(padding: Any, kernel_size: Any) -> list[tuple[int, int]]:
    """(pad, kernel size) for the axes on which both are ints."""
    pairs = zip(each_axis(padding, 3), each_axis(kernel_size, 3), strict=False)
    return [(pad, size) for pad, size in pairs if type(pad) is type(size) is int]


def ints(value: Any) -> list[int]:
    """A list of one serves every axis."""
    return [operator.index(entry) for entry in (value if is_list(value) else [value])]


def flatten(window: Window) -> tuple[Any, ...]:
    if not window:
        return ()
    kernel_size, stride, padding, dilation, ceil_mode = window
    pads: list[int] = []
    mode = padding if isinstance(padding, str) else ""
    if not mode:
        for entry in padding if is_list(padding) else [padding]:
            before, after = ints(entry if is_list(entry) else (entry, entry))
            pads += [before, after]
    steps = [] if stride is None else ints(stride)
    kernel = ints(kernel_size)
    return kernel, steps or kernel, pads, mode, ints(dilation), bool(ceil_mode)


def unflatten(flat: tuple[Any, ...]) -> tuple[Any, ...]:
    """An operator's operands, of which the last is the window."""
    *others, kernel_size, stride, pads, mode, dilation, ceil_mode = flat
    padding = mode or list(zip(pads[::2], pads[1::2], strict=True))
    return *others, (kernel_size, stride, padding, dilation, ceil_mode)
