"""Which tensors poolfold serves."""

from typing import Any

import torch
from torch import Tensor

from poolfold import _core
from poolfold._cuda import cuda_unavailable_reason

PLAIN_TYPES = Tensor, torch.nn.Parameter
_CUDA_TYPES = frozenset({torch.float32, torch.float16, torch.bfloat16})
FLOATS = _CUDA_TYPES | {torch.float64}
ALL_TYPES = FLOATS | {torch.bool} | {
    getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
}  # fmt: skip


def has_gpu() -> bool:
    """Asked only once a CUDA tensor exists, as starting the driver would break a later fork."""
    return cuda_unavailable_reason() is None


# What `torch.compiler.assume_constant_result` does, without its slow import of the compiler.
has_gpu._dynamo_marked_constant = True  # type: ignore[attr-defined]


def require_gpu(function: str) -> None:
    if unavailable := cuda_unavailable_reason():
        raise RuntimeError(f"{function}: {unavailable}")


def is_cuda_tensor(value: object) -> bool:
    return isinstance(value, Tensor) and bool(value.is_cuda)


def is_plain(tensor: object) -> bool:
    """A subclass may have its own meaning for PyTorch's operators, or no memory."""
    return type(tensor) in PLAIN_TYPES


def only_wraps_functions(tensor: Any) -> bool:
    """Whether it is an ordinary tensor below `__torch_function__`, as MONAI's MetaTensor is."""
    dispatch = getattr(type(tensor), "__torch_dispatch__", None)
    return isinstance(tensor, Tensor) and dispatch is Tensor.__torch_dispatch__


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def why_not(tensor: Tensor, dtypes: frozenset[torch.dtype]) -> str | None:
    """Why poolfold leaves a tensor to PyTorch, or None if it takes it."""
    if not is_plain(tensor):
        return "not a plain tensor"
    if tensor.dtype not in (_CUDA_TYPES if tensor.is_cuda else dtypes):
        return f"a tensor of {tensor.dtype}"
    if not (has_gpu() if tensor.is_cuda else tensor.is_cpu):
        return f"no kernels for the device {tensor.device}"
    return None if _is_dense(tensor) else "not a dense tensor"


def require(function: str, tensor: Tensor, dtypes: frozenset[torch.dtype], anywhere: bool) -> None:
    """Refuse a tensor that poolfold can't take, in a call that PyTorch's own operator can't.

    `anywhere` allows every device.
    """
    reason = "as PyTorch's own operator does not take these arguments"
    if not isinstance(tensor, Tensor):
        _core.refuse_type(function, "input", f"of type {type(tensor).__name__}", "a tensor")
    if tensor.is_cuda and not anywhere:
        require_gpu(function)
        if tensor.dtype not in _CUDA_TYPES:
            expected = f"float32, float16 or bfloat16, {reason}"
            _core.refuse_type(function, "input", f"a CUDA tensor of {tensor.dtype}", expected)
    elif not (tensor.is_cpu or tensor.is_meta or anywhere):
        expected = f"a device that poolfold serves, {reason}"
        _core.refuse(function, "input", f"on device {tensor.device}", expected)
    if tensor.dtype not in dtypes or not _is_dense(tensor):
        layout = "nested" if tensor.is_nested else tensor.layout
        kinds = "floats" if dtypes is FLOATS else "floats, integers or bool"
        expected = f"a dense tensor of {kinds}, {reason}"
        _core.refuse_type(function, "input", f"a {layout} tensor of {tensor.dtype}", expected)
