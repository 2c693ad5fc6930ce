"""What poolfold must ask PyTorch and can't through its public interface.

A release may drop any of these names. Calls then go to PyTorch's own operators, and stay right.
"""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad, profiler

MISSING: list[str] = []


def _find(name: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = operator.attrgetter(name)(torch._C)
    except AttributeError:
        MISSING.append(f"torch._C.{name}")
        return lambda *_: None
    return function


under_transform = _find("_are_functorch_transforms_active")
under_dispatch_mode = _find("_len_torch_dispatch_stack")
under_jit_trace = _find("_is_tracing")  # `torch.jit.is_tracing`, without two calls in Python
under_profiler = partial(getattr, profiler, "_is_profiler_enabled", True)
_transforms = _find("_functorch.get_interpreter_stack")
_saved_tensors_hooks = _find("_autograd._top_saved_tensors_default_hooks")


def under_functionalize() -> bool:
    return any(transform.key().name == "Functionalize" for transform in _transforms() or ())


def under_forward_mode() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


def under_export() -> bool:
    """In PyTorch 2.11, `torch.compiler.is_exporting` is also true under `torch.compile`."""
    return getattr(torch.compiler, "_is_exporting_flag", True)


def checkpoint_hook() -> Any:
    """The hook by which the innermost non-reentrant checkpoint saves tensors, if there is one."""
    pack, _ = _saved_tensors_hooks(True) or (None, None)
    return pack if getattr(pack, "__module__", "") == "torch.utils.checkpoint" else None


def wrap_recomputation(hook: Any, wrap: Callable[[Any], Any]) -> bool:
    """Put `wrap` around what that checkpoint runs again in backward. False if it can't be found."""
    if not hasattr(hook, "wrapped_by_poolfold"):
        frame = inspect.getclosurevars(hook).nonlocals.get("frame")
        hook.wrapped_by_poolfold = hasattr(frame, "recompute_fn")
        if frame is not None and hook.wrapped_by_poolfold:
            frame.recompute_fn = wrap(frame.recompute_fn)
    return bool(hook.wrapped_by_poolfold)
