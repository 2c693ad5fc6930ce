"""Puts poolfold under code that calls PyTorch's functions."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch

from poolfold import _core
from poolfold.torch import _internals
from poolfold.torch._computations import FOLD, UNFOLD
from poolfold.torch._devices import require_gpu
from poolfold.torch._pool_computations import POOLS
from poolfold.torch._routes import Policy, Redirect

_P = ParamSpec("_P")
_R = TypeVar("_R")

# Those that stand in for functions of PyTorch's.
DROP_INS = [each for each in (*POOLS, FOLD, UNFOLD) if each.functions]


class Context(Redirect):
    """A context manager, and a decorator that enters a fresh one for each call."""

    def __init__(self, cuda: bool, exact: bool) -> None:
        taken = [each for each in DROP_INS if each.is_exact or not exact]
        super().__init__(taken, Policy(drop_in=True, cuda=cuda))
        self._exact = exact
        self._outer_checkpoint: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A model may hold a context, whose computations can't be copied or pickled."""
        return Context, (self.policy.cuda, self._exact)

    def __enter__(self) -> Any:
        if not torch.compiler.is_compiling():
            self._outer_checkpoint = _internals.checkpoint_hook()
        return super().__enter__()

    def may_redirect(self) -> bool:
        """A checkpoint that began in this context must save the same tensors when it runs again."""
        hook = None if torch.compiler.is_compiling() else _internals.checkpoint_hook()
        if hook is None or hook is self._outer_checkpoint:
            return True
        return _internals.wrap_recomputation(hook, self)

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            given = "a generator or a coroutine, whose body would run outside the context"
            _core.refuse_type("accelerate_functional", "the function", given, "a plain one")

        @functools.wraps(function)
        def accelerated(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with Context(self.policy.cuda, self._exact):
                return function(*args, **kwargs)

        return accelerated


def accelerate_functional(*, cuda: bool = False, exact: bool = True) -> Context:
    """Return a context in which this thread's calls of PyTorch's functions go to poolfold.

    It covers the max pooling, adaptive max pooling, fold and unfold of `torch.nn.functional`,
    however they were imported, and so also the modules that call them. With `exact=False` it also
    covers the averages, whose last bits then change. CUDA tensors stay with PyTorch unless `cuda`
    is true. As `@accelerate_functional()` it decorates a function.
    """
    if cuda:
        require_gpu("accelerate_functional")
    return Context(cuda, exact)
