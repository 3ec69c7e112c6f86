"""Bias-free ReLU networks as lists of matrices, and a loop that trains them without waiting."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from biasbound.support.cuda_graphs import graphed
from biasbound.support.errors import ConvergenceError

Weights = list[Tensor]


def initial_weights(widths: Sequence[int], seed: int, device: torch.device) -> Weights:
    """He's initialisation for the widths (d_0, ..., d_{K+1}), the same on every device."""
    generator = torch.Generator().manual_seed(seed)
    return [
        (torch.randn(rows, columns, generator=generator) * math.sqrt(2 / columns)).to(device)
        for columns, rows in pairwise(widths)
    ]


def finished(weights: Sequence[Tensor]) -> Weights:
    if not all(weight.isfinite().all() for weight in weights):
        raise ConvergenceError("training diverged: lower the learning rate")
    return [weight.detach() for weight in weights]


class Schedule:
    """Counts steps on the device, so that a recorded step reads a new batch at each replay."""

    def __init__(self, steps: int, seed: int, device: torch.device) -> None:
        self.steps, self.device = steps, device
        self.generator = torch.Generator().manual_seed(seed)
        self.done = torch.zeros(1, dtype=torch.int64, device=device)

    def batches(self, points: int, size: int) -> Callable[[], Tensor]:
        """A function that gives the current step's `size` random indices below `points`."""
        rows = torch.randint(points, (self.steps, size), generator=self.generator).to(self.device)
        return lambda: rows.index_select(0, self.done)[0]

    @property
    def share_done(self) -> Tensor:
        return self.done / self.steps

    def run(self, step: Callable[[], None]) -> None:
        """On a GPU these small steps cost little but their launches, which a CUDA graph saves."""

        def counted_step() -> None:
            step()
            self.done += 1

        advance = graphed(counted_step, self.device)
        for _ in range(self.steps):
            advance()


class Adam:
    """Kingma and Ba's update. torch.optim's imports the compiler, which takes seconds a job."""

    def __init__(self, weights: Sequence[Tensor], schedule: Schedule) -> None:
        self.weights, self.schedule = weights, schedule
        self.moments = [(torch.zeros_like(w), torch.zeros_like(w)) for w in weights]

    def update(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        count = self.schedule.done + 1
        root = (1 - 0.999**count).sqrt()
        rate, floor = rate * root / (1 - 0.9**count), 1e-8 * root
        for weight, gradient, moments in zip(self.weights, gradients, self.moments, strict=True):
            mean, square = moments
            mean.lerp_(gradient, 0.1)
            square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
            weight.data.addcdiv_(mean * rate, square.sqrt().add_(floor), value=-1)
