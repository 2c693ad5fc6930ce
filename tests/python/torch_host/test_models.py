"""Whole models: accelerate, its context, copies, and a pretrained network."""

import copy
import functools
import pickle
import threading
from pathlib import Path

import pytest
import skimage.data

from torch_host.support import (
    REQUIRED,
    F,
    assert_equal,
    kernel_calls,
    need,
    nn,
    patch_net,
    poolfold_nodes,
    pt,
    randn,
    torch,
    train,
    volume_net,
    with_gradient,
)

POOLING = "PoolfoldMaxPoolWithArgmaxBackward"


class Subclass(nn.MaxPool2d):
    pass


def test_accelerate_swaps_exactly_pytorchs_modules():
    shared, patched = nn.MaxPool1d(2), nn.MaxPool2d(2)
    patched.forward = abs
    inner = nn.ModuleDict({"a": nn.Unfold(2), "b": nn.Fold(4, 2), "c": nn.MaxPool2d(2)})
    model = nn.Sequential(shared, Subclass(2), inner, patched, shared, nn.MaxPool3d(2))
    before, text = list(model.modules()), repr(model)
    types = [type(module) for module in before]

    assert pt.accelerate(model) == ["0", "2.a", "2.b", "2.c", "5"]
    assert [type(module) for module in model.modules()] == types
    ours = (pt.MaxPool1d, pt.MaxPool2d, pt.MaxPool3d, pt.Fold, pt.Unfold)
    assert [[kind for kind in ours if isinstance(module, kind)] for module in before] == [
        *([], [pt.MaxPool1d], [], [], [pt.Unfold], [pt.Fold], [pt.MaxPool2d], [], [pt.MaxPool3d])
    ]
    assert not isinstance(inner["c"], type("Derived", (pt.MaxPool2d,), {}))
    assert (list(model.modules()), repr(model)) == (before, text)
    assert pt.accelerate(model) == []
    assert pt.accelerate(nn.MaxPool2d(2)) == [""]


def test_restore_undoes_accelerate():
    model = patch_net().append(pt.MaxPool2d(2))
    before, x = pickle.dumps(model), randn(1, 3, 10, 10)
    assert pt.accelerate(model) == pt.restore(model) == ["0", "2"]
    assert (poolfold_nodes(model(x)), pt.restore(model)) == ([POOLING], [])
    assert [vars(each).keys() for each in model] == [
        vars(each).keys() for each in pickle.loads(before)
    ]


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_pooling_with_no_window_raises_as_the_stock_one_does(rank, requires_grad):
    stock, x = (
        getattr(nn, f"MaxPool{rank}d")(4),
        torch.ones(1, 1, *[3] * rank, requires_grad=requires_grad),
    )
    with pytest.raises(RuntimeError) as expected:
        stock(x)
    with pytest.raises(RuntimeError) as in_context, pt.accelerate_functional():
        stock(x)
    pt.accelerate(stock)
    with pytest.raises(RuntimeError) as accelerated:
        stock(x)
    assert str(accelerated.value) == str(in_context.value) == str(expected.value)
    assert stock(torch.ones(0, 1, *[4] * rank)).shape == (0, 1, *[1] * rank)
    assert getattr(pt, f"MaxPool{rank}d")(4)(x).numel() == 0


@pytest.mark.parametrize(
    "window", [(3, 1, 2, 9), (2, 2, 2), ((2, 3), 1, (0, 3)), (13, 1, "valid")], ids=str
)
def test_windows_without_elements_raise_whatever_the_padding(window):
    pool = nn.MaxPool2d(*window)
    pt.accelerate(pool)
    with pytest.raises((RuntimeError, TypeError)):
        pool(randn(1, 1, 12, 12))


def test_a_forward_that_is_replaced_after_accelerate_is_kept():
    pool, x = nn.MaxPool2d(2), randn(1, 1, 4, 4)
    pt.accelerate(pool)
    pool.forward = functools.partial(F.avg_pool2d, kernel_size=2)
    assert pt.restore(pool) == []
    for each in (pool, copy.deepcopy(pool), pickle.loads(pickle.dumps(pool))):
        assert_equal(each(x), F.avg_pool2d(x, 2))
    del pool.forward
    assert not isinstance(copy.deepcopy(pool), pt.MaxPool2d)
    assert pt.accelerate(pool) == [""]


@pytest.mark.parametrize("clone", [copy.copy, lambda module: module._replicate_for_data_parallel()])
def test_a_shallow_copy_has_its_own_window(clone):
    pool = nn.MaxPool2d(2)
    pt.accelerate(pool)
    twin = clone(pool)
    twin.stride = 4
    y = twin(randn(1, 1, 8, 8).requires_grad_())
    assert (y.shape, poolfold_nodes(y)) == ((1, 1, 2, 2), [POOLING])


