"""The path of CUDA tensors through the general functions and poolfold.torch."""

import copy
import importlib
from unittest import mock

import pytest

import poolfold
from cuda_support import NO_GPU, STREAM, TYPES, assert_as_on_the_cpu, values
from manual import block
from poolfold import _core
from support import refused

WINDOWS = [
    ((2, 8, 19), {"kernel_size": 3, "stride": 2, "padding": [(4, 1)]}),
    ((2, 8, 9, 11), {"kernel_size": (3, 2), "stride": (1, 2), "padding": "same", "dilation": 2}),
    ((1, 3, 5, 6, 7), {"kernel_size": 2, "stride": 2, "padding": 1}),
    ((1, 4, 18, 19), {"kernel_size": 17, "stride": 1, "padding": 0}),
]
LAYOUTS = ["first", "last", "strided last"]


def laid_out(x, layout):
    if layout == "first":
        return x
    x = x.movedim(1, -1).contiguous()
    return x if layout == "last" else x.movedim(-1, 1)


@pytest.fixture
def pt(torch):
    return importlib.import_module("poolfold.torch")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pooling_functions(torch, gpu, dtype, shape, window, layout):
    x = laid_out(values(torch, shape, dtype), layout)
    window = {**window, "channels_last": layout == "last"}

    def everything(x):
        y, argmax = poolfold.max_pool_with_argmax(x, **window)
        grad = values(torch, y.shape, dtype).to(x.device)
        return (
            poolfold.max_pool(x, **window),
            *poolfold.max_pool(x, **window, return_indices=True),
            *poolfold.min_pool(x, **window, return_indices=True),
            argmax,
            poolfold.max_pool_grad(x, y, grad, **window),
            poolfold.max_pool_grad_from_argmax(grad, argmax, x.shape, **window),
        )

    assert_as_on_the_cpu(torch, gpu, everything, x, launches=6)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_averages_and_adaptive_pooling(torch, gpu, dtype, shape, window, layout):
    last = {"channels_last": layout == "last"}
    options = {**window, **last, "count_include_pad": False}

    def everything(x):
        mean = poolfold.avg_pool(x, **options)
        bins = poolfold.adaptive_avg_pool(x, 4, **last)
        y, indices = poolfold.adaptive_max_pool(x, 4, return_indices=True, **last)
        return (
            *(mean, bins, y, indices),
            poolfold.avg_pool_grad(mean, x.shape, **options),
            poolfold.adaptive_avg_pool_grad(bins, x.shape, **last),
            poolfold.adaptive_max_pool_grad(y, indices, x.shape, **last),
        )

    x = laid_out(values(torch, shape, dtype), layout)
    assert_as_on_the_cpu(torch, gpu, everything, x, launches=6)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("shape", "window"), WINDOWS)
def test_fold_and_unfold(torch, gpu, dtype, shape, window):
    def both(x):
        cols = poolfold.unfold(x, **window)
        sums = poolfold.fold(cols, shape[2:], **window)
        return cols, sums, poolfold.fold(cols, shape[2:], **window, reduce="mean")

    assert_as_on_the_cpu(torch, gpu, both, values(torch, shape, dtype), launches=3)


def test_any_strides_and_out(torch, gpu):
    def pool(x, dense, wide):
        assert poolfold.max_pool(x[..., 1::2], 2, out=dense) is dense
        poolfold.max_pool(x[:1].expand(2, -1, -1)[..., :8], 2, out=wide[..., ::2])
        return dense, wide, poolfold.max_pool(x[:0], 2).reshape(0)

    tensors = values(torch, (2, 3, 16)), torch.ones(2, 3, 4), torch.ones(2, 3, 8)
    assert_as_on_the_cpu(torch, gpu, pool, *tensors, launches=3)


def test_lazily_negated_input(torch, gpu):
    def pool(x):
        return [poolfold.max_pool(torch._neg_view(x), 2)]

    assert_as_on_the_cpu(torch, gpu, pool, values(torch, (2, 3, 16)), launches=1)


