"""Derivatives of every order and mode, what they save, and torch.func."""

import itertools

import pytest

import poolfold
from torch_host.support import F, assert_equal, nn, pt, randn, torch, with_gradient


def widened(x):
    """From (N, L, 2) to 32 channels that are innermost in memory."""
    return x.repeat(1, 1, 16).movedim(-1, 1)


# name: (function, the shape of its input)
CALLS = {
    "pool1d": (lambda x: pt.max_pool1d(x, 3, 2, "same"), (2, 2, 8)),
    "pool2d": (lambda x: pt.max_pool2d(x, 3, 1, 1, 2), (1, 2, 4, 5)),
    "pool3d": (lambda x: pt.max_pool3d(x, 2, 1, ceil_mode=True), (1, 3, 3, 3)),
    "indices": (lambda x: pt.max_pool2d(x, 2, 1, return_indices=True)[0], (1, 2, 3, 4)),
    "channels_last": (lambda x: pt.max_pool2d(x.movedim(-1, 1), 2, 1), (1, 3, 4, 2)),
    "no_real_element": (lambda x: pt.max_pool1d(x, 2, 1, 3).exp(), (1, 2, 3)),
    "min": (lambda x: pt.min_pool2d(x, 2, 1, "same"), (1, 2, 3, 3)),
    "average": (lambda x: pt.avg_pool2d(x, 3, 2, 1, True, False), (1, 2, 4, 3)),
    "divisor": (lambda x: pt.avg_pool3d(x, 2, 1, "same", divisor_override=4), (1, 2, 2, 3)),
    "adaptive_average": (lambda x: pt.adaptive_avg_pool2d(x, (2, 4)), (1, 2, 3, 3)),
    "adaptive_max": (lambda x: pt.adaptive_max_pool2d(x, (2, 4)), (1, 2, 3, 3)),
    "adaptive_argmax": (lambda x: pt.adaptive_max_pool1d(widened(x), 3)[:, ::31], (1, 5, 2)),
    "unfold": (lambda x: pt.unfold(x, (2, 2, 2), padding="same"), (1, 1, 2, 2, 3)),
    "fold": (lambda x: pt.fold(x, 3, 2), (2, 4, 4)),
    "mean": (lambda x: pt.fold(x, (9,), 3, stride=2, reduce="mean"), (1, 6, 4)),
    "mean_with_gaps": (lambda x: pt.fold(x, (8,), 2, stride=3, reduce="mean"), (4, 3)),
}
calls = pytest.mark.parametrize(("function", "shape"), CALLS.values(), ids=CALLS)


@calls
def test_gradcheck(function, shape):
    x = randn(*shape, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True)


