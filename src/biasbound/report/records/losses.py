"""The test losses of networks and models, as the stages that train them store them.

A loss is not finite where training diverged. An error rate is `None` for regression.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Network:
    index: int
    loss: float
    precision: str
    method: str | None
    error_rate: float | None


@dataclass(frozen=True)
class Networks:
    """One part of a task's networks.

    A part rebuilt from a published run has no error rate for each network, only their median.
    """

    networks: list[Network]
    median_error_rate: float | None = None


@dataclass(frozen=True)
class DropoutLosses:
    losses: list[float]  # by mask


@dataclass(frozen=True)
class ModelRun:
    loss: float
    standard_error: float | None
    error_rate: float | None
    parameters: int
    precision: str


@dataclass(frozen=True)
class ModelRuns:
    runs: list[ModelRun]
