"""A fitted law beside the exact one, on a task restricted to few test points."""

from biasbound.laws.fit import fit_losses
from biasbound.laws.kernel_law import KernelLaw
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.bits.histogram import histogram


def run(job: JobContext) -> None:
    law = KernelLaw.from_record(job.record("law"))
    losses = law.sample(job.settings["hypotheses"], job.settings["seed"])
    curves = {"fit": fit_losses(losses), "exact": law}
    job.write({"histogram": histogram(losses, curves), "n_test": law.n_test})
