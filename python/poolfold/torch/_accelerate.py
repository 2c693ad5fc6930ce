"""Puts poolfold into a model that was written for PyTorch's own modules, and takes it out."""

from collections.abc import Iterator
from typing import Any

from torch import nn

from poolfold import _core
from poolfold.torch._context import Context
from poolfold.torch._devices import require_gpu
from poolfold.torch._installed import (
    FORWARDS,
    INEXACT,
    has_our_forward,
    install,
    is_accelerated,
    uninstall,
)


class _Redirect(Context):
    """The name and the state under which version 0.1 pickled a context."""

    def __setstate__(self, state: dict[str, bool]) -> None:
        super().__init__(state["_takes_cuda"], exact=True)


def _modules_of(function: str, model: nn.Module) -> Iterator[tuple[str, Any]]:
    if not isinstance(model, nn.Module):
        given = f"of type {type(model).__name__}"
        _core.refuse_type(function, "model", given, "a torch.nn.Module")
    modules: Iterator[tuple[str, Any]] = model.named_modules()
    return modules


def accelerate(model: nn.Module, *, cuda: bool = False, exact: bool = True) -> list[str]:
    """Move the pooling, fold and unfold modules of `model` to poolfold, in place.

    Each module stays the same object, of the same type, and gains a `forward` of its own. So
    it keeps its hooks, and `state_dict` is unchanged. Subclasses, and modules whose `forward` has
    been replaced, are left alone. CUDA tensors stay with PyTorch unless `cuda` is true.
    The averages move only with `exact=False`, as their last bits change.

    Returns:
        The names of the newly accelerated modules, as `model.named_modules()` gives them.
    """
    modules = _modules_of("accelerate", model)
    if cuda:
        require_gpu("accelerate")
    names = []
    for name, module in modules:
        is_taken = type(module) in FORWARDS and not (exact and type(module) in INEXACT)
        if is_taken and "forward" not in vars(module):
            install(module, cuda)
            names.append(name)
        elif cuda and is_accelerated(module):
            install(module, cuda)
    return names


def restore(model: nn.Module) -> list[str]:
    """Undo `accelerate`, in place, and return the names of the modules that it had changed.

    A module whose `forward` has been replaced since is left alone.
    """
    modules = [
        (name, each) for name, each in _modules_of("restore", model) if has_our_forward(each)
    ]
    for _, module in modules:
        uninstall(module)
    return [name for name, _ in modules]
