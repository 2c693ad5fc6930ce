"""Whole models: accelerate, its context, copies, and a pretrained network."""

import copy
import pickle
import threading

import pytest
import skimage.data

from torch_host.support import (
    REQUIRED,
    F,
    assert_equal,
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

    assert pt.accelerate(model) == ["0", "2.a", "2.b", "2.c", "5"]
    assert [type(module) for module in model.modules()] == [
        *(nn.Sequential, pt.MaxPool1d, Subclass, nn.ModuleDict, pt.Unfold, pt.Fold),
        *(pt.MaxPool2d, nn.MaxPool2d, pt.MaxPool3d),
    ]
    assert (list(model.modules()), repr(model)) == (before, text)
    assert pt.accelerate(model) == []
    assert pt.accelerate(nn.MaxPool2d(2)) == [""]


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
