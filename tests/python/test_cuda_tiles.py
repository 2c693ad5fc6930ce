"""Tiles of CUDA tensors, against those of the CPU. cuda_support.py says where they run."""

import importlib
import re

import numpy as np
import pytest

from cuda_support import NO_GPU, STREAM, TYPES, assert_as_on_the_cpu, values
from poolfold import _core, tiles
from support import refused

GRIDS = [  # shape, tile, stride, channels_last
    ((2, 2, 45), 16, 8, False),
    ((1, 3, 19, 40), (8, 16), (5, 8), False),
    ((2, 9, 11, 3), (4, 6), 3, True),
    ((1, 7, 3, 6, 11), (3, 4, 2), (2, 4, 1), True),
    ((1, 2, 9, 7, 10), 4, 3, False),
]


@pytest.fixture
def check(torch, gpu, monkeypatch):
    """Asserts that `f` gives the CPU's results for CUDA tensors, without the CPU's kernels."""

    def without_the_cpu(f, *tensors):
        with monkeypatch.context() as patch:
            for name in ("cut", "blend", "cut_grad", "blend_grad"):
                patch.delattr(_core.tiles, name)
            patch.delattr(_core.tiles.Blender, "add")
            return gpu(f, *tensors)

    return lambda f, *tensors: assert_as_on_the_cpu(torch, without_the_cpu, f, *tensors)


def size_of(x, channels_last):
    return x.shape[1:-1] if channels_last else x.shape[2:]


def sample(torch, shape, dtype):
    if "float" in dtype:
        return values(torch, shape, dtype)
    return values(torch, shape).mul(49).add(70).to(getattr(torch, dtype))


def skewed(batch):
    """Differs from tile to tile over a pixel, and only moves values."""
    return batch.flip(2)


@pytest.mark.parametrize("dtype", [*TYPES, "float64", "uint8", "int16"])
@pytest.mark.parametrize(("shape", "tile", "stride", "last"), GRIDS)
def test_cut_blend_and_apply(torch, check, dtype, shape, tile, stride, last):
    def everything(x):
        cut = tiles.cut(x, tile, stride, channels_last=last)
        array = np.random.default_rng(0).uniform(0.1, 2, size_of(cut, last))
        results = [cut]
        for batch_size, weights in enumerate(["constant", "gaussian", "hann", array], 1):
            options = {"weights": weights, "channels_last": last}
            results.append(tiles.blend(skewed(cut), size_of(x, last), stride, **options))
            results.append(tiles.apply(skewed, x, tile, stride, batch_size=batch_size, **options))
        assert all(result.device == x.device for result in results)
        return results

    check(everything, sample(torch, shape, dtype))


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64"])
def test_cut_takes_every_type(torch, check, dtype):
    x = values(torch, (2, 3, 7, 21)).mul(2**30).to(getattr(torch, dtype))
    check(lambda x: [tiles.cut(x, (9, 8), 5)], x)


@pytest.mark.parametrize("scale", [1, 2.0**-140, 2.0**200])
def test_weights_in_a_tensor(torch, check, scale):
    def blend(cut, weights):
        return [tiles.blend(cut, (7, 9), 3, weights=w) for w in (weights.T, weights.T.cpu())]

    check(blend, values(torch, (4, 2, 4, 6)), values(torch, (6, 4), "float64").add(2) * scale)


def test_any_strides_and_out(torch, check):
    def both(x, dense, wide):
        assert tiles.cut(torch._neg_view(x)[:, :, 1:], 4, 3, out=dense) is dense
        assert dense._version > 0
        tiles.blend(dense.transpose(2, 3), np.array([7, 10]), 3, out=wide[..., ::2])
        tiles.blend(dense[:1].expand(6, -1, -1, -1), (7, 10), 3, out=wide[:, :, :, :10])
        return dense, wide, tiles.cut(x[..., ::2], 4, 3)

    check(both, values(torch, (1, 2, 8, 10)), torch.ones(6, 2, 4, 4), torch.ones(1, 2, 7, 20))


