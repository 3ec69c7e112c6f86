"""The network and its training, as every sampler must follow them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self

import numpy as np
import torch

from biasbound.support.checks import positive_number, whole_number

# Adam's constants, at PyTorch's defaults.
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

# For each layer, a weight of shape (outputs, inputs) and a bias.
Layers = list[tuple[torch.Tensor, torch.Tensor]]


@dataclass(frozen=True)
class Recipe:
    """inputs -> width, `depth` layers of width -> width, width -> outputs; Adam on the MSE."""

    width: int
    depth: int
    epochs: int
    batch_size: int
    learning_rate: float

    @classmethod
    def checked(
        cls, width: int, depth: int, epochs: int, batch_size: int, learning_rate: float
    ) -> Self:
        return cls(
            whole_number(width, "width"),
            whole_number(depth, "depth", minimum=0),
            whole_number(epochs, "epochs"),
            whole_number(batch_size, "batch_size"),
            positive_number(learning_rate, "learning_rate"),
        )

    def sizes(self, features: int, outputs: int) -> list[int]:
        return [features, *[self.width] * (self.depth + 1), outputs]


class Trainer(Protocol):
    """One network in training."""

    def train(self, points: torch.Tensor) -> None:
        """Take one step for each successive batch of these training indices."""

    def layers(self) -> Layers: ...


@dataclass(frozen=True)
class Draw:
    """All that is random about hypothesis `index`. It depends on no device or global state."""

    seed: int
    index: int

    def initial_layers(self, sizes: list[int]) -> Layers:
        """PyTorch's default: weights and biases uniform within 1 / sqrt(inputs)."""
        generator = self._generator(0)

        def uniform(inputs: int, *shape: int) -> torch.Tensor:
            values = generator.random(shape, dtype=np.float32)
            values -= 0.5
            values *= 2 * inputs**-0.5
            return torch.from_numpy(values)

        return [(uniform(m, n, m), uniform(m, n)) for m, n in pairwise(sizes)]

    def orders(self, points: int, epochs: int) -> Iterator[torch.Tensor]:
        """A fresh permutation of the training points for each epoch."""
        generator = self._generator(1)
        return (torch.from_numpy(generator.permutation(points)) for _ in range(epochs))

    def number(self) -> int:
        """A 32-bit seed for any other randomness, such as a user's own."""
        return int(self._generator(2).integers(2**32))

    def _generator(self, stream: int) -> np.random.Generator:
        key = (self.index, stream)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
