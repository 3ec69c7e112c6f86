"""The bits that a model brings: the network space's bits, with the model's loss as the target."""

import math
from dataclasses import asdict

import numpy as np

from biasbound.laws.published_route import bridge
from biasbound.laws.trained import TrainedLossLaw
from biasbound.pipeline.context import JobContext
from biasbound.support.records import Record


def run(job: JobContext) -> None:
    space, outputs = job.record("space"), job.record("task")["outputs"]
    losses = np.array(space["losses"])
    law = TrainedLossLaw(losses, space["constant_loss"])
    quoted = {
        model: {
            "as_paper": asdict(law.estimate(error_rate)),
            "authors_route": bridge(losses, error_rate)[0].value,
            # A wrong one-hot answer is off by 1 in two of the outputs.
            "as_hard_classifier": asdict(law.estimate(2 * error_rate / outputs)),
        }
        for model, error_rate in job.settings["error_rates"].items()
    }
    trained = {name: _measured(law, zoo["runs"]) for name, zoo in job.records("zoo").items()}
    job.write({"quoted": quoted, "trained": trained})


def _measured(law: TrainedLossLaw, runs: list[Record]) -> Record:
    """The interval is the fit's, from the worst run's low end to the best run's high end."""
    finished = [run for run in runs if math.isfinite(run["loss"])]
    model = {"runs": len(runs), "diverged": len(runs) - len(finished)}
    if not finished:
        return model
    losses = np.maximum([run["loss"] for run in finished], np.finfo(float).tiny)
    error_rates = [run["error_rate"] for run in finished if run["error_rate"] is not None]
    interval = {"low": law.interval(losses.max())[0], "high": law.interval(losses.min())[1]}
    return {
        **model,
        "parameters": runs[0]["parameters"],
        "precision": runs[0]["precision"],
        "loss": losses.mean(),
        "loss_range": [losses.min(), losses.max()],
        "error_rate": np.mean(error_rates) if error_rates else None,
        "estimate": {**asdict(law.estimate(losses.mean())), **interval},
    }
