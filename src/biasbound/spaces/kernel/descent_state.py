"""The weights of Algorithm 1, one epoch of steps on them, and the checkpoint that keeps them.

alpha and A have the same kernel rows in their gradients, so they are stacked, transposed, into one
matrix: a step is then two matrix products and one fused update.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.gram import Gram, spans
from biasbound.support.cuda_graphs import StepGraphs
from biasbound.support.errors import ArtifactError
from biasbound.support.records import read_arrays, write_arrays
from biasbound.tasks.task import Task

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
        # One for all blocks, since cuBLAS keeps a workspace for each stream that it has seen.
        self.stream = torch.cuda.Stream(gram.x.device) if gram.x.is_cuda else None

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


def tensor_shapes(width: int, n_train: int, optimizer: str) -> dict[str, tuple[int, ...]]:
    """Of a state with `width` columns of alpha and A in all."""
    matrix = width, n_train
    moments = {"first": matrix, "second": matrix, "alpha_steps": (), "a_steps": ()}
    return {"weights": matrix, **(moments if optimizer == "adam" else {})}


def mean_losses(errors: Tensor, outputs: int, n_train: int) -> tuple[list[float], list[float]]:
    """From all columns' `squared_errors`, the losses of alpha and of A: now, and at the start."""
    means = torch.stack([errors[:, :outputs].mean(dim=1), errors[:, outputs:].mean(dim=1)], dim=1)
    now, at_zero = (means / n_train).tolist()
    return now, at_zero


