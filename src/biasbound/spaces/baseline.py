"""The loss of a hypothesis that has learnt nothing from the inputs."""

import numpy as np
from numpy.typing import ArrayLike

from biasbound.laws.yardstick import Yardstick
from biasbound.tasks.task import Task


def constant_loss(task: Task) -> float:
    """Test MSE of predicting the mean training target: where a collapsed network ends up."""
    return float(np.mean((task.targets_test - task.targets_train.mean(axis=0)) ** 2))


def yardstick(task: Task, losses: ArrayLike) -> Yardstick:
    """For a space with these test losses. Their median stands for it, since a few may be wild."""
    finite = np.ravel(losses)[np.isfinite(np.ravel(losses))]
    typical = float(np.median(finite)) if len(finite) else 0.0
    return Yardstick(constant_loss(task), typical, task.n_test, task.outputs)
