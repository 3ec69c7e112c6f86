"""Load a task, and store it for the stages that follow."""

import pkgutil

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import TASK_FILE
from biasbound.report.records.task import TaskRecord
from biasbound.spaces.baseline import constant_loss
from biasbound.tasks.store import save_task


def run(job: JobContext) -> None:
    load = pkgutil.resolve_name(job.settings["loader"])
    task = load(*job.inputs.values(), **job.settings["arguments"])
    save_task(task, job.folder / TASK_FILE)
    sizes = task.n_train, task.n_test, task.outputs
    job.write(TaskRecord(task.name, task.kind, list(task.notes), *sizes, constant_loss(task)))
