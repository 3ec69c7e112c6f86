"""The architectures that are certified. docs/certificates.md says how each was developed."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from biasbound.certificates.network import linear_layer
from biasbound.support.errors import SettingError

_DIRECTIONS = 4  # each with both signs
_LOGIT_SCALE = 30  # for ordinary training; no certificate depends on it


class EdgeFeatures(nn.Module):
    """Fixed features of an image in [0, 1]: how much edge and line each region has, by direction.

    Colour images also get the edges and the mean of two colour contrasts. Rows have length 1.

    Args:
        regions: Their number along each side of the image.
        blur: The deviation of the filters' Gaussian, in pixels.
        mirror: Give an image and its left-right mirror image the same features.
    """

    def __init__(self, regions: int = 7, blur: float = 0.9, mirror: bool = False) -> None:
        super().__init__()
        self.regions, self.mirror = regions, mirror
        self.edges = nn.Buffer(_derivatives(blur, order=1))
        self.lines = nn.Buffer(_derivatives(1.1 * blur, order=2))
        self.colour_edges = nn.Buffer(_derivatives(1.5 * blur, order=1))

    def forward(self, x: Tensor) -> Tensor:
        features = self._features(x)
        if self.mirror:
            features = features + self._features(x.flip(-1))
        return functional.normalize(features)

    def _features(self, x: Tensor) -> Tensor:
        light = x.mean(1, keepdim=True)
        parts = [self._energies(light, self.edges), 0.7 * self._energies(light, self.lines)]
        if x.shape[1] == 3:
            red, green, blue = x.unbind(1)
            contrasts = 1.5 * torch.stack([red - green, (red + green) / 2 - blue], 1)
            means = self._pooled(torch.cat([light - 0.5, contrasts], 1)).sqrt().flatten(1)
            parts.append(0.5 * self._energies(contrasts, self.colour_edges))
            parts.append((means - means.mean(1, keepdim=True)) / (2 * self.regions))
        return torch.cat(parts, 1)

    def _energies(self, x: Tensor, filters: Tensor) -> Tensor:
        padded = functional.pad(x, [filters.shape[-1] // 2] * 4, mode="replicate")
        maps = functional.conv2d(padded, filters.repeat(x.shape[1], 1, 1, 1), groups=x.shape[1])
        energies = self._pooled(maps)
        # Evening out the contrast leaves less that all images share, which would only add noise.
        local = energies.mean(1, keepdim=True)
        energies = (energies / (local + 0.1 * local.mean((2, 3), keepdim=True)).sqrt()).sqrt()
        energies = functional.normalize(energies.flatten(1)).view_as(energies)
        rows = (energies - 0.8 * energies.mean(1, keepdim=True)).flatten(1)
        return rows - rows.mean(1, keepdim=True)

    def _pooled(self, maps: Tensor) -> Tensor:
        """The positive and the negative part of each map, averaged over each region."""
        down, across = (self._windows(size).to(maps) for size in maps.shape[-2:])
        return torch.cat([down @ (part.relu() @ across.T) for part in (maps, -maps)], 1) + 1e-8

    def _windows(self, size: int) -> Tensor:
        places = (torch.arange(size) + 0.5) * self.regions / size
        offsets = (places - torch.arange(0.5, self.regions)[:, None]) / 0.65
        return (-offsets.square() / 2).clamp(min=-20).softmax(1)  # subnormal numbers are slow


class CentredStages(nn.Module):
    """Square roots of a backbone's features, with mean 0 and length 1 in each stage and point."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)

    def forward(self, x: Tensor) -> Tensor:
        stages = (x.sign() * x.abs().sqrt()).split(self.widths, 1)
        return torch.cat([functional.normalize(s - s.mean(1, keepdim=True)) for s in stages], 1)


def linear_head(features: int, classes: int) -> nn.Linear:
    """All zeros."""
    return linear_layer(torch.zeros(classes, features), None)


def head_from_classes(
    features: int, classifier: Tensor, groups: Sequence[Sequence[int]]
) -> nn.Linear:
    """For each class, the mean row of a pretrained `classifier` over the classes that are like it.

    Its inputs are the first of the `features`. The others start with weight 0.
    """
    centred = classifier.detach().cpu() - classifier.detach().cpu().mean(0)
    rows = functional.normalize(torch.stack([centred[list(group)].mean(0) for group in groups]))
    rows = _LOGIT_SCALE * (rows - rows.mean(0))
    return linear_layer(functional.pad(rows, (0, features - rows.shape[1])), None)


def small_cnn(shape: Sequence[int], classes: int) -> nn.Sequential:
    """Two 5 x 5 convolutions of 8 and 16 channels and a linear layer, at torch's random start."""
    if min(shape[1:]) < 11:
        raise SettingError(f"the CNN needs images of 11 x 11 pixels or more, not {tuple(shape)}")
    body = nn.Sequential(
        *(nn.Conv2d(shape[0], 8, 5, stride=2, padding=2), nn.ReLU()),
        *(nn.Conv2d(8, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
    )
    return body.append(nn.Linear(body(torch.zeros(1, *shape)).shape[1], classes))


def mlp(widths: Sequence[int]) -> nn.Sequential:
    """A ReLU network without biases, at torch's random start."""
    layers = [nn.Linear(inputs, outputs, bias=False) for inputs, outputs in pairwise(widths)]
    return nn.Sequential(*(m for layer in layers for m in (layer, nn.ReLU())))[:-1]


def _derivatives(blur: float, order: int) -> Tensor:
    """Of a Gaussian, in each direction, with zero sum."""
    reach = math.ceil(2.2 * blur)
    pixels = torch.arange(-reach, reach + 1) / blur
    angles = torch.arange(_DIRECTIONS).view(-1, 1, 1, 1) * math.pi / _DIRECTIONS
    along = pixels * angles.cos() + pixels[:, None] * angles.sin()
    bump = torch.exp(-(pixels.square() + pixels[:, None].square()) / 2)
    filters = along**order * bump
    filters = filters - bump * filters.sum((2, 3), keepdim=True) / bump.sum()
    return 2 * filters / filters.abs().sum((2, 3), keepdim=True)
