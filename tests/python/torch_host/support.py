"""For the tests of poolfold.torch. Importing it skips them where PyTorch may be absent."""

import contextlib
import importlib
import os
from unittest import mock

import pytest

from poolfold import _core

REQUIRED = os.environ.get("POOLFOLD_TEST_REQUIRE_TORCH") == "1"


def need(module):
    """A user may lack it; with POOLFOLD_TEST_REQUIRE_TORCH=1 that is a failure."""
    if REQUIRED:
        return importlib.import_module(module)
    return pytest.importorskip(module, reason=f"{module} is not installed")


torch = need("torch")
nn = torch.nn
F = torch.nn.functional
pt = importlib.import_module("poolfold.torch")

FLOATS = [torch.float32, torch.float16, torch.bfloat16, torch.float64]


def randn(*shape, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64).to(dtype)


def assert_equal(actual, expected):
    """Tensors, or sequences or dicts of them, equal in type, shape and every value."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def with_gradient(function, x):
    """(function(x), the gradient of x for a fixed upstream gradient)."""
    x = x.detach().requires_grad_()
    y = function(x)
    # Exact in every float type, so that a widened oracle sees the same values.
    upstream = randn(*y.shape, dtype=torch.bfloat16, seed=1).to(y.dtype)
    return y.detach(), torch.autograd.grad(y, x, upstream)[0]


def poolfold_nodes(y):
    """The names of poolfold's nodes in the autograd graph behind `y`."""
    seen, pending = set(), [y.grad_fn]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
    return sorted(node.name() for node in seen if node.name().startswith("Poolfold"))


@contextlib.contextmanager
def kernel_calls():
    """Lists the tensors of each call that reaches poolfold's CPU kernels."""
    calls, run = [], _core.CpuCall.__call__

    def noted(call, *inputs):
        results = run(call, *inputs)
        calls.append([*inputs, *(results if isinstance(results, tuple) else [results])])
        return results

    with mock.patch.object(_core.CpuCall, "__call__", noted):
        yield calls


def volume_net():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv3d(1, 4, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool3d(3, 2, 1),
        nn.Conv3d(4, 6, 3, padding=1),
        nn.MaxPool3d(2, ceil_mode=True),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(6 * 27, 3),
    )


def patch_net():
    torch.manual_seed(0)
    return nn.Sequential(nn.Unfold(3, 1, 1, 2), nn.Conv1d(27, 18, 1), nn.Fold(10, 3, 1, 1, 2))


def train(model, steps=5, seed=0):
    """The weights of a `volume_net` after some steps."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(steps):
        optimizer.zero_grad()
        volumes = randn(3, 1, 10, 10, 10, seed=seed + step)
        F.cross_entropy(model(volumes), torch.arange(3)).backward()
        optimizer.step()
    return model.state_dict()
