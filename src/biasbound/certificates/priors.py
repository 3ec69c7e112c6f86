"""Priors that see no data: random networks whose outputs are all zero."""

import math

import torch
from torch import Tensor

from biasbound.certificates.network import ReluNetwork
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.errors import SettingError

# Pass as `choices` after tuning a prior on the sample. It counts 1,000 values (two significant
# digits from 1e-4 to 1e6, a power of two, zero or none) for the five numeric options and for the
# edge detectors' size, spacing and directions, and 1,000 combinations of mirroring, seed, oracle
# and input scaling. It does not count the form of this family.
PRIOR_CHOICES = 1000**9

_DIRECTIONS = 8


def random_prior(
    input_shape: tuple[int, ...],
    width: int,
    classes: int,
    *,
    mirrored: bool = False,
    smoothness: float = 0.0,
    window: float = 0.0,
    threshold: float = 0.0,
    edges: float | None = None,
    seed: int = 0,
) -> ReluNetwork:
    """A hidden layer of random filters of length 1 and zero mean.

    The output weights are zero, ready to be trained.

    Args:
        input_shape: Of one point. For images, the last two axes are height and width.
        width: The number of filters.
        classes: The number of outputs.
        mirrored: Units come in equal pairs with opposite output weights, so that the hidden layer
            can be trained instead.
        smoothness: For images, filters are blurred over this many pixels.
        window: For images, filters are confined to a Gaussian of this many pixels around a random
            place.
        threshold: The hidden layer's bias is minus this.
        edges: For images, a layer of edge detectors with this threshold comes first: eight
            directions at every second pixel. The random filters then see those maps, and their
            pixels are the maps'.
        seed: Fixes the filters.
    """
    width, classes = whole_number(width, "width"), whole_number(classes, "classes", minimum=2)
    for name, value in (("smoothness", smoothness), ("window", window), ("threshold", threshold)):
        positive_number(value, name, allow_zero=True)
    if mirrored and width % 2:
        raise SettingError(f"a mirrored prior needs an even width, not {width}")
    if (smoothness or window or edges is not None) and len(input_shape) < 2:
        raise SettingError(f"smoothness, window and edges need images, not shape {input_shape}")
    generator = torch.Generator().manual_seed(whole_number(seed, "seed", minimum=0))
    shape, weights, biases = tuple(input_shape), [], []
    if edges is not None:
        detectors, shape = _edge_detectors(shape)
        weights.append(detectors)
        biases.append(_bias(len(detectors), positive_number(edges, "edges", allow_zero=True)))
    count = width // 2 if mirrored else width
    filters = _filters(count, shape, smoothness, window, generator)
    outputs = torch.zeros(classes, width)
    if mirrored:
        signs = torch.randint(2, (classes, count), generator=generator) * 2.0 - 1
        filters, outputs = filters.repeat(2, 1), torch.cat([signs, -signs], 1) / math.sqrt(width)
    return ReluNetwork([*weights, filters, outputs], [*biases, _bias(width, threshold), None])


def _bias(width: int, threshold: float) -> Tensor | None:
    return torch.full((width,), -threshold) if threshold else None


def _edge_detectors(shape: tuple[int, ...]) -> tuple[Tensor, tuple[int, ...]]:
    """Directional derivatives of a one-pixel Gaussian, for each channel, and their maps' shape."""
    down, across = (torch.arange(size) - torch.arange(0.5, size, 2)[:, None] for size in shape[-2:])
    down, across = down[:, None, :, None], across[None, :, None, :]
    angles = torch.arange(_DIRECTIONS).view(-1, 1, 1, 1, 1) * 2 * math.pi / _DIRECTIONS
    detectors = (across * angles.cos() + down * angles.sin()) * _bump(down.hypot(across), 1.0)
    channels = math.prod(shape[:-2])
    one_channel = torch.nn.functional.normalize(detectors.flatten(3).flatten(0, 2), dim=1)
    maps = (channels * _DIRECTIONS, *detectors.shape[1:3])
    return torch.block_diag(*[one_channel] * channels), maps


def _filters(
    count: int, shape: tuple[int, ...], smoothness: float, window: float, generator: torch.Generator
) -> Tensor:
    filters = torch.randn(count, *shape, generator=generator)
    envelope = torch.ones_like(filters)
    for axis in (-2, -1) if smoothness or window else ():
        pixels = torch.arange(shape[axis], dtype=torch.float32)
        if smoothness:
            blur = _bump(pixels[:, None] - pixels, smoothness)
            filters = (filters.transpose(axis, -1) @ blur).transpose(axis, -1)
        if window:
            centres = torch.rand(count, 1, generator=generator) * (shape[axis] - 1)
            bumps = _bump(pixels - centres, window).view(count, *[1] * (len(shape) - 1), -1)
            envelope = envelope * bumps.transpose(axis, -1)
    filters, envelope = (filters * envelope).flatten(1), envelope.flatten(1)
    if filters.shape[1] > 1:  # what all inputs share would add to the noise and tell no class apart
        filters = filters - envelope * filters.sum(1, keepdim=True) / envelope.sum(1, keepdim=True)
    return torch.nn.functional.normalize(filters, dim=1)


def _bump(offsets: Tensor, deviation: float) -> Tensor:
    """A Gaussian, floored because products of subnormal numbers are slow."""
    return torch.exp(-((offsets / deviation).square() / 2).clamp(max=15))
