"""The weights of Algorithm 1, and one epoch of steps on them.

alpha and A have the same kernel rows in their gradients, so they are stacked, transposed, into one
matrix: a step is then two matrix products and one fused update.
"""

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from biasbound.spaces.kernel.gram import Gram, spans
from biasbound.support.cuda_graphs import StepGraphs

_TILE = 2048
# Smaller kernel values become zero, since subnormal products are slow on CPUs.
_NEGLIGIBLE = {torch.float32: 1e-30, torch.float64: 1e-90}


class TrainingKernel:
    """Rows of K(X, X) + noise I: from a cache, or computed one group of columns at a time."""

    def __init__(
        self, gram: Gram, size: int, noise: float, group_size: int, dtype: torch.dtype, cached: bool
    ) -> None:
        self.gram, self.size, self.noise = gram, size, noise
        self.group_size, self.dtype = group_size, dtype
        self.cache = self._whole() if cached else None

    def rows(self, batch: Tensor) -> Tensor:
        if self.cache is not None:
            return self.cache.index_select(0, batch)
        rows = self.gram.x.new_empty((len(batch), self.size), dtype=self.dtype)
        for group in spans(self.size, self.group_size):
            rows[:, group] = self.entries(batch, group)
        rows[torch.arange(len(batch), device=batch.device), batch] += self.noise
        return rows

    def entries(self, rows: slice | Tensor, columns: slice) -> Tensor:
        values = torch.nn.functional.hardshrink(self.gram(rows, columns), _NEGLIGIBLE[self.dtype])
        return values.to(self.dtype)

    def _whole(self) -> Tensor:
        whole = self.gram.x.new_empty((self.size, self.size), dtype=self.dtype)
        for rows in spans(self.size, _TILE):
            for columns in spans(rows.stop, _TILE):
                tile = self.entries(rows, columns)
                whole[rows, columns], whole[columns, rows] = tile, tile.T
            whole[rows, rows].diagonal().add_(self.noise)
        return whole


class DescentState:
    """Minimises |K alpha - Y|^2 and |K A - K(X, X*)|^2 by mini-batches, from zero.

    A batch x has the gradients 2 K(X, x) (K(x, X) alpha - y) and 2 K(X, x) (K(x, X) A - K(x, X*)).
    SGD uses them as they stand. Adam uses those of the mean over the batch and the columns.
    """

    def __init__(
        self,
        kernel: TrainingKernel,
        targets: np.ndarray,
        batch_size: int,
        rates: tuple[float, float],
        optimizer: str,
    ) -> None:
        self.kernel, self.batch_size, self.rates = kernel, batch_size, rates
        size, outputs = targets.shape
        width, device = outputs + len(kernel.gram) - size, kernel.gram.x.device
        self.parts = slice(0, outputs), slice(outputs, width)  # the rows of alpha' and of A'
        self.goals = torch.empty((size, width), dtype=kernel.dtype, device=device)  # Y, K(X, X*)
        self.goals[:, :outputs] = torch.from_numpy(targets).to(device)
        for rows in spans(size, _TILE):
            for test in spans(width - outputs, _TILE):
                columns = slice(size + test.start, size + test.stop)
                self.goals[rows, outputs:][:, test] = kernel.entries(rows, columns)
        self.weights = self.goals.new_zeros((width, size))
        self.tensors = {"weights": self.weights}  # all that a checkpoint needs
        self.uses_adam = optimizer == "adam"
        factors = [2 * rate for rate in rates]
        if self.uses_adam:
            factors = [2 / outputs, 2 / (width - outputs)]
            self.gradient = torch.empty_like(self.weights)
            self.tensors |= {name: torch.zeros_like(self.weights) for name in ("first", "second")}
            for name in ("alpha_steps", "a_steps"):
                self.tensors[name] = torch.zeros((), dtype=torch.float32, device=device)
        self.factors = self.goals.new_full((width,), factors[1])
        self.factors[:outputs] = factors[0]
        self.losses = self.goals.new_zeros((min(batch_size, size), width))
        self.graphs = StepGraphs(device, eager_calls=1)

    def run_epoch(self, order: np.ndarray) -> list[float]:
        """Step through the points in `order`; return the mean losses of alpha and of A."""
        points = torch.from_numpy(order).to(self.weights.device)
        if self.kernel.cache is None:  # computing rows waits for the device, which no graph can
            self._steps(points)
        else:
            self.graphs.run(self._steps, points)
        sums = torch.stack([self.losses[:, part].sum(dim=0).mean() for part in self.parts])
        return (sums / len(order)).tolist()  # the epoch's one wait for the device

    def full_losses(self) -> tuple[list[float], list[float]]:
        """The mean losses of alpha and of A on all points: now, and with zero weights."""
        sums = self.kernel.gram.x.new_zeros((2, len(self.weights)))
        for batch in torch.arange(self.kernel.size, device=sums.device).split(self.batch_size):
            goals = self.goals.index_select(0, batch)
            misses = torch.addmm(goals, self.kernel.rows(batch), self.weights.T, beta=-1)
            sums += torch.stack([misses, goals]).double().square_().sum(dim=1)
        means = torch.stack([sums[:, part].mean(dim=1) for part in self.parts], dim=1)
        now, at_zero = (means / self.kernel.size).tolist()
        return now, at_zero

    def _steps(self, order: Tensor) -> None:
        self.losses.zero_()
        for batch in order.split(self.batch_size):
            rows = self.kernel.rows(batch)
            misses = self.goals.index_select(0, batch).addmm_(rows, self.weights.T, beta=-1)
            self.losses[: len(batch)].addcmul_(misses, misses)
            misses *= self.factors
            if self.uses_adam:
                self.gradient.addmm_(misses.T, rows, beta=0, alpha=1 / len(batch))
                self._adam()
            else:
                self.weights.addmm_(misses.T, rows, alpha=-1)

    def _adam(self) -> None:
        tensors = self.tensors
        for part, rate, name in zip(self.parts, self.rates, ("alpha", "a"), strict=True):
            adam(
                params=[self.weights[part]],
                grads=[self.gradient[part]],
                exp_avgs=[tensors["first"][part]],
                exp_avg_sqs=[tensors["second"][part]],
                max_exp_avg_sqs=[],
                state_steps=[tensors[f"{name}_steps"]],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
