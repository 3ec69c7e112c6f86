"""What the image loaders share: the scale of pixels, subsets and seeded splits."""

import numpy as np

from biasbound.support.checks import whole_number
from biasbound.support.errors import SettingError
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


def with_channels_standardised(task: Task) -> Task:
    """Each channel gets mean 0 and deviation 1 on the training points; in a table, each column."""
    task, x = task.subset(), task.x_train
    channels = [x[:, index] for index in range(x.shape[1])] if x.ndim > 1 else [x]
    shape = (-1,) + (1,) * max(x.ndim - 2, 0)
    mean, deviation = (
        np.reshape([statistic(each, dtype=np.float64) for each in channels], shape)
        for statistic in (np.mean, np.std)
    )
    deviation[[each.min() == each.max() for each in channels]] = 1
    task.x_train, task.x_test = (
        np.subtract(part, mean, dtype=np.float32) / deviation.astype(np.float32)
        for part in (x, task.x_test)
    )
    return task


def stratified_order(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A shuffle in which any stretch keeps the classes' shares: each class is spread evenly."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    position = np.empty(len(labels))
    for label, size in enumerate(sizes):
        position[classes == label] = (random.permutation(size) + random.random(size)) / size
    return np.argsort(position, kind="stable")


def stratified_split(labels: np.ndarray, held_out: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test indices, each in stratified order."""
    if whole_number(held_out, "held_out") >= len(labels):
        raise SettingError(f"held_out is {held_out:,}, but there are only {len(labels):,} images")
    order = stratified_order(labels, np.random.default_rng(whole_number(seed, "seed", 0)))
    return order[held_out:], order[:held_out]
