"""The modules. They add no state to PyTorch's, so an existing module can change its class."""

from typing import Any, Literal

from torch import Tensor, nn

from poolfold._types import Padding, PerAxis
from poolfold.torch import _functional

# Pickles name a class by this.
_PUBLIC = "poolfold.torch"


def _pooling_arguments(pool: nn.Module) -> tuple[Any, ...]:
    return (
        pool.kernel_size,
        pool.stride,
        pool.padding,
        pool.dilation,
        pool.ceil_mode,
        pool.return_indices,
    )


class MaxPool1d(nn.MaxPool1d):
    """`torch.nn.MaxPool1d` on `poolfold.torch.max_pool1d`."""

    __module__ = _PUBLIC

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool1d(input, *_pooling_arguments(self))


class MaxPool2d(nn.MaxPool2d):
    """`torch.nn.MaxPool2d` on `poolfold.torch.max_pool2d`."""

    __module__ = _PUBLIC

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool2d(input, *_pooling_arguments(self))


class MaxPool3d(nn.MaxPool3d):
    """`torch.nn.MaxPool3d` on `poolfold.torch.max_pool3d`."""

    __module__ = _PUBLIC

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool3d(input, *_pooling_arguments(self))


class Fold(nn.Fold):
    """`torch.nn.Fold` on `poolfold.torch.fold`."""

    __module__ = _PUBLIC

    reduce: Literal["sum", "mean"] = "sum"

    def __init__(
        self,
        output_size: PerAxis,
        kernel_size: PerAxis,
        dilation: PerAxis = 1,
        padding: Padding = 0,
        stride: PerAxis = 1,
        *,
        reduce: Literal["sum", "mean"] = "sum",
    ) -> None:
        super().__init__(output_size, kernel_size, dilation, padding, stride)
        self.reduce = reduce

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return _functional.fold(input, self.output_size, *window, reduce=self.reduce)

    def extra_repr(self) -> str:
        reduce = "" if self.reduce == "sum" else f", reduce={self.reduce!r}"
        return f"{super().extra_repr()}{reduce}"


class Unfold(nn.Unfold):
    """`torch.nn.Unfold` on `poolfold.torch.unfold`."""

    __module__ = _PUBLIC

    def forward(self, input: Tensor) -> Tensor:
        return _functional.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)
