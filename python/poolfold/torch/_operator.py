"""One computation, offered to each of PyTorch's ways of running it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from poolfold.torch import _internals, _steps
from poolfold.torch._calls import Call, run
from poolfold.torch._eager import Prepared, is_in_memory, is_ordinary, is_recorded, recorder_of
from poolfold.torch._window import SCHEMA, flatten, frozen, unflatten

# By name, an autograd.Function for torch.func, which can't differentiate a registered operator.
_TRANSFORMABLE: dict[str, Any] = {}


class Operator:
    """A subclass gives the computation and its derivatives; calling an instance runs it.

    The operands are tensors with a leading batch axis, then other values, then the window. Only
    the first operand and the first result are differentiable.

    A registered operator costs tens of microseconds a call, so ordinary tensors in eager mode
    bypass it.
    """

    tags: tuple[Any, ...] = ()
    has_window = True  # Otherwise the operand is empty, and not in the schema.

    def call(self, fake: bool, *operands: Any) -> Any:
        """Hand the operands to `_calls.run`."""
        raise NotImplementedError

    def save(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> tuple[Tensor, ...]:
        """Return what the derivatives need in `ctx.saved_tensors`."""
        return ()

    def backward(self, ctx: Any, grad: Tensor) -> Tensor:
        """`ctx` has the first operand's `shape`, and the operands that are no tensors as `rest`."""
        raise NotImplementedError

    def tangent(self, ctx: Any, tangent: Tensor) -> Tensor:
        """The forward-mode derivative. This default is that of a linear operator."""
        return self(tangent, *ctx.saved_tensors, *ctx.rest)

    def __init__(self, name: str, operands: str, results: str = "Tensor") -> None:
        self.name = name
        self._tensor_count = operands.count("Tensor")
        self._result_count = results.count("Tensor")
        window = f", {SCHEMA}" if self.has_window else ""
        self._registered = torch.library.custom_op(
            f"poolfold::{name}",
            lambda *flat: self.call(False, *self._unflatten(flat)),
            mutates_args=(),
            schema=f"({operands}{window}) -> {results}",
            tags=self.tags,
        )
        self._registered.register_fake(lambda *flat: self.call(True, *self._unflatten(flat)))
        self._registered.register_vmap(lambda *args: self._vmap(self._registered, *args))
        self._registered.register_autograd(
            self._backward,
            setup_context=lambda ctx, inputs, output: self._setup(
                ctx, self._unflatten(inputs), output
            ),
        )
        self._eager = self._function(name, forward=self._forward_and_setup)
        self._record = recorder_of(self._eager)
        self._record_step = recorder_of(
            _node(name, forward=_steps.forward, backward=_steps.backward)
        )
        # torch.func needs a separate setup_context, which makes every call inspect a signature.
        _TRANSFORMABLE[name] = self._function(
            name,
            forward=self._call_registered,
            setup_context=self._setup,
            vmap=lambda *args: self._vmap(self, *args),
        )

    def __call__(self, *operands: Any) -> Any:
        x, is_compiling = operands[0], torch.compiler.is_compiling()
        if not is_compiling and is_ordinary(x):
            if is_recorded(x):
                return self._record(*operands)
            return self.call(False, *operands)
        transformed, has_tangent = _internals.under_transform(), _internals.under_forward_mode()
        if is_compiling:
            if not (transformed or has_tangent):
                return self._call_registered(*operands)
            _allow_in_graph()
            return _apply_transformable(self.name, *operands)
        if transformed and _internals.under_functionalize():  # It takes no autograd.Function.
            return self._call_registered(*operands)
        if transformed or not is_in_memory(x):
            use_function = transformed or has_tangent
            call = _TRANSFORMABLE[self.name].apply if use_function else self._call_registered
            return call(*operands)
        if has_tangent or is_recorded(x):
            return self._eager.apply(*operands)
        return self._call_directly(operands)

    def step(
        self,
        operands: tuple[Any, ...],
        forward: Call,
        gradient_is_last: bool = False,
        indices: Callable[[Tensor], Tensor] | None = None,
    ) -> Prepared:
        """Have autograd record `forward`, which is this operator prepared for those operands."""
        # Indices that the caller also holds may have been written to.
        backward = forward.gradient(gradient_is_last, indices is None)
        rest = frozen(operands[1:])
        step = _steps.Step(forward, indices, backward, self, operands[0].shape, rest)
        return partial(self._record_step, step)

    def _call_directly(self, operands: tuple[Any, ...]) -> Any:
        if not _internals.under_profiler():
            return self.call(False, *operands)
        with torch.profiler.record_function(f"poolfold::{self.name}"):
            return self.call(False, *operands)

    def _function(self, name: str, **methods: Callable[..., Any]) -> Any:
        # Compiled autograd takes a function and no bound method.
        return _node(name, backward=lambda *args: self._backward(*args), jvp=self._jvp, **methods)

    def _call_registered(self, *operands: Any) -> Any:
        return self._registered(*operands[:-1], *flatten(operands[-1]))

    def _unflatten(self, flat: tuple[Any, ...]) -> tuple[Any, ...]:
        return unflatten(flat) if self.has_window else (*flat, ())

    def _forward_and_setup(self, ctx: Any, *operands: Any) -> Any:
        results = self._call_directly(operands)
        self._setup(ctx, operands, results)
        return results

    def _setup(self, ctx: Any, operands: tuple[Any, ...], results: Any) -> None:
        ctx.shape = operands[0].shape
        ctx.rest = frozen(operands[self._tensor_count :])
        # Otherwise backward is handed a tensor of zeros for the argmax.
        ctx.set_materialize_grads(False)
        saved = self.save(ctx, operands, results)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    def _backward(self, ctx: Any, grad: Tensor | None, *_: object) -> tuple[Tensor | None, ...]:
        others = (None,) * (len(ctx.needs_input_grad) - 1)
        return None if grad is None else self.backward(ctx, grad), *others

    def _jvp(self, ctx: Any, tangent: Tensor, *_: object) -> Any:
        result = self.tangent(ctx, tangent)
        return result if self._result_count == 1 else (result, None)

    def _vmap(self, call: Any, info: Any, axes: tuple[Any, ...], *flat: Any) -> tuple[Any, Any]:
        """The mapped axis joins the batch axis."""
        tensors = [
            tensor.expand(info.batch_size, *tensor.shape)
            if axis is None
            else tensor.movedim(axis, 0)
            for tensor, axis in zip(flat[: self._tensor_count], axes, strict=False)
        ]
        joined = [tensor.flatten(0, 1) for tensor in tensors]
        results = call(*joined, *flat[self._tensor_count :])
        batches = tensors[0].shape[:2]
        if self._result_count == 1:
            return results.unflatten(0, batches), 0
        return tuple(result.unflatten(0, batches) for result in results), (0, 0)


