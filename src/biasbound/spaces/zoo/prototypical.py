"""A prototypical network for one-shot episodes: the support images, then the query."""

import torch
from torch import nn

from biasbound.spaces.zoo.parts import convolution, image_shape
from biasbound.support.errors import ModelError

_CHANNELS = 64


class Prototypical(nn.Module):
    """output_c = softmax_c(-s |f(query) - f(support_c)|^2), with a learnt embedding f and scale s.

    The distance is a mean over features, not a sum: the squared error has no gradient where the
    softmax saturates.
    """

    def __init__(self) -> None:
        super().__init__()
        widths = (1, _CHANNELS, _CHANNELS, _CHANNELS)
        blocks = (convolution(inputs, _CHANNELS, pool=True) for inputs in widths)
        self.embed = nn.Sequential(*blocks, nn.Flatten())
        self.log_scale = nn.Parameter(torch.tensor(3.0))

    def forward(self, episodes: torch.Tensor) -> torch.Tensor:
        embedded = self.embed(episodes.flatten(0, 1)[:, None]).float()
        embedded = embedded.unflatten(0, episodes.shape[:2])
        distances = (embedded[:, :-1] - embedded[:, -1:]).square().mean(dim=2)
        return torch.softmax(-self.log_scale.exp() * distances, dim=1)


def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
    images, _, _ = image_shape(input_shape, "The prototypical network", smallest=16)
    if images != outputs + 1:
        raise ModelError(
            f"The prototypical network needs episodes of {outputs} support images and a query, "
            f"but the task's points have shape {input_shape}"
        )
    return Prototypical()
