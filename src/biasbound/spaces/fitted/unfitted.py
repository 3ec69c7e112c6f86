"""The outputs of a `KernelSpace`, whose scale is fixed, for its bits at an accuracy."""

from typing import Any

import numpy as np
import torch

from biasbound.spaces.fitted.conditioning import check_memory, condition, symmetric_part
from biasbound.spaces.fitted.law import OutputLaw
from biasbound.spaces.kernel.gram import Gram, scaled_points
from biasbound.support.solvers import solver_context
from biasbound.tasks.task import Task

# Where the space has less noise, this keeps the test covariance positive through rounding.
_JITTER = 1e-10


def output_law(
    task: Task, settings: dict[str, Any], memory: float | None, device: torch.device
) -> OutputLaw:
    """From the dense solver in float64. `settings` are the kernel, bandwidth and noise."""
    check_memory(task.n_train, task.n_test, 2 * task.features, memory, device)
    with solver_context(device):
        gram = Gram.of(scaled_points(task, settings["bandwidth"]), settings["kernel"], device)
        train = symmetric_part(gram, 0, task.n_train, gram.x)
        targets = torch.from_numpy(task.targets_train).to(device)
        noise = max(settings["noise"], _JITTER)
        mean, covariance, *_ = condition(gram, train, targets, task.n_test, noise)
    fixed = covariance.diagonal() <= (2 * _JITTER if noise == _JITTER else 0)
    covariance[np.diag_indices(task.n_test)] += _JITTER / 1000
    covariance[fixed], covariance[:, fixed] = 0, 0
    details: dict[str, Any] = {**settings, "warnings": []}
    if fixed.any():
        details["warnings"].append(
            f"At {fixed.sum():,} test points the hypotheses vary by no more than rounding, so they "
            "were taken to agree there. Noise, or a fitted space, would let them differ."
        )
    units = np.ones(task.outputs)
    return OutputLaw(task, mean, covariance, units, task.outputs, details, memory, device)
