"""What follows from the kernel space's stored laws."""

from dataclasses import asdict

import numpy as np

from biasbound.laws.estimator_error import estimator_error as measure_error
from biasbound.laws.fit import fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.kernel_law import KernelLaw, error_bits
from biasbound.laws.published_route import bridge
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.histogram import histogram
from biasbound.support.errors import DataError

_DRAWS = 20_000
_TARGETS = 60


def exact(job: JobContext) -> None:
    """What follows from an exact law: its bits, their curves, and a histogram of its losses."""
    law, target = KernelLaw.from_record(job.record("law")), job.settings["target"]
    targets = np.geomspace(target / 10, 2 * max(target, law.mean), _TARGETS)
    curve = job.record("curve")
    curve_laws = [KernelLaw.from_record(record) for record in curve["laws"]]
    job.write(
        {
            "target": target,
            "bits": law.bits(target),
            "bits_per_test_point": law.bits(target) / law.n_test,
            "error_bits": error_bits(law, target),
            "infinite_reason": law.infinite_reason(target),
            "mean": law.mean,
            "n_test": law.n_test,
            "details": {key: value for key, value in law.details.items() if key != "error"},
            "draws": _DRAWS,
            "histogram": histogram(law.sample(_DRAWS, job.settings["seed"]), {"exact": law}),
            "by_target": {
                "targets": targets,
                "bits": [law.bits(each) for each in targets],
                "error_bits": [error_bits(law, each) for each in targets],
            },
            "by_size": {
                "sizes": curve["sizes"],
                "bits": [each.bits(target) for each in curve_laws],
                "n_test": curve_laws[0].n_test,
            },
        }
    )


def descent(job: JobContext) -> None:
    """The paper's route from Algorithm 1 to bits, and each step from there to the exact value."""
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


def restricted_fit(job: JobContext) -> None:
    """A fitted law beside the exact one, on a task restricted to few test points."""
    law = KernelLaw.from_record(job.record("law"))
    losses = law.sample(job.settings["hypotheses"], job.settings["seed"])
    curves = {"fit": fit_losses(losses), "exact": law}
    job.write({"histogram": histogram(losses, curves), "n_test": law.n_test})


def estimator_error(job: JobContext) -> None:
    """Theorem 2 as an experiment, with an exact law as the truth."""
    law = KernelLaw.from_record(job.record("law"))
    job.write({**measure_error(law, **job.settings), "n_test": law.n_test})
