"""A small residual network with batch normalisation: seven convolutions, then average pooling."""

import torch
from torch import nn

from biasbound.spaces.zoo.parts import convolution, image_shape


class Residual(nn.Sequential):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return images + super().forward(images)


def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
    channels, _, _ = image_shape(input_shape, "The CNN", smallest=8)
    head = nn.Linear(128, outputs)
    nn.init.zeros_(head.weight)  # the squared error has no use for large random outputs
    return nn.Sequential(
        convolution(channels, 32),
        convolution(32, 64, pool=True),
        Residual(convolution(64, 64)),
        convolution(64, 128, pool=True),
        Residual(convolution(128, 128)),
        convolution(128, 128, pool=True),
        Residual(convolution(128, 128)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        head,
    )
