"""The finite networks whose wide limits are the fitted spaces."""

import math

import torch
from torch import Tensor, nn

from biasbound.spaces.fitted.architectures import FILTER_SIDE, pooling
from biasbound.spaces.zoo.trainer import Factory

_CACHED_IMAGES = 4


class _Convolved(nn.Sequential):
    """A CPU takes a few images at a time, so that their maps stay in its cache."""

    def forward(self, input: Tensor) -> Tensor:
        layers, parts = super().forward, [input] if input.is_cuda else input.split(_CACHED_IMAGES)
        return torch.cat([layers(x.contiguous(memory_format=torch.channels_last)) for x in parts])


def counterpart(depth: int, width: int, filters: int | None = None) -> Factory:
    """`depth` ReLU layers and a linear one, after a convolution and pooling if it has `filters`."""

    def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
        layers: list[nn.Module] = [nn.Flatten()]
        inputs = math.prod(input_shape)
        if filters:
            windows, strides, positions = pooling(input_shape)
            pool = nn.AvgPool2d(windows, strides, ceil_mode=True)  # type: ignore[arg-type]
            front = _Convolved(nn.Conv2d(input_shape[0], filters, FILTER_SIDE), nn.ReLU(True), pool)
            layers.insert(0, front.to(memory_format=torch.channels_last))
            inputs = filters * positions
        for _ in range(depth):
            layers += nn.Linear(inputs, width), nn.ReLU()
            inputs = width
        return nn.Sequential(*layers, nn.Linear(inputs, outputs))

    return build
