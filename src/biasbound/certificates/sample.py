"""The sample as the oracles see it: the network's activations, a block of points at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biasbound.certificates.network import ReluNetwork, class_gaps
from biasbound.certificates.rounding import round_up
from biasbound.support.checks import finite_array
from biasbound.support.devices import free_memory
from biasbound.support.errors import DataError

_BLOCK_ENTRIES = {"cpu": 2**20, "cuda": 2**26}
_MAX_KEPT_BYTES = {"cpu": 2**30, "cuda": 2**33}
_LARGEST_VALUE = 1e100  # so that no square or sum of squares overflows


@dataclass(frozen=True)
class Activations:
    """One row for each point. Lists count layers from 0."""

    hidden: list[Tensor]  # h_1, ..., h_K
    lengths: list[Tensor]  # A_k >= the length of layer k's input, with a 1 for its bias
    gaps: Tensor  # out_y - out_j, infinite for j = y
    labels: Tensor

    @classmethod
    def of(cls, network: ReluNetwork, x: Tensor, y: Tensor) -> Activations:
        x, y = x.to(network.device).double(), y.to(network.device)
        *hidden, outputs = network.pre_activations(x)
        inputs = (x, *(h.relu() for h in hidden))
        lengths = [
            round_up((a.square().sum(1) + (bias is not None)).sqrt())
            for a, bias in zip(inputs, network.biases, strict=True)
        ]
        if not all((values.abs() < _LARGEST_VALUE).all() for values in (*lengths, outputs)):
            raise DataError(f"x or the network's activations on it pass {_LARGEST_VALUE}: rescale")
        return cls(hidden, lengths, class_gaps(outputs, y), y)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor) -> Activations:
        hidden, lengths = [h[rows] for h in self.hidden], [a[rows] for a in self.lengths]
        return Activations(hidden, lengths, self.gaps[rows], self.labels[rows])

    @property
    def correct(self) -> Tensor:
        return self.gaps.amin(1) > 0


class Sample:
    """Checked points. Their activations are kept if they fit, and else computed on each pass."""

    def __init__(self, network: ReluNetwork, x: Any, y: Any) -> None:
        self.network = network
        self.x = _inputs(x, network.widths[0])
        self.y = class_indices(y, len(self.x), network.widths[-1])
        device = network.device
        self._block = max(64, _BLOCK_ENTRIES[device.type] // max(network.widths))
        room = min(_MAX_KEPT_BYTES[device.type], free_memory(device) // 4)
        self._fits = 8 * len(self) * sum(network.widths[1:]) <= room
        self._kept: list[Activations] = []

    def __len__(self) -> int:
        return len(self.y)

    def blocks(self) -> Iterator[Activations]:
        if self._fits and not self._kept:
            self._kept = list(self._compute())
        return iter(self._kept) if self._fits else self._compute()

    def subset(self, count: int) -> Activations:
        """At most `count` points, spread over the sample and the same on every call."""
        return self._activations(np.sort(np.random.default_rng(0).permutation(len(self))[:count]))

    def _compute(self) -> Iterator[Activations]:
        for start in range(0, len(self), self._block):
            yield self._activations(slice(start, start + self._block))

    def _activations(self, rows: slice | np.ndarray) -> Activations:
        exact = np.float32 if self.x.dtype == np.float32 else np.float64
        x, y = np.require(self.x[rows], exact, ["C", "W"]), self.y[rows]
        return Activations.of(self.network, torch.from_numpy(x), torch.from_numpy(y))


def _inputs(values: Any, width: int) -> np.ndarray:
    x = finite_array(values, "x")
    if x.ndim < 2 or len(x) == 0 or x[0].size != width:
        raise DataError(f"x has the shape {x.shape}; the network needs rows of {width} numbers")
    return x.reshape(len(x), width)


def class_indices(values: Any, points: int, classes: int) -> np.ndarray:
    y = finite_array(values, "y")
    if y.shape not in ((points,), (points, 1)):
        raise DataError(f"y has the shape {y.shape}; it needs one label for each of {points} rows")
    y = y.reshape(points).astype(np.float64)
    wrong = (y != np.floor(y)) | (y < 0) | (y >= classes)
    if wrong.any():
        raise DataError(
            f"y[{wrong.argmax()}] is {y[wrong.argmax()]:g}; labels must be the indices 0 to "
            f"{classes - 1} of the network's outputs"
        )
    return y.astype(np.int64)
