"""The poolings as computations: PyTorch's arguments, batch axis, strides and autocast."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from poolfold import _core
from poolfold.torch import _averages, _selections, _standard
from poolfold.torch._calls import is_channels_last
from poolfold.torch._computations import AXES, Arguments, Computation
from poolfold.torch._devices import FLOATS
from poolfold.torch._eager import Prepared
from poolfold.torch._window import (
    Window,
    each_axis,
    frozen,
    has_torch_padding,
    is_global,
    is_list,
    plain_pads,
    with_kept_extents,
)

_NARROW = torch.float16, torch.bfloat16
_MOST_FUSED_TAPS = 25  # Inductor unrolls no larger window.


class Pool(Computation):
    """A subclass pools a batch, in `pool`, and prepares that in `prepare_batch`."""

    family: str
    bind: Callable[..., tuple[Any, Arguments]]  # for `functions`

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank
        self.name = f"{self.family}{rank}d"
        binders = {self.name: self.bind, f"{self.name}_with_indices": self._bind_with_indices}
        self.functions = {
            getattr(owner, name): bind
            for name, bind in binders.items()
            for owner in (functional, torch)
            if hasattr(owner, name)
        }

    def _bind_with_indices(self, *args: Any, **kwargs: Any) -> tuple[Any, Arguments]:
        # PyTorch's *_with_indices functions take the flag and ignore it.
        input, arguments = self.bind(*args, **kwargs)
        return input, (*arguments[:-1], True)

    def pool(self, x: Tensor, batched: bool, arguments: Arguments) -> Any:
        raise NotImplementedError

    def prepare_batch(self, x: Tensor, arguments: Arguments) -> Prepared:
        raise NotImplementedError

    def pool_standard(self, x: Tensor, arguments: Arguments) -> Any:
        raise NotImplementedError

    def autocast_widens(self, arguments: Arguments) -> bool:
        """Whether autocast on the CPU takes such a call in 3-D. It takes none in 1-D or 2-D."""
        return True

    def prepare(self, input: Tensor, arguments: Arguments) -> Prepared:
        if input.dim() != self.rank + 2:
            return super().prepare(input, arguments)
        pool = self.prepare_batch(input, arguments)
        if self.rank < 3 or input.dtype not in _NARROW:
            return pool
        widen = super().prepare(input, arguments)
        return lambda x: widen(x) if _is_under_autocast(x) else pool(x)

    def run(self, input: Tensor, arguments: Arguments, standard: bool = False) -> Any:
        if self.rank == 3 and self.autocast_widens(arguments) and _is_under_autocast(input):
            input = input.float()
        batched = input.dim() == self.rank + 2
        if not batched and input.dim() != self.rank + 1:
            self._refuse_shape(input, AXES[self.rank])
        x = input if batched else input.unsqueeze(0)
        result = self.pool_standard(x, arguments) if standard else self.pool(x, batched, arguments)
        if batched:
            return result
        if isinstance(result, tuple):
            return result[0].squeeze(0), result[1].squeeze(0)
        return result.squeeze(0)

    def has_empty_windows(self, input: Tensor, arguments: Arguments, result: Any) -> bool:
        y = result[0] if type(result) is tuple else result
        is_empty = not (y.numel() and input.numel())
        if is_empty and 0 in (*y.shape[-self.rank - 1 :], *input.shape[-self.rank :]):
            return True
        return self.padding_fills_a_window(arguments)

    def padding_fills_a_window(self, arguments: Arguments) -> bool:
        return False

    def _layout(self, x: Tensor, batched: bool) -> bool | None:
        """`channels_last` of an average or an adaptive pooling. PyTorch's 3-D ones never are."""
        if not batched or self.rank == 3:
            return False
        return None if self.rank == 2 and torch.compiler.is_compiling() else is_channels_last(x)


def _is_under_autocast(input: Tensor) -> bool:
    return bool(input.dtype in _NARROW and input.is_cpu and torch.is_autocast_enabled("cpu"))


