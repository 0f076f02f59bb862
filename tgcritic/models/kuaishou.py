"""A stand-in for the Kuaishou baseline, Bi-DenseNet-27 (Zhang, Jiang, Deng and Li 2019), of its depth and size."""

import torch
from torch import Tensor, nn

from singlab.limits import Width
from singlab.registry import register
from tgcritic.assessment import CLASSES

BLOCKS, LAYERS = 3, 4  # of two convolutions each; with the stem and two transitions, 27


def _activated(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class BiDenseLayer(nn.Module):
    """A bottleneck, then one convolution along time and one along frequency. Both outputs join the input."""

    def __init__(self, inputs: int, bottleneck: int, growth: int) -> None:
        super().__init__()
        narrow = nn.Conv2d(inputs, bottleneck, 1, bias=False)
        self.bottleneck = nn.Sequential(_activated(inputs), narrow, _activated(bottleneck))
        self.time = nn.Conv2d(bottleneck, growth, (7, 1), padding=(3, 0), bias=False)
        self.frequency = nn.Conv2d(bottleneck, growth, (1, 7), padding=(0, 3), bias=False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bottleneck(x)
        return torch.cat([x, self.time(y), self.frequency(y)], dim=1)


@register("bi_densenet")
class BiDenseNet(nn.Module):
    def __init__(self, growth: Width = 46, bottleneck: Width = 140) -> None:
        super().__init__()
        channels = 2 * growth
        layers: list[nn.Module] = [nn.Conv2d(1, channels, 5, stride=2, padding=2), nn.MaxPool2d((2, 1))]
        for block in range(BLOCKS):
            if block:
                halved = nn.Conv2d(channels, channels // 2, 1, bias=False)
                layers.append(nn.Sequential(_activated(channels), nn.AvgPool2d(2, ceil_mode=True), halved))
                channels //= 2
            layers += [BiDenseLayer(channels + 2 * growth * i, bottleneck, growth) for i in range(LAYERS)]
            channels += 2 * growth * LAYERS
        self.layers, self.head = nn.Sequential(*layers, _activated(channels)), nn.Linear(channels, len(CLASSES))

    def forward(self, cqt: Tensor, unused: Tensor) -> Tensor:
        return self.head(self.layers(cqt.unsqueeze(-1).permute(0, 3, 1, 2)).mean(dim=(2, 3))).float()
