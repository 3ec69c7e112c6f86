"""Fit a law to the networks' losses, and take its bits."""

from collections import Counter
from dataclasses import asdict

import numpy as np

from biasbound.laws.published_route import bridge
from biasbound.laws.trained import TrainedLossLaw
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.bits.histogram import histogram
from biasbound.support.records import Record

_TARGETS = 24


def run(job: JobContext) -> None:
    networks = [each for part in job.records("part").values() for each in part["networks"]]
    losses = np.array([network["loss"] for network in networks])
    target, constant_loss = job.settings["target"], job.record("task")["constant_loss"]
    law = TrainedLossLaw(losses, constant_loss)
    censored = TrainedLossLaw(losses, constant_loss, job.settings["censor"])
    finite = losses[np.isfinite(losses)]
    error_rates = [each["error_rate"] for each in networks if each["error_rate"] is not None]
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
