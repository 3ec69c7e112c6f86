"""Architectures as kernels: a random network of infinite width is a Gaussian process."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from biasbound.spaces.kernel.gram import Gram, spans
from biasbound.spaces.kernel.kernels import gaussian
from biasbound.support.errors import DataError

FILTER_SIDE = 5
_POOLED_SIDE = 6  # the pooling's stride leaves about this many positions along a side
SMALLEST_IMAGE = 8
_MOST_CHANNELS = 4
_VALUES_AT_ONCE = 1 << 23


@dataclass(frozen=True)
class DotProductKernel:
    """x . x' + bias, passed through `depth` ReLU layers of infinite width (Cho and Saul, 2009).

    A layer maps the covariance k of its inputs to 2 E[relu(u) relu(u')], which keeps the diagonal.
    """

    x: Tensor
    bias: float
    depth: int

    def __call__(self, rows: slice, columns: slice) -> Tensor:
        a, b = self.x[rows], self.x[columns]
        products = (a @ b.T).add_(self.bias)
        if not self.depth:
            return products
        lengths = self._lengths(a)[:, None] * self._lengths(b)
        cosine = products.div_(lengths.clamp(min=1e-300))
        for _ in range(self.depth):
            sine = (1 - cosine.clamp_(-1, 1).square()).sqrt_()
            cosine = cosine.neg().acos_().mul_(cosine).add_(sine).div_(math.pi)
        return cosine.mul_(lengths)

    def _lengths(self, x: Tensor) -> Tensor:
        return torch.linalg.vector_norm(x, dim=1).square_().add_(self.bias).sqrt_()


def gaussian_kernel(x: Tensor, bandwidth: float) -> Gram:
    """exp(-|x - x'|^2 / (2 bandwidth^2))"""
    norms = torch.linalg.vector_norm(x, dim=1).square_()
    return Gram(x, norms, lambda squared: gaussian(squared.div_(bandwidth**2)))


def is_image(shape: tuple[int, ...]) -> bool:
    """Whether a point of this shape is an image that the convolutional space can take."""
    if len(shape) not in (2, 3):
        return False
    sides = shape[:2] if _has_channels_last(shape) else shape[-2:]
    return min(sides) >= SMALLEST_IMAGE


def channels_first(x: np.ndarray) -> np.ndarray:
    """Images as (points, channels, height, width), from that, channels last, or no channels."""
    if not is_image(x.shape[1:]):
        raise DataError(
            f"a point has shape {x.shape[1:]}, but this needs images of at least {SMALLEST_IMAGE} "
            f"x {SMALLEST_IMAGE} pixels. Reshape flat rows to (points, height, width)"
        )
    if x.ndim == 3:
        return x[:, None]
    return x.transpose(0, 3, 1, 2) if _has_channels_last(x.shape[1:]) else x


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] <= _MOST_CHANNELS < shape[0]


def pooling(shape: tuple[int, ...]) -> tuple[list[int], list[int], int]:
    """For images of this shape: the windows and strides along each side, and the positions left."""
    sides = [side - FILTER_SIDE + 1 for side in shape[1:]]
    strides = [max(1, round(side / _POOLED_SIDE)) for side in sides]
    windows = [math.ceil(1.5 * stride) for stride in strides]
    layout = zip(sides, windows, strides, strict=True)
    return windows, strides, math.prod(1 + math.ceil((side - w) / s) for side, w, s in layout)


class RandomConvolution:
    """Convolution, ReLU and mean pooling. Seeded random filters stand for infinitely many."""

    def __init__(self, shape: tuple[int, ...], filters: int, seed: int) -> None:
        """`shape` is an image's: channels, height and width."""
        size = filters, shape[0], FILTER_SIDE, FILTER_SIDE
        self.weights = torch.from_numpy(np.random.default_rng(seed).standard_normal(size))
        self.windows, self.strides, positions = pooling(shape)
        self.features = filters * positions

    def __call__(self, images: np.ndarray, scale: float, out: Tensor) -> None:
        """Write the features of images / scale to `out`."""
        weights = self.weights.to(out.device, torch.float32)
        step = max(1, _VALUES_AT_ONCE // (len(weights) * math.prod(images.shape[2:])))
        # cuDNN would round to TF32, and the figures would depend on the device.
        with torch.backends.cudnn.flags(enabled=False):
            for rows in spans(len(images), step):
                batch = torch.from_numpy(images[rows] / scale).to(weights)
                maps = functional.conv2d(batch.to(memory_format=torch.channels_last), weights)
                pooled = functional.avg_pool2d(maps.relu_(), self.windows, self.strides, 0, True)
                out[rows] = pooled.flatten(1)
