"""What the stages that compare architectures say of a space on a task."""

from dataclasses import dataclass
from typing import Any

from biasbound.laws.estimate import Estimate


@dataclass(frozen=True)
class ArchitectureBits:
    n_train: int
    n_test: int
    mean_accuracy: float  # of the mean hypothesis
    fitted: dict[str, Any]  # the space's settings, given and fitted
    estimates: list[Estimate]  # at the accuracies asked for, in their order
    curve: list[Estimate]
    filter_error: float | None  # at the first accuracy


@dataclass(frozen=True)
class Candidate:
    """Scores that might predict how well an architecture trains, and how well it did."""

    bits: list[Estimate]  # at the task's accuracy, and for no error
    mean_accuracy: float
    log_likelihood: float
    logme: float
    learning_rate: float
    trained_accuracies: list[float]  # of each run, on the other test points


@dataclass(frozen=True)
class Usefulness:
    n_train: int
    n_scored: int  # test points behind the scores
    n_other: int
    candidates: dict[str, Candidate]
