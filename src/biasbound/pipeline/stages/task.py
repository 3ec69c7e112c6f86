"""Load a task, and store it for the stages that follow."""

import pkgutil

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import TASK_FILE
from biasbound.spaces.baseline import constant_loss
from biasbound.tasks.store import save_task


def run(job: JobContext) -> None:
    load = pkgutil.resolve_name(job.settings["loader"])
    task = load(*job.inputs.values(), **job.settings["arguments"])
    save_task(task, job.folder / TASK_FILE)
    job.write(
        {
            "name": task.name,
            "kind": task.kind,
            "notes": task.notes,
            "n_train": task.n_train,
            "n_test": task.n_test,
            "outputs": task.outputs,
            "constant_loss": constant_loss(task),
        }
    )
