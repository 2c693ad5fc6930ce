"""PyTorch's answers, and its tensors as arguments."""

import numpy as np
import pytest

import poolfold
from poolfold import ops
from support import assert_same, awkward, normal, refused

floats = pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])

POOLINGS = [
    {"kernel_size": 2},
    {"kernel_size": 3, "stride": 2, "padding": 1},
    {"kernel_size": 3, "stride": 2, "ceil_mode": True},
    {"kernel_size": 2, "stride": 3, "padding": 1, "ceil_mode": True},
    {"kernel_size": 5, "stride": 1, "padding": 2},
    {"kernel_size": 3, "stride": 1, "dilation": 2},
]
FOLDS = [
    {"kernel_size": 3, "padding": 1},
    {"kernel_size": 4, "stride": 4},
    {"kernel_size": (2, 5), "stride": (3, 2), "padding": (2, 1), "dilation": (3, 1)},
]


def widened(tensor):
    """PyTorch rounds each step of a 16-bit sum, so it computes in float32 here."""
    return tensor.detach().float() if tensor.element_size() == 2 else tensor.detach().clone()


def assert_same_tensor(actual, expected):
    assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
    assert_same(widened(actual).numpy(), widened(expected).numpy())


@floats
@pytest.mark.parametrize("extents", [(70,), (11, 37), (6, 7, 19)], ids=str)
@pytest.mark.parametrize("window", POOLINGS, ids=str)
def test_pooling_and_its_gradients(torch, rng, dtype, extents, window):
    dtype = getattr(torch, dtype)
    pool = getattr(torch.nn.functional, f"max_pool{len(extents)}d")
    with_nan = torch.from_numpy(awkward(rng, (2, 3, *extents))).to(dtype)
    without_nan = with_nan.masked_fill(with_nan.isnan(), 1)
    for x in (with_nan, without_nan):
        leaf = widened(x).requires_grad_()
        pooled, indices = pool(leaf, **window, return_indices=True)
        grad = torch.from_numpy(normal(rng, pooled.shape)).to(dtype)
        pooled.backward(widened(grad))

        y, argmax = poolfold.max_pool_with_argmax(x, **window)
        assert_same_tensor(y, pooled.to(dtype))
        assert_same_tensor(poolfold.max_pool(x, **window), y)
        assert_same_tensor(poolfold.max_pool(x, **window, return_indices=True)[1], indices)
        routed = poolfold.max_pool_grad_from_argmax(grad, argmax, x.shape, **window)
        assert_same_tensor(routed, leaf.grad.to(dtype))
        if x is without_nan:
            assert_same_tensor(poolfold.max_pool_grad(x, y, grad, **window), routed)


@floats
@pytest.mark.parametrize("window", FOLDS, ids=str)
def test_fold_and_unfold(torch, rng, dtype, window):
    dtype, functional = getattr(torch, dtype), torch.nn.functional
    x = torch.from_numpy(normal(rng, (2, 3, 13, 38))).to(dtype)
    expected = functional.unfold(widened(x), **window).to(dtype)
    assert_same_tensor(poolfold.unfold(x, **window), expected)
    cols = torch.from_numpy(normal(rng, expected.shape)).to(dtype)
    expected = functional.fold(widened(cols), x.shape[2:], **window).to(dtype)
    assert_same_tensor(poolfold.fold(cols, x.shape[2:], **window), expected)


def test_named_operators(torch, rng):
    functional = torch.nn.functional
    x = torch.from_numpy(normal(rng, (2, 3, 6, 9, 10)))
    y = ops.max_pool_3d(x, [3], [2], "CALCULATED", [1] * 6, ceil_mode=True, data_format="NCDHW")
    assert_same_tensor(y, functional.max_pool3d(x, 3, 2, 1, ceil_mode=True))

    leaf = x[0].clone().requires_grad_()
    y = functional.max_pool2d(leaf, 3, 2, 1)
    y.backward(y)
    y = y.detach()
    routed = ops.max_pool_v3_grad(x[0], y, y, (1, 1, 3, 3), (1, 1, 2, 2), pads=[1] * 4)
    assert_same_tensor(routed, leaf.grad)

    cols, attrs = x[0].reshape(3, 6, 90), ((10, 12), (2, 3), (1, 1), (0, 0), (1, 1))
    assert_same_tensor(ops.col2im_v2(cols, *attrs), functional.fold(cols, *attrs))


