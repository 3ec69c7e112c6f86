"""What follows from an exact law: its bits, their curves, and a histogram of its losses."""

import numpy as np

from biasbound.laws.kernel_law import KernelLaw
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.bits.histogram import histogram
from biasbound.spaces.kernel.accuracy import error_bits

_DRAWS = 20_000
_TARGETS = 60


def run(job: JobContext) -> None:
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
