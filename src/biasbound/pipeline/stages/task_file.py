"""How stages hand a task to one another."""

from biasbound.pipeline.context import JobContext
from biasbound.tasks.store import read_task
from biasbound.tasks.task import Task

TASK_FILE = "task.npz"


def input_task(job: JobContext) -> Task:
    """The task of the input labelled "task".

    Args:
        job: What the stage was called with.
    """
    return read_task(job.inputs["task"] / TASK_FILE)