class _WindowPool(Pool):
    """Its arguments begin with the kernel size, the stride and the padding."""

    def is_pytorchs(self, arguments: Arguments) -> bool:
        kernel_size, _, padding = arguments[:3]
        within_half = all(2 * pad <= size for pad, size in plain_pads(padding, kernel_size))
        return within_half and has_torch_padding(padding)

    def padding_fills_a_window(self, arguments: Arguments) -> bool:
        kernel_size, _, padding = arguments[:3]
        if type(padding) is type(kernel_size) is int:
            return padding >= kernel_size
        return any(pad >= size for pad, size in plain_pads(padding, kernel_size))

    def is_better_fused(self, input: Tensor, arguments: Arguments) -> bool:
        """Windows that don't overlap read each element once, so the input need never be stored."""
        if (torch.is_grad_enabled() and input.requires_grad) or not input.is_floating_point():
            return False
        kernel = each_axis(arguments[0], self.rank)
        stride = each_axis(arguments[1] or arguments[0], self.rank)
        overlaps = any(size > step for size, step in zip(kernel, stride, strict=False))
        return (
            not overlaps and math.prod(kernel) <= _MOST_FUSED_TAPS and self.is_pytorchs(arguments)
        )


class MaxPool(_WindowPool):
    family = "max_pool"
    selection = _selections.MAX

    def bind(
        self,
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: Any = False,
        return_indices: Any = False,
    ) -> tuple[Any, Arguments]:
        return input, (kernel_size, stride, padding, dilation, ceil_mode, return_indices)

    def autocast_widens(self, arguments: Arguments) -> bool:
        return not arguments[5]

    def pool(self, x: Tensor, batched: bool, arguments: Arguments) -> Any:
        return self.selection.pool(x, batched, arguments[:5], arguments[5])

    def prepare_batch(self, x: Tensor, arguments: Arguments) -> Prepared:
        return self.selection.prepare(self.name, x, arguments[:5], arguments[5])

    def pool_standard(self, x: Tensor, arguments: Arguments) -> Any:
        return _standard.max_pool(self.name, x, arguments[:5], arguments[5])


class MinPool(MaxPool):
    family = "min_pool"
    selection = _selections.MIN

    def is_pytorchs(self, arguments: Arguments) -> bool:
        return False

    def pool_standard(self, x: Tensor, arguments: Arguments) -> Any:
        result = super().pool_standard(_standard.mirrored(x), arguments)
        if arguments[5]:
            return _standard.mirrored(result[0]), result[1]
        return _standard.mirrored(result)


class AvgPool(_WindowPool):
    """In 1-D its arguments end before `divisor_override`."""

    family = "avg_pool"
    dtypes = FLOATS
    is_exact = False

    def bind(
        self,
        input: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: Any = False,
        count_include_pad: Any = True,
        divisor_override: Any = None,
    ) -> tuple[Any, Arguments]:
        arguments = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
        return input, arguments[:5] if self.rank == 1 else arguments

    def exports_to_onnx(self, arguments: Arguments) -> bool:
        # ONNX's AveragePool has no such attribute, and the exporters drop it without a word.
        return _window_and_divisor(*arguments)[1][1] is None

    def pool(self, x: Tensor, batched: bool, arguments: Arguments) -> Any:
        window, divisor = _window_and_divisor(*arguments)
        return _averages.avg_pool(x, self._layout(x, batched), *frozen(divisor), window)

    def prepare_batch(self, x: Tensor, arguments: Arguments) -> Prepared:
        is_last = self.rank < 3 and is_channels_last(x)
        return _averages.prepare_avg_pool(self.name, x, is_last, *_window_and_divisor(*arguments))

    def pool_standard(self, x: Tensor, arguments: Arguments) -> Any:
        window, divisor = _window_and_divisor(*arguments)
        return _standard.avg_pool(self.name, x, window, *divisor)


def _window_and_divisor(
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    count_include_pad: Any,
    divisor_override: Any = None,
) -> tuple[Window, tuple[Any, Any]]:
    return (kernel_size, stride, padding, 1, ceil_mode), (count_include_pad, divisor_override)