def test_loading_with_weights_only(tmp_path):
    pool = nn.MaxPool2d(2)
    pt.accelerate(pool)
    torch.save(pool, tmp_path / "pool.pt")
    with torch.serialization.safe_globals([nn.MaxPool2d, pt.new_accelerated]):
        assert pt.restore(torch.load(tmp_path / "pool.pt", weights_only=True)) == [""]


def test_the_decorator_refuses_a_generator():
    with pytest.raises(TypeError, match="a generator"):
        pt.accelerate_functional()(lambda: (yield))


def test_captum_gives_the_same_attributions():
    attr = need("captum.attr")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 2, 2), nn.MaxPool2d(2), nn.Flatten())
    x, baseline = randn(1, 1, 5, 5).requires_grad_(), randn(1, 1, 5, 5, seed=1)
    before = attr.DeepLift(model).attribute(x, baseline, target=1)
    pt.accelerate(model)
    with kernel_calls() as calls:
        assert_equal(attr.DeepLift(model).attribute(x, baseline, target=1), before)
    assert calls


def test_a_model_that_version_0_1_accelerated_and_pickled_loads():
    """Three of PyTorch's modules and one of poolfold's, after that version's `accelerate`."""
    model = pickle.loads(Path(__file__).with_name("accelerated_0_1.pickle").read_bytes())
    assert [type(each) for each in model] == [nn.Unfold, nn.Fold, nn.MaxPool2d, pt.MaxPool2d]
    x = randn(1, 3, 10, 10).requires_grad_()
    y = model(x)
    assert len(poolfold_nodes(y)) == 4
    assert pt.restore(model) == ["0", "1", "2"]
    assert_equal(y, model(x))


def test_a_context_that_version_0_1_pickled_loads():
    stored = (
        b"\x80\x02cpoolfold.torch._accelerate\n_Redirect\nq\x00)\x81q\x01}q\x02"
        b"X\x0b\x00\x00\x00_takes_cudaq\x03\x89sb."
    )
    with pickle.loads(stored):
        y = F.max_pool2d(randn(1, 2, 6, 6).requires_grad_(), 2)
    assert len(poolfold_nodes(y)) == 1


def test_accelerate_keeps_state_and_hooks():
    model, calls = volume_net().eval(), []
    model[2].register_buffer("note", torch.ones(2))
    model[2].register_forward_pre_hook(lambda *_: calls.append("before"))
    handle = model[2].register_forward_hook(lambda *_: calls.append("after"))
    model[2].register_full_backward_hook(lambda *_: calls.append("backward"))
    state = copy.deepcopy(model.state_dict())

    pt.accelerate(model)
    assert_equal(model.state_dict(), state)
    assert not model[2].training
    model(randn(1, 1, 10, 10, 10)).sum().backward()
    handle.remove()
    model(randn(1, 1, 10, 10, 10))
    assert calls == ["before", "after", "backward", "before"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies(clone):
    model = patch_net().extend([pt.Unfold(2), pt.Fold(10, 2, reduce="mean"), nn.MaxPool2d(2)])
    pt.accelerate(model)
    x, twin = randn(1, 3, 10, 10), clone(model)
    assert_equal(twin(x), model(x))
    assert len(poolfold_nodes(twin(x))) == 4
    twin[-1].kernel_size = 3  # The copy is its own.
    assert twin(x).shape != model(x).shape
    assert pt.restore(twin) == pt.restore(clone(model)) == ["0", "2", "5"]
    assert b"poolfold.torch._" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("call", "node"),
    [
        (lambda x: F.max_pool1d(x[0], 2), POOLING),
        (lambda x: F.max_pool2d(input=x, kernel_size=3, stride=2, ceil_mode=True), POOLING),
        (lambda x: F.max_pool3d(x, 2, 1, 1), POOLING),
        (lambda x: F.max_pool2d(x, 2, return_indices=True)[0], POOLING),
        (lambda x: F.max_pool3d_with_indices(x, 2)[0], POOLING),
        (lambda x: torch.max_pool2d(x, [2, 2], [], 1), POOLING),
        (Subclass(2), POOLING),
        (lambda x: F.unfold(x, 2, 2, 1), "PoolfoldUnfoldBackward"),
        (lambda x: F.fold(x[0], (5, 5), 2, stride=2, padding=(0, 1)), "PoolfoldFoldBackward"),
    ],
)
def test_the_context_redirects_functions(call, node):
    x = randn(2, 3, 4, 6).requires_grad_()
    with pt.accelerate_functional():
        y = call(x)
        inside = with_gradient(call, x)
    assert (poolfold_nodes(y), poolfold_nodes(call(x))) == ([node], [])
    assert_equal(inside, with_gradient(call, x))


