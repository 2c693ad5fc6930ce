"""The general functions on PyTorch's CUDA tensors.

PyTorch allocates every result and makes every copy, on the stream that the kernels run on, so its
allocator may reuse a temporary as soon as a call returns.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from poolfold import _arrays, _core


def cuda_unavailable_reason() -> str | None:
    """Return why poolfold can't use an NVIDIA GPU in this process, or None if it can."""
    return _core.cuda.unavailable_reason() or None


def enqueue(like: Any, launch: Callable[..., Any], *arguments: Any) -> Any:
    """Call `launch(*arguments, stream)` on the device of `like`, with PyTorch's stream there."""
    torch, device = sys.modules["torch"], like.get_device()
    try:  # The public way makes an object, which takes about as long as a launch.
        stream = torch._C._cuda_getCurrentRawStream(device)
    except AttributeError:
        stream = torch.cuda.current_stream(device).cuda_stream
    if device == torch.cuda.current_device():
        return launch(*arguments, stream)
    with torch.cuda.device(device):
        return launch(*arguments, stream)


def call(
    name: str, inputs: tuple[Any, ...], window: tuple[Any, ...], out: Any, options: dict[str, Any]
) -> Any:
    """`_core.call` hands its arguments on to this if the first input is a CUDA tensor."""
    torch, device = sys.modules["torch"], inputs[0].device
    arguments = zip(_core.input_names(name), inputs, strict=True)
    originals = [_checked(name, argument, value, device) for argument, value in arguments]
    descriptor = _core.describe(name, inputs, window, options)
    innermost = _core.cuda.channels_innermost(descriptor, originals)
    size = _core.cuda.workspace_bytes(descriptor)
    workspace: Any = _empty(name, (size,), torch.uint8, device, False) if size else None
    results = []
    if out is not None:
        target = _checked(name, "out", out, device)
        _core.cuda.check_apart(descriptor, [*originals, target])
        results.append(dense(target, innermost))
    for dtype in descriptor.output_dtypes[len(results) :]:
        results.append(_empty(name, descriptor.output_shape, dtype, device, innermost))
    operands = [dense(tensor, innermost).resolve_neg() for tensor in originals]
    address = workspace.data_ptr() if size else 0
    enqueue(inputs[0], _core.cuda.launch, descriptor, operands + results, address)
    if out is not None:
        if results[0].data_ptr() != out.data_ptr():
            with torch.inference_mode(out.is_inference()):
                out.detach().copy_(results[0])
        _arrays.mark_written(out)
        results[0] = out
    return results[0] if len(results) == 1 else tuple(results)


def _checked(function: str, argument: str, value: Any, device: Any) -> Any:
    if not _arrays.is_tensor(value):
        given = f"of type {type(value).__name__}"
        _core.refuse_type(function, argument, given, "a PyTorch tensor on the GPU")
    if value.device != device:
        _core.refuse(function, argument, f"on device {value.device}", f"a tensor on {device}")
    return _arrays.plain_tensor(value, function, argument, argument == "out")


def dense(tensor: Any, channels_innermost: bool) -> Any:
    if not channels_innermost or tensor.dim() < 3:
        return tensor.contiguous()
    last = tensor.movedim(1, -1)
    return tensor if last.is_contiguous() else last.contiguous().movedim(-1, 1)


def empty(shape: Sequence[int], dtype: Any, device: Any, channels_innermost: bool) -> Any:
    order = (0, *range(2, len(shape)), 1) if channels_innermost else tuple(range(len(shape)))
    return sys.modules["torch"].empty_permuted(shape, order, dtype=dtype, device=device)


def _empty(function: str, shape: tuple[int, ...], dtype: Any, device: Any, innermost: bool) -> Any:
    try:
        return empty(shape, dtype, device, innermost)
    except sys.modules["torch"].cuda.OutOfMemoryError as error:
        raise MemoryError(f"{function}: no room for a tensor of {shape}") from error
