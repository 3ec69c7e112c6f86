"""Equal points, merged exactly, so that they never make a matrix singular.

Without noise, equal training points become one with their mean target: the pseudo-inverse
solution, and the limit of small noise. A test point that equals a training point is then fixed at
that target. Equal test points share one output, which counts once for each of them.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from biasbound.tasks.task import Task


@dataclass(frozen=True)
class Problem:
    """What is left to solve for one training-set size. Arrays have a row for each point."""

    n_train: int
    n_test: int
    is_train: np.ndarray  # the training points that are conditioned on
    test_counts: np.ndarray  # how many test points a row stands for; 0 for all other rows
    targets: np.ndarray
    fixed_error: float  # the summed squared error that no hypothesis can change
    merged_train: int
    conflicting_train: int
    pinned_test: int


class DistinctPoints:
    """Row numbers of the distinct training and test points, in order of first appearance."""

    def __init__(self, task: Task, points: np.ndarray, noise: float) -> None:
        self.n_train, self.n_test = task.n_train, task.n_test
        self.targets = np.concatenate([task.targets_train, task.targets_test])
        keys = [hashlib.sha256(row).digest() for row in points]
        train_keys, test_keys = keys[: self.n_train], keys[self.n_train :]
        # With noise each training point is a reading of its own, and fixes nothing.
        seen: dict[bytes, int] = {}
        self.first_train = np.arange(self.n_train)
        if noise == 0:
            self.first_train = np.array([seen.setdefault(k, i) for i, k in enumerate(train_keys)])
        self.twin = np.array([seen.get(key, self.n_train) for key in test_keys])
        seen = {}
        rows = enumerate(test_keys, start=self.n_train)
        self.first_test = np.array([seen.setdefault(key, row) for row, key in rows])
        self.rows = np.unique(np.concatenate([self.first_train, self.first_test]))

    def problem(self, size: int) -> Problem:
        """The problem with the first `size` training points."""
        pinned = self.twin < size
        source = np.r_[np.arange(size), self.n_train + np.flatnonzero(~pinned)]
        merged_into = np.r_[self.first_train[:size], self.first_test[~pinned]]
        counts = np.bincount(merged_into, minlength=len(self.targets))
        # Averaging differences from the first target keeps equal targets exactly as they are.
        shifts = np.zeros_like(self.targets)
        differences = self.targets[source] - self.targets[merged_into]
        np.add.at(shifts, merged_into, differences)
        targets = self.targets + shifts / np.maximum(counts, 1)[:, None]
        centres = targets[np.where(pinned, self.twin, self.first_test)]
        in_train = np.arange(len(counts)) < self.n_train
        return Problem(
            n_train=size,
            n_test=self.n_test,
            is_train=in_train & (counts > 0),
            test_counts=np.where(in_train, 0, counts),
            targets=targets,
            fixed_error=float(np.square(self.targets[self.n_train :] - centres).sum()),
            merged_train=size - int(np.count_nonzero(counts[in_train])),
            conflicting_train=int(differences[:size].any(axis=1).sum()),
            pinned_test=int(pinned.sum()),
        )