@floats
def test_channels_last_tensor(torch, rng, dtype):
    x = torch.from_numpy(normal(rng, (2, 5, 8, 8))).to(getattr(torch, dtype))
    expected = torch.nn.functional.max_pool2d(x, 2)
    x = x.contiguous(memory_format=torch.channels_last)
    y = poolfold.max_pool(x, 2)
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert_same_tensor(y, expected)
    y = poolfold.max_pool(x.movedim(1, -1), 2, channels_last=True)
    assert_same_tensor(y, expected.movedim(1, -1))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "int64", "bool"])
def test_integer_tensor(torch, dtype):
    x = torch.tensor([[[0, 1, 0, 0]]]).to(getattr(torch, dtype))
    y = poolfold.max_pool(x, torch.tensor([2]))
    assert (y.dtype, y.tolist()) == (x.dtype, [[[1, 0]]])


def test_lazily_negated_tensor(torch):
    x = torch.tensor([[[1j, 2j, -3j, 4j]]]).conj().imag
    assert x.is_neg()
    assert poolfold.max_pool(x, 2).tolist() == [[[-1, 3]]]
    with refused(ValueError, "max_pool: out is a lazily negated view; expected a writable array"):
        poolfold.max_pool(torch.ones(1, 1, 4), 1, out=x)


def test_out_may_not_overlap_a_lazily_negated_input(torch):
    pairs = torch.tensor([[[1j, 2j, -3j, 4j]]])
    x = pairs.conj().imag
    with refused(ValueError, "max_pool: out is a view that overlaps x; expected memory of its own"):
        poolfold.max_pool(x, 1, out=pairs.imag)
    assert poolfold.max_pool(x, 1, out=pairs.real).tolist() == [[[-1, -2, 3, -4]]]


def test_the_first_input_decides_the_kind(torch):
    x, y = np.ones((1, 1, 2), "float32"), np.ones((1, 1, 1), "float32")
    assert type(poolfold.max_pool_grad(x, torch.from_numpy(y), y, 2)) is np.ndarray
    assert type(poolfold.max_pool_grad(torch.from_numpy(x), y, y, 2)) is torch.Tensor


@floats
@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_out_tensor(torch, dtype, mode):
    with getattr(torch, mode)():
        x = torch.arange(8).reshape(1, 1, 8).to(getattr(torch, dtype))
        memory = torch.zeros_like(x)
        out = memory[..., ::2]
        assert poolfold.max_pool(x, 2, out=out) is out
    assert memory.tolist() == [[[1, 0, 3, 0, 5, 0, 7, 0]]]


def test_autograd_notices_an_overwritten_out(torch):
    weight, saved = torch.ones(1, 1, 2, requires_grad=True), torch.ones(1, 1, 2)
    loss = (weight * saved).sum()
    poolfold.max_pool(torch.zeros(1, 1, 4), 2, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_tensor_that_needs_gradients(torch):
    x = torch.nn.Parameter(torch.ones(1, 1, 4))
    with refused(
        ValueError,
        "max_pool: x is a tensor that requires grad; "
        "expected x.detach(), as this function records no gradients; poolfold.torch does",
    ):
        poolfold.max_pool(x, 2)
    with torch.no_grad():
        assert poolfold.max_pool(x, 2).tolist() == [[[1, 1]]]


def test_tensors_without_plain_cpu_memory(torch):
    x = torch.ones(1, 1, 4)
    with refused(ValueError, "max_pool: x is on device meta; expected an array on the CPU"):
        poolfold.max_pool(x.to("meta"), 2)
    with refused(TypeError, "max_pool: x is a torch.sparse_coo tensor; expected a dense one"):
        poolfold.max_pool(x.to_sparse(), 2)
    with pytest.raises(TypeError, match=r"^max_pool: x is a tensor whose memory can't be read"):
        torch.vmap(lambda entry: poolfold.max_pool(entry, 2))(x[None])


@pytest.mark.parametrize("dtype", ["complex64", "float8_e5m2"])
def test_unknown_tensor_type(torch, dtype):
    x = torch.ones(1, 1, 4).to(getattr(torch, dtype)).conj()
    with pytest.raises(TypeError, match=f"^max_pool: the type of x is {dtype}; expected one that"):
        poolfold.max_pool(x, 2)
