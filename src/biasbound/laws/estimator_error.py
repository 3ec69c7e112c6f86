"""Theorem 2 as an experiment: the error of fitted bits against the number of hypotheses.

The error has three parts, and the three estimators here take them apart:

- sampling the mean and variance, which is all that "known_split" suffers, since it is told the
  share nc / (df + nc) that infinitely many losses would give;
- finding that share, which "moments" and "mle" must also do. That takes many times df losses,
  and until then their error stays nearly level;
- the gap between the fitted family and the true law, which no number of losses removes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasbound.laws.fit import MINIMUM_LOSSES, fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.likelihood import moment_share, parameters_with
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.errors import SettingError

ESTIMATORS = ("known_split", "moments", "mle")
_RESAMPLES = 200
_LOSSES_PER_DRAW = 2_000_000


def estimator_error(
    law: GeneralizedChi2,
    target: float,
    counts: Sequence[int] = (30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000),
    trials: int = 100,
    seed: int = 0,
) -> dict[str, Any]:
    """Estimate the bits of `law` from `trials` independent samples of each size in `counts`.

    `truth` is the exact value, and `limit` what the method of moments gives from the exact moments;
    `floor` is their difference. For each estimator, by count and in bits:

    - `error`, the root mean square error against the truth;
    - `bias`, the mean of the estimates less the truth;
    - `spread`, their standard deviation: the sampling term, free of the floor.

    `error_slope` and `spread_slope` are least-squares slopes on log-log axes, and their standard
    errors (`..._se`) come from resampling the trials.

    Args:
        law: The exact law that the losses are drawn from.
        target: The test loss to be reached.
        counts: Two sample sizes or more.
        trials: Samples of each size.
        seed: Fixes the samples.
    """
    target = positive_number(target, "target")
    counts = sorted({whole_number(count, "counts", MINIMUM_LOSSES) for count in counts})
    trials = whole_number(trials, "trials", minimum=3)
    generator = np.random.default_rng(whole_number(seed, "seed", minimum=0))
    truth = law.bits(target)
    if len(counts) < 2:
        raise SettingError("counts must hold at least two different sample sizes to give a slope")
    if not 0 < truth < math.inf:
        raise SettingError(f"the law gives {truth} bits at {target}: choose another target")

    unit_weights = law.weights / law.mean
    spread = law.variance / law.mean**2
    share = moment_share(spread, float(8 * unit_weights**3 @ (law.df + 3 * law.nc)))
    limit = _bits_with(law.mean, spread, share, target)
    # Indexed by count, trial and estimator.
    estimates = np.array([_trials(law, target, share, n, trials, generator) for n in counts])
    return {
        "target": target,
        "counts": counts,
        "trials": trials,
        "truth": truth,
        "limit": limit,
        "floor": abs(limit - truth),
        "estimators": {
            name: _summary(counts, estimates[:, :, column] - truth, generator)
            for column, name in enumerate(ESTIMATORS)
        },
    }


def _trials(
    law: GeneralizedChi2,
    target: float,
    share: float,
    count: int,
    trials: int,
    generator: np.random.Generator,
) -> list[list[float]]:
    results: list[list[float]] = []
    while len(results) < trials:
        rows = min(trials - len(results), max(1, _LOSSES_PER_DRAW // count))
        for losses in law.sample(rows * count, int(generator.integers(2**62))).reshape(rows, count):
            mean = losses.mean()
            known_split = _bits_with(mean, (losses / mean).var(), share, target)
            fitted = [fit_losses(losses, method).bits(target) for method in ESTIMATORS[1:]]
            results.append([known_split, *fitted])
    return results


def _bits_with(mean: float, spread: float, share: float, target: float) -> float:
    df, nc, scale = parameters_with(mean, spread, share)
    return GeneralizedChi2(scale, df, nc).bits(target)


def _summary(
    counts: Sequence[int], errors: np.ndarray, generator: np.random.Generator
) -> dict[str, Any]:
    picks = generator.integers(errors.shape[1], size=(_RESAMPLES, *errors.shape))
    resampled = np.take_along_axis(errors[None], picks, axis=2)
    summary: dict[str, Any] = {"bias": errors.mean(axis=1).tolist()}
    for name, measure in (("error", _root_mean_square), ("spread", _standard_deviation)):
        summary[name] = measure(errors).tolist()
        summary[f"{name}_slope"] = float(_slopes(counts, measure(errors)))
        # With few trials a resample can repeat one of them throughout, and has no spread.
        again = measure(resampled)
        usable = (again > 1e-9 * measure(errors)).all(axis=1)
        summary[f"{name}_slope_se"] = float(_slopes(counts, again[usable]).std(ddof=1))
    return summary


def _root_mean_square(errors: np.ndarray) -> np.ndarray:
    return np.sqrt((errors**2).mean(axis=-1))


def _standard_deviation(errors: np.ndarray) -> np.ndarray:
    return errors.std(axis=-1, ddof=1)


def _slopes(counts: Sequence[int], values: np.ndarray) -> np.ndarray:
    centred = np.log(counts) - np.log(counts).mean()
    return np.log(values) @ centred / (centred @ centred)
