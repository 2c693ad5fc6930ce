"""What only a real GPU shows: nvcc's code, streams, CUDA graphs, torch.compile and training.

scripts/gpu runs these. Every expected value is poolfold's own on the CPU.
"""

import importlib
import math

import pytest

import poolfold
from cuda_support import TYPES, has_real_gpu
from poolfold import _cuda
from support import python

# Large enough for many blocks, with rows that do and do not fill whole vectors.
WINDOWS = {
    "2x2": ((3, 16, 56, 64), (2, 2), 2, 0),
    "3x3 stride 2": ((3, 24, 55, 55), (3, 3), 2, 1),
    "3x3 stride 1": ((2, 5, 28, 28), (3, 3), 1, 1),
    "13x13": ((2, 32, 19, 19), (13, 13), 1, 6),
    "global": ((4, 40, 7, 7), (7, 7), 1, 0),
    "2x2x2": ((1, 8, 12, 24, 32), (2, 2, 2), 2, 0),
    "3x3x3": ((2, 8, 9, 14, 16), (3, 3, 3), 1, 1),
    "long 1-D": ((2, 3, 5000), (100,), 25, 7),
}
SLEEP_CYCLES = 10**8


@pytest.fixture(autouse=True)
def _needs_a_gpu(torch):
    if not has_real_gpu(torch):
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture
def pt(torch):
    return importlib.import_module("poolfold.torch")


def noise(torch, shape, dtype="float32", channels_last=False, seed=0):
    """With ties, and with sums that depend on their order."""
    generator = torch.Generator().manual_seed(seed)
    x = (torch.randint(-99, 99, shape, generator=generator) / 7).to(getattr(torch, dtype))
    return _cuda.dense(x, channels_last)


def assert_equal(torch, results, expected):
    assert len(results) == len(expected) > 0
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        assert result.dtype == wanted.dtype, f"result {index}"
        pair = (tensor.detach().cpu().double() for tensor in (result, wanted))
        torch.testing.assert_close(
            *pair, rtol=0, atol=0, equal_nan=True, msg=lambda text, i=index: f"result {i}: {text}"
        )


def maxima(x, *window):
    y, argmax = poolfold.max_pool_with_argmax(x, *window)
    grad = y.flip(0, -1)
    return (
        poolfold.max_pool(x, *window),
        *poolfold.min_pool(x, *window, return_indices=True),
        y,
        argmax,
        poolfold.max_pool_grad(x, y, grad, *window),
        poolfold.max_pool_grad_from_argmax(grad, argmax, x.shape, *window),
    )


def columns(x, kernel, stride, padding):
    window = (kernel, 1, padding, stride)
    cols = poolfold.unfold(x, *window)
    sums = poolfold.fold(cols.flip(1), x.shape[2:], *window)
    return cols, sums, poolfold.fold(cols, x.shape[2:], *window, reduce="mean")


def averages(x, *window):
    results = []
    for divisor in ({}, {"count_include_pad": False}):
        y = poolfold.avg_pool(x, *window, **divisor)
        results += [y, poolfold.avg_pool_grad(y, x.shape, *window, **divisor)]
    return results


def adaptive(x, *_):
    results = []
    for size in (1, 6):
        mean = poolfold.adaptive_avg_pool(x, size)
        y, indices = poolfold.adaptive_max_pool(x, size, return_indices=True)
        results += [mean, poolfold.adaptive_avg_pool_grad(mean, x.shape)]
        results += [y, indices, poolfold.adaptive_max_pool_grad(y, indices, x.shape)]
    return results


def tiles(x, *_):
    pieces = poolfold.tiles.cut(x, 8, 5)
    blends = [
        poolfold.tiles.blend(pieces.flip(0), x.shape[2:], 5, weights=weights)
        for weights in ("constant", "gaussian")
    ]
    return pieces, *blends


each_family = pytest.mark.parametrize("family", [maxima, columns, averages, adaptive, tiles])