class Pooling(Operator):
    """An operator of a family of functions, such as `max_pool`, whose names its messages use."""

    # Inductor then hands the operator whatever layout it has.
    tags = (torch.Tag.flexible_layout,)

    def __init__(self, family: str, name: str, operands: str, results: str = "Tensor") -> None:
        self.family = family
        self.has_window = not family.startswith("adaptive")
        # By the number of dimensions. A descriptor borrows its name, so these live for good.
        self._functions = {rank + 2: f"{family}{rank}d" for rank in (1, 2, 3)}
        super().__init__(name, operands, results)

    def run(self, fake: bool, name: str, inputs: Any, *args: Any, **options: Any) -> Any:
        function = self._functions.get(inputs[0].dim(), self.family)
        return run(fake, name, function, inputs, *args, **options)


def _node(name: str, **methods: Callable[..., Any]) -> Any:
    """An autograd.Function, whose name shows in `grad_fn`."""
    members = {key: staticmethod(method) for key, method in methods.items()}
    return type(f"Poolfold{name.title().replace('_', '')}", (torch.autograd.Function,), members)


def _apply_transformable(name: str, *operands: Any) -> Any:
    return _TRANSFORMABLE[name].apply(*operands)


def _allow_in_graph() -> None:
    """Have torch.compile record `_apply_transformable` whole. At import, that would be slow."""
    torch.compiler.allow_in_graph(_apply_transformable)


# So that Dynamo runs the function, and does not trace it.
_allow_in_graph._dynamo_marked_constant = True  # type: ignore[attr-defined]