class _AdaptivePool(Pool):
    """Its arguments begin with the output size."""

    def is_pytorchs(self, arguments: Arguments) -> bool:
        """PyTorch's take None only as an entry, and not in 1-D."""
        size = arguments[0]
        entries = each_axis(size, 1)
        return all(each is not None for each in entries) or (self.rank > 1 and is_list(size))

    def exports_to_onnx(self, arguments: Arguments) -> bool:
        return False

    def _size(self, x: Tensor, output_size: Any) -> list[Any]:
        """An extent for each axis. The library has this rule too, but not for symbolic extents."""
        return with_kept_extents(self._entries(output_size), x.shape[2:])

    def _entries(self, output_size: Any) -> list[Any]:
        expected = f"an int, or one entry for each spatial axis ({self.rank} here)"
        if isinstance(output_size, (float, bool, str)):
            _core.refuse_type(self.name, "output_size", repr(output_size), expected)
        entries = list(output_size) if is_list(output_size) else [output_size] * self.rank
        if len(entries) != self.rank:
            _core.refuse(self.name, "output_size", str(tuple(entries)), expected)
        return entries


class AdaptiveAvgPool(_AdaptivePool):
    family = "adaptive_avg_pool"
    dtypes = FLOATS
    is_exact = False

    def bind(self, input: Any, output_size: Any) -> tuple[Any, Arguments]:
        return input, (output_size,)

    def is_better_fused(self, input: Tensor, arguments: Arguments) -> bool:
        """A global average is a `mean`, which Inductor fuses in both directions."""
        return is_global(arguments[0])

    def pool(self, x: Tensor, batched: bool, arguments: Arguments) -> Any:
        size = frozen(self._size(x, arguments[0]))
        keeps_layout = self.rank == 3 and batched and is_global(size)
        layout = is_channels_last(x) if keeps_layout else self._layout(x, batched)
        return _averages.adaptive_avg_pool(x, size, layout, ())

    def prepare_batch(self, x: Tensor, arguments: Arguments) -> Prepared:
        is_last = is_channels_last(x) and (self.rank < 3 or is_global(arguments[0]))
        return _averages.prepare_adaptive_avg_pool(self.name, x, is_last, arguments[0])

    def pool_standard(self, x: Tensor, arguments: Arguments) -> Any:
        return _standard.adaptive_avg_pool(x, self._entries(arguments[0]))


class AdaptiveMaxPool(_AdaptivePool):
    family = "adaptive_max_pool"

    def __init__(self, rank: int) -> None:
        super().__init__(rank)
        if hasattr(torch, self.name):  # Unlike its namesake, it always returns the indices.
            self.functions[getattr(torch, self.name)] = self._bind_with_indices

    def bind(
        self, input: Any, output_size: Any, return_indices: Any = False
    ) -> tuple[Any, Arguments]:
        return input, (output_size, return_indices)

    def pool(self, x: Tensor, batched: bool, arguments: Arguments) -> Any:
        size = frozen(self._size(x, arguments[0]))
        return _selections.adaptive_max_pool(x, size, self._layout(x, batched), arguments[1])

    def prepare_batch(self, x: Tensor, arguments: Arguments) -> Prepared:
        is_last = self.rank < 3 and is_channels_last(x)
        size = self._size(x, arguments[0])
        return _selections.prepare_adaptive_max_pool(self.name, x, is_last, size, arguments[1])

    def pool_standard(self, x: Tensor, arguments: Arguments) -> Any:
        return _standard.adaptive_max_pool(x, self._entries(arguments[0]), arguments[1])


_KINDS = MaxPool, MinPool, AvgPool, AdaptiveAvgPool, AdaptiveMaxPool
_BY_RANK = [{rank: kind(rank) for rank in AXES} for kind in _KINDS]
MAX_POOL, MIN_POOL, AVG_POOL, ADAPTIVE_AVG_POOL, ADAPTIVE_MAX_POOL = _BY_RANK
POOLS = [pool for pools in _BY_RANK for pool in pools.values()]