class DescentState:
    """Minimises |K alpha - Y|^2 and |K A - K(X, X*)|^2 by mini-batches, from zero.

    A batch x has the gradients 2 K(X, x) (K(x, X) alpha - y) and 2 K(X, x) (K(x, X) A - K(x, X*)).
    SGD uses them as they stand. Adam uses those of the mean over the batch and the columns.

    No column's steps depend on another's, so a state may hold only a `block` of A's, with alpha.
    It starts from the `saved` arrays, if any, and takes each out of there once it has a copy.
    """

    def __init__(
        self,
        kernel: TrainingKernel,
        targets: np.ndarray,
        batch_size: int,
        rates: tuple[float, float],
        optimizer: str,
        block: range,
        saved: dict[str, np.ndarray],
    ) -> None:
        self.kernel, self.batch_size, self.rates = kernel, batch_size, rates
        size, outputs = targets.shape
        self.block, self.n_test = block, len(kernel.gram) - size
        width, device = outputs + len(block), kernel.gram.x.device
        self.parts = slice(0, outputs), slice(outputs, width)  # the rows of alpha' and of A'
        self.goals = torch.empty((size, width), dtype=kernel.dtype, device=device)  # Y, K(X, X*)
        self.goals[:, :outputs] = torch.from_numpy(targets).to(device)
        for rows in spans(size, _TILE):
            for test in spans(width - outputs, _TILE):
                columns = slice(size + block.start + test.start, size + block.start + test.stop)
                self.goals[rows, outputs:][:, test] = kernel.entries(rows, columns)
        self.uses_adam = optimizer == "adam"
        self.tensors: dict[str, Tensor] = {}  # all that a checkpoint needs
        for name, shape in tensor_shapes(width, size, optimizer).items():
            dtype = kernel.dtype if shape else torch.float32
            self.tensors[name] = tensor = self._zeros(shape, dtype)
            if saved:
                tensor.copy_(torch.from_numpy(saved.pop(name))[slice(width) if shape else ...])
        self.weights = self.tensors["weights"]
        factors = [2 * rate for rate in rates]
        if self.uses_adam:
            factors = [2 / outputs, 2 / self.n_test]
            self.gradient = torch.empty_like(self.weights)
        self.factors = self.goals.new_full((width,), factors[1])
        self.factors[:outputs] = factors[0]
        self.losses = self.goals.new_zeros((min(batch_size, size), width))
        self.graphs = StepGraphs(device, eager_calls=1)
        self.graphs.stream = kernel.stream

    def run_epoch(self, order: np.ndarray) -> list[float]:
        """Step through the points in `order`; return alpha's loss and the block's part of A's."""
        points = torch.from_numpy(order).to(self.weights.device)
        if self.kernel.cache is None:  # computing rows waits for the device, which no graph can
            self._steps(points)
        else:
            self.graphs.run(self._steps, points)
        return self._epoch_losses(len(order))

    def squared_errors(self) -> Tensor:
        """Each column's sum over all training points: now, and with zero weights."""
        sums = self.kernel.gram.x.new_zeros((2, len(self.weights)))
        for batch in torch.arange(self.kernel.size, device=sums.device).split(self.batch_size):
            both = torch.stack([self._misses(batch), self.goals.index_select(0, batch)])
            sums += both.double().square_().sum(dim=1)
        return sums

    def predictions(self) -> Tensor:
        """K(X*, X) times the weights, in float64, at all test points."""
        kernel, size = self.kernel, self.kernel.size
        predicted = kernel.gram.x.new_zeros((self.n_test, len(self.weights)))
        for rows in spans(size, _TILE):
            weights = self.weights[:, rows].T.double()
            if len(self.block) == self.n_test:
                predicted.addmm_(self.goals[rows, self.parts[1]].T.double(), weights)
                continue
            for test in spans(self.n_test, _TILE):
                cross = kernel.entries(rows, slice(size + test.start, size + test.stop))
                predicted[test].addmm_(cross.T.double(), weights)
        return predicted

    def _zeros(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return self.goals.new_zeros(shape, dtype=dtype)

    def _misses(self, batch: Tensor) -> Tensor:
        goals = self.goals.index_select(0, batch)
        return goals.addmm_(self.kernel.rows(batch), self.weights.T, beta=-1)

    def _epoch_losses(self, points: int) -> list[float]:
        sums = torch.stack([self.losses[:, part].sum(dim=0).mean() for part in self.parts])
        of_alpha, of_a = (sums / points).tolist()  # the epoch's one wait for the device
        return [of_alpha, of_a * (len(self.block) / self.n_test)]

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
        for part, rate, name in zip(self.parts, self.rates, ("alpha", "a"), strict=True):
            own = [self.tensors[each][part] for each in ("weights", "first", "second")]
            adam_step(own, self.gradient[part], self.tensors[f"{name}_steps"], rate)


def adam_step(state: list[Tensor], gradient: Tensor, steps: Tensor, rate: float) -> None:
    """With torch's defaults, in one fused pass. It adds 1 to `steps`."""
    weights, first, second = state
    adam(
        params=[weights],
        grads=[gradient],
        exp_avgs=[first],
        exp_avg_sqs=[second],
        max_exp_avg_sqs=[],
        state_steps=[steps],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=rate,
        weight_decay=0.0,
        eps=1e-8,
        maximize=False,
    )


@dataclass
class Position:
    """The test points before `block` are finished, and those in it have had `epoch` epochs."""

    block: range = range(0)
    epoch: int = 0
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # of the block, from a checkpoint
    laws: dict[int, KernelLaw] = field(default_factory=dict)
    # For each epoch whose law awaits later blocks, in main memory, with a column for each of alpha
    # and A: the two rows of squared errors, then the predictions.
    gathered: dict[int, Tensor] = field(default_factory=dict)

    def gather(self, epoch: int, state: DescentState) -> None:
        of_alpha, of_a = state.parts
        if epoch not in self.gathered:
            shape = 2 + state.n_test, of_a.start + state.n_test
            self.gathered[epoch] = torch.zeros(shape, dtype=torch.float64, device="cpu")
        columns = slice(of_a.start + state.block.start, of_a.start + state.block.stop)
        errors, predicted = self.gathered[epoch][:2], self.gathered[epoch][2:]
        for whole, part in ((errors, state.squared_errors()), (predicted, state.predictions())):
            whole[:, of_alpha], whole[:, columns] = part[:, of_alpha].cpu(), part[:, of_a].cpu()


class Checkpoint:
    """The saved position: plain arrays, tied to the data and settings that made them."""

    def __init__(
        self,
        path: Path,
        seconds: float,
        settings: Mapping[str, Any],
        points: np.ndarray,
        task: Task,
    ) -> None:
        self.path, self.seconds, self.task = path, seconds, task
        self.optimizer, self.last_saved = settings["optimizer"], time.monotonic()
        data = points, task.targets_train, task.targets_test
        digest = hashlib.sha256(json.dumps([settings, [a.shape for a in data]]).encode())
        for array in data:
            digest.update(np.ascontiguousarray(array).data)
        self.fingerprint = digest.hexdigest()

    def save_if_due(self, position: Position, state: DescentState) -> None:
        if time.monotonic() - self.last_saved < self.seconds:
            return
        header = {
            "fingerprint": self.fingerprint,
            "epoch": position.epoch,
            "laws": [law.to_record() for law in position.laws.values()],
            "block": [state.block.start, state.block.stop],
            "gathered": list(position.gathered),
        }
        tensors = state.tensors | {f"gathered_{e}": t for e, t in position.gathered.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        write_arrays(self.path, arrays)
        self.last_saved = time.monotonic()

    def restore(self, wanted: list[int]) -> Position:
        if not self.path.exists():
            return Position()
        arrays = read_arrays(self.path)
        try:
            position = self._position(json.loads(arrays["header"].tobytes()), arrays, wanted)
        except (KeyError, TypeError, ValueError) as error:
            if isinstance(error, ArtifactError):
                raise
            raise self._unusable(f"is not a checkpoint of gradient descent ({error})") from None
        known = position.laws.keys() | position.gathered.keys()
        # The weights of finished blocks are gone, so they can serve no further epoch.
        passed = [each for each in wanted if each < position.epoch or position.block.start]
        if missing := [epoch for epoch in passed if epoch not in known]:
            at = f"test point {position.block.start:,} and " if position.block.start else ""
            raise self._unusable(
                f"is at {at}epoch {position.epoch} and holds no law for epoch {missing[0]}"
            )
        return position

    def _position(
        self, header: dict[str, Any], arrays: dict[str, np.ndarray], wanted: list[int]
    ) -> Position:
        if header["fingerprint"] != self.fingerprint:
            raise self._unusable("was made with other data or settings")
        task = self.task
        block = range(*header.get("block", [task.n_test]))  # the first release had no blocks
        shapes = tensor_shapes(task.outputs + len(block), task.n_train, self.optimizer)
        return Position(
            block,
            int(header["epoch"]),
            {name: arrays[name].reshape(shape) for name, shape in shapes.items()},
            {law.details["epoch"]: law for law in map(KernelLaw.from_record, header["laws"])},
            {
                epoch: torch.from_numpy(arrays[f"gathered_{epoch}"].reshape(2 + task.n_test, -1))
                for epoch in header.get("gathered", ())
                if epoch in wanted
            },
        )

    def _unusable(self, reason: str) -> ArtifactError:
        return ArtifactError(f"{self.path} {reason}. Remove it or choose another checkpoint path")
