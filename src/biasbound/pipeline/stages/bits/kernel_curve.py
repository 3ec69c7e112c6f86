"""The exact loss law at several numbers of training points."""

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.bits.kernel_setup import capped_task, kernel_arguments
from biasbound.spaces.kernel.space import KernelSpace


def run(job: JobContext) -> None:
    task = capped_task(job)
    sizes = sorted({max(1, round(share * task.n_train)) for share in [*job.settings["shares"], 1]})
    laws = KernelSpace(**kernel_arguments(job, task)).loss_laws(task, sizes)
    job.write({"sizes": sizes, "laws": [law.to_record() for law in laws]})
