"""The CUDA back end as the `Kernels` of a device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from poolfold import _core, _cuda
from poolfold.torch._window import Window

TYPES = frozenset({torch.float32, torch.float16, torch.bfloat16})


def is_available() -> bool:
    """Asked only once a CUDA tensor exists, as starting the driver would break a later fork."""
    return _cuda.cuda_unavailable_reason() is None


# What `torch.compiler.assume_constant_result` does, without its slow import of the compiler.
is_available._dynamo_marked_constant = True  # type: ignore[attr-defined]


def is_cuda_tensor(value: object) -> bool:
    return isinstance(value, Tensor) and bool(value.is_cuda)


def is_left_to_torch(module: torch.nn.Module, input: object) -> bool:
    """Whether `input` is a CUDA tensor and `accelerate` swapped `module` without `cuda=True`."""
    return is_cuda_tensor(input) and hasattr(module, "_leaves_cuda")


def require_gpu(function: str) -> None:
    if unavailable := _cuda.cuda_unavailable_reason():
        raise RuntimeError(f"{function}: {unavailable}")


def require(function: str, tensor: Tensor, reason: str) -> None:
    require_gpu(function)
    if tensor.dtype not in TYPES:
        expected = f"float32, float16 or bfloat16, {reason}"
        _core.refuse_type(function, "input", f"a CUDA tensor of {tensor.dtype}", expected)


class CudaKernels:
    def max_pool(self, x: Tensor, window: Window, y: Tensor) -> None:
        _cuda.enqueue(_core.cuda.launches.max_pool, x, _core.torch.window(window), y)

    def max_pool_with_indices(self, x: Tensor, window: Window, y: Tensor, indices: Tensor) -> None:
        _cuda.enqueue(
            _core.cuda.launches.max_pool_with_indices, x, _core.torch.window(window), y, indices
        )

    def max_pool_with_argmax(self, x: Tensor, window: Window, y: Tensor, argmax: Tensor) -> None:
        _cuda.enqueue(
            _core.cuda.launches.max_pool_with_argmax, x, _core.torch.window(window), y, argmax
        )

    def max_pool_grad_from_argmax(
        self, grad: Tensor, argmax: Tensor, window: Window, out: Tensor
    ) -> None:
        launch = _core.cuda.launches.max_pool_grad_from_argmax
        _cuda.enqueue(launch, grad, argmax, out.shape, _core.torch.window(window), out)

    def indices_from_argmax(
        self, argmax: Tensor, input_shape: Sequence[int], window: Window, out: Tensor
    ) -> None:
        """Decodes tap numbers with PyTorch's own operators. The widest codes are indices."""
        if argmax.dtype == torch.uint64:
            out.copy_(argmax.view(torch.int64))
            return
        taps = argmax.long()
        none = taps == torch.iinfo(argmax.dtype).max
        axes = _core.cuda.pooling_axes(input_shape, _core.torch.window(window))
        out.zero_()
        pitch = 1
        for i, (extent, kernel, stride, dilation, before) in enumerate(reversed(axes)):
            starts = torch.arange(out.shape[-1 - i], device=out.device) * stride - before
            out += (starts.view(-1, *[1] * i) + taps % kernel * dilation) * pitch
            taps //= kernel
            pitch *= extent
        out.masked_fill_(none, -1)

    def fold(self, cols: Tensor, mean: bool, window: Window, out: Tensor) -> None:
        _cuda.enqueue(
            _core.cuda.launches.fold, cols, out.shape[2:], mean, _core.torch.window(window), out
        )

    def unfold(self, x: Tensor, window: Window, out: Tensor) -> None:
        _cuda.enqueue(_core.cuda.launches.unfold, x, _core.torch.window(window), out)
