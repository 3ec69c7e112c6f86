"""What the image loaders share: the scale of pixels, and taking the first points of a dataset."""

import numpy as np

from biasbound.checks import whole_number
from biasbound.errors import SettingError
from biasbound.tasks.task import Task

Split = tuple[np.ndarray, np.ndarray]


def unit_scale(pixels: np.ndarray) -> np.ndarray:
    """Bytes as float32 in [0, 1]."""
    return np.divide(pixels, np.float32(255), dtype=np.float32, order="C")


def image_task(
    name: str,
    training: Split,
    testing: Split,
    train: int | None,
    test: int | None,
    notes: tuple[str, ...] = (),
) -> Task:
    """The first `train` and `test` of (bytes, labels). Every class keeps its output."""
    whole = Task(*training, *testing, "classification", name=name, notes=notes)
    task = whole.subset(train, test)
    task.x_train, task.x_test = unit_scale(task.x_train), unit_scale(task.x_test)
    return task


def stratified_split(labels: np.ndarray, held_out: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled training and test indices. Any first part of either keeps the classes' shares."""
    if whole_number(held_out, "held_out") >= len(labels):
        raise SettingError(f"held_out is {held_out:,}, but there are only {len(labels):,} images")
    random = np.random.default_rng(whole_number(seed, "seed", 0))
    position = np.empty(len(labels))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        ranks = random.permutation(len(members)) + random.random(len(members))
        position[members] = ranks / len(members)
    order = np.argsort(position, kind="stable")
    return order[held_out:], order[:held_out]
