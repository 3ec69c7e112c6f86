"""Optimal control of an inverted pendulum (Boopathy et al., IJCAI 2024, appendix B.4)."""

import numpy as np

from biasbound.support.checks import whole_number
from biasbound.tasks.task import Task


def load(*, train: int = 10_000, test: int = 100, seed: int = 0) -> Task:
    """States (theta, omega), uniform on [-pi, pi] x [-1, 1], with the optimal control as target.

    The value function V = 14 theta^2 + 8 theta omega + 2 omega^2 gives the control
    u = -dV/d omega = -8 theta - 4 omega. Each split has its own stream, so that more points in one
    leave the other, and the earlier points, as they were.
    """
    sizes = whole_number(train, "train"), whole_number(test, "test")
    streams = np.random.default_rng(whole_number(seed, "seed", 0)).spawn(2)
    x_train, x_test = (
        stream.uniform([-np.pi, -1], [np.pi, 1], (size, 2))
        for stream, size in zip(streams, sizes, strict=True)
    )
    return Task(x_train, _control(x_train), x_test, _control(x_test), "regression", name="pendulum")


def _control(states: np.ndarray) -> np.ndarray:
    return -8 * states[:, 0] - 4 * states[:, 1]