@each_family
@pytest.mark.parametrize("name", WINDOWS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("channels_last", [False, True])
def test_values(torch, gpu, family, name, dtype, channels_last):
    shape, *window = WINDOWS[name]
    x = noise(torch, shape, dtype, channels_last)
    for channel, special in enumerate([math.nan, math.inf, -math.inf]):
        x[0, channel, ..., channel::37] = special
    results, launches = gpu(lambda x: family(x, *window), x)
    assert launches > 0
    assert_equal(torch, results, family(x, *window))


@pytest.mark.parametrize("dtype", TYPES)
def test_apply_keeps_its_tiles_on_the_device(torch, dtype):
    def model(tiles):
        devices.add(tiles.device)
        return tiles.flip(1).repeat_interleave(2, -1)

    x = noise(torch, (2, 3, 70, 90), dtype)
    on_gpu, devices = x.cuda(), set()
    result = poolfold.tiles.apply(model, on_gpu, 32, 20, batch_size=3)
    assert devices == {result.device} == {on_gpu.device}
    assert_equal(torch, [result], [poolfold.tiles.apply(model, x, 32, 20, batch_size=3)])


@each_family
def test_a_side_stream(torch, family):
    """The input arrives late, so a kernel on any other stream would find zeros."""
    shape, *window = WINDOWS["3x3 stride 2"]
    x = noise(torch, shape)
    arriving = x.cuda()
    on_gpu = torch.zeros_like(arriving)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        family(on_gpu, *window)  # Loading a kernel may wait for the whole device.
        torch.cuda._sleep(SLEEP_CYCLES)
        results = family(on_gpu.copy_(arriving), *window)
    torch.cuda.synchronize()
    assert_equal(torch, results, family(x, *window))


def assert_replays(torch, f, shape):
    """A capture also fails if a call waits for the device, or strays from its stream."""
    on_gpu = noise(torch, shape).cuda()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        f(on_gpu)
        with torch.cuda.graph(graph, stream=stream):
            results = f(on_gpu)
    for seed in (1, 2):
        x = noise(torch, shape, seed=seed)
        on_gpu.copy_(x)
        graph.replay()
        assert_equal(torch, results, f(x))


@each_family
@pytest.mark.parametrize("name", ["3x3 stride 2", "13x13", "global"])
def test_a_cuda_graph(torch, family, name):
    shape, *window = WINDOWS[name]
    assert_replays(torch, lambda x: family(x, *window), shape)


def test_the_first_call_of_a_process_may_be_captured():
    program = """
import torch, poolfold
x = torch.arange(4.0).reshape(1, 1, 4).cuda()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = poolfold.max_pool(x, 2)
x.neg_()
graph.replay()
assert y.tolist() == [[[0, -2]]], y
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr


def layers(pt, x):
    """Each reads a part of its own, so that autograd has no gradients to add."""
    a, b, c, d, e, f, g = x.unbind()
    size = tuple(a.shape[2:])
    return (
        pt.max_pool2d(a, 3, 2, 1),
        pt.max_pool3d(b.unsqueeze(1), 3, 1, 1),
        pt.avg_pool2d(c, 3, 2, 1, count_include_pad=False),
        pt.adaptive_avg_pool2d(d, 5),
        pt.adaptive_max_pool2d(e, 5),
        pt.fold(pt.unfold(f, 3, padding=1), size, 3, padding=1),
        pt.tiles.blend(pt.tiles.cut(g, 8, 5), size, 5, weights="gaussian"),
    )


LAYERS_SHAPE = (7, 2, 8, 19, 24)
LAYERS_LAUNCHES = 2 * 9


def step(torch, forward):
    def run(x):
        x = x.detach().requires_grad_()
        ys = forward(x)
        values = [y.detach().clone() for y in ys]
        return *values, *torch.autograd.grad(ys, x, [y.flip(-1) for y in values])

    return run


@pytest.mark.parametrize("dtype", TYPES)
def test_autograd(torch, pt, gpu, dtype):
    x, eager = noise(torch, LAYERS_SHAPE, dtype), step(torch, lambda x: layers(pt, x))
    results, launches = gpu(eager, x)
    assert launches >= LAYERS_LAUNCHES
    assert_equal(torch, results, eager(x))


def test_a_cuda_graph_of_a_training_step(torch, pt):
    assert_replays(torch, step(torch, lambda x: layers(pt, x)), LAYERS_SHAPE)


@pytest.mark.parametrize(
    "options", [{}, {"dynamic": True}, {"mode": "reduce-overhead"}], ids=lambda o: str(*o)
)
def test_torch_compile(torch, pt, gpu, options):
    """With reduce-overhead the second call is captured, and the third is a replay."""

    def forward(x):
        return layers(pt, x)

    torch.compiler.reset()
    compiled = step(torch, torch.compile(forward, fullgraph=True, **options))
    for seed in range(3):
        x = noise(torch, LAYERS_SHAPE, seed=seed)
        torch.compiler.cudagraph_mark_step_begin()
        results, launches = gpu(compiled, x)
        assert seed > 0 or launches >= LAYERS_LAUNCHES
        assert_equal(torch, results, step(torch, forward)(x))


@pytest.fixture
def deterministic(torch):
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.usefixtures("deterministic")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_deterministic_training(torch, pt, gpu, dtype):
    nn = torch.nn

    def train(x):
        torch.manual_seed(0)
        model = nn.Sequential(
            nn.Conv3d(2, 8, 3, padding=1),
            nn.MaxPool3d(3, 2, 1),
            nn.AvgPool3d(3, 1, 1),
            nn.AdaptiveMaxPool3d(7),
            nn.AdaptiveAvgPool3d(5),
            nn.Flatten(1, 2),
            nn.AdaptiveMaxPool2d(4),
            nn.AdaptiveAvgPool2d(3),
            nn.Conv2d(40, 1, 3),
        ).to(x.device, x.dtype)
        assert len(pt.accelerate(model, cuda=True, exact=False)) == 6
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
        losses = []
        for _ in range(5):
            optimizer.zero_grad()
            loss = (model(x) - 1).square().mean()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses), *(parameter.detach() for parameter in model.parameters())

    x = noise(torch, (4, 2, 18, 20, 22), dtype) / 8
    (first, launches), (second, _) = gpu(train, x), gpu(train, x)
    assert launches >= 5 * 2 * 6
    assert first[0][-1] < first[0][0]
    assert_equal(torch, first, second)
