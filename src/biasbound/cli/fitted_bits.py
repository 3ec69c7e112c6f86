"""Bits from sampled losses."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from biasbound.cli.results import Answer, Measured, figures
from biasbound.laws.estimate import Estimate
from biasbound.laws.fit import LossFit, fit_losses
from biasbound.laws.trained import TrainedLossLaw

_NO_RUN_COLLAPSES = sys.float_info.max


def measure_losses(
    losses: np.ndarray, targets: Sequence[float], censor: float, constant_loss: float | None
) -> Measured:
    """Runs that diverged, or collapsed to near `constant_loss`, are counted and not fitted."""
    finite = losses[np.isfinite(losses)]
    law: LossFit | TrainedLossLaw
    if constant_loss is None and len(finite) == len(losses):
        law = fit_losses(losses, censor=censor)
        fit: LossFit | None = law
        collapsed = 0
    else:
        threshold = _NO_RUN_COLLAPSES if constant_loss is None else constant_loss
        law = TrainedLossLaw(losses, threshold, censor)
        fit, collapsed = law.fit, law.collapsed
    spread = f", from {finite.min():.4g} to {finite.max():.4g}" if len(finite) else ""
    share = len(fit.losses) / len(losses) if fit else 0.0
    return Measured(
        answers=[_answer(law.estimate(target), fit is not None) for target in targets],
        facts={"Losses": f"{len(losses):,}{spread}", "Method": _method(fit)},
        record={
            "method": "fit" if fit else "count",
            "sample_size": len(losses),
            "diverged": len(losses) - len(finite),
            "collapsed": collapsed,
            "censored": fit.censored if fit else 0,
            **{name: getattr(fit, name, None) for name in ("df", "nc", "scale")},
        },
        bits_at=law.bits,
        log_density=(lambda x: fit.logpdf(x) + math.log(share)) if fit else None,
        span=lambda: (finite.min(), finite.max()) if len(finite) else (min(targets), max(targets)),
        sample=losses,
    )


def _method(fit: LossFit | None) -> str:
    if fit is None:
        return "a plain count, as no law could be fitted"
    censored = f", the {fit.censored} highest losses censored" if fit.censored else ""
    return (
        f"maximum-likelihood fit of a scaled noncentral chi-squared law (df {fit.df:.4g}, "
        f"nc {fit.nc:.4g}, scale {fit.scale:.4g}){censored}"
    )


def _answer(estimate: Estimate, is_fitted: bool) -> Answer:
    condition = ", if the losses follow that law" if is_fitted else ""
    counted = f", which is {figures(estimate.count_bits)} bits" if estimate.count else ""
    explanation = [
        f"95% interval: {figures(estimate.low)} to {figures(estimate.high)} bits{condition}.",
        f"{estimate.count:,} of {estimate.sample_size:,} losses reach the target{counted}.",
    ]
    if estimate.extrapolated and is_fitted:
        explanation.append("The target lies outside the sampled losses: this is an extrapolation.")
    reason = None
    if not math.isfinite(estimate.bits):
        reason = (
            "The target is too far below the losses for the fitted law to give it a probability."
            if is_fitted
            else "No loss reaches the target and no law could be fitted, so only the low end of "
            "the interval is known."
        )
    return Answer(
        target=estimate.target,
        bits=estimate.bits,
        reason=reason,
        interval=(estimate.low, estimate.high),
        explanation=explanation,
        warnings=list(estimate.warnings),
        record={name: getattr(estimate, name) for name in ("extrapolated", "count", "count_bits")},
    )
