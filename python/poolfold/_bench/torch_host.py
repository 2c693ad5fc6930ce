"""Inside PyTorch: poolfold.torch beside PyTorch's own operators, alone and in whole models."""

import copy
import importlib
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

from poolfold._bench import peers
from poolfold._bench.cases import Case, in_both_layouts, workloads
from poolfold._bench.problem import Problem
from poolfold._bench.report import Row, Table, progress
from poolfold._bench.timing import race

# This comes first, as it gives PyTorch the thread count and instruction set to load with.
if "PyTorch" not in peers.installed():
    raise ValueError("the torch suite needs PyTorch: pip install torch")

import torch
from torch import Tensor, nn

import poolfold.torch
from poolfold._bench import torch_networks
from poolfold._bench.peers.pytorch import tensor_of

Run = Callable[[], Any]


def _from_torchvision(name: str, **options: Any) -> nn.Module:
    return importlib.import_module("torchvision.models").get_model(name, dropout=0, **options)


MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "ResNet-18": (torch_networks.resnet18, (1, 3, 224, 224)),
    "ResNet stem": (lambda: torch_networks.resnet18()[:5], (8, 3, 224, 224)),
    "3-D U-Net encoder": (torch_networks.volume_encoder, (1, 1, 48, 48, 48)),
    "YOLO SPPF block": (torch_networks.PyramidPooling, (4, 512, 20, 20)),
    "patch mixer": (torch_networks.patch_mixer, (2, 40, 60, 108)),
    "PoolFormer-S12": (torch_networks.poolformer_s12, (1, 3, 224, 224)),
    "Inception v3": (torch_networks.inception_v3, (1, 3, 299, 299)),
    "torchvision GoogLeNet": (
        partial(_from_torchvision, "googlenet", aux_logits=False, init_weights=False),
        (8, 3, 224, 224),
    ),
    "torchvision SqueezeNet": (partial(_from_torchvision, "squeezenet1_1"), (8, 3, 224, 224)),
}
_AVERAGING = ("PoolFormer-S12", "Inception v3")  # These are accelerated with exact=False.
# The others are too deep to compile in a benchmark's time.
_COMPILED = ("ResNet-18", "ResNet stem", "3-D U-Net encoder", "YOLO SPPF block", "patch mixer")
_MODEL_ROUNDS = 21


