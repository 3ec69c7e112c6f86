"""Theorem 2 as an experiment, with an exact law as the truth."""

from biasbound.laws.estimator_error import estimator_error
from biasbound.laws.kernel_law import KernelLaw
from biasbound.pipeline.context import JobContext


def run(job: JobContext) -> None:
    law = KernelLaw.from_record(job.record("law"))
    job.write({**estimator_error(law, **job.settings), "n_test": law.n_test})
