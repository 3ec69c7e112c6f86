"""The finite networks whose wide limits are the fitted spaces."""

import math

from torch import nn

from biasbound.spaces.fitted.architectures import FILTER_SIDE, pooling
from biasbound.spaces.zoo.trainer import Factory


def counterpart(depth: int, width: int, filters: int | None = None) -> Factory:
    """`depth` ReLU layers and a linear one, after a convolution and pooling if it has `filters`."""

    def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
        layers: list[nn.Module] = [nn.Flatten()]
        inputs = math.prod(input_shape)
        if filters:
            windows, strides, positions = pooling(input_shape)
            pool = nn.AvgPool2d(windows, strides, ceil_mode=True)  # type: ignore[arg-type]
            layers[:0] = nn.Conv2d(input_shape[0], filters, FILTER_SIDE), nn.ReLU(), pool
            inputs = filters * positions
        for _ in range(depth):
            layers += nn.Linear(inputs, width), nn.ReLU()
            inputs = width
        return nn.Sequential(*layers, nn.Linear(inputs, outputs))

    return build
