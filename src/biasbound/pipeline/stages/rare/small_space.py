"""The reduced task and the small network that both samplers train."""

import numpy as np

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.spaces.network.recipe import Recipe
from biasbound.spaces.rare.training import LatentTraining
from biasbound.support.devices import resolve_device
from biasbound.support.errors import SettingError
from biasbound.tasks.task import Task


def small_space(job: JobContext) -> tuple[Task, LatentTraining]:
    task = reduced(input_task(job), **job.settings["data"])
    return task, LatentTraining(task, Recipe(**job.settings["recipe"]), resolve_device(job.device))


def reduced(task: Task, train: int, test: int, pool: int) -> Task:
    """At most the first `train` and `test` points, averaged over squares of `pool` pixels."""
    small = task.subset(min(train, task.n_train), min(test, task.n_test))
    if pool > 1:
        small.x_train, small.x_test = _pooled(small.x_train, pool), _pooled(small.x_test, pool)
    return small


def _pooled(images: np.ndarray, pool: int) -> np.ndarray:
    if images.ndim < 3 or images.shape[-2] % pool or images.shape[-1] % pool:
        raise SettingError(
            f"rare.pool is {pool}, which must divide the last two axes of an image, but a point "
            f"has shape {images.shape[1:]}. For no pooling, set it to 1"
        )
    *leading, height, width = images.shape
    return images.reshape(*leading, height // pool, pool, width // pool, pool).mean(axis=(-3, -1))
