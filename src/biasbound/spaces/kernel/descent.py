"""Algorithm 1 of Boopathy et al. (2024): the kernel space by stochastic gradient descent."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.cautions import nearly_identity
from biasbound.spaces.kernel.cost import BYTES, descent_block, descent_memory
from biasbound.spaces.kernel.descent_sparse import SparseKernel, SparseState, is_sparse
from biasbound.spaces.kernel.descent_state import (
    Checkpoint,
    DescentState,
    Position,
    TrainingKernel,
    mean_losses,
)
from biasbound.spaces.kernel.gram import Gram, checked_task, scaled_points, spans, usable_precision
from biasbound.spaces.kernel.kernels import KERNELS
from biasbound.spaces.kernel.spectrum import Spectrum
from biasbound.support.checks import one_of, positive_number, whole_number
from biasbound.support.devices import describe_bytes, resolve_device
from biasbound.support.errors import ConvergenceError, ResourceError, SettingError
from biasbound.support.progress import progress
from biasbound.support.torch_state import flushed_subnormals, memory_budget, solver_context
from biasbound.tasks.task import Task

# An epoch's loss this many times that of zero weights (at most 1, for A) counts as divergence.
_DIVERGED = 1e4
_NARROWEST_CACHED = 512  # test points in a block; with fewer, fetching rows outweighs the products

_ROUNDING = 1e-14
_NOTABLE_RESIDUAL, _NOTABLE_REPAIR = 1e-2, 1e-4


class DescentSolver:
    """Approximates alpha = K(X, X)^-1 Y and A = K(X, X)^-1 K(X, X*) by mini-batch steps.

    The defaults are the paper's for MNIST.

    Args:
        bandwidth: The kernel's length scale, in the units of the flattened inputs.
        noise: Added to the diagonal of the training kernel.
        kernel: "gaussian", "laplace", "matern32" or "matern52".
        epochs: Passes over the training points.
        batch_size: Training points in a step.
        group_size: Without a cache, each batch computes its rows this many columns at a time.
        alpha_rate, a_rate: The learning rates of alpha and of A.
        optimizer: "adam", on mean losses, as in the authors' code, or "sgd", on summed losses, as
            in the paper's text.
        seed: Fixes the order of the batches.
        precision: "float32" or "float64".
        memory: A budget in bytes. The test points are taken in blocks if they do not fit at once,
            and the kernel matrix is cached if it fits too.
        sparse: On a CPU in float32, leave out the kernel's values under 1e-8 if nearly all are.
        checkpoint_seconds: A checkpoint is written after an epoch once this long has passed.
        device: "cpu", "cuda" or "cuda:N". By default, CUDA if there is one.
    """

    def __init__(
        self,
        bandwidth: float = 1.0,
        noise: float = 0.0,
        *,
        kernel: str = "gaussian",
        epochs: int = 20,
        batch_size: int = 128,
        group_size: int = 2048,
        alpha_rate: float = 1e-4,
        a_rate: float = 1e-5,
        optimizer: str = "adam",
        seed: int = 0,
        precision: str = "float32",
        memory: float | None = None,
        sparse: bool = True,
        checkpoint_seconds: float = 120.0,
        device: str | torch.device | None = None,
    ) -> None:
        self.bandwidth = positive_number(bandwidth, "bandwidth")
        self.noise = positive_number(noise, "noise", allow_zero=True)
        self.kernel = one_of(kernel, "kernel", KERNELS)
        self.epochs = whole_number(epochs, "epochs")
        self.batch_size = whole_number(batch_size, "batch_size")
        self.group_size = whole_number(group_size, "group_size")
        self.alpha_rate = positive_number(alpha_rate, "alpha_rate")
        self.a_rate = positive_number(a_rate, "a_rate")
        self.optimizer = one_of(optimizer, "optimizer", ("adam", "sgd"))
        self.seed = whole_number(seed, "seed", minimum=0)
        self.precision = one_of(precision, "precision", BYTES)
        self.memory = None if memory is None else positive_number(memory, "memory (in bytes)")
        self.sparse = sparse
        self.checkpoint_seconds = positive_number(
            checkpoint_seconds, "checkpoint_seconds", allow_zero=True
        )
        self.device = resolve_device(device)

    def loss_law(self, task: Task, checkpoint: str | Path | None = None) -> KernelLaw:
        """The law of the test loss after the last epoch.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            checkpoint: A file to save to, and to resume from if it exists.
        """
        return self.loss_laws(task, [self.epochs], checkpoint)[self.epochs]

    def loss_laws(
        self, task: Task, epochs: Iterable[int], checkpoint: str | Path | None = None
    ) -> dict[int, KernelLaw]:
        """The law after each of `epochs`, from one run.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            epochs: Numbers from 1 to the solver's `epochs`.
            checkpoint: A file to save to, and to resume from if it exists.
        """
        wanted = sorted({whole_number(epoch, "an epoch") for epoch in epochs})
        if not wanted or wanted[-1] > self.epochs:
            raise SettingError(f"ask for one or more epochs from 1 to {self.epochs}, not {wanted}")
        precision = usable_precision(self.precision, checked_task(task), self.noise)
        block, cached = self._layout(task, len(wanted))
        points, position, saved = scaled_points(task, self.bandwidth), Position(), None
        if checkpoint is not None:
            every = self.checkpoint_seconds
            saved = Checkpoint(Path(checkpoint), every, self._settings(), points, task)
            position = saved.restore(wanted)
        if block is None and (position.gathered or 0 < len(position.block) < task.n_test):
            block = task.n_test  # begun in blocks, with less memory
        details = self._settings() | {"method": "descent", "n_train": task.n_train, "jitter": 0.0}
        details |= {"device": self.device.type, "cached": cached}
        details |= {"test_block": block} if block else {}
        pending = [epoch for epoch in wanted if epoch not in position.laws]
        with solver_context(self.device), flushed_subnormals():
            gram, dtype = Gram.of(points, self.kernel, self.device), getattr(torch, precision)

            def make_law(epoch: int, errors: Tensor, predicted: Callable[[], Tensor]) -> None:
                now, at_zero = mean_losses(errors, task.outputs, task.n_train)
                self._check(now, task, epoch)
                reached = details | {"epoch": epoch} | _relative_residuals(now, at_zero)
                position.laws[epoch] = descent_law(gram, predicted(), task.targets_test, reached)

            def at_once(epoch: int, state: DescentState) -> None:
                make_law(epoch, state.squared_errors(), state.predictions)

            if pending:
                if self._goes_sparse(task, gram, dtype, block, len(wanted)):
                    kernel: TrainingKernel = SparseKernel(gram, task.n_train, self.noise)
                    details |= {"cached": True, "sparse": True}
                else:
                    options = self.noise, self.group_size, dtype, cached
                    kernel = TrainingKernel(gram, task.n_train, *options)
                report = position.gather if block else at_once
                self._descend(kernel, task, block or task.n_test, pending, position, saved, report)
                del kernel
            for epoch in sorted(position.gathered):
                gathered = position.gathered.pop(epoch)
                make_law(epoch, gathered[:2], partial(gathered[2:].to, self.device))
        return {epoch: position.laws[epoch] for epoch in wanted}

    def _descend(
        self,
        kernel: TrainingKernel,
        task: Task,
        block: int,
        wanted: list[int],
        position: Position,
        saved: Checkpoint | None,
        report: Callable[[int, DescentState], None],
    ) -> None:
        """Take each block from `position` on through the epochs, and `report` the wanted ones."""
        # Of a saved block that no longer fits, the first points go on and the rest start again.
        first = position.block[:block] or range(block)
        later = range(first.stop, task.n_test)
        blocks = [first, *(later[part] for part in spans(len(later), block))]
        label = f"gradient descent in {len(blocks)} blocks" if later else "gradient descent"
        rates = self.alpha_rate, self.a_rate
        steps = task.targets_train, self.batch_size, rates, self.optimizer
        kind = SparseState if isinstance(kernel, SparseKernel) else DescentState
        total = len(blocks) * wanted[-1] - position.epoch
        with progress(f"Kernel space ({label})", total) as advance:
            for points in blocks:
                state, done = kind(kernel, *steps, points, position.arrays), position.epoch
                for epoch in range(done, wanted[-1] + 1):
                    position.epoch = epoch
                    if epoch > done:
                        # Each epoch has its own stream, so a resumed run needs no generator state.
                        order = np.random.default_rng([self.seed, epoch]).permutation(task.n_train)
                        self._check(state.run_epoch(order), task, epoch)
                        advance(1)
                    if epoch in wanted:
                        report(epoch, state)
                    if saved and epoch > done:
                        saved.save_if_due(position, state)
                position.epoch = 0
                del state  # before the next is made

    def _check(self, losses: list[float], task: Task, epoch: int) -> None:
        limits = _DIVERGED * float(np.square(task.targets_train).mean()), _DIVERGED
        names = ("alpha", "alpha_rate"), ("A", "a_rate")
        for (name, setting), loss, limit in zip(names, losses, limits, strict=True):
            if not math.isfinite(loss) or loss > limit:
                raise ConvergenceError(
                    f"gradient descent diverged in epoch {epoch}: the loss of {name} is "
                    f"{loss:.3g}. Lower {setting} from {getattr(self, setting):g}"
                )

    def _memory(self, task: Task, laws: int) -> Callable[..., int]:
        return partial(
            descent_memory,
            *(task.n_train, task.n_test, task.features, task.outputs),
            batch_size=self.batch_size,
            precision=self.precision,
            laws=laws,
            gpu=self.device.type == "cuda",
        )

    def _goes_sparse(
        self, task: Task, gram: Gram, dtype: torch.dtype, block: int | None, laws: int
    ) -> bool:
        needed = self._memory(task, laws)(sparse=True, block=block)
        may = self.sparse and self.device.type == "cpu" and dtype == torch.float32
        fits = needed <= memory_budget(self.memory, self.device)
        return may and fits and is_sparse(gram, task.n_train)

    def _layout(self, task: Task, laws: int) -> tuple[int | None, bool]:
        """The test points in a block, or None for all at once; and whether to cache the kernel."""
        memory = self._memory(task, laws)
        budget = memory_budget(self.memory, self.device)
        if memory() <= budget:
            return None, memory(cached=True) <= budget
        block = descent_block(task.n_test, budget, partial(memory, cached=True))
        if block >= _NARROWEST_CACHED:
            return block, True
        if block := descent_block(task.n_test, budget, memory):
            return block, False
        least = min(memory(), memory(block=1))
        raise ResourceError(
            f"gradient descent on {task.n_train:,} training and {task.n_test:,} test points "
            f"needs {describe_bytes(least)}, and {describe_bytes(budget)} may be used on the "
            f"{self.device.type} device. Allow more memory or use fewer test points"
        )

    def _settings(self) -> dict[str, Any]:
        """All that decides the steps, beyond rounding."""
        names = ("kernel", "bandwidth", "noise", "batch_size", "alpha_rate", "a_rate", "optimizer")
        return {name: getattr(self, name) for name in (*names, "seed", "precision")}


def _relative_residuals(now: list[float], at_zero: list[float]) -> dict[str, float]:
    """|K alpha - Y| / |Y| and |K A - K(X, X*)| / |K(X, X*)|: 1 at the start, 0 at convergence."""
    parts = zip(("alpha_residual", "a_residual"), now, at_zero, strict=True)
    return {name: math.sqrt(loss / start) if start else 0.0 for name, loss, start in parts}


def descent_law(
    gram: Gram, predicted: Tensor, test_targets: np.ndarray, details: dict[str, Any]
) -> KernelLaw:
    """The mean K(X*, X) alpha and the covariance K(X*, X*) - K(X*, X) A, repaired.

    Short of convergence that matrix is neither symmetric nor positive. Its symmetric part, with
    negative eigenvalues set to zero, is the nearest covariance in the Frobenius norm.
    `predicted` is K(X*, X) [alpha, A]; it is freed early unless the caller holds it.
    """
    n_test, outputs = test_targets.shape
    of_alpha, of_a = slice(outputs), slice(outputs, None)
    test = slice(len(gram) - n_test, len(gram))
    raw = gram(test, test).sub_(predicted[:, of_a])
    misses = torch.from_numpy(test_targets).to(predicted) - predicted[:, of_alpha]
    del predicted
    norm = max(float(torch.linalg.norm(raw)), 1e-300)
    asymmetry = float(torch.linalg.norm(raw - raw.T)) / 2 / norm
    raw = (raw + raw.T).div_(2)
    spectrum = Spectrum(raw)
    values = spectrum.values.cpu().numpy()
    values[abs(values) < _ROUNDING * max(1, values[-1])] = 0  # as equal test points leave
    repair = {
        "asymmetry": asymmetry,
        "negative_eigenvalues": int((values < 0).sum()),
        "smallest_eigenvalue": float(values.min()),
        "relative_change": float(np.hypot(asymmetry, np.linalg.norm(values[values < 0]) / norm)),
    }
    details = details | {"repair": repair}
    squared = spectrum.to_eigenbasis(misses).square().sum(dim=1).cpu().numpy()
    details["warnings"] = _cautions(details, squared[values < 0].sum() / test_targets.size)
    details["warnings"] += nearly_identity(gram, details["bandwidth"], float(values.mean()))
    return KernelLaw(values.clip(min=0), squared, outputs, details)


def _cautions(details: dict[str, Any], floor: float) -> list[str]:
    found, repair = [], details["repair"]
    if max(details["alpha_residual"], details["a_residual"]) > _NOTABLE_RESIDUAL:
        found.append(
            f"Gradient descent has not converged at epoch {details['epoch']}: the relative "
            f"residuals are {details['alpha_residual']:.2g} for alpha and "
            f"{details['a_residual']:.2g} for A. These hypotheses do not fit the training data, "
            "so their bits can differ from those of the kernel space."
        )
    negative = repair["negative_eigenvalues"]
    if repair["relative_change"] > _NOTABLE_REPAIR or negative:
        clipped = (
            f" Its negative eigenvalues ({negative:,}) were set to zero, so no hypothesis has a "
            f"loss under {floor:.3g}: that floor comes from the solver, not from the task."
        )
        found.append(
            "The covariance was made symmetric and positive, which changed it by "
            f"{repair['relative_change']:.2g} of its norm.{clipped if negative else ''}"
        )
    return found
