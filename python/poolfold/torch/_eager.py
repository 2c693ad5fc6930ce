"""Which calls can go straight to the kernels, past PyTorch's dispatcher."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.overrides import has_torch_function_unary

from poolfold.torch._devices import is_plain
from poolfold.torch._internals import (
    MISSING,
    under_dispatch_mode,
    under_forward_mode,
    under_profiler,
    under_transform,
)

# Makes one call on any ordinary tensor with the type, shape and strides that it was prepared for.
Prepared: TypeAlias = Callable[[Tensor], Any]

# `data_ptr` would make a copy-on-write tensor copy.
_address_of: Callable[[Tensor], int] = getattr(Tensor, "const_data_ptr", Tensor.data_ptr)


def _is_traced_before_dispatch() -> bool:
    tracing = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(tracing and tracing.get_proxy_mode())


def is_in_memory(x: Tensor) -> bool:
    """Whether `x` has values of its own, and no tracer needs to see the call."""
    if not is_plain(x) or under_dispatch_mode():
        return False
    if has_torch_function_unary(x) and _is_traced_before_dispatch():
        return False
    try:
        # The storage of a meta tensor, or of a zero tensor from autograd, starts at address 0.
        return _address_of(x) > x.storage_offset() * x.itemsize or not (x.numel() or x.is_meta)
    except RuntimeError:  # A batched gradient has no storage, and neither has a sparse tensor.
        return False


def is_ordinary(x: Tensor) -> bool:
    """Whether `x` is in the CPU's memory, and only autograd's reverse mode may follow the call.

    Most calls are, and ask nothing else. Dynamo can't trace this, so ask `is_compiling` first.
    """
    if under_transform() or under_forward_mode() or under_profiler() or torch.jit.is_tracing():
        return False
    return not MISSING and is_in_memory(x) and x.is_cpu and not x.is_nested


def is_recorded(x: Tensor) -> bool:
    """Whether reverse mode follows an eager call. `enable_grad` does not end inference mode."""
    return x.requires_grad and torch.is_grad_enabled() and not torch.is_inference_mode_enabled()


def is_final_gradient(grad: Tensor) -> bool:
    """Whether nothing follows the backward pass that was handed `grad`."""
    return not (torch.compiler.is_compiling() or torch.is_grad_enabled()) and is_ordinary(grad)


def recorder_of(function: Any) -> Callable[..., Any]:
    """An autograd.Function's `apply` without the half in Python, which only serves torch.func."""
    base: Any = super(torch.autograd.Function, function)
    record: Callable[..., Any] = base.apply
    return record