@calls
def test_torch_func(function, shape):
    x = randn(*shape, dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(function, x)
    assert_equal(torch.func.jacrev(function)(x), jacobian)
    assert_equal(torch.func.jacfwd(function)(x), jacobian)

    def loss(t):
        return function(t).square().sum()

    batch = randn(3, *shape, dtype=torch.float64)
    each = torch.stack([torch.autograd.functional.jacobian(loss, t) for t in batch])
    assert_equal(torch.vmap(torch.func.grad(loss))(batch), each)
    assert_equal(torch.func.grad(lambda b: torch.vmap(loss)(b).sum())(batch), each)


@calls
def test_transforms_compose_in_any_order(function, shape):
    from torch.func import functionalize, grad, jacfwd, jacrev, jvp, vmap

    def loss(t):
        return function(t * t).square().sum()

    x, batch = randn(*shape, dtype=torch.float64), randn(3, *shape, dtype=torch.float64)
    hessian = torch.autograd.functional.hessian(loss, x)
    assert hessian.any()
    for outer, inner in itertools.product((jacfwd, jacrev), repeat=2):
        torch.testing.assert_close(outer(inner(loss))(x), hessian)
    each = torch.stack([jvp(function, (t,), (t.cos(),))[1] for t in batch])
    assert_equal(jvp(vmap(function), (batch,), (batch.cos(),))[1], each)
    for transformed in (functionalize(grad(loss)), grad(functionalize(loss))):
        torch.testing.assert_close(transformed(x), grad(loss)(x))


@calls
def test_a_gradient_that_is_a_zero_tensor_without_memory(function, shape):
    """The second derivative of `abs` is one. Through `cat`, a view of it has an offset too."""

    def penalty_gradient(absolute):
        x = randn(*shape, dtype=torch.float64).requires_grad_()
        y = function(x * x)
        (first,) = torch.autograd.grad(
            absolute(torch.cat([y, y]) - 0.3).sum(), x, create_graph=True
        )
        return torch.autograd.grad(first.square().sum(), x)[0]

    expected = penalty_gradient(lambda t: t * t.detach().sign())
    torch.testing.assert_close(penalty_gradient(torch.abs), expected)


@calls
@pytest.mark.filterwarnings("error:.*batching rule")
def test_vmap(function, shape):
    batch = randn(*shape, 3)
    mapped = torch.vmap(function, in_dims=-1)
    expected = with_gradient(lambda b: torch.stack([function(t) for t in b.unbind(-1)]), batch)
    assert_equal(with_gradient(mapped, batch), expected)
    with torch.no_grad():
        assert_equal(mapped(batch), expected[0])


@calls
@pytest.mark.parametrize("grad_enabled", [False, True])
def test_inference_mode(function, shape, grad_enabled):
    x = randn(*shape).requires_grad_()
    with torch.inference_mode(), torch.set_grad_enabled(grad_enabled):
        y = function(x)
    assert y.is_inference()
    assert not y.requires_grad
    assert_equal(y, function(x).detach())


@pytest.mark.parametrize("kind", [list, torch.tensor])
def test_backward_keeps_the_window_of_the_forward_call(kind):
    x, kernel = randn(1, 2, 8, 8).requires_grad_(), kind([2, 2])
    y = pt.max_pool2d(x, kernel, 2)
    kernel[1] = 1
    assert_equal(torch.autograd.grad(y.sum(), x), torch.autograd.grad(F.max_pool2d(x, 2).sum(), x))


def saved_by(function, x):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        function(x.requires_grad_())
    return [(tensor.dtype, tensor.shape) for tensor in saved]


@pytest.mark.parametrize("kind", [pt.MaxPool3d, pt.MinPool3d])
@pytest.mark.parametrize("return_indices", [False, True])
def test_pooling_saves_only_its_argmax(kind, return_indices):
    pool = kind(3, 2, 1, return_indices=return_indices)
    assert saved_by(pool, randn(2, 3, 8, 8, 8)) == [(torch.uint8, (2, 3, 4, 4, 4))]


@pytest.mark.parametrize("return_indices", [False, True])
def test_evenly_spaced_adaptive_pooling_saves_only_its_argmax(return_indices):
    pool = pt.AdaptiveMaxPool2d((4, 1), return_indices)
    assert saved_by(pool, randn(2, 3, 9, 8)) == [(torch.uint8, (2, 3, 4, 1))]


def test_pooling_lets_go_of_its_input():
    x = randn(1, 2, 8, 8).requires_grad_() + 1
    memory = torch.multiprocessing.reductions.StorageWeakRef(x.untyped_storage())
    y = pt.max_pool2d(x, 2)
    del x
    assert (memory.expired(), y.requires_grad) == (True, True)


def test_fold_and_unfold_save_nothing():
    both = nn.Sequential(pt.Unfold(2), pt.Fold(4, 2, reduce="mean"))
    assert saved_by(both, randn(1, 2, 4, 4)) == []


def test_averages_save_nothing_and_adaptive_max_pooling_only_its_indices():
    model = nn.Sequential(pt.AvgPool2d(2), pt.AdaptiveAvgPool2d(5), pt.AdaptiveMaxPool2d(3))
    assert saved_by(model, randn(1, 2, 8, 8)) == [(torch.int64, (1, 2, 3, 3))]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((12,), 4),
        ((8, 6), (4, 6)),
        ((8, 6), 2),
        ((4, 6, 6), (1, 3, 2)),
        ((13,), 4),
        ((7, 6), (3, 5)),
        ((7,), 1),
        ((7, 7), 1),
        ((3, 1, 4), 1),
    ],
)
def test_evenly_spaced_adaptive_windows_train_as_in_pytorch(shape, size, channels_last):
    name = f"adaptive_max_pool{len(shape)}d"
    x = randn(2, *shape, 5).round().movedim(-1, 1)  # with ties
    x[0, 0, 1::2] = torch.nan
    x = x if channels_last else x.contiguous()
    results = []
    for library in (pt, F):
        leaf = x.detach().requires_grad_()
        y = getattr(library, name)(leaf, size)
        weights = torch.arange(y.numel(), dtype=y.dtype).reshape(y.shape)
        results.append((y, *torch.autograd.grad(y, leaf, weights)))
    for ours, theirs in zip(*results, strict=True):
        assert_equal(ours, theirs)
        assert ours.stride() == theirs.stride()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dense_grad", [False, True])
