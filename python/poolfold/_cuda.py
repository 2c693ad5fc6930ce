"""The general functions on PyTorch's CUDA tensors, with the parameters that `_core` has.

PyTorch allocates every result and makes every copy, on the stream that the kernels run on, so its
allocator may reuse a temporary as soon as a call returns.
"""

import sys
from collections.abc import Callable
from typing import Any

from poolfold import _arrays, _core


def cuda_unavailable_reason() -> str | None:
    """Return why poolfold can't use an NVIDIA GPU in this process, or None if it can."""
    return _core.cuda.launches.unavailable_reason() or None


def enqueue(launch: Callable[..., None], first: Any, *rest: Any) -> None:
    """Call one of the launches on the device of its first tensor and PyTorch's stream there."""
    cuda = sys.modules["torch"].cuda
    with cuda.device(first.device):
        launch(cuda.current_stream().cuda_stream, first, *rest)


class _Call:
    """The tensors of one call. The first input decides the device."""

    def __init__(self, function: str, **inputs: Any) -> None:
        self.function = function
        self._first = next(iter(inputs.values()))
        self._inputs = {name: self._checked(name, value) for name, value in inputs.items()}
        self._channels_innermost = False
        self._out: Any = None

    def _checked(self, name: str, value: Any) -> Any:
        if not _arrays.is_tensor(value):
            given = f"of type {type(value).__name__}"
            _core.refuse_type(self.function, name, given, "a PyTorch tensor on the GPU")
        if value.device != self._first.device:
            given = f"on device {value.device}"
            _core.refuse(self.function, name, given, f"a tensor on {self._first.device}")
        return _arrays.plain_tensor(value, self.function, name, name == "out")

    def pooling_window(self, *arguments: object) -> Any:
        """Also keeps the first input's memory order, if that has the channels innermost."""
        window = _core.cuda.pooling_window(self.function, *arguments)
        x = self._first
        if not window.channels_last and x.dim() >= 3 and not x.is_contiguous():
            self._channels_innermost = x.movedim(1, -1).is_contiguous()
        return window

    def _dense(self, tensor: Any) -> Any:
        if self._channels_innermost and tensor.dim() >= 3:
            return tensor.movedim(1, -1).contiguous().movedim(-1, 1)
        return tensor.contiguous()

    def inputs(self) -> list[Any]:
        return [self._dense(tensor).resolve_neg() for tensor in self._inputs.values()]

    def new(self, shape: tuple[int, ...], dtype: str | None = None) -> Any:
        torch = sys.modules["torch"]
        order = list(range(len(shape)))
        if self._channels_innermost and len(shape) >= 3:
            order.append(order.pop(1))
        kind = self._first.dtype if dtype is None else getattr(torch, dtype)
        try:
            return torch.empty_permuted(shape, order, dtype=kind, device=self._first.device)
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(f"{self.function}: no room for a tensor of {shape}") from error

    def result(self, shape: tuple[int, ...], out: Any) -> Any:
        """What the kernel writes: a new tensor, `out` itself or a dense stand-in for it."""
        if out is None:
            return self.new(shape)
        tensor = self._checked("out", out)
        for name, value in self._inputs.items():
            _core.cuda.launches.check_apart(self.function, name, value, tensor)
        self._out = out
        return self._dense(tensor)

    def deliver(self, result: Any) -> Any:
        if self._out is None:
            return result
        if result.data_ptr() != self._out.data_ptr():
            with sys.modules["torch"].inference_mode(self._out.is_inference()):
                self._out.detach().copy_(result)
        _arrays.mark_written(self._out)
        return self._out


def max_pool(x: Any, /, *arguments: object) -> Any:
    *fields, return_indices, out = arguments
    call = _Call("max_pool", x=x)
    window = call.pooling_window(*fields)
    shape, _ = _core.cuda.pooled_shape(call.function, x, window)
    y = call.result(shape, out)
    if not _core.cuda.wants_indices(return_indices):
        enqueue(_core.cuda.launches.max_pool, *call.inputs(), window, y)
        return call.deliver(y)
    indices = call.new(shape, "int64")
    enqueue(_core.cuda.launches.max_pool_with_indices, *call.inputs(), window, y, indices)
    return call.deliver(y), indices


def max_pool_with_argmax(x: Any, /, *fields: object) -> tuple[Any, Any]:
    call = _Call("max_pool_with_argmax", x=x)
    window = call.pooling_window(*fields)
    shape, code = _core.cuda.pooled_shape(call.function, x, window)
    results = call.new(shape), call.new(shape, code)
    enqueue(_core.cuda.launches.max_pool_with_argmax, *call.inputs(), window, *results)
    return results


def max_pool_grad(x: Any, /, *arguments: object) -> Any:
    y, grad, *fields, out = arguments
    call = _Call("max_pool_grad", x=x, y=y, grad=grad)
    window = call.pooling_window(*fields)
    workspace = call.new((_core.cuda.launches.max_pool_grad_workspace_bytes(x, window),), "uint8")
    routed = call.result(tuple(x.shape), out)
    enqueue(_core.cuda.launches.max_pool_grad, *call.inputs(), window, routed, workspace)
    return call.deliver(routed)


def max_pool_grad_from_argmax(grad: Any, /, *arguments: object) -> Any:
    argmax, input_shape, *fields, out = arguments
    call = _Call("max_pool_grad_from_argmax", grad=grad, argmax=argmax)
    window = call.pooling_window(*fields)
    shape = _core.cuda.routed_shape(grad, argmax, input_shape, window)
    routed = call.result(shape, out)
    enqueue(_core.cuda.launches.max_pool_grad_from_argmax, *call.inputs(), shape, window, routed)
    return call.deliver(routed)


def fold(cols: Any, /, *arguments: object) -> Any:
    output_size, *fields, reduce, out = arguments
    call = _Call("fold", cols=cols)
    window = _core.cuda.columns_window(call.function, *fields)
    mean = _core.cuda.wants_mean(reduce)
    shape = _core.cuda.folded_shape(cols, output_size, window)
    image = call.result(shape, out)
    enqueue(_core.cuda.launches.fold, *call.inputs(), shape[2:], mean, window, image)
    return call.deliver(image)


def unfold(x: Any, /, *arguments: object) -> Any:
    *fields, out = arguments
    call = _Call("unfold", x=x)
    window = _core.cuda.columns_window(call.function, *fields)
    cols = call.result(_core.cuda.unfolded_shape(x, window), out)
    enqueue(_core.cuda.launches.unfold, *call.inputs(), window, cols)
    return call.deliver(cols)