def _saved_mib(run: Run) -> float:
    """The memory that autograd keeps alive for backward, each storage counted once."""
    storages = {}

    def note(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        run()
    return float(sum(storage.nbytes() for storage in storages.values()) / 2**20)


def _compare(runs: dict[str, Run], saves: bool, **options: int) -> Row:
    seconds = race(runs, **options)
    row: Row = {f"{name} ms": value * 1e3 for name, value in seconds.items()}
    row["speed-up"] = seconds["PyTorch"] / seconds["poolfold"]
    if saves:
        row |= {f"{name} saved MiB": _saved_mib(runs[name]) for name in ("PyTorch", "poolfold")}
    return row


def _operator_run(functions: Any, problem: Problem) -> Run:
    """`functions` is torch.nn.functional or poolfold.torch."""
    case, x = problem.case, tensor_of(problem.x)
    forward = partial(getattr(functions, case.torch_function), **case.torch_keywords)
    if not case.is_gradient:
        return partial(forward, x)
    if case.averages:  # whose gradient does not depend on the image
        x, grad = tensor_of(problem.empty()).zero_(), x
    else:
        grad = tensor_of(problem.grad)
    x.requires_grad_()
    return lambda: torch.autograd.grad(forward(x), x, grad)[0]


def _operator_row(problem: Problem) -> Row | None:
    """None if PyTorch can't run the case."""
    case = problem.case
    if case.averages and max(case.dilation) > 1:
        return None
    theirs, ours = (_operator_run(each, problem) for each in (nn.functional, poolfold.torch))
    if not problem.is_right(ours().double().numpy()):
        raise ValueError(f"poolfold.torch gave a wrong result on {case} in {problem.dtype}")
    try:
        theirs()
    except RuntimeError:
        return None
    label: Row = {"case": case.name, "op": case.op, "channels": case.layout}
    return label | _compare({"PyTorch": theirs, "poolfold": ours}, case.is_gradient)


def _operators(cases: list[Case], dtype: str) -> Table:
    table = Table(f"Operators inside PyTorch, {dtype}", [])
    table.notes.append(
        f"PyTorch {torch.__version__}. Both sides are called as a model calls them, and allocate "
        "their results. A gradient is the forward call and autograd's backward."
    )
    for index, case in enumerate(cases):
        progress(index + 1, len(cases), f"{case.name}, {dtype}, channels {case.layout}")
        if row := _operator_row(Problem(case, dtype)):
            table.rows.append(row)
        else:
            table.notes.append(f"PyTorch refuses {case.name}.")
    if speedups := [value for row in table.rows if isinstance(value := row["speed-up"], float)]:
        mean, least = geometric_mean(speedups), min(speedups)
        table.notes.append(f"Speed-up: geometric mean {mean:.2f}, least {least:.2f}.")
    return table


def _pass_through(model: nn.Module, x: Tensor, training: bool) -> list[Tensor]:
    with torch.set_grad_enabled(training):
        y = model(x)
    return [y, *torch.autograd.grad(y.square().mean(), [*model.parameters()])] if training else [y]


def _in_context(run: Run, exact: bool) -> Any:
    with poolfold.torch.accelerate_functional(exact=exact):
        return run()


def _agree(results: list[Tensor], expected: list[Tensor], exact: bool) -> bool:
    pairs = zip(results, expected, strict=True)
    if exact:
        return all(torch.equal(a, b) for a, b in pairs)
    largest = max(b.abs().max() for b in expected)
    return all((a - b).abs().max() <= 1e-8 * largest for a, b in pairs)


def _model_runs(plain: Any, accelerated: Any, x: Tensor, exact: bool) -> dict[str, Run]:
    theirs, ours = (partial(_pass_through, m, x, plain.training) for m in (plain, accelerated))
    return {"PyTorch": theirs, "poolfold": ours, "context": partial(_in_context, theirs, exact)}


def _models(name: str, channels_last: bool, training: bool) -> tuple[Any, Any, Tensor, Row]:
    """The stock model, an accelerated copy, their input, and the start of their row."""
    build, shape = MODELS[name]
    torch.manual_seed(0)
    plain, x = build().train(training), torch.randn(shape)
    if channels_last:
        layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        plain, x = plain.to(memory_format=layout), x.to(memory_format=layout)
    accelerated = copy.deepcopy(plain)
    poolfold.torch.accelerate(accelerated, exact=name not in _AVERAGING)
    label: Row = {
        "model": name,
        "input": "x".join(map(str, shape)),
        "channels": "last" if channels_last else "first",
        "pass": "training" if training else "inference",
    }
    return plain, accelerated, x, label


def _compiled_row(name: str, training: bool) -> Row:
    plain, accelerated, x, label = _models(name, False, training)
    torch.compiler.reset()
    runs: dict[str, Run] = {
        side: partial(_pass_through, torch.compile(model, fullgraph=True), x, training)
        for side, model in (("PyTorch", plain), ("poolfold", accelerated))
    }
    # Inductor sums in orders of its own, which depend on what it fuses.
    if not torch.allclose(runs["poolfold"]()[0], runs["PyTorch"]()[0], rtol=1e-3, atol=1e-3):
        raise ValueError(f"poolfold.torch changed the results of the compiled {name}")
    return label | _compare(runs, False, rounds=_MODEL_ROUNDS)


def compiled_models() -> Table:
    names = [name for name in MODELS if name in _COMPILED]
    settings = [(name, training) for name in names for training in (False, True)]
    rows = []
    for index, setting in enumerate(settings):
        progress(index + 1, len(settings), f"compiled {setting[0]}")
        rows.append(_compiled_row(*setting))
    note = "Both sides are under torch.compile, with Inductor, which chooses the layouts."
    return Table("Compiled models inside PyTorch, float32", rows, [note])


def _model_row(name: str, channels_last: bool, training: bool) -> Row:
    plain, accelerated, x, label = _models(name, channels_last, training)
    exact = name not in _AVERAGING
    runs = checked = _model_runs(plain, accelerated, x, exact)
    if not exact:  # In float32, a last bit that flips a ReLU changes the gradients by much more.
        plain, accelerated = (copy.deepcopy(model).double() for model in (plain, accelerated))
        checked = _model_runs(plain, accelerated, x.double(), exact)
    expected = checked["PyTorch"]()
    if not all(_agree(checked[side](), expected, exact) for side in ("poolfold", "context")):
        raise ValueError(f"poolfold.torch changed the results of {name}")
    return label | _compare(runs, training, rounds=_MODEL_ROUNDS)


def whole_models() -> Table:
    names, absences = [], []
    for name in MODELS:
        try:
            if name.startswith("torchvision"):
                importlib.import_module("torchvision.models")
            names.append(name)
        except (ImportError, RuntimeError) as error:  # The latter if it is for another PyTorch.
            absences.append(f"{name} is left out: {error}")
    both = (False, True)
    settings = [(name, last, training) for name in names for last in both for training in both]
    rows = []
    for index, setting in enumerate(settings):
        progress(index + 1, len(settings), setting[0])
        rows.append(_model_row(*setting))
    note = (
        "poolfold is the model after accelerate(), and context the unchanged model inside "
        "accelerate_functional(). Training is forward and backward; saved memory includes weights. "
        f"{' and '.join(_AVERAGING)} have exact=False, and their results are compared in float64."
    )
    return Table("Whole models inside PyTorch, float32", rows, [note, *absences])


def run(cases: list[Case] | None, dtypes: list[str]) -> list[Table]:
    tables = [_operators(cases or in_both_layouts(workloads()), dtype) for dtype in dtypes]
    return tables if cases else [*tables, whole_models(), compiled_models()]
