"""Which calls can go straight to the kernels, past PyTorch's dispatcher.

binding/tensors/eager.cpp has the rules. Dynamo can't trace them, so ask `is_compiling` first.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.overrides import has_torch_function_unary

from poolfold import _core
from poolfold.torch import _internals
from poolfold.torch._devices import PLAIN_TYPES

# Makes one call on any ordinary tensor with the type, shape and strides that it was prepared for.
Prepared: TypeAlias = Callable[[Tensor], Any]

is_in_memory, is_ordinary, is_recorded = _core.is_in_memory, _core.is_ordinary, _core.is_recorded


def _is_traced_before_dispatch() -> bool:
    tracing = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(tracing and tracing.get_proxy_mode())


_OBSERVERS = (
    _internals.under_transform,
    _internals.under_forward_mode,
    _internals.under_profiler,
    _internals.under_jit_trace,
)
_core.use_torch_state(
    PLAIN_TYPES,
    (lambda: True,) if _internals.MISSING else _OBSERVERS,
    _internals.under_dispatch_mode,
    has_torch_function_unary,
    _is_traced_before_dispatch,
    torch.is_grad_enabled,
    torch.is_inference_mode_enabled,
)


def recorder_of(function: Any) -> Callable[..., Any]:
    """An autograd.Function's `apply` without the half in Python, which only serves torch.func."""
    base: Any = super(torch.autograd.Function, function)
    record: Callable[..., Any] = base.apply
    return record
