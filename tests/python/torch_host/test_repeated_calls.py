"""A call is prepared once and kept. Whatever differs the next time must still be seen."""

import copy
import gc
import pickle
import weakref
from unittest import mock

import pytest

from poolfold import _core
from torch_host.support import F, assert_equal, nn, poolfold_nodes, pt, randn, torch, with_gradient

CALLS = {
    "max_pool2d": (3, 2, 1),
    "avg_pool2d": (2,),
    "adaptive_avg_pool2d": (2,),
    "adaptive_max_pool2d": (3,),
    "unfold": (2, 1, 0, 2),
}

calls = pytest.mark.parametrize("name", CALLS)


def both(name):
    return [lambda x, each=each: getattr(each, name)(x, *CALLS[name]) for each in (pt, F)]


def small_integers(*shape):
    """Their sums are exact in any order."""
    return (4 * randn(*shape)).round()


def preparations():
    return mock.patch.object(_core, "prepare_on_cpu", wraps=_core.prepare_on_cpu)


@calls
def test_a_repeated_step_is_not_prepared_again(name):
    ours, theirs = both(name)
    x = small_integers(2, 3, 8, 8)
    with_gradient(ours, x)
    with preparations() as prepare:
        y, _ = with_gradient(ours, -x)
    assert prepare.call_count == 0
    assert_equal(y, theirs(-x))


@pytest.mark.parametrize(("taken", "equal"), [(2, 2.0), (1, True), ((2, 1), (2, True))], ids=str)
def test_an_equal_argument_of_a_wrong_type_is_refused(taken, equal):
    x = randn(1, 2, 6, 6)
    pt.min_pool2d(x, taken)
    with pytest.raises(TypeError, match="kernel_size"):
        pt.min_pool2d(x, equal)


def test_a_list_that_has_changed():
    x, kernel = randn(1, 2, 6, 6), [2, 2]
    for operand in x, x[0]:
        for kernel[0] in 2, 3, 2:
            assert_equal(pt.max_pool2d(operand, kernel), F.max_pool2d(operand, kernel))


@pytest.mark.parametrize("batch", [(1,), ()], ids=str)
def test_a_list_that_holds_itself(batch):
    kernel = [2]
    kernel.append(kernel)
    with pytest.raises(TypeError, match="kernel_size"):
        pt.min_pool2d(randn(*batch, 2, 6, 6), kernel)


@calls
def test_other_tensors_of_the_same_shape(name):
    ours, theirs = both(name)
    x = small_integers(2, 3, 8, 8)
    misaligned = torch.frombuffer(bytearray(x.nbytes + 1), dtype=x.dtype, offset=1).view(x.shape)
    misaligned.copy_(x)
    last = x.contiguous(memory_format=torch.channels_last)
    for other in 2 * [x, x.mT, last, misaligned, x._neg_view(), x.double()]:
        assert_equal(ours(other), theirs(other.clone()))


@calls
def test_gradients_with_other_strides(name):
    x = small_integers(2, 3, 8, 8).requires_grad_()
    ours, theirs = (function(x) for function in both(name))
    grad = small_integers(*ours.shape)
    for other in grad, grad.mT.contiguous().mT, grad[:1].expand_as(grad), grad._neg_view():
        assert_equal(*(torch.autograd.grad(y, x, other, retain_graph=True) for y in (ours, theirs)))


@pytest.mark.parametrize(
    ("unpack", "cause"), [(lambda codes: codes[:1], "shape"), (torch.Tensor.long, "int64")]
)
def test_saved_codes_that_a_hook_has_spoiled(unpack, cause):
    x = randn(2, 3, 8, 8).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(lambda codes: codes, unpack):
        y = pt.max_pool2d(x, 2)
    with pytest.raises((TypeError, ValueError), match=f"{cause}.*as in the forward call"):
        y.sum().backward()


def test_indices_that_the_caller_has_spoiled():
    y, indices = pt.adaptive_max_pool2d(randn(2, 3, 8, 8).requires_grad_(), 3, True)
    indices.data += 99
    with pytest.raises(ValueError, match="an entry of indices"):
        y.backward(torch.ones_like(y))


def test_a_gradient_by_an_argmax_ignores_spoiled_indices():
    x = randn(2, 3, 8, 8).requires_grad_()
    y, indices = pt.adaptive_max_pool2d(x, 2, True)
    indices += 99
    expected = torch.autograd.grad(F.adaptive_max_pool2d(x, 2).sum(), x)
    assert_equal(torch.autograd.grad(y.sum(), x), expected)


def test_modes_that_change_between_calls():
    x = randn(1, 2, 4, 4, 4, dtype=torch.bfloat16).requires_grad_()
    modes = torch.enable_grad, torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")
    for mode in 2 * modes:
        with mode():
            ours, theirs = pt.max_pool3d(x, 2), F.max_pool3d(x, 2)
        assert_equal(ours, theirs)
        assert ours.requires_grad == theirs.requires_grad


def test_a_drop_in_still_refuses_what_an_explicit_call_took():
    x = randn(1, 1, 4, 4)
    assert pt.max_pool2d(x, 1, 1, 1).shape == (1, 1, 6, 6)
    with pt.accelerate_functional(), pytest.raises(RuntimeError, match="pad"):
        F.max_pool2d(x, 1, 1, 1)


@calls
def test_no_tensor_is_kept(name):
    x = randn(2, 3, 10, 6).requires_grad_()
    y = both(name)[0](x)
    y.sum().backward()
    references = weakref.ref(x), weakref.ref(y)
    del x, y
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_old_calls_are_forgotten():
    for length in range(2, 1000):
        pt.max_pool1d(torch.zeros(1, 1, length), 2)
    with preparations() as prepare:
        pt.max_pool1d(torch.zeros(1, 1, 2), 2)
    assert prepare.call_count == 1


def test_a_model_that_has_run_can_be_copied():
    model, x = nn.Sequential(nn.MaxPool2d(2), pt.Unfold(2)), randn(1, 2, 6, 6)
    pt.accelerate(model)
    y = model(x)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_equal(twin(x), y)


def test_a_context_that_has_run_can_be_copied():
    context, x = pt.accelerate_functional(), randn(1, 2, 6, 6).requires_grad_()
    with context:
        F.max_pool2d(x, 2)
    for twin in copy.deepcopy(context), pickle.loads(pickle.dumps(context)):
        with twin:
            assert poolfold_nodes(F.max_pool2d(x, 2)) == ["PoolfoldMaxPoolWithArgmaxBackward"]
