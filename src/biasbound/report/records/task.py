"""What the task stage says of the task that it stored."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskRecord:
    name: str
    kind: str  # "classification" or "regression"
    notes: list[str]
    n_train: int
    n_test: int
    outputs: int
    constant_loss: float
