"""The paper's route from Algorithm 1 to bits, and each step from there to the exact value."""

from dataclasses import asdict

from biasbound.laws.fit import fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.kernel_law import KernelLaw
from biasbound.laws.published_route import bridge
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.bits.histogram import histogram
from biasbound.support.errors import DataError


def run(job: JobContext) -> None:
    target, count, seed = (job.settings[key] for key in ("target", "hypotheses", "seed"))
    descent, exact = job.record("descent"), KernelLaw.from_record(job.record("exact"))
    result = {"exact_bits": exact.bits(target), "exact_mean": exact.mean, "n_test": exact.n_test}
    if "failure" in descent:
        job.write({**result, "failure": descent["failure"]})
        return
    laws = {int(epoch): KernelLaw.from_record(law) for epoch, law in descent["laws"].items()}
    last = laws[max(laws)]
    losses = last.sample(count, seed)
    steps = bridge(losses, target)
    curves: dict[str, GeneralizedChi2] = {"own": last}
    try:
        curves["fit"] = fit = fit_losses(losses)
        result["estimate"] = asdict(fit.estimate(target))
    except DataError as error:
        result["no_fit"] = str(error)
    if steps[0].scale > 0:  # NaN where SciPy failed
        curves["scipy"] = GeneralizedChi2(steps[0].scale, steps[0].df, steps[0].nc)
    job.write(
        {
            **result,
            "hypotheses": count,
            "bridge": [asdict(step) for step in steps],
            "own_bits": last.bits(target),
            "own_infinite_reason": last.infinite_reason(target),
            "mean": last.mean,
            "spread": losses.std(),
            "scipy_spread": curves["scipy"].variance ** 0.5 if "scipy" in curves else None,
            "details": last.details,
            "histogram": histogram(losses, curves),
            "snapshots": {
                epoch: histogram(laws[epoch].sample(count, seed), {})
                for epoch in descent["snapshots"]
            },
        }
    )