@pytest.mark.parametrize("shape", [(0, 2, 5, 5), (1, 0, 5, 5), (1, 2, 0, 5), (1, 2, 5, 0)])
def test_empty_images(torch, check, shape):
    def everything(x):
        cut = tiles.cut(x, 3, 2)
        blend = tiles.blend(cut, shape[2:], 2, weights="hann")
        images = blend, tiles.apply(skewed, x, 3, 2), tiles.apply(skewed, x, 3, 2, finish=skewed)
        assert all(image.shape == shape for image in images)
        return [result.new_ones(1) + result.sum() for result in (cut, *images)]

    check(everything, values(torch, shape))


def test_apply_scales_changes_channels_and_finishes(torch, check):
    def upscale(batch):
        assert batch.is_cuda == is_cuda[-1]
        return skewed(batch).repeat_interleave(2, 2).repeat(1, 2, 1, 1).half()

    def best(slab):
        assert slab.is_cuda == is_cuda[-1]
        return slab.amax(1, keepdim=True).double()

    def run(x):
        is_cuda.append(x.is_cuda)
        return [tiles.apply(upscale, x, 8, 5, batch_size=3, finish=f) for f in (None, best)]

    is_cuda = []
    check(run, values(torch, (2, 3, 20, 17)))
    assert is_cuda == [True, False]


def test_apply_takes_any_strides_subclass_and_answer(torch, check):
    class Marked(torch.Tensor):
        pass

    def plain(batch):
        assert type(batch) is torch.Tensor
        return batch.transpose(2, 3)

    def run(x, wide):
        tiles.apply(plain, x.transpose(2, 3).as_subclass(Marked), 4, 3, out=wide[..., ::2])
        on_host = tiles.apply(lambda batch: skewed(batch).cpu(), x, 4, 3)
        ramp = np.arange(32, dtype=">f4").reshape(1, 2, 4, 4)
        return wide, on_host, tiles.apply(lambda _: ramp, x, 4, 3)

    check(run, values(torch, (1, 2, 9, 9)), torch.ones(1, 2, 9, 18))


@pytest.mark.parametrize("finish", [None, skewed])
def test_apply_with_out_on_the_host(torch, gpu, monkeypatch, finish):
    def run(x):
        with monkeypatch.context() as patch:
            if x.device.type == "cpu":  # A slab's copy on the host must not claim to be elsewhere.
                patch.setattr(torch.Tensor, "is_cpu", property(lambda _: True))
            out = np.empty(x.shape, "float32")
            assert tiles.apply(skewed, x, 4, 3, finish=finish, out=out) is out
        return [torch.from_numpy(out)]

    assert_as_on_the_cpu(torch, gpu, run, values(torch, (2, 2, 9, 8)))


def test_apply_goes_through_the_host_if_poolfold_has_no_gpu(torch, monkeypatch):
    x = values(torch, (1, 2, 9, 8))
    expected = tiles.apply(skewed, x, 4, 3)
    monkeypatch.setattr(_core.cuda, "unavailable_reason", lambda: "no GPU is usable")
    monkeypatch.delattr(_core.cuda, "tiles", raising=False)
    if torch.cuda.is_available():
        x = x.cuda()
    else:
        monkeypatch.setattr(torch.Tensor, "is_cuda", property(lambda _: True), raising=False)
    assert torch.equal(tiles.apply(skewed, x, 4, 3), expected.to(x.device))


@pytest.mark.parametrize("dtype", [*TYPES, "float64"])
@pytest.mark.parametrize(("shape", "tile", "stride", "last"), GRIDS)
def test_gradients(torch, check, dtype, shape, tile, stride, last):
    pt = importlib.import_module("poolfold.torch")

    def step(x):
        cut = pt.tiles.cut(x.requires_grad_(), tile, stride, channels_last=last)
        array = np.random.default_rng(0).uniform(0.1, 2, size_of(cut, last))
        results = []
        for weights in ("gaussian", array):
            options = {"weights": weights, "channels_last": last}
            image = pt.tiles.blend(skewed(cut), size_of(x, last), stride, **options)
            grads = torch.autograd.grad(image, (cut, x), x.detach(), retain_graph=True)
            results += image.detach(), *grads
        return results

    check(step, values(torch, shape, dtype))


