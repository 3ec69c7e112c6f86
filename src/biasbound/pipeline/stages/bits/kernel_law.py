"""The exact loss law of the kernel space."""

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.bits.kernel_setup import capped_task, kernel_arguments
from biasbound.spaces.kernel.space import KernelSpace


def run(job: JobContext) -> None:
    task = capped_task(job)
    job.write(KernelSpace(**kernel_arguments(job, task)).loss_law(task).to_record())
