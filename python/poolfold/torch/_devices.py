"""Which tensors poolfold serves, and with which kernels."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from poolfold import _core
from poolfold.torch import _cuda
from poolfold.torch._window import Window

FLOATS = frozenset({torch.float32, torch.float16, torch.bfloat16, torch.float64})
ALL_TYPES = FLOATS | {torch.bool} | {
    getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
}  # fmt: skip


class Kernels(Protocol):
    """What a device supplies. Each writes its last tensors.

    Shapes are (N, C, *spatial). The tensors of a call are dense and share one memory format,
    which only in pooling may be channels-last.
    """

    def max_pool(self, x: Tensor, window: Window, y: Tensor, /) -> None: ...
    def max_pool_with_indices(
        self, x: Tensor, window: Window, y: Tensor, indices: Tensor, /
    ) -> None: ...
    def max_pool_with_argmax(
        self, x: Tensor, window: Window, y: Tensor, argmax: Tensor, /
    ) -> None: ...
    def max_pool_grad_from_argmax(
        self, grad: Tensor, argmax: Tensor, window: Window, out: Tensor, /
    ) -> None: ...
    def indices_from_argmax(
        self, argmax: Tensor, input_shape: Sequence[int], window: Window, out: Tensor, /
    ) -> None: ...
    def fold(self, cols: Tensor, mean: bool, window: Window, out: Tensor, /) -> None: ...
    def unfold(self, x: Tensor, window: Window, out: Tensor, /) -> None: ...


def serves_device(tensor: Tensor) -> bool:
    if tensor.is_cuda:
        return tensor.dtype in _cuda.TYPES and _cuda.is_available()
    return bool(tensor.is_cpu)


def kernels_for(tensor: Tensor) -> Kernels:
    if tensor.is_cuda:
        return _cuda.CudaKernels()
    if not tensor.is_cpu:
        _core.refuse("poolfold.torch", "a tensor", f"on device {tensor.device}", "the CPU or CUDA")
    kernels: Kernels = _core.torch
    return kernels


def is_plain(tensor: object) -> bool:
    """A subclass may have its own meaning for PyTorch's operators, or no memory."""
    return type(tensor) is Tensor or type(tensor) is torch.nn.Parameter


def _can_compute(tensor: Tensor, dtypes: frozenset[torch.dtype]) -> bool:
    return tensor.dtype in dtypes and tensor.layout == torch.strided and not tensor.is_nested


def serves(tensor: Tensor, dtypes: frozenset[torch.dtype]) -> bool:
    """Whether poolfold takes a call that PyTorch's own operator could take too."""
    return (
        is_plain(tensor)
        and serves_device(tensor)
        and _can_compute(tensor, dtypes)
        # An exported graph must run where poolfold is absent.
        and not (torch.compiler.is_exporting() or torch.jit.is_tracing())
    )


def require(function: str, tensor: Tensor, dtypes: frozenset[torch.dtype]) -> None:
    """Refuse a tensor that poolfold can't take, in a call that PyTorch's own operator can't."""
    reason = "as PyTorch's own operator does not take these arguments"
    if not isinstance(tensor, Tensor):
        _core.refuse_type(function, "input", f"of type {type(tensor).__name__}", "a tensor")
    if tensor.is_cuda:
        _cuda.require(function, tensor, reason)
    elif not (serves_device(tensor) or tensor.is_meta):
        expected = f"a device that poolfold serves, {reason}"
        _core.refuse(function, "input", f"on device {tensor.device}", expected)
    if not _can_compute(tensor, dtypes):
        layout = "nested" if tensor.is_nested else tensor.layout
        kinds = "floats" if dtypes is FLOATS else "floats, integers or bool"
        expected = f"a dense tensor of {kinds}, {reason}"
        _core.refuse_type(function, "input", f"a {layout} tensor of {tensor.dtype}", expected)
