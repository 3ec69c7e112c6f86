"""Algorithm 1 of Boopathy et al. (2024): the kernel space by stochastic gradient descent."""

from __future__ import annotations

import hashlib
import json
import math
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.cost import BYTES, descent_memory
from biasbound.spaces.kernel.descent_law import descent_law
from biasbound.spaces.kernel.descent_state import DescentState, TrainingKernel
from biasbound.spaces.kernel.gram import Gram, scaled_points
from biasbound.spaces.kernel.kernels import KERNELS
from biasbound.spaces.kernel.runtime import checked_task, usable_precision
from biasbound.support.checks import one_of, positive_number, whole_number
from biasbound.support.devices import describe_bytes, resolve_device
from biasbound.support.errors import ArtifactError, ConvergenceError, ResourceError, SettingError
from biasbound.support.progress import progress
from biasbound.support.records import read_arrays, write_arrays
from biasbound.support.solvers import memory_budget, solver_context
from biasbound.support.torch_state import flushed_subnormals
from biasbound.tasks.task import Task

# An epoch's loss this many times that of zero weights (at most 1, for A) counts as divergence.
_DIVERGED = 1e4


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
        memory: A budget in bytes. The kernel matrix is cached if it fits.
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
        cached = self._cache_fits(task)
        points, targets = scaled_points(task, self.bandwidth), task.targets_train
        saved = None
        if checkpoint is not None:
            saved = Checkpoint(
                Path(checkpoint), self._settings(), points, targets, task.targets_test
            )
        with solver_context(self.device), flushed_subnormals():
            gram, dtype = Gram.of(points, self.kernel, self.device), getattr(torch, precision)
            kernel = TrainingKernel(gram, task.n_train, self.noise, self.group_size, dtype, cached)
            rates = self.alpha_rate, self.a_rate
            state = DescentState(kernel, targets, self.batch_size, rates, self.optimizer)
            laws = self._descend(state, task, wanted, saved)
        return {epoch: laws[epoch] for epoch in wanted}

    def _descend(
        self, state: DescentState, task: Task, wanted: list[int], saved: Checkpoint | None
    ) -> dict[int, KernelLaw]:
        done, laws = saved.restore(state.tensors, wanted) if saved else (0, {})
        limits = [_DIVERGED * float(np.square(task.targets_train).mean()), _DIVERGED]
        details = self._settings() | {"method": "descent", "n_train": task.n_train, "jitter": 0.0}
        details |= {"device": self.device.type, "cached": state.kernel.cache is not None}
        last_saved = time.monotonic()
        with progress("Kernel space (gradient descent)", wanted[-1] - done) as advance:
            for epoch in range(done, wanted[-1] + 1):
                if epoch > done:
                    # Each epoch has its own stream, so a resumed run needs no generator state.
                    order = np.random.default_rng([self.seed, epoch]).permutation(task.n_train)
                    self._check(state.run_epoch(order), limits, epoch)
                    advance(1)
                if epoch in wanted and epoch not in laws:
                    now, at_zero = state.full_losses()
                    self._check(now, limits, epoch)
                    reached = {"epoch": epoch} | _relative_residuals(now, at_zero)
                    laws[epoch] = descent_law(state, task.targets_test, details | reached)
                overdue = time.monotonic() - last_saved >= self.checkpoint_seconds
                if saved and overdue and epoch > done:
                    saved.save(epoch, state.tensors, laws)
                    last_saved = time.monotonic()
        return laws

    def _check(self, losses: list[float], limits: list[float], epoch: int) -> None:
        names = ("alpha", "alpha_rate"), ("A", "a_rate")
        for (name, setting), loss, limit in zip(names, losses, limits, strict=True):
            if not math.isfinite(loss) or loss > limit:
                raise ConvergenceError(
                    f"gradient descent diverged in epoch {epoch}: the loss of {name} is "
                    f"{loss:.3g}. Lower {setting} from {getattr(self, setting):g}"
                )

    def _cache_fits(self, task: Task) -> bool:
        sizes = task.n_train, task.n_test, task.features, task.outputs
        least, most = (
            descent_memory(*sizes, batch_size=self.batch_size, precision=self.precision, cached=c)
            for c in (False, True)
        )
        budget = memory_budget(self.memory, self.device)
        if least > budget:
            raise ResourceError(
                f"gradient descent on {task.n_train:,} training and {task.n_test:,} test points "
                f"needs {describe_bytes(least)}, and {describe_bytes(budget)} may be used on the "
                f"{self.device.type} device. Allow more memory or use fewer test points"
            )
        return most <= budget

    def _settings(self) -> dict[str, Any]:
        """All that decides the steps, beyond rounding."""
        names = ("kernel", "bandwidth", "noise", "batch_size", "alpha_rate", "a_rate", "optimizer")
        return {name: getattr(self, name) for name in (*names, "seed", "precision")}


class Checkpoint:
    """The saved state: plain arrays, tied to the data and settings that made them."""

    def __init__(self, path: Path, settings: Mapping[str, Any], *data: np.ndarray) -> None:
        self.path = path
        digest = hashlib.sha256(json.dumps([settings, [a.shape for a in data]]).encode())
        for array in data:
            digest.update(np.ascontiguousarray(array).data)
        self.fingerprint = digest.hexdigest()

    def save(self, epoch: int, tensors: Mapping[str, Tensor], laws: dict[int, KernelLaw]) -> None:
        records = [law.to_record() for law in laws.values()]
        header = json.dumps({"fingerprint": self.fingerprint, "epoch": epoch, "laws": records})
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        write_arrays(self.path, arrays | {"header": np.frombuffer(header.encode(), np.uint8)})

    def restore(
        self, tensors: Mapping[str, Tensor], wanted: list[int]
    ) -> tuple[int, dict[int, KernelLaw]]:
        """Fill `tensors`; return the epochs done and the laws made so far."""
        if not self.path.exists():
            return 0, {}
        arrays = read_arrays(self.path)
        try:
            header = json.loads(arrays["header"].tobytes())
            if header["fingerprint"] != self.fingerprint:
                raise self._unusable("was made with other data or settings")
            epoch = int(header["epoch"])
            laws = {law.details["epoch"]: law for law in map(KernelLaw.from_record, header["laws"])}
            for name, tensor in tensors.items():
                tensor.copy_(torch.from_numpy(arrays[name]).reshape(tensor.shape))
        except (KeyError, TypeError, RuntimeError, json.JSONDecodeError, UnicodeError) as error:
            raise self._unusable(f"is not a checkpoint of gradient descent ({error})") from None
        if passed := [early for early in wanted if early < epoch and early not in laws]:
            raise self._unusable(f"is at epoch {epoch} and holds no law for epoch {passed[0]}")
        return epoch, laws

    def _unusable(self, reason: str) -> ArtifactError:
        return ArtifactError(f"{self.path} {reason}. Remove it or choose another checkpoint path")


def _relative_residuals(now: list[float], at_zero: list[float]) -> dict[str, float]:
    """|K alpha - Y| / |Y| and |K A - K(X, X*)| / |K(X, X*)|: 1 at the start, 0 at convergence."""
    parts = zip(("alpha_residual", "a_residual"), now, at_zero, strict=True)
    return {name: math.sqrt(loss / start) if start else 0.0 for name, loss, start in parts}
