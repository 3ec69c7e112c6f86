"""An affine map of the flattened input."""

import math

from torch import nn


def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
    layer = nn.Linear(math.prod(input_shape), outputs)
    nn.init.zeros_(layer.weight)  # the problem is convex: a random start would only add noise
    return nn.Sequential(nn.Flatten(), layer)
