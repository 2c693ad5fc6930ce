"""The extension's functions on tiles, for CUDA tensors. Memory and streams are as in `_cuda`."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from poolfold import _arrays, _core, _cuda
from poolfold.tiles import _kinds
from poolfold.tiles._kinds import FUNCTION

_LARGEST = 2**63 - 1


def kernels_for(array: Any) -> Any:
    """This module or `_core.tiles`, whose functions take the same arguments."""
    return sys.modules[__name__] if _is_cuda_tensor(array) else _core.tiles


def serves(x: Any) -> bool:
    """Whether `apply` works on the device of `x`. Otherwise its tiles go through the host."""
    return _is_cuda_tensor(x) and _cuda.cuda_unavailable_reason() is None


def cut(function: str, x: Any, tile: Any, stride: Any, channels_last: Any, out: Any) -> Any:
    return _to_tiles(function, "cut", x, tile, stride, "constant", channels_last, out)


def blend(tiles: Any, size: Any, stride: Any, weights: Any, channels_last: Any, out: Any) -> Any:
    return _to_image("tiles.blend", "blend", tiles, size, stride, weights, channels_last, out)


def cut_grad(grad: Any, size: Any, stride: Any, channels_last: Any) -> Any:
    return _to_image("tiles.cut", "cut_grad", grad, size, stride, "constant", channels_last, None)


def blend_grad(grad: Any, tile: Any, stride: Any, weights: Any, channels_last: Any) -> Any:
    return _to_tiles("tiles.blend", "blend_grad", grad, tile, stride, weights, channels_last, None)


def empty(like: Any, shape: tuple[int, ...]) -> Any:
    return _cuda._empty(FUNCTION, shape, like.dtype, like.device, False)


def check_out(x: Any, out: Any) -> None:
    if x.untyped_storage().data_ptr() == out.untyped_storage().data_ptr():
        _core.cuda.tiles.check_apart(x, out)


class Blender:
    def __init__(
        self, tiles: Any, size: Any, stride: Any, weights: Any, channels_last: bool
    ) -> None:
        weights = _on_host(FUNCTION, weights)
        self._blender = _core.cuda.tiles.blender_for(tiles, size, stride, weights, channels_last)
        self._like = empty(tiles, (0,))
        self._workspace = _workspace(FUNCTION, self._blender, tiles.device).zero_()
        _cuda.enqueue(tiles, self._blender.start, self._workspace.data_ptr())

    def add(self, tiles: Any, first: int) -> None:
        tiles = _arrays.plain_tensor(tiles, FUNCTION, "the result of fn", False)
        _cuda.enqueue(tiles, self._blender.add, _in_rows(self._blender, tiles), first)

    def take(self, like: Any, begin: int, end: int, out: Any) -> Any:
        if out is None:
            out = empty(self._like, tuple(self._blender.slab_shape(end - begin)))
        with _writing(self._blender, out) as slab:
            _cuda.enqueue(out, self._blender.take, begin, end, slab)
        return out


def _to_tiles(
    function: str, kind: str, image: Any, tile: Any, stride: Any, weights: Any, last: Any, out: Any
) -> Any:
    image = _arrays.plain_tensor(image, function, "x" if kind == "cut" else "grad", False)
    size = _core.tiles.size_of_image(function, tuple(image.shape), last)
    tile, stride, _ = _core.tiles.resolve(function, size, tile, stride)
    return _run(function, kind, image, tile, stride, weights, last, out)


def _to_image(
    function: str, kind: str, tiles: Any, size: Any, stride: Any, weights: Any, last: Any, out: Any
) -> Any:
    tiles = _arrays.plain_tensor(tiles, function, "tiles" if kind == "blend" else "grad", False)
    # These two only check the forms. The rules that depend on the tiles come with the call.
    _core.tiles.size_of_image(function, (0, 0, 0), last)
    _, stride, _ = _core.tiles.resolve(function, size, _LARGEST, stride)
    size = size.tolist() if hasattr(size, "tolist") else size
    extents = [size] if isinstance(size, int) else list(map(int, size))
    return _run(function, kind, tiles, extents, stride, weights, last, out)


def _run(
    function: str, kind: str, x: Any, extents: Any, stride: Any, weights: Any, last: Any, out: Any
) -> Any:
    weights = _on_host(function, weights)
    call = _core.cuda.tiles.describe(function, kind, x, extents, stride, weights, bool(last))
    if out is None:
        out = _cuda._empty(function, tuple(call.result_shape), x.dtype, x.device, False)
    else:
        call.check_out(x, _cuda._checked(function, "out", out, x.device))
    workspace = _workspace(function, call, x.device)
    with _writing(call, out) as result:
        _cuda.enqueue(x, call.run, _in_rows(call, x), result, workspace.data_ptr())
    return out


def _is_cuda_tensor(value: Any) -> bool:
    return _arrays.is_tensor(value) and bool(value.is_cuda)


def _on_host(function: str, weights: Any) -> Any:
    """A name, or a tensor whose values the extension can check."""
    if isinstance(weights, str):
        return weights
    if not _arrays.is_tensor(weights):
        return _kinds.as_tensor(weights, function, "weights")
    if not (weights.is_cpu or weights.is_cuda):
        _core.refuse(function, "weights", f"on device {weights.device}", "a CPU or CUDA tensor")
    return _arrays.plain_tensor(weights, function, "weights", False).cpu().resolve_neg()


def _workspace(function: str, call: Any, device: Any) -> Any:
    byte = sys.modules["torch"].uint8
    return _cuda._empty(function, (call.workspace_bytes,), byte, device, False)


def _in_rows(call: Any, tensor: Any) -> Any:
    return (tensor if call.has_rows(tensor) else tensor.contiguous()).resolve_neg()


@contextlib.contextmanager
def _writing(call: Any, out: Any) -> Iterator[Any]:
    """Gives `out`, or if the kernels can't write that, a tensor which is then copied to it."""
    if call.has_rows(out):
        yield out
        _arrays.mark_written(out)
        return
    dense = out.detach().contiguous()
    yield dense
    with sys.modules["torch"].inference_mode(out.is_inference()):
        out.detach().copy_(dense)
