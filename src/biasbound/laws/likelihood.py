"""The likelihood of a scaled non-central chi-squared law, its maximum and its confidence region.

A sample pins down its mean and spread well, and the split of df + nc hardly at all. So the search
runs in coordinates that keep those apart, and in which both boundaries can be reached:

    ln mean,    ln(variance / mean^2),    (nc / (df + nc))^2

The first two are centred on the sample and counted in standard errors. The third is squared
because the law changes only to second order in nc near nc = 0, which would strand a search there.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize import brentq, minimize
from scipy.special import logsumexp, stdtrit

from biasbound.laws.density import ncx2_logpdf
from biasbound.support.errors import ConvergenceError

_LARGEST_SPLIT = 1 - 1e-9  # df stays just above 0, where other libraries refuse it
_STARTING_SPLITS = (0.0, 0.1, 0.5, _LARGEST_SPLIT)
_DIFFERENCE = 1e-4
_LOG_RANGE = 12.0
_RESTARTS = 3

# A double-exponential rule on (0, inf), for the probability above the censoring point.
_TAIL_GRID = np.arange(-3.5, 4.6, 0.125)
_TAIL_NODES = np.exp(_TAIL_GRID - np.exp(-_TAIL_GRID))
_TAIL_LOG_WEIGHTS = np.log(0.125 * _TAIL_NODES * (1 + np.exp(-_TAIL_GRID)))


class Parameters(NamedTuple):
    """loss = scale * chi2(df, nc)."""

    df: float
    nc: float
    scale: float


def parameters_with(mean: Any, spread: Any, share: Any) -> Parameters:
    """The law with this mean, spread = variance / mean^2, and share = nc / (df + nc)."""
    total = 2 * (1 + share) / spread
    return Parameters((1 - share) * total, share * total, mean / total)


def moment_share(second: float, third: float) -> float:
    """The share that comes nearest these central moments of loss / mean.

    With q = nc / (df + 2 nc), from 0 to 1/2, they obey third / second^2 = 2 (1 - q^2).
    """
    q = math.sqrt(np.clip(1 - third / second**2 / 2, 0.0, 0.25))
    return q / (1 - q)


class Likelihood:
    """Of sorted positive losses. Of the `censored` last, only that they exceed the rest is used."""

    def __init__(self, losses: np.ndarray, censored: int = 0) -> None:
        self.censored, self.observed = censored, len(losses) - censored
        clipped = np.minimum(losses, losses[self.observed - 1])
        self.unit = float((clipped / clipped[-1]).mean() * clipped[-1])
        self._sample = clipped / self.unit
        self._nodes, self._counts = compress(self._sample[: self.observed])

        # The spread of a gamma law with this mean log, which an outlier moves less than a variance.
        deviations = self._sample - 1
        self._spread = 2 * float((deviations - np.log(self._sample)).mean())
        self._errors = np.sqrt(np.array([min(self._spread, 2.0), 2.0]) / self.observed)
        reach = _LOG_RANGE / self._errors
        reach[0] *= min(1.0, 10 * math.sqrt(self._spread))
        self._lowest, self._highest = np.append(-reach, 0.0), np.append(reach, _LARGEST_SPLIT)

    def parameters(self, point: np.ndarray) -> Parameters:
        df, nc, scale = self._decode(point)
        return Parameters(float(df), float(nc), float(scale) * self.unit)

    def at(self, parameters: Parameters) -> float:
        """The log-likelihood, in the losses' own units."""
        df, nc, scale = np.array([parameters]).T
        return float(self._log(df, nc, scale / self.unit)[0]) - self.observed * math.log(self.unit)

    def moments(self) -> np.ndarray:
        """The point that matches mean and variance, and the skewness as far as the family can."""
        deviations = self._sample - 1
        squares = deviations**2
        share = moment_share(squares.mean(), (squares * deviations).mean())
        spread = math.log(squares.mean() / self._spread) / self._errors[1]
        return np.array([0.0, spread, min(share**2, _LARGEST_SPLIT)])

    @cached_property
    def maximum(self) -> np.ndarray:
        """The best of the moment start and of several fixed splits, then freed and polished."""
        start = max([*self._ridge, self.moments()], key=self._value)
        best = max(start, self._climb(start, True), key=self._value)
        if not math.isfinite(self._value(best)):
            raise ConvergenceError("no scaled chi-squared law gives these losses a likelihood")
        return best

    def extremes(
        self, statistic: Callable[[Parameters], float], level: float
    ) -> tuple[Parameters, Parameters]:
        """Where `statistic` is least and greatest in the likelihood-ratio region."""
        # Exact for a normal mean, and tends to the chi-squared cut-off; wider for few losses.
        freedom = self.observed - 2
        drop = self.observed / 2 * math.log1p(stdtrit(freedom, (1 + level) / 2) ** 2 / freedom)
        floor = self._value(self.maximum) - drop
        starts = [self.maximum, *(ridge for ridge in self._ridge if self._value(ridge) > floor)]

        def value(point: np.ndarray) -> float:
            return statistic(self.parameters(point))

        values = [value(start) for start in starts]
        least = self._push(value, 1.0, starts[np.argmin(values)], floor)
        greatest = self._push(value, -1.0, starts[np.argmax(values)], floor)
        return self.parameters(least), self.parameters(greatest)

    @cached_property
    def _ridge(self) -> list[np.ndarray]:
        """The best mean and spread at a few fixed splits, both boundaries among them."""
        return [self._climb(np.array([0.0, 0.0, split]), False) for split in _STARTING_SPLITS]

    def _decode(self, points: np.ndarray) -> tuple[Any, ...]:
        mean = np.exp(points[..., 0] * self._errors[0])
        spread = self._spread * np.exp(points[..., 1] * self._errors[1])
        share = np.sqrt(np.clip(points[..., 2], 0.0, _LARGEST_SPLIT))
        return parameters_with(mean, spread, share)

    def _log(self, df: np.ndarray, nc: np.ndarray, scale: np.ndarray) -> np.ndarray:
        df, nc, scale = df[:, None], nc[:, None], scale[:, None]
        total = (ncx2_logpdf(self._nodes / scale, df, nc) - np.log(scale)) @ self._counts
        if self.censored:
            width = np.sqrt(2 * (df + 2 * nc)) + 2
            above = ncx2_logpdf(self._sample[-1] / scale + width * _TAIL_NODES, df, nc)
            log_survival = logsumexp(above + _TAIL_LOG_WEIGHTS + np.log(width), axis=1)
            total += self.censored * np.minimum(log_survival, 0.0)
        return total

    def _value(self, point: np.ndarray) -> float:
        return float(self._log(*self._decode(point[None]))[0])

    def _value_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        shifts = _DIFFERENCE * np.eye(3)
        shifts[2, 2] *= min(1.0, max(1e-3, 100 * (1 - point[2])))  # df can matter on a log scale
        rows = np.clip(np.vstack([point + shifts, point - shifts]), self._lowest, self._highest)
        values = self._log(*self._decode(np.vstack([rows, point])))
        return float(values[6]), (values[:3] - values[3:6]) / np.diag(rows[:3] - rows[3:])

    def _climb(self, start: np.ndarray, free_split: bool) -> np.ndarray:
        bounds = list(zip(self._lowest, self._highest, strict=True))
        if not free_split:
            bounds[2] = (start[2], start[2])

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._value_and_gradient(point)
            return -value, -gradient

        options = {"ftol": 1e-14, "gtol": 1e-6 if free_split else 1e-3, "maxiter": 200}
        return minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x

    def _push(
        self, value: Callable[[np.ndarray], float], sign: float, start: np.ndarray, floor: float
    ) -> np.ndarray:
        """Minimise sign * value from `start`, keeping the log-likelihood at `floor` or above."""
        here = value(start)
        slope = math.hypot(*(value(start + step) - here for step in np.eye(3)[:2])) or 1.0

        def objective(point: np.ndarray) -> float:
            return sign * (value(point) - here) / slope

        def slack(point: np.ndarray) -> float:
            return self._value(point) - floor

        found = [start]
        for _ in range(_RESTARTS):  # rounding can stall a line search; a fresh start gets past it
            result = minimize(
                objective,
                found[-1],
                method="SLSQP",
                bounds=list(zip(self._lowest, self._highest, strict=True)),
                constraints={
                    "type": "ineq",
                    "fun": slack,
                    "jac": lambda point: self._value_and_gradient(point)[1],
                },
                options={"ftol": 1e-4, "eps": 1e-4, "maxiter": 100},
            )
            found.append(_pull_inside(result.x, start, slack))
            if result.success:
                break
        return min(found, key=objective)


def _pull_inside(
    point: np.ndarray, inside: np.ndarray, slack: Callable[[np.ndarray], float]
) -> np.ndarray:
    if slack(point) > -1e-3:
        return point
    step = point - inside
    return inside + step * brentq(lambda length: slack(inside + length * step), 0, 1, xtol=1e-6)


def compress(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights whose weighted sum of a log-density equals its sum over a sorted sample.

    A log-density is analytic in ln x, so Chebyshev interpolation reproduces it to rounding. The
    cost of a fit then no longer depends on the number of losses.
    """
    logs = np.log(sample)
    centre, half_width = (logs[-1] + logs[0]) / 2, (logs[-1] - logs[0]) / 2
    size = 24 + int(12 * half_width)
    if len(sample) <= size:
        return sample, np.ones(len(sample))
    positions = np.clip((logs - centre) / half_width, -1, 1)
    sums, previous, current = np.empty(size), positions, np.ones(len(sample))
    for degree in range(size):
        sums[degree] = current.sum()
        previous, current = current, 2 * positions * current - previous
    sums[1:] *= 2
    nodes = chebyshev.chebpts1(size)
    return np.exp(centre + half_width * nodes), chebyshev.chebval(nodes, sums) / size
