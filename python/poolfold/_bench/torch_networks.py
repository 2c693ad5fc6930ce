"""Networks of PyTorch's own modules, with random weights, for the benchmark to accelerate."""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride != 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        return (self.bn2(self.conv2(y)) + self.downsample(x)).relu_()


def resnet18() -> nn.Module:
    """Its parameters have the usual names, so published weights load."""
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(inplace=True),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for stage, (inputs, outputs) in enumerate(pairwise((64, 64, 128, 256, 512)), 1):
        layers[f"layer{stage}"] = nn.Sequential(
            _Residual(inputs, outputs, outputs // inputs), _Residual(outputs, outputs, 1)
        )
    layers.update(average=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(512, 1000))
    return nn.Sequential(layers)


def volume_encoder() -> nn.Module:
    """The way down a narrow 3-D U-Net."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise((1, 16, 32, 64)):
        layers.extend([nn.Conv3d(inputs, outputs, 3, 1, 1), nn.ReLU(inplace=True), nn.MaxPool3d(2)])
    return layers


class PyramidPooling(nn.Module):
    """The SPPF block of YOLO."""

    def __init__(self, channels: int = 512) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Conv2d(channels, channels // 2, 1), nn.SiLU())
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.merge = nn.Sequential(nn.Conv2d(2 * channels, channels, 1), nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.narrow(x)]
        for _ in range(3):
            levels.append(self.pool(levels[-1]))
        return self.merge(torch.cat(levels, 1))


def patch_mixer(size: tuple[int, int] = (60, 108), channels: int = 40) -> nn.Module:
    """Cuts overlapping patches, transforms each and overlaps them again, as in video inpainting."""
    features = channels * 7 * 7
    return nn.Sequential(
        nn.Unfold(7, padding=3, stride=3),
        nn.Conv1d(features, 128, 1),
        nn.GELU(),
        nn.Conv1d(128, features, 1),
        nn.Fold(size, 7, padding=3, stride=3),
    )
