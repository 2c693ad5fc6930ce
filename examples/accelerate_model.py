"""Accelerate a PyTorch model with one line, and check that nothing changes but its cost.

The model is a small 3-D encoder with random weights. It needs only PyTorch.
"""

import contextlib
import sys

import torch
from torch import Tensor, nn
from torch.nn import functional

import poolfold.torch


def encoder() -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(1, 8, 3, padding=1),
        nn.MaxPool3d(3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv3d(8, 16, 3, padding=1),
        nn.MaxPool3d(2),
    )


def step(model: nn.Module, volumes: Tensor, redirect: bool) -> tuple[list[Tensor], int]:
    """The output and the weights' gradients, and the bytes that autograd saved for them."""
    saved: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    # accelerate() reaches modules. Calls of torch.nn.functional need the context.
    context = poolfold.torch.accelerate_functional() if redirect else contextlib.nullcontext()
    with context, torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        peaks = functional.max_pool3d(model(volumes), 3, stride=1, padding=1)
    gradients = torch.autograd.grad(peaks.square().sum(), list(model.parameters()))
    return [peaks, *gradients], sum(saved.values())


def main() -> None:
    torch.manual_seed(0)
    model, volumes = encoder(), torch.randn(2, 1, 48, 48, 48)
    before, bytes_before = step(model, volumes, redirect=False)

    print("swapped modules:", poolfold.torch.accelerate(model))

    after, bytes_after = step(model, volumes, redirect=True)
    if not all(map(torch.equal, before, after)):
        sys.exit("the output or a gradient differs from PyTorch's")
    print("the output and every gradient equal PyTorch's")
    print(f"saved for backward: {bytes_before} bytes before, {bytes_after} after")


if __name__ == "__main__":
    main()