REFUSALS = {
    "unfold: out is a view that overlaps x; expected memory of its own": (
        ValueError,
        lambda x: poolfold.unfold(x._neg_view(), 1, out=x.flatten(2)),
    ),
    "max_pool: the type of x is float64; expected float32, float16 or bfloat16": (
        TypeError,
        lambda x: poolfold.max_pool(x.double(), 2),
    ),
    "max_pool: kernel_size is 0; expected values of at least 1": (
        ValueError,
        lambda x: poolfold.max_pool(x, 0),
    ),
    "max_pool: out is a view that overlaps x; expected memory of its own": (
        ValueError,
        lambda x: poolfold.max_pool(x, 2, out=x[..., ::2]),
    ),
    "unfold: the shape of out is (1, 2, 8); expected (1, 4, 7), that of the result": (
        ValueError,
        lambda x: poolfold.unfold(x, 2, out=x.clone()),
    ),
    "max_pool_grad: y is of type list; expected a PyTorch tensor on the GPU": (
        TypeError,
        lambda x: poolfold.max_pool_grad(x, [], x, 1),
    ),
    'fold: reduce is "max"; expected "sum" or "mean"': (
        ValueError,
        lambda x: poolfold.fold(x, (9,), 2, reduce="max"),
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(torch, gpu, message):
    kind, call = REFUSALS[message]
    with refused(kind, message):
        gpu(call, values(torch, (1, 2, 8)))


def test_a_wrong_type_is_refused_before_anything_is_allocated(torch, gpu, monkeypatch):
    monkeypatch.delattr(torch, "empty_permuted")
    with pytest.raises(TypeError, match="the type of x is int32"):
        gpu(lambda x: poolfold.max_pool(x.int(), 2), values(torch, (1, 2, 8)))


def test_tensors_must_share_a_device_and_need_no_gradient(torch, gpu):
    x = values(torch, (1, 2, 8))
    with pytest.raises(ValueError, match="max_pool_grad: y is on device meta; expected a tensor"):
        gpu(lambda x: poolfold.max_pool_grad(x, x.to("meta"), x, 1), x)
    with pytest.raises(ValueError, match="max_pool: x is a tensor that requires grad"):
        gpu(lambda x: poolfold.max_pool(x.requires_grad_(), 2), x)


def test_calls_take_the_tensors_device_and_its_current_stream(torch, stand_in, pretend):
    x = values(torch, (1, 2, 8))
    with pretend() as entered:
        poolfold.max_pool(x, 2)
    assert (entered, stand_in.last_stream()) == ([x.get_device()], STREAM)


@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize("dtype", TYPES)
def test_autograd(torch, pt, gpu, shape, window, dtype):
    rank = len(shape) - 2
    kernel = window["kernel_size"]
    window = {**window, "kernel_size": (kernel,) * rank if isinstance(kernel, int) else kernel}

    def step(x):
        x.requires_grad_()
        y, indices = getattr(pt, f"max_pool{rank}d")(x, **window, return_indices=True)
        image = pt.fold(pt.unfold(x, **window), shape[2:], **window)
        gradients = [torch.autograd.grad(out, x, out.detach().sign())[0] for out in (y, image)]
        return y.detach(), indices, image.detach(), *gradients

    assert_as_on_the_cpu(torch, gpu, step, values(torch, shape, dtype), launches=7)


@pytest.mark.parametrize("shape", [(2, 8, 19), (2, 8, 9, 11), (1, 3, 5, 6, 7)])
@pytest.mark.parametrize("layout", ["first", "strided last"])
@pytest.mark.parametrize("dtype", TYPES)
def test_autograd_of_averages_and_adaptive_pooling(torch, pt, gpu, shape, layout, dtype):
    def step(x):
        x.requires_grad_()
        calls = ("avg", 3, 2, 1), ("adaptive_avg", 4), ("adaptive_avg", 1), ("adaptive_max", 4)
        ys = [getattr(pt, f"{name}_pool{x.dim() - 2}d")(x, *rest) for name, *rest in calls]
        gradients = [torch.autograd.grad(y, x, y.detach())[0] for y in ys]
        return *(y.detach() for y in ys), *gradients

    x = laid_out(values(torch, shape, dtype), layout)
    assert_as_on_the_cpu(torch, gpu, step, x, launches=8)


def test_a_repeated_step_is_launched_without_new_checks(torch, pt, gpu):
    def steps(x):
        results = []
        for each in (x, -x, x.roll(1)):
            y, indices = pt.max_pool2d(each.requires_grad_(), 3, 2, return_indices=True)
            results += [y.detach(), indices, *torch.autograd.grad(y, each, y.detach())]
            each.requires_grad_(False)
        return results

    x = values(torch, (2, 5, 9, 13))
    with mock.patch.object(_core.cuda, "launch", wraps=_core.cuda.launch) as checked:
        assert_as_on_the_cpu(torch, gpu, steps, x, launches=9)
    assert checked.call_count == 3


def test_a_repeated_step_sees_each_change_of_form(torch, pt, gpu):
    def forms(x):
        last = laid_out(x, "strided last")
        return x, x, last, last, torch._neg_view(x), x[:1].expand_as(x), x.mT.contiguous().mT, x

    def steps(x):
        results = [pt.max_pool2d(each, 2) for each in forms(x)]
        y = pt.max_pool2d(x.requires_grad_(), 2)
        for grad in forms(y.detach()):
            results += torch.autograd.grad(y, x, grad, retain_graph=True)
        return results

    assert_as_on_the_cpu(torch, gpu, steps, values(torch, (2, 4, 6, 8)), launches=17)


def without_storage(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


SPOILERS = {
    r"\(1, 2, 4\)\); expected .* as in the forward call": lambda argmax: argmax[:1],
    "a saved tensor is on device meta": lambda argmax: argmax.to("meta"),
    "the data of argmax is null": without_storage,
}


@pytest.mark.parametrize("message", SPOILERS)
def test_a_repeated_step_refuses_an_argmax_that_a_hook_has_spoiled(torch, pt, gpu, message):
    def steps(x):
        for unpack in (lambda argmax: argmax, SPOILERS[message]):
            with torch.autograd.graph.saved_tensors_hooks(lambda argmax: argmax, unpack):
                y = pt.max_pool1d(x.requires_grad_(), 2)
            y.backward(torch.ones_like(y))

    with pytest.raises(ValueError, match=message):
        gpu(steps, values(torch, (3, 2, 8)))


@pytest.mark.parametrize("kernel", [70_000, 2**33])
def test_indices_of_the_widest_argmax(torch, pt, gpu, kernel):
    def pool(x):
        return pt.max_pool1d(x.requires_grad_(), kernel, 1, [(kernel, 0)], return_indices=True)[1:]

    assert_as_on_the_cpu(torch, gpu, pool, values(torch, (1, 2, 6)), launches=2)


def test_other_types_go_to_pytorch_or_are_refused(torch, pt, gpu):
    x = values(torch, (1, 2, 6, 6), "float64")
    assert_as_on_the_cpu(torch, gpu, lambda x: [pt.max_pool2d(x, 2)], x, launches=0)
    with pytest.raises(TypeError, match=r"input is a CUDA tensor of torch\.float64"):
        gpu(lambda x: pt.max_pool2d(x, 2, padding="same"), x)


def test_accelerate_leaves_cuda_tensors_unless_asked(torch, pt, gpu):
    nn = torch.nn
    stock = nn.Sequential(nn.MaxPool2d(2), nn.Unfold(2), nn.Fold(4, 2), nn.MaxPool3d(1))
    x = values(torch, (1, 2, 8, 8)).mul(7).round()

    def check(model, launches):
        assert_as_on_the_cpu(torch, gpu, lambda x: [model(x)], x, launches=launches)

    model = copy.deepcopy(stock)
    pt.accelerate(model)
    check(model, launches=0)
    pt.accelerate(model, cuda=True)
    check(model, launches=4)
    check(pt.MaxPool2d(2), launches=1)
    with pt.accelerate_functional():
        check(stock, launches=0)
    with pt.accelerate_functional(cuda=True):
        check(stock, launches=4)


@pytest.mark.parametrize(
    ("cuda", "exact", "launches"), [(False, False, 0), (True, True, 1), (True, False, 3)]
)
def test_accelerate_takes_cuda_averages_only_if_asked_twice(torch, pt, gpu, cuda, exact, launches):
    nn, x = torch.nn, values(torch, (1, 2, 8, 8)).mul(7).round()
    model = nn.Sequential(nn.AvgPool2d(2), nn.AdaptiveMaxPool2d(2), nn.AdaptiveAvgPool2d(1))
    pt.accelerate(model, cuda=cuda, exact=exact)
    assert_as_on_the_cpu(torch, gpu, lambda x: [model(x)], x, launches=launches)


def test_the_manual(torch, pt, gpu, monkeypatch):
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.Tensor, "cuda", lambda self: self)
    x = values(torch, (1, 2, 7, 7))
    names = {"poolfold": poolfold, "model": torch.nn.Sequential(torch.nn.MaxPool2d(2))}

    def snippet(tensor):
        exec(block("docs/cuda.md", "python"), scope := names | {"x": tensor})
        return scope["y"], scope["model"](tensor)

    (y, pooled), launches = gpu(snippet, x)
    assert launches == 2
    assert torch.equal(y, poolfold.max_pool(x, 3, 2, "same"))
    assert torch.equal(pooled, poolfold.max_pool(x, 2))


def test_torch_compile_is_not_taken_for_an_export(torch, pt, monkeypatch):
    """PyTorch 2.11 answers so."""
    graphs = []

    def backend(graph, _):
        graphs.append(graph.code)
        return graph

    compiled = torch.compile(lambda x: pt.max_pool2d(x, 3, 2), fullgraph=True, backend=backend)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: torch.compiler.is_compiling())
    compiled(values(torch, (1, 2, 7, 7)))
    assert "poolfold.max_pool" in graphs[0]


def test_torch_compile_takes_availability_as_a_constant(torch, pt):
    has_gpu = importlib.import_module("poolfold.torch._devices").has_gpu
    compiled = torch.compile(lambda x: x + has_gpu(), fullgraph=True, backend="eager")
    assert compiled(torch.zeros(())) == (NO_GPU is None)


@pytest.mark.skipif(NO_GPU is None, reason="poolfold can use a GPU here")
def test_without_a_gpu_asking_for_it_says_why(torch, pt, pretend):
    assert NO_GPU.startswith(("poolfold was built without CUDA", "no GPU is usable"))
    x = values(torch, (1, 2, 4, 4))
    with pretend():
        with refused(RuntimeError, f"max_pool: {NO_GPU}"):
            poolfold.max_pool(x, 2)
        with refused(RuntimeError, f"max_pool2d: {NO_GPU}"):
            pt.max_pool2d(x, 2, padding="same")
        assert torch.equal(pt.max_pool2d(x, 2), torch.nn.functional.max_pool2d(x, 2))
    with refused(RuntimeError, f"accelerate: {NO_GPU}"):
        pt.accelerate(torch.nn.Identity(), cuda=True)