@pytest.mark.parametrize(
    ("shape", "size", "argmax"),
    [
        ((23,), 5, torch.uint8),
        ((5,), 23, torch.uint8),
        ((1, 8), (3, None), torch.uint8),
        ((11, 9), (3, 4), torch.uint8),
        ((50, 53), 3, torch.uint16),
    ],
)
def test_uneven_windows_of_many_channels_train_by_an_argmax(shape, size, argmax, dense_grad, dtype):
    name = f"adaptive_max_pool{len(shape)}d"
    x = randn(2, *shape, 37).round().to(dtype).movedim(-1, 1)  # with ties
    x[0, 0, 1::2] = torch.nan
    results = []
    for library, kind in ((pt, dtype), (F, torch.float32)):
        leaf = x.to(kind).detach().requires_grad_()
        y, indices = getattr(library, name)(leaf, size, True)
        weights = (torch.arange(y.numel()) % 7).to(kind).reshape(y.shape)
        weights = torch.empty_like(y).copy_(weights) if dense_grad else weights
        results.append((y.to(dtype), indices, torch.autograd.grad(y, leaf, weights)[0].to(dtype)))
    for ours, theirs in zip(*results, strict=True):
        assert_equal(ours, theirs)
        assert ours.stride() == theirs.stride()
    codes = torch.int64 if poolfold.info()["isa"] == "portable" else argmax
    assert saved_by(lambda t: getattr(pt, name)(t, size), x) == [(codes, y.shape)]


@pytest.mark.parametrize("size", [1, 2, 3, 7])
@pytest.mark.parametrize(("channels", "channels_last"), [(3, False), (3, True), (32, True)])
@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_checkpoint_of_adaptive_max_pooling_survives_a_mode_in_backward(
    rank, batch, channels, channels_last, size
):
    from torch.utils.checkpoint import checkpoint
    from torch.utils.flop_counter import FlopCounterMode

    name = f"adaptive_max_pool{rank}d"
    x = randn(*batch, *[8] * rank, channels).movedim(-1, len(batch))
    x = (x if channels_last else x.contiguous()).requires_grad_()
    y = checkpoint(getattr(pt, name), x, size, use_reentrant=False)
    with FlopCounterMode(display=False):
        (grad,) = torch.autograd.grad(y.sum(), x)
    assert_equal(grad, *torch.autograd.grad(getattr(F, name)(x, size).sum(), x))


@pytest.mark.parametrize("size", [1, 2, 7])
def test_evenly_spaced_adaptive_windows_save_an_argmax(size):
    saved = saved_by(pt.AdaptiveMaxPool2d(size), randn(1, 2, 8, 8))
    assert saved == [(torch.uint8, (1, 2, size, size))]


def test_narrow_gradients_are_rounded_once():
    x = torch.zeros(1, 1, 1001, dtype=torch.bfloat16)
    x[..., 500] = 1
    pt.max_pool1d(x.requires_grad_(), 501, 1).sum().backward()
    assert x.grad[0, 0, 500] == torch.tensor(501.0).bfloat16()

    cols = torch.ones(1, 301, 301, dtype=torch.bfloat16, requires_grad=True)
    pt.fold(cols, (601,), 301, reduce="mean").sum().backward()
    counts = 1.0 + torch.arange(301)[:, None] + torch.arange(301)
    assert_equal(cols.grad[0], (1 / torch.minimum(counts, 602 - counts)).bfloat16())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("call", "shape"),
    [
        (lambda ops, x: ops.max_pool1d(x, 2), (1, 2, 6)),
        (lambda ops, x: ops.max_pool2d(x, 2), (1, 2, 6, 6)),
        (lambda ops, x: ops.max_pool3d(x, 3, 1), (1, 2, 6, 6, 6)),
        (lambda ops, x: ops.max_pool3d(x, 2, return_indices=True)[0], (1, 2, 6, 6, 6)),
        (lambda ops, x: ops.fold(ops.unfold(x, 2, stride=2), 6, 2, stride=2), (1, 2, 6, 6)),
    ],
)
def test_autocast_does_what_pytorchs_does(call, shape, dtype):
    x = randn(*shape, dtype=dtype)
    with torch.autocast("cpu"):
        assert_equal(
            with_gradient(lambda t: call(pt, t), x), with_gradient(lambda t: call(F, t), x)
        )
