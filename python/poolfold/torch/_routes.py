"""Who runs a call: poolfold, PyTorch's own operator, or PyTorch's standard operators."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from poolfold import _core
from poolfold.torch import _devices, _internals
from poolfold.torch._computations import Arguments, Computation
from poolfold.torch._traced import is_onnx_export
from poolfold.torch._window import is_constant


class Policy(NamedTuple):
    drop_in: bool  # The caller wrote PyTorch's operator, and expects its refusals.
    cuda: bool


EXPLICIT = Policy(drop_in=False, cuda=True)

_MOST_PREPARED = 256  # of each computation

# While `report` runs, it gets each call and a function that makes it: see `_run`.
watcher: ContextVar[Callable[..., Any] | None] = ContextVar("watcher", default=None)


def call(computation: Computation, input: Any, arguments: Arguments, policy: Policy) -> Any:
    if torch.compiler.is_compiling():
        if not (is_constant(arguments) or _internals.under_export()):
            # Dynamo takes a NumPy integer for a tensor, and would break the graph at each use.
            return torch.compiler.disable(call)(computation, input, arguments, policy)
        return _run(computation, input, arguments, policy)[0]
    watch = watcher.get()
    if not watch and (key := _core.call_key(input, arguments, policy.cuda)) is not None:
        if prepared := computation.prepared.get(key):
            return prepared(input)
        if (result := _prepare_and_run(computation, input, arguments, policy, key)) is not None:
            return result
    if not _devices.is_plain(input) and _devices.only_wraps_functions(input):
        if not computation.is_pytorchs(arguments):
            return _call_as_a_new_function(computation, input, arguments, policy)
        with Redirect([computation], policy):
            return computation.run_on_pytorch(input, arguments)
    if watch:
        run = partial(_run, computation, input, arguments, policy)
        return watch(computation, input, arguments, run)
    return _run(computation, input, arguments, policy)[0]


def _prepare_and_run(
    computation: Computation, input: Tensor, arguments: Arguments, policy: Policy, key: bytes
) -> Any:
    """Keep the call for the next time. Return None where `_run` must decide who makes it."""
    if input.is_cuda and _devices.why_not(input, computation.dtypes):
        return None
    try:
        prepared = computation.prepare(input, arguments)
        result = prepared(input)
    except (TypeError, ValueError, RecursionError):  # the last from a list that holds itself
        return None
    if computation.has_empty_windows(input, arguments, result):
        return None if policy.drop_in else result
    if key:
        if len(computation.prepared) >= _MOST_PREPARED:
            computation.prepared.clear()
        computation.prepared[key] = prepared
    return result


def _call_as_a_new_function(
    computation: Computation, input: Tensor, arguments: Arguments, policy: Policy
) -> Any:
    """The subclass might really run PyTorch's function, which would misread these arguments."""

    def function(x: Tensor) -> Any:
        if not _devices.is_plain(x) and torch.overrides.has_torch_function_unary(x):
            return torch.overrides.handle_torch_function(function, (x,), x)
        return call(computation, x.as_subclass(Tensor), arguments, policy)

    function.__name__ = computation.name
    return function(input)


def _run(
    computation: Computation, input: Any, arguments: Arguments, policy: Policy
) -> tuple[Any, str | None]:
    """Return the result, and why poolfold did not compute it, if it did not."""
    if not policy.cuda and _devices.is_cuda_tensor(input):
        return computation.run_on_pytorch(input, arguments), "a CUDA tensor, without cuda=True"
    portable = _why_only_standard_operators()
    reason = portable or _devices.why_not(input, computation.dtypes)
    compiles_drop_in = policy.drop_in and torch.compiler.is_compiling()
    if not reason and compiles_drop_in and computation.is_better_fused(input, arguments):
        reason = "Inductor is faster"
    fails_in_onnx = portable and _fails_in_onnx(computation, input, arguments)
    if reason and computation.is_pytorchs(arguments) and not fails_in_onnx:
        return computation.run_on_pytorch(input, arguments), reason
    if reason:
        _devices.require(computation.name, input, computation.dtypes, bool(portable))
        return computation.run(input, arguments, standard=bool(portable)), portable
    try:
        result = computation.run(input, arguments)
    except (TypeError, ValueError) as refusal:
        if not computation.is_pytorchs(arguments):
            raise
        try:
            return computation.run_on_pytorch(input, arguments), str(refusal)
        except Exception:
            raise refusal from None
    if policy.drop_in and computation.has_empty_windows(input, arguments, result):
        return computation.run_on_pytorch(input, arguments), "an empty window"
    return result, None


def _fails_in_onnx(computation: Computation, input: Any, arguments: Arguments) -> bool:
    """Whether the standard form must stand in for PyTorch's operator, and can for this type."""
    if not is_onnx_export() or computation.exports_to_onnx(arguments):
        return False
    return isinstance(input, Tensor) and input.dtype in computation.dtypes


def _why_only_standard_operators() -> str | None:
    # An exported graph must run where poolfold is absent.
    if _internals.under_export() or torch.jit.is_tracing():
        return "an export"
    if _internals.MISSING:
        return f"this PyTorch lacks {_internals.MISSING[0]}"
    if _internals.under_transform() and not torch.compiler.is_compiling():
        return "functionalize" if _internals.under_functionalize() else None
    return None


class Redirect(torch.overrides.TorchFunctionMode):
    """Sends PyTorch's functions for these computations to `call`."""

    def __init__(self, computations: Iterable[Computation], policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.computations = {key: each for each in computations for key in each.functions}

    def may_redirect(self) -> bool:
        return True

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        computation = self.computations.get(func)
        if computation is None or "out" in kwargs or not self.may_redirect():
            return func(*args, **kwargs)
        input, arguments = computation.functions[func](*args, **kwargs)
        wraps = not _devices.is_plain(input) and _devices.only_wraps_functions(input)
        if not wraps or torch.compiler.is_compiling():
            return call(computation, input, arguments, self.policy)
        if type(input) not in types:  # The subclass has had its turn, and now wants the values.
            return call(computation, input.as_subclass(Tensor), arguments, self.policy)
        # The subclass sees PyTorch's own function, so it keeps its class and metadata as ever.
        with Redirect([computation], self.policy):
            result = type(input).__torch_function__(func, types, args, kwargs)
        return func(*args, **kwargs) if result is NotImplemented else result
