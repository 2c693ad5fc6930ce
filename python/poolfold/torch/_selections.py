"""The poolings that pick a winner, and their derivatives. Tensors are (N, C, *spatial).

Derivatives follow the winners' codes: a compact argmax, or for some adaptive windows indices.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from poolfold import _core
from poolfold.torch._calls import Call, is_channels_last, prepare
from poolfold.torch._eager import Prepared, is_recorded
from poolfold.torch._internals import under_forward_mode, under_transform
from poolfold.torch._operator import Pooling
from poolfold.torch._window import Window, each_axis

_ARGMAX, _INDICES = {"return_argmax": True}, {"return_indices": True}
_ARGMAX_CHANNELS = range(32, 2**17)  # from two vectors to a tile


def _is_argmax(codes: Tensor, window: Window) -> bool:
    """Only an adaptive pooling, which has no window, may save indices. No argmax is int64."""
    return bool(window) or codes.dtype != torch.int64


class _Select(Pooling):
    """`options` ask for a second result. Without codes in it, a derivative pools again."""

    def __init__(self, family: str, name: str, options: dict[str, bool], with_codes: Any) -> None:
        size = "SymInt[] output_size, " if family.startswith("adaptive") else ""
        results = "(Tensor, Tensor)" if options else "Tensor"
        super().__init__(family, name, f"Tensor x, {size}bool? channels_last", results)
        self.options, self.with_codes = options, with_codes

    def call(self, fake: bool, x: Tensor, *operands: Any) -> Any:
        channels_last, window = operands[-2:]
        size = {} if window else {"output_size": operands[0]}
        return self.run(fake, self.family, (x,), window, channels_last, **size, **self.options)

    def save(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> tuple[Tensor, ...]:
        return operands[:1] if self.with_codes else (results[1],)

    def _codes(self, ctx: Any) -> Tensor:
        (saved,) = ctx.saved_tensors
        return self.with_codes(saved.detach(), *ctx.rest)[1] if self.with_codes else saved

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return _route(grad, self._codes(ctx), ctx.shape[2:], *ctx.rest[-2:])

    def tangent(self, ctx: Any, tangent: Tensor) -> Tensor:
        return _pick(tangent, self._codes(ctx), *ctx.rest[-2:])


class _FromCodes(Pooling):
    def call(self, fake: bool, *operands: Any) -> Any:
        inputs, (size, channels_last, window) = operands[:-3], operands[-3:]
        shape = (*inputs[0].shape[:2], *size)
        return self.run(fake, self.name, inputs, window, channels_last, input_shape=shape)


class _Route(_FromCodes):
    """Sends each window's gradient to its winner."""

    def save(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> tuple[Tensor, ...]:
        return (operands[1],)

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return _pick(grad, ctx.saved_tensors[0], *ctx.rest[1:])


class _Pick(_Route):
    """Each window's element of `values` at its winner, or 0 where it has none.

    It is an operator because PyTorch does not differentiate plain calls inside a `jvp` rule.
    """

    def call(self, fake: bool, *operands: Any) -> Any:
        values, indices, channels_last, window = operands
        if fake:
            return values.new_empty(indices.shape)
        if _is_argmax(indices, window):
            decode = _indices_from_argmax if window else _indices_from_adaptive_argmax
            indices = decode.call(False, indices, values.shape[2:], channels_last, window)
        planes = values.reshape(*values.shape[:2], values.shape[2:].numel())
        # The index -1 finds the zero in front. Planes without a window may be too many to pad.
        padded = torch.nn.functional.pad(planes, (1, 0)) if indices.numel() else planes
        return padded.gather(2, indices.flatten(2) + 1).reshape(indices.shape).contiguous()

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        return _route(grad, ctx.saved_tensors[0], ctx.shape[2:], *ctx.rest)


_ADAPTIVE = "adaptive_max_pool"
_WINNERS = "Tensor codes, SymInt[] input_size, bool? channels_last"
_ROUTED = f"Tensor grad, {_WINNERS}"
_PICKED = "Tensor values, Tensor codes, bool? channels_last"
_indices_from_argmax = _FromCodes("max_pool", "indices_from_argmax", _WINNERS)
_indices_from_adaptive_argmax = _FromCodes(_ADAPTIVE, "indices_from_adaptive_argmax", _WINNERS)
_route_by_argmax = _Route("max_pool", "max_pool_grad_from_argmax", _ROUTED)
_route_by_adaptive_argmax = _Route(_ADAPTIVE, "adaptive_max_pool_grad_from_argmax", _ROUTED)
_route_by_indices = _Route(_ADAPTIVE, "adaptive_max_pool_grad", _ROUTED)
_pick_by_argmax = _Pick("max_pool", "pick_winners", _PICKED)
_pick_adaptively = _Pick(_ADAPTIVE, "pick_adaptive_winners", _PICKED)
_adaptive_with_indices = _Select(_ADAPTIVE, "adaptive_max_pool_with_indices", _INDICES, None)
_adaptive_with_argmax = _Select(_ADAPTIVE, "adaptive_max_pool_with_argmax", _ARGMAX, None)
_adaptive = _Select(_ADAPTIVE, _ADAPTIVE, {}, _adaptive_with_indices)


def _route(grad: Tensor, codes: Tensor, *rest: Any) -> Tensor:
    by_argmax = _route_by_argmax if rest[-1] else _route_by_adaptive_argmax
    return (by_argmax if _is_argmax(codes, rest[-1]) else _route_by_indices)(grad, codes, *rest)


def _pick(*operands: Any) -> Tensor:
    return (_pick_by_argmax if operands[-1] else _pick_adaptively)(*operands)


def _trains(x: Tensor) -> bool:
    # Under vmap a tensor does not say whether it requires grad.
    return bool(torch.is_grad_enabled() and (x.requires_grad or under_transform()))


class Selection:
    """Max or min pooling."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._with_argmax = _Select(name, f"{name}_with_argmax", _ARGMAX, None)
        self._with_indices = _Select(name, f"{name}_with_indices", _INDICES, self._with_argmax)
        self._values = _Select(name, name, {}, self._with_argmax)

    def pool(self, x: Tensor, batched: bool, window: Window, return_indices: bool) -> Any:
        """The results have PyTorch's strides. `batched` says whether the caller's tensor was."""
        trains, rank = _trains(x), x.dim() - 2
        if batched and rank > 1 and torch.compiler.is_compiling():
            return self._pool(x, None, window, return_indices, trains)
        if batched:
            is_last = is_channels_last(x)
            stays = not is_last or rank > 1 or trains or return_indices or not x.is_cpu
            stays = stays or (
                under_forward_mode() and forward_ad.unpack_dual(x).tangent is not None
            )
        else:
            is_last = not x.is_contiguous() and x.movedim(1, -1).is_contiguous()
            stays = not is_last or rank == 3
            is_eager = not (under_transform() or torch.compiler.is_compiling())
            if is_last and stays and trains and is_eager:
                # PyTorch gives such a volume a contiguous gradient.
                x.register_hook(lambda grad: grad if grad is None else grad.contiguous())
        return self._pool(x, is_last and stays, window, return_indices, trains)

    def prepare(self, function: str, x: Tensor, window: Window, return_indices: bool) -> Prepared:
        """`pool`, for a batch of which `is_ordinary` holds."""
        is_last, trains = is_channels_last(x), is_recorded(x)
        options = _ARGMAX if trains else _INDICES if return_indices else {}
        if x.dim() == 3 and not (trains or return_indices) and x.is_cpu:
            is_last = False  # as PyTorch's result
        pool = prepare(self.name, function, (x,), window, is_last, options)
        if trains:
            indices = pool.indices() if return_indices else None
            return self._with_argmax.step((x, is_last, window), pool, is_last, indices)
        return pool

    def _pool(
        self, x: Tensor, channels_last: Any, window: Window, return_indices: bool, trains: bool
    ) -> Any:
        if not trains:
            pool = self._with_indices if return_indices else self._values
            return pool(x, channels_last, window)
        y, argmax = self._with_argmax(x, channels_last, window)
        if return_indices:
            return y, _indices_from_argmax(argmax, x.shape[2:], channels_last, window)
        return y


MAX, MIN = Selection("max_pool"), Selection("min_pool")


def _known_axes(x: Tensor, size: Any, is_last: Any) -> list[tuple[int, int]]:
    """Each axis's extent and count of windows, by which an adaptive pooling may choose an argmax.

    With an empty list it saves indices, which cost more. A checkpoint may run a call once prepared
    and once not, so both ways ask here.
    """
    if torch.compiler.is_compiling() or is_last != is_channels_last(x):
        return []
    axes = list(zip(x.shape[2:], each_axis(size, x.dim() - 2), strict=True))
    return axes if all(type(n) is type(m) is int and min(n, m) > 0 for n, m in axes) else []


def _even_window(axes: list[tuple[int, int]]) -> Window | None:
    """Adaptive windows are evenly spaced where they leave at most one element over."""
    if not (axes and all(m <= n and n % m <= 1 for n, m in axes)):
        return None
    return tuple(n // m + n % m for n, m in axes), tuple(n // m for n, m in axes), 0, 1, False


def _has_uneven_argmax(x: Tensor, axes: list[tuple[int, int]], is_last: Any) -> bool:
    """Whether vector kernels write and follow an argmax here. Elsewhere indices are faster."""
    # A fake call on symbolic extents can't tell the type of an argmax.
    if not (axes and is_last and x.is_cpu) or torch.SymInt in map(type, x.shape):
        return False
    most_taps = math.prod(n // m + 2 for n, m in axes)
    is_decoded = most_taps < 2**16 and x.shape[1:].numel() < 2**30
    return is_decoded and x.shape[1] in _ARGMAX_CHANNELS and _core.info()["isa"] != "portable"


def adaptive_max_pool(x: Tensor, size: Any, channels_last: Any, return_indices: bool) -> Any:
    trains = _trains(x)
    if not (return_indices or trains):
        return _adaptive(x, size, channels_last, ())
    axes = _known_axes(x, size, channels_last) if trains else []
    if window := _even_window(axes):
        return MAX.pool(x, True, window, return_indices)
    has_argmax = _has_uneven_argmax(x, axes, channels_last)
    pool = _adaptive_with_argmax if has_argmax else _adaptive_with_indices
    y, codes = pool(x, size, channels_last, ())
    if has_argmax and return_indices:
        codes = _indices_from_adaptive_argmax(codes, x.shape[2:], channels_last, ())
    return (y, codes) if return_indices else y


def prepare_adaptive_max_pool(
    function: str, x: Tensor, is_last: bool, size: Any, return_indices: bool
) -> Prepared:
    def prepare_with(codes: dict[str, bool]) -> Call:
        return prepare(_ADAPTIVE, function, (x,), (), is_last, {"output_size": size, **codes})

    if not is_recorded(x):
        return prepare_with(_INDICES if return_indices else {})
    axes, operands = _known_axes(x, size, is_last), (x, size, is_last, ())
    if window := _even_window(axes):
        return MAX.prepare(function, x, window, return_indices)
    if _has_uneven_argmax(x, axes, is_last):
        pool = prepare_with(_ARGMAX)
        indices = pool.indices() if return_indices else None
        return _adaptive_with_argmax.step(operands, pool, is_last, indices)
    unchanged = (lambda codes: codes) if return_indices else None
    return _adaptive_with_indices.step(operands, prepare_with(_INDICES), is_last, unchanged)
