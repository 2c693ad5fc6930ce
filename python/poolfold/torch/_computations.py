"""Computations in PyTorch's conventions: how poolfold runs each, and how PyTorch does.

A call's `arguments` are all but the input, in the order of PyTorch's function. The poolings are in
`_pool_computations.py`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from torch import Tensor
from torch.nn import functional

from poolfold import _core
from poolfold.torch import _columns, _standard
from poolfold.torch._devices import ALL_TYPES, FLOATS
from poolfold.torch._eager import Prepared
from poolfold.torch._window import Window, columns_rank, frozen, has_torch_padding, is_list

Arguments: TypeAlias = tuple[Any, ...]

AXES = {1: "C, L", 2: "C, H, W", 3: "C, D, H, W"}


class Computation:
    name: str
    dtypes = ALL_TYPES
    is_exact = True  # Its values equal those of PyTorch's operator.

    # For each of PyTorch's functions, one with its signature that returns (input, arguments).
    functions: dict[Any, Callable[..., tuple[Any, Arguments]]]

    def __init__(self) -> None:
        self.prepared: dict[bytes, Prepared] = {}  # by `_core.call_key`

    def run(self, input: Tensor, arguments: Arguments, standard: bool = False) -> Any:
        """On poolfold's kernels, or with `standard` on PyTorch's standard operators."""
        raise NotImplementedError

    def prepare(self, input: Tensor, arguments: Arguments) -> Prepared:
        """`run`, where `is_ordinary` holds. It must keep no tensor."""
        constants = frozen(arguments)
        return lambda x: self.run(x, constants)

    def is_pytorchs(self, arguments: Arguments) -> bool:
        """Whether PyTorch's own operator has such arguments."""
        raise NotImplementedError

    def exports_to_onnx(self, arguments: Arguments) -> bool:
        """Whether PyTorch's own operator does, for every shape."""
        return True

    def is_better_fused(self, input: Tensor, arguments: Arguments) -> bool:
        """Whether Inductor, which fuses it with its neighbours, beats poolfold on this call."""
        return False

    def has_empty_windows(self, input: Tensor, arguments: Arguments, result: Any) -> bool:
        """Whether there is no window, or one of padding alone. A model would go on to give NaN."""
        return False

    def run_on_pytorch(self, input: Any, arguments: Arguments) -> Any:
        return getattr(functional, self.name)(input, *arguments)

    def _refuse_shape(self, input: Tensor, axes: str, hint: str = "") -> None:
        expected = f"(N, {axes}) or ({axes}){hint}"
        _core.refuse(self.name, "the shape of input", str(tuple(input.shape)), expected)


def _bind_unfold(
    input: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> tuple[Any, Arguments]:
    return input, (kernel_size, dilation, padding, stride)


def _bind_fold(input: Any, output_size: Any, *args: Any, **kwargs: Any) -> tuple[Any, Arguments]:
    return input, (output_size, *_bind_unfold(input, *args, **kwargs)[1])


def _window(kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Window:
    return kernel_size, stride, padding, dilation, False


def _size_and_window(size: Any, *window: Any) -> tuple[Any, Window]:
    return size if is_list(size) else (size,) * columns_rank(*window), _window(*window)


class Unfold(Computation):
    name = "unfold"

    def __init__(self) -> None:
        super().__init__()
        self.functions = {functional.unfold: _bind_unfold}

    def is_pytorchs(self, arguments: Arguments) -> bool:
        return columns_rank(*arguments) == 2 and has_torch_padding(arguments[2])

    def prepare(self, input: Tensor, arguments: Arguments) -> Prepared:
        if input.dim() != columns_rank(*arguments) + 2:
            return super().prepare(input, arguments)
        return _columns.prepare_unfold(input, _window(*arguments))

    def run(self, input: Tensor, arguments: Arguments, standard: bool = False) -> Any:
        window, rank = _window(*arguments), columns_rank(*arguments)
        if rank not in AXES:
            expected = "ints, or 1 to 3 entries in each"
            _core.refuse("unfold", "the window", f"of rank {rank}", expected)
        unfold = _standard.unfold if standard else _columns.unfold
        if input.dim() == rank + 2:
            return unfold(input, window)
        if input.dim() != rank + 1:
            hint = f", as the window is {rank}-D (give kernel_size one entry for each spatial axis)"
            self._refuse_shape(input, AXES[rank], hint)
        return unfold(input.unsqueeze(0), window).squeeze(0)


class Fold(Computation):
    name = "fold"
    dtypes = FLOATS

    def __init__(self, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.functions = {functional.fold: _bind_fold}

    def is_pytorchs(self, arguments: Arguments) -> bool:
        return not self.mean and columns_rank(*arguments) == 2 and has_torch_padding(arguments[3])

    def prepare(self, input: Tensor, arguments: Arguments) -> Prepared:
        if input.dim() != 3 or self.mean:
            return super().prepare(input, arguments)
        return _columns.prepare_fold(input, *_size_and_window(*arguments))

    def run(self, input: Tensor, arguments: Arguments, standard: bool = False) -> Any:
        size, window = _size_and_window(*arguments)
        fold = _standard.fold if standard else _columns.fold
        if input.dim() == 3:
            return fold(input, size, self.mean, window)
        if input.dim() != 2:
            self._refuse_shape(input, "C * prod(kernel_size), windows")
        return fold(input.unsqueeze(0), size, self.mean, window).squeeze(0)


UNFOLD, FOLD, _MEAN_FOLD = Unfold(), Fold(mean=False), Fold(mean=True)


def fold_by(reduce: str) -> Fold:
    if reduce not in ("sum", "mean"):
        _core.refuse("fold", "reduce", repr(reduce), '"sum" or "mean"')
    return FOLD if reduce == "sum" else _MEAN_FOLD