BAD_CALLS = [
    lambda x: tiles.cut(x, 2, 3),
    lambda x: tiles.cut(x, 2.5, 1),
    lambda x: tiles.cut(x[0], 2, 1),
    lambda x: tiles.cut(x.requires_grad_(), 2, 1),
    lambda x: tiles.cut(x, 4, 4, out=x),
    lambda x: tiles.cut(x, 2, 2, out=x.clone()),
    lambda x: tiles.blend(x.int(), (6,), 2),
    lambda x: tiles.blend(x, (8,), 2),
    lambda x: tiles.blend(x, (6,), 5),
    lambda x: tiles.blend(x, (6, 6), 2),
    lambda x: tiles.blend(x, "6", 2),
    lambda x: tiles.blend(x, (6,), 2, channels_last=None),
    lambda x: tiles.blend(x, (6,), 2, weights="flat\n"),
    lambda x: tiles.blend(x, (6,), 2, weights=[1, 1, 1, 1]),
    lambda x: tiles.blend(x, (6,), 2, weights=np.ones(3)),
    lambda x: tiles.blend(x, (6,), 2, weights=np.array([1, 1, np.nan, 1])),
    lambda x: tiles.blend(x, (6,), 2, weights=np.array(list("abcd"))),
    lambda x: tiles.apply(lambda batch: batch.long(), x, 2, 1),
    lambda x: tiles.apply(skewed, x, 2, 1, weights=np.zeros(2)),
    lambda x: tiles.apply(skewed, x, 2, 1, out=x[:]),
]


@pytest.mark.parametrize("call", BAD_CALLS)
def test_refusals_are_those_of_the_cpu(torch, gpu, call):
    x = values(torch, (2, 2, 4))
    with pytest.raises((ValueError, TypeError), match=r"^tiles\.") as expected:
        call(x.clone())
    with pytest.raises(expected.type, match=f"^{re.escape(str(expected.value))}$"):
        gpu(call, x)


def test_out_is_on_the_same_device(torch, gpu):
    message = "tiles.cut: out is of type ndarray; expected a PyTorch tensor on the GPU"
    with refused(TypeError, message):
        gpu(lambda x: tiles.cut(x, 4, 4, out=np.empty((1, 1, 4))), values(torch, (1, 1, 4)))


def test_calls_take_the_tensors_device_and_its_current_stream(torch, stand_in, pretend):
    x = values(torch, (1, 2, 8))
    for call in (
        lambda: tiles.cut(x, 4, 2),
        lambda: tiles.blend(x, (8,), 2, weights="hann"),
        lambda: tiles.apply(skewed, x, 4, 2),
    ):
        with pretend() as entered:
            call()
        assert (set(entered), stand_in.last_stream()) == ({x.get_device()}, STREAM)


@pytest.mark.skipif(NO_GPU is not None, reason="poolfold can't use a GPU here")
def test_a_cuda_graph_replays_cut_and_blend(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch can't use a GPU here")

    def both(x):
        cut = skewed(tiles.cut(x, 40, 24))
        return [tiles.blend(cut, (90, 70), 24, weights=w) for w in ("hann", np.tri(40) + 1)]

    x = values(torch, (1, 2, 90, 70))
    static, graph = torch.zeros_like(x, device="cuda"), torch.cuda.CUDAGraph()
    both(static)
    with torch.cuda.graph(graph):
        results = both(static)
    static.copy_(x)
    graph.replay()
    for result, expected in zip(results, both(x), strict=True):
        assert torch.equal(result.cpu(), expected)
