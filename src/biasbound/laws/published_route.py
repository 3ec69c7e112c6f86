"""From the published estimator to ours, on the same losses, one change at a time.

The authors' released code fits with SciPy's `ncx2.fit(floc=0)` and returns -`ncx2.logcdf`, in nats.
Only where that is infinite does it use the formula of the paper's text: z^2 / 2, with Sankaran's z.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from biasbound.laws.fit import LossFit, fit_losses
from biasbound.laws.likelihood import Likelihood, Parameters
from biasbound.support.checks import as_array, positive_number, whole_number
from biasbound.support.errors import ConvergenceError, DataError

STEPS = {
    "scipy_nats": "SciPy's default fit and the authors' tail, in nats",
    "scipy_bits": "The same, in bits",
    "converged_fit": "A converged fit, with the authors' tail",
    "exact_tail": "A converged fit, with its exact tail",
}
_NO_FIT = Parameters(math.nan, math.nan, math.nan)
_SHORTFALL_WORTH_NOTING = 2.0  # in log-likelihood: about the edge of a 95% interval


@dataclass(frozen=True)
class Step:
    """One row of the bridge. If the step failed, `value` is NaN and `note` says why."""

    name: str
    label: str
    value: float
    unit: str
    df: float
    nc: float
    scale: float
    note: str


def bridge(losses: Any, target: float, scipy_limit: int = 100_000) -> list[Step]:
    """The four steps of `STEPS`, from the published estimator to ours.

    Args:
        losses: Sampled test losses. Those that are not finite are dropped.
        target: The test loss to be reached.
        scipy_limit: SciPy's fit takes time in proportion to the losses. Beyond this many, it is
            given that many evenly spaced order statistics, and the note says so.
    """
    target = positive_number(target, "target")
    whole_number(scipy_limit, "scipy_limit", minimum=10)
    given = as_array(losses, "losses").astype(np.float64).ravel()
    finite = given[np.isfinite(given)]
    dropped = len(given) - len(finite)
    shared = [f"Losses dropped for not being finite: {dropped}."] if dropped else []

    def step(name: str, value: float, parameters: Parameters, notes: list[str]) -> Step:
        unit = "nats" if name == "scipy_nats" else "bits"
        return Step(name, STEPS[name], value, unit, *parameters, " ".join(shared + notes))

    try:
        fit = fit_losses(finite)
    except (DataError, ConvergenceError) as error:
        return [step(name, math.nan, _NO_FIT, [f"No fit: {error}."]) for name in STEPS]
    converged = Parameters(fit.df, fit.nc, fit.scale)
    default, notes = _default_fit(finite, fit, scipy_limit)
    nats, tail_notes = _tail(default, target)
    converged_nats, converged_notes = _tail(converged, target)
    return [
        step("scipy_nats", nats, default, notes + tail_notes),
        step("scipy_bits", nats / math.log(2), default, notes + tail_notes),
        step("converged_fit", converged_nats / math.log(2), converged, converged_notes),
        step("exact_tail", fit.bits(target), converged, []),
    ]


def scipy_fit(losses: np.ndarray) -> Parameters:
    """`ncx2.fit(losses, floc=0)`, wherever its optimiser stops."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            df, nc, _, scale = stats.ncx2.fit(losses, floc=0)
        except (RuntimeError, ValueError, OverflowError) as error:
            raise ConvergenceError(f"SciPy's fit failed: {error}") from None
    return Parameters(float(df), float(nc), float(scale))


def published_tail(parameters: Parameters, target: float) -> float:
    """-ln P(loss <= target) as the authors' code has it, in nats."""
    return _tail(parameters, target)[0]


def sankaran_chernoff(parameters: Parameters, target: float) -> float:
    """z^2 / 2, in nats, where P(loss <= target) = Phi(z) by Sankaran's approximation.

    This is the paper's equations 11 and 12. It means nothing for a target above the median.
    """
    df, nc, scale = parameters
    mean, half_variance = df + nc, df + 2 * nc
    h = 1 - 2 / 3 * mean * (df + 3 * nc) / half_variance**2
    p = half_variance / mean**2
    mp = (h - 1) * (1 - 3 * h) * p
    centre = 1 + h * p * (h - 1 - (2 - h) * mp / 2)
    spread = h * math.sqrt(2 * p) * (1 + mp / 2)
    return (((target / scale / mean) ** h - centre) / spread) ** 2 / 2


def _tail(parameters: Parameters, target: float) -> tuple[float, list[str]]:
    if parameters is _NO_FIT:
        return math.nan, []
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        df, nc, scale = parameters
        nats = 0.0 - float(stats.ncx2.logcdf(target, df, nc, scale=scale))
    if math.isinf(nats):
        note = "SciPy's tail underflows, so Sankaran's z^2/2 is used."
        return sankaran_chernoff(parameters, target), [note]
    return nats, ["SciPy's tail is NaN for these parameters."] if math.isnan(nats) else []


def evenly_spaced(ascending: np.ndarray, count: int) -> np.ndarray:
    return ascending[((np.arange(count) + 0.5) * len(ascending) / count).astype(int)]


def _default_fit(losses: np.ndarray, fit: LossFit, limit: int) -> tuple[Parameters, list[str]]:
    notes = []
    if len(losses) > limit:
        notes.append(f"SciPy was given {limit:,} evenly spaced losses of the {len(losses):,}.")
        losses = evenly_spaced(fit.losses, limit)
    try:
        df, nc, scale = default = scipy_fit(losses)
    except ConvergenceError as error:
        return _NO_FIT, [f"{error}."]
    shortfall = fit.log_likelihood - Likelihood(fit.losses).at(default)
    if shortfall > _SHORTFALL_WORTH_NOTING:
        spread = scale * math.sqrt(2 * (df + 2 * nc)) / fit.losses.std()
        notes.append(
            f"SciPy stopped {shortfall:.3g} short of the largest log-likelihood, with "
            f"{spread:.3g} times the spread of the losses."
        )
    return default, notes
