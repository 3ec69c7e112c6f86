"""The loss of a hypothesis that has learnt nothing from the inputs."""

import numpy as np

from biasbound.tasks.task import Task


def constant_loss(task: Task) -> float:
    """Test MSE of predicting the mean training target: where a collapsed network ends up."""
    return float(np.mean((task.targets_test - task.targets_train.mean(axis=0)) ** 2))
