"""What follows from the stored losses of networks."""

import math
from collections import Counter
from dataclasses import asdict

import numpy as np

from biasbound.laws.published_route import bridge
from biasbound.laws.trained import TrainedLossLaw
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.histogram import histogram
from biasbound.support.records import Record

_TARGETS = 24


def networks(job: JobContext) -> None:
    """Fit a law to the networks' losses, and take its bits."""
    parts = job.records("part").values()
    networks = [each for part in parts for each in part["networks"]]
    losses = np.array([network["loss"] for network in networks])
    target, constant_loss = job.settings["target"], job.record("task")["constant_loss"]
    law = TrainedLossLaw(losses, constant_loss)
    censored = TrainedLossLaw(losses, constant_loss, job.settings["censor"])
    finite = losses[np.isfinite(losses)]
    error_rates = [each["error_rate"] for each in networks if each["error_rate"] is not None]
    error_rates = error_rates or [
        part["median_error_rate"] for part in parts if part.get("median_error_rate") is not None
    ]
    fits = {"fit": law.fit, "censored": censored.fit}
    fits = {name: fit for name, fit in fits.items() if fit}
    job.write(
        {
            "losses": losses,
            "constant_loss": constant_loss,
            "median": np.median(finite) if len(finite) else None,
            "least": finite.min() if len(finite) else None,
            "median_error_rate": np.nanmedian(error_rates) if error_rates else None,
            "precisions": Counter(network["precision"] for network in networks),
            "diverged": law.diverged,
            "collapsed": law.collapsed,
            "pooled": law.pooled,
            "fit": _described(law, target),
            "censored": {**_described(censored, target), "share": job.settings["censor"]},
            "bridge": [asdict(step) for step in bridge(losses, target)],
            "histogram": histogram(law.fit.losses, fits, len(losses)) if law.fit else None,
            "quantiles": _quantiles(fits) if law.fit else None,
            "by_target": _curve(law, target, finite),
        }
    )


def _described(law: TrainedLossLaw, target: float) -> Record:
    fit = law.fit
    return {
        **asdict(law.estimate(target)),
        "leave_one_out": law.leave_one_out(target),
        **({"df": fit.df, "nc": fit.nc, "scale": fit.scale, "ks": fit.ks_distance} if fit else {}),
    }


def _quantiles(fits: Record) -> Record:
    losses = fits["fit"].losses
    ranks = np.unique(np.linspace(0, len(losses) - 1, 100).round().astype(int))
    shares = (ranks + 0.5) / len(losses)
    fitted = {name: [fit.quantile(share) for share in shares] for name, fit in fits.items()}
    return {"observed": losses[ranks], "fitted": fitted}


def _curve(law: TrainedLossLaw, target: float, finite: np.ndarray) -> Record | None:
    if law.fit is None:
        return None
    middle = np.median(finite)
    least, most = min(target, finite.min()) / 3, max(target, middle) * 1.2
    # The bits fall to zero within the narrow range of the losses, so it gets points of its own.
    bulk = np.linspace(0.9 * finite.min(), middle, 6)
    targets = np.unique([*np.geomspace(max(least, target / 1e3), most, _TARGETS), *bulk[bulk > 0]])
    low, high = np.array([law.interval(each) for each in targets]).T
    return {"targets": targets, "bits": [law.bits(t) for t in targets], "low": low, "high": high}


def dropout(job: JobContext) -> None:
    """The bits of the dropout space."""
    losses = np.array(job.record("dropout")["losses"])
    law = TrainedLossLaw(losses, job.record("task")["constant_loss"])
    estimate = asdict(law.estimate(job.settings["target"]))
    job.write(
        {"losses": losses, "median": np.median(losses), "least": losses.min(), "fit": estimate}
    )


def models(job: JobContext) -> None:
    """The bits that a model brings: the network space's, with the model's loss as the target."""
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
