"""Models that PyTorch exports give PyTorch's answers through the execution provider."""

import io

import pytest

from onnxruntime_host.models import claimed
from support import assert_same

# The exporter that needs no further package announces its retirement.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def check_export(provider, torch, model, shapes, nodes):
    """Weights and inputs are small integers, so every sum is exact in any order."""
    generator = torch.Generator().manual_seed(0)

    def integers(shape):
        return torch.randint(-3, 4, shape, generator=generator).float()

    model.eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.copy_(integers(parameter.shape))
    varying = {
        axis: f"axis{axis}" for axis, (a, b) in enumerate(zip(*shapes, strict=True)) if a != b
    }
    file = io.BytesIO()
    torch.onnx.export(
        model,
        (integers(shapes[0]),),
        file,
        input_names=["x"],
        dynamic_axes={"x": varying},
        opset_version=18,
        dynamo=False,
    )
    session = provider.InferenceSession(file.getvalue())
    assert claimed(session) == nodes
    for shape in shapes:
        x = integers(shape)
        assert_same(session.run(None, {"x": x.numpy()})[0], model(x).numpy())


def test_3d_pooling(provider, torch):
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv3d(2, 8, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool3d(3, 2, 1),
        nn.Conv3d(8, 8, 3, padding=1),
        nn.MaxPool3d((1, 2, 2), ceil_mode=True),
    )
    check_export(provider, torch, model, [(1, 2, 8, 14, 14), (3, 2, 5, 17, 22)], ["MaxPool"] * 2)


def test_unfold_and_fold(provider, torch):
    class MixTiles(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.mix = torch.nn.Conv1d(3 * 16, 2 * 16, 1)

        def forward(self, x):
            tiles = torch.nn.functional.unfold(x, 4, padding=1, stride=2)
            return torch.nn.functional.fold(self.mix(tiles), (12, 18), 4, padding=1, stride=2)

    check_export(provider, torch, MixTiles(), [(1, 3, 12, 18), (4, 3, 12, 18)], ["Col2Im"])
