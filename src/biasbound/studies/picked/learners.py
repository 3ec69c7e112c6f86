"""The learners that the workflow certifies. docs/certificates.md says how they were fixed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import linalg
from torch import Tensor, nn
from torch.nn import functional

from biasbound.certificates.classifier import Inputs, outputs_of
from biasbound.certificates.drawn.adam import CosineAdam
from biasbound.studies.drawn.priors import EdgeFeatures
from biasbound.support.errors import SettingError
from biasbound.support.torch_state import flushed_subnormals

_BATCH_SIZE = 64
_MOST_IMAGES = 300_000  # that one call trains on, repeats included
_WARP_KNOTS = 5
_EXACT_UP_TO = 4  # times `landmarks`


class CnnLearner:
    """Trains a CNN from a random start on distorted copies of its points. Later calls go on.

    Args:
        classes: Their number, which the task's definition gives.
        epochs: Passes over the points in each call.
        channels: Of the first of the three convolutions.
    """

    def __init__(self, classes: int, epochs: int, channels: int) -> None:
        self.classes, self.epochs, self.channels = classes, epochs, channels
        self.model: nn.Module | None = None

    def __call__(self, x: Any, y: Any) -> nn.Module:
        x, y = torch.as_tensor(x).float(), torch.as_tensor(y)
        if self.model is None:
            self.model = _cnn(x.shape[1:], self.channels, self.classes)
        model = self.model.train()
        steps = math.ceil(min(self.epochs * len(y), _MOST_IMAGES) / _BATCH_SIZE)
        optimiser = CosineAdam(model.parameters(), 0.004, steps)
        with flushed_subnormals():
            for _ in range(steps):
                rows = torch.randint(len(y), (_BATCH_SIZE,))
                scores = model(_distorted(x[rows]))
                functional.cross_entropy(scores, y[rows], label_smoothing=0.1).backward()
                optimiser.step()
        return model.eval()


def _cnn(shape: Sequence[int], channels: int, classes: int) -> nn.Module:
    if min(shape[1:]) < 20:
        raise SettingError(f"the CNN needs images of 20 x 20 pixels or more, not {tuple(shape)}")
    body = nn.Sequential()
    layers = (shape[0], channels, 5, 2), (channels, 2 * channels, 3, 2)
    for inputs, outputs, size, pool in (*layers, (2 * channels, 4 * channels, 3, 1)):
        body.append(nn.Conv2d(inputs, outputs, size, bias=False))
        body.extend([nn.MaxPool2d(pool)] * (pool > 1) + [nn.BatchNorm2d(outputs), nn.ReLU()])
    features = body.eval()(torch.zeros(1, *shape)).numel()
    body.extend([nn.Flatten(), nn.Dropout(0.3), nn.Linear(features, classes)])
    return body.to(memory_format=torch.channels_last)


def _distorted(x: Tensor) -> Tensor:
    """A random affine map, a smooth random warp, and thicker or thinner strokes."""
    count = len(x)
    spread = torch.tensor([[0.12, 0.18, 0.06], [0.1, 0.08, 0.06]])
    affine = torch.eye(2, 3) + spread * torch.randn(count, 2, 3)
    grid = functional.affine_grid(affine, list(x.shape), align_corners=False)
    knots = 0.07 * torch.randn(count, 2, _WARP_KNOTS, _WARP_KNOTS)
    warp = functional.interpolate(knots, x.shape[2:], mode="bicubic", align_corners=True)
    moved = functional.grid_sample(x, grid + warp.permute(0, 2, 3, 1), align_corners=False)
    return moved.clamp(min=0) ** (0.5 * torch.randn(count, 1, 1, 1)).exp()


@dataclass(frozen=True)
class KernelModel:
    """For rows of length 1, whose squared distance is 2 - 2 x . c."""

    centres: np.ndarray
    sharpness: float
    weights: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _kernel(x, self.centres, self.sharpness) @ self.weights


@dataclass(frozen=True)
class KernelLearner:
    """Ridge regression on one-hot labels with a Gaussian kernel, in float64.

    On a large sample, as for a hold-out bound, only the first `landmarks` points are centres.
    """

    classes: int
    sharpness: float
    ridge: float
    landmarks: int = 3000

    def __call__(self, x: np.ndarray, y: np.ndarray) -> KernelModel:
        targets = np.eye(self.classes)[y] - 1 / self.classes
        size = self.landmarks
        centres = x if len(x) <= _EXACT_UP_TO * size else x[:size].copy()
        system = _kernel(centres, centres, self.sharpness)
        if centres is x:
            system[np.diag_indices(len(x))] += self.ridge
        else:
            system[np.diag_indices(len(centres))] += 1e-6  # two centres may be equal
            system *= self.ridge
            all_targets, targets = targets, np.zeros((len(centres), self.classes))
            for start in range(0, len(x), size):
                block = _kernel(x[start : start + size], centres, self.sharpness)
                system += block.T @ block
                targets += block.T @ all_targets[start : start + size]
        factor = linalg.cho_factor(system.T, overwrite_a=True)
        return KernelModel(centres, self.sharpness, linalg.cho_solve(factor, targets))


def _kernel(x: np.ndarray, centres: np.ndarray, sharpness: float) -> np.ndarray:
    products = x @ centres.T
    products -= 1
    products *= sharpness
    return np.exp(products, out=products)


def edge_features(images: Any, scales: Sequence[Sequence[float]], mirror: bool) -> np.ndarray:
    """A row of length 1 for each image, from that image alone.

    Args:
        images: In [0, 1], with channels first.
        scales: The `regions` and `blur` of each set of fixed filters.
        mirror: Give an image and its mirror image the same features.
    """
    fronts = [EdgeFeatures(int(regions), blur, mirror) for regions, blur in scales]
    parts = [outputs_of(front, Inputs(images, front, 50)).numpy() for front in fronts]
    features = np.concatenate(parts, axis=1, dtype=np.float64)
    features /= np.sqrt(np.einsum("ij,ij->i", features, features))[:, None]
    return features


def learner_of(spec: Mapping[str, Any], classes: int) -> CnnLearner | KernelLearner:
    """A new learner for a row of `picked.rows`."""
    if spec["kind"] == "cnn":
        return CnnLearner(classes, spec["epochs"], spec["channels"])
    return KernelLearner(classes, spec["sharpness"], spec["ridge"])


def inputs_of(spec: Mapping[str, Any], images: np.ndarray) -> np.ndarray:
    """What that learner takes."""
    if images.ndim != 4:
        raise SettingError(f"a picked row needs images, not points of shape {images.shape[1:]}")
    if spec["kind"] == "cnn":
        return images
    return edge_features(images, spec["scales"], spec["mirror"])
