"""The bits of the dropout space."""

from dataclasses import asdict

import numpy as np

from biasbound.laws.trained import TrainedLossLaw
from biasbound.pipeline.context import JobContext


def run(job: JobContext) -> None:
    losses = np.array(job.record("dropout")["losses"])
    law = TrainedLossLaw(losses, job.record("task")["constant_loss"])
    estimate = asdict(law.estimate(job.settings["target"]))
    job.write(
        {"losses": losses, "median": np.median(losses), "least": losses.min(), "fit": estimate}
    )