def test_the_context_nests_ends_on_an_error_and_keeps_to_its_thread():
    x, nodes = randn(1, 1, 4, 4).requires_grad_(), []

    def note():
        nodes.append(poolfold_nodes(F.max_pool2d(x, 2)))

    with pt.accelerate_functional():
        with pt.accelerate_functional():
            note()
            assert F.max_pool2d(x.to("meta"), 2).is_meta
        note()
        thread = threading.Thread(target=note)
        thread.start()
        thread.join()
    with pytest.raises(ValueError, match="kernel_size is 0"), pt.accelerate_functional():
        F.max_pool2d(x, 0)
    note()
    assert nodes == [[POOLING], [POOLING], [], []]


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    from torch.utils.checkpoint import checkpoint

    def block(x):
        with pt.accelerate_functional():
            return F.max_pool2d(pt.max_pool2d(x, 2), 3, 1)

    x = randn(1, 2, 10, 10).requires_grad_()
    checkpoint(block, x, use_reentrant=reentrant).sum().backward()
    assert_equal(x.grad, torch.autograd.grad(block(x).sum(), x)[0])


@pytest.mark.parametrize("backward_inside", [False, True])
@pytest.mark.parametrize("reentrant", [False, True])
def test_the_context_survives_a_checkpoint_inside_it(reentrant, backward_inside):
    from torch.utils.checkpoint import checkpoint

    def inner(x):
        return F.unfold(F.max_pool2d(x.sin(), 3, 1).cos(), 2)

    def outer(x):
        y = checkpoint(inner, F.max_pool2d(x, 2).sin(), use_reentrant=reentrant)
        return F.max_pool1d(y, 2).square().sum()

    x = randn(1, 2, 12, 12).requires_grad_()
    with pt.accelerate_functional(), kernel_calls() as calls:
        loss = checkpoint(outer, x, use_reentrant=reentrant)
        assert len(calls) == 4
        if backward_inside:
            loss.backward()
    if not backward_inside:
        loss.backward()
    gradient, x.grad = x.grad, None
    outer(x).backward()
    assert_equal(gradient, x.grad)


def test_the_context_decorates_a_function_and_can_be_entered_again():
    context, x = pt.accelerate_functional(), randn(1, 1, 8, 8).requires_grad_()

    @context
    def pyramid(x, depth):
        return pyramid(F.max_pool2d(x, 2), depth - 1) if depth else x

    assert (pyramid.__name__, poolfold_nodes(pyramid(x, 2))) == ("pyramid", [POOLING] * 2)
    assert poolfold_nodes(F.max_pool2d(x, 2)) == []
    for _ in range(2):
        with context:
            assert poolfold_nodes(F.max_pool2d(x, 2)) == [POOLING]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d], ids=str)
def test_a_3d_network_trains_to_identical_weights(layout):
    plain, accelerated = (volume_net().to(memory_format=layout) for _ in range(2))
    pt.accelerate(accelerated)
    assert poolfold_nodes(accelerated(randn(1, 1, 10, 10, 10))) == [POOLING] * 2
    weights = train(accelerated)
    assert_equal(weights, train(plain))
    assert not torch.equal(weights["0.weight"], volume_net()[0].weight)


@pytest.fixture(scope="module")
def resnet18():
    from poolfold._bench import torch_networks

    hub, safetensors = need("huggingface_hub"), need("safetensors.torch")
    try:
        weights = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        if REQUIRED:
            raise
        pytest.skip(f"the pretrained weights can't be downloaded: {error}")
    model = torch_networks.resnet18()
    model.load_state_dict(safetensors.load_file(weights))
    return model.eval()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_pretrained_resnet18_on_a_photograph(resnet18, layout):
    model = copy.deepcopy(resnet18).to(memory_format=layout)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    photo = (torch.from_numpy(skimage.data.chelsea()) / 255 - mean) / deviation
    x = photo.movedim(-1, 0)[None].clone(memory_format=layout)
    logits, gradient = with_gradient(model, x)
    assert logits.argmax().item() in range(281, 286)  # ImageNet's domestic cats
    assert gradient.any()

    assert pt.accelerate(model) == ["maxpool"]
    assert poolfold_nodes(model(x)) == [POOLING]
    assert_equal(with_gradient(model, x), (logits, gradient))
