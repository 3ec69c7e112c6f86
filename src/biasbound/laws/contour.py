"""Tails and density of a sum of scaled chi-squared terms, by inverting its Laplace transform.

In units of the point x, term i has shape a = df / 2, intensity m = nc / 2 and rate c = x / (2 w):

    L(s) = prod_i (1 + s / c_i)^(-a_i) exp(-m_i s / (c_i + s))
    P(Q <= x) = (1 / 2 pi i) integral of exp(s) L(s) / s ds,   crossing the real axis at s > 0

Crossing between the first singularity and 0 gives -P(Q > x) instead. The path is a hyperbola
through the integrand's saddle. The value at the saddle is kept as a logarithm, and what is left is
of order one and barely oscillates, so the relative error does not grow with the depth of the tail.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from biasbound.support.errors import ConvergenceError

# Every term decays along rays that lean 0 to pi/4 to the left of vertical. Leaning half way leaves
# the trapezoid rule an analytic strip of pi/8, hence an error of exp(-2 pi (pi/8) / step) = 5e-15.
_LEAN = math.pi / 8
_STEP = 0.075
_FIRST_NODES = 34  # enough where the integrand is nearly Gaussian
_MOST_NODES = 9_300  # cosh overflows soon after

# Terms whose singularity is far from the path are summed as one power series.
_SERIES_RADIUS = 0.25
_SERIES_ORDERS = np.arange(2, 27)

_FAINT_MASS = 0.01


@dataclass(frozen=True)
class _Saddle:
    point: float
    distances: np.ndarray  # c_i + s, kept apart because the sum can cancel
    log_transforms: np.ndarray  # each term's ln L(s)


class Inversion:
    """The law at one point. Terms must be ordered by falling weight."""

    def __init__(self, weights: np.ndarray, df: np.ndarray, nc: np.ndarray, x: float) -> None:
        self.weights, self.x = weights, x
        self.shapes, self.intensities = df / 2, nc / 2
        with np.errstate(over="ignore"):
            self.rates = np.minimum(x / weights / 2, 1e300)

    def log_lower(self, density: bool = False) -> float:
        """ln P(Q <= x), or ln(x pdf(x)), from the path to the right of the pole at 0."""
        saddle = self._lower_saddle()
        return self._log_height(saddle) + _log(self._integrate(saddle, density, faint=0))

    def log_upper(self, density: bool = False) -> float:
        """ln P(Q > x), or ln(x pdf(x)), from the path to the left of the pole at 0."""
        saddle = self._upper_saddle()
        # Leading terms with almost no degrees of freedom hold the saddle back but add little to
        # the integral, which then cancels. So integrate only what they add to the other terms.
        faint = int(np.searchsorted(np.cumsum(self.shapes + self.intensities), _FAINT_MASS))
        if saddle.log_transforms[:faint].sum() > 1:
            faint = 0
        height, integral = self._log_height(saddle), self._integrate(saddle, density, faint)
        if 0 < faint < len(self.shapes):
            df, nc = 2 * self.shapes[faint:], 2 * self.intensities[faint:]
            rest = Inversion(self.weights[faint:], df, nc, self.x)
            integral += math.exp(rest.log_upper(density) - height)
        return height + _log(integral)

    def _tilted_mean(self, distances: np.ndarray) -> float:
        pulls = self.shapes + self.intensities * (self.rates / distances)
        return float((pulls / distances).sum())

    def _lower_saddle(self) -> _Saddle:
        def slope(log_point: float) -> float:
            point = math.exp(log_point)
            return math.log(self._tilted_mean(self.rates + point) + 1 / point)

        beyond = math.log(2 + self.shapes.sum() + self.intensities.sum())
        log_point = brentq(slope, -1.0, beyond, xtol=1e-15, maxiter=500)
        point = math.exp(log_point)
        with np.errstate(over="ignore", divide="ignore"):
            log_ratios = np.log1p(point / self.rates)
        overflowed = np.isinf(log_ratios)
        log_ratios[overflowed] = np.log(2 * point * self.weights[overflowed]) - math.log(self.x)
        return self._saddle(point, self.rates + point, log_ratios)

    def _upper_saddle(self) -> _Saddle:
        first = self.rates[0]
        gaps = self.rates - first

        # A logit keeps the distances to both ends of (-first, 0) accurate.
        def slope(logit: float) -> float:
            with np.errstate(over="ignore", divide="ignore"):
                mean = self._tilted_mean(gaps + first * expit(-logit))
                return float(np.clip(np.log(mean) - np.log1p(1 / first / expit(logit)), -1e3, 1e3))

        reach = 4.0
        while reach < 512 and not slope(-reach) < 0 < slope(reach):
            reach *= 2
        logit = brentq(slope, -reach, reach, xtol=1e-15, maxiter=500)
        point, distances = -first * expit(logit), gaps + first * expit(-logit)
        ratios = point / self.rates
        log_ratios = np.where(
            ratios > -0.5, np.log1p(np.maximum(ratios, -0.5)), np.log(distances / self.rates)
        )
        return self._saddle(point, distances, log_ratios)

    def _saddle(self, point: float, distances: np.ndarray, log_ratios: np.ndarray) -> _Saddle:
        log_transforms = -self.shapes * log_ratios - self.intensities * (point / distances)
        return _Saddle(point, distances, log_transforms)

    @staticmethod
    def _log_height(saddle: _Saddle) -> float:
        return saddle.point + float(saddle.log_transforms.sum())

    def _integrate(self, saddle: _Saddle, density: bool, faint: int) -> float:
        """The integral, over exp(s) L(s) at the saddle."""
        # The pole 1 / s has the form of one more central term, of shape 1.
        shapes = np.append(self.shapes, 1.0)
        pulls = np.append(self.intensities * (self.rates / saddle.distances), 0.0)
        distances = np.append(saddle.distances, saddle.point)
        nearest = np.abs(distances).min()
        curvature = ((shapes + 2 * pulls) * (nearest / distances) ** 2).sum()
        unit = nearest * min(1.0, 2 / math.sqrt(curvature))
        closeness = unit / distances

        # Further nodes come in blocks: short ones if each node is dear, long ones if calls are.
        block = 6 if len(shapes) > 1_000 else 48
        total, start = 0.0, 0
        for stop in range(_FIRST_NODES, _MOST_NODES, block):
            v, start = _STEP * (np.arange(start, stop) + 0.5), stop
            path = 1j * math.cos(_LEAN) * np.sinh(v) - 2 * math.sin(_LEAN) * np.sinh(v / 2) ** 2
            tangent = 1j * math.cos(_LEAN) * np.cosh(v) - math.sin(_LEAN) * np.sinh(v)
            values = np.exp(_log_integrand(path, unit, closeness, shapes, pulls)) * tangent
            if density:
                values *= abs(saddle.point) * (1 + path * closeness[-1])
            if faint:
                change = _log_terms(path, closeness[:faint], shapes[:faint], pulls[:faint])
                values *= -np.expm1(-saddle.log_transforms[:faint].sum() - change)
            total += values.imag.sum()
            if abs(values[-1]) <= 1e-16 * abs(total):
                return total * _STEP / math.pi * abs(closeness[-1])
        raise ConvergenceError("the tail integral did not converge: the point is too close to 0")


def _log_integrand(
    path: np.ndarray, unit: float, closeness: np.ndarray, shapes: np.ndarray, pulls: np.ndarray
) -> np.ndarray:
    """ln of exp(s) L(s) / s at s = saddle + unit * path, less its value at the saddle."""
    radius = abs(path[-1])
    near = np.abs(closeness) * radius > _SERIES_RADIUS
    far = ~near
    # At the saddle the slopes of all terms add up to that of exp(s). That gives two ways to get
    # the linear part that the series leaves over: take the one that cancels less.
    slopes = (shapes + pulls) * closeness
    linear = slopes[near].sum() if np.abs(slopes[near]).sum() < unit else unit - slopes[far].sum()
    result = linear * path + _log_terms(path, closeness[near], shapes[near], pulls[near])
    if far.any():
        powers = np.vander(-radius * closeness[far], len(_SERIES_ORDERS) + 2, increasing=True)
        series = (shapes[far] @ powers)[2:] / _SERIES_ORDERS + (pulls[far] @ powers)[2:]
        result += np.vander(path / radius, len(series) + 2, increasing=True)[:, 2:] @ series
    return result


def _log_terms(
    path: np.ndarray, closeness: np.ndarray, shapes: np.ndarray, pulls: np.ndarray
) -> np.ndarray:
    """The change in ln L from the saddle to each point of the path."""
    steps = np.multiply.outer(path, closeness)
    moved = 1 + steps
    # Several times quicker than NumPy's complex logarithm.
    logs = np.log(np.abs(moved)) @ shapes + 1j * (np.arctan2(moved.imag, moved.real) @ shapes)
    return -logs - (steps / moved) @ pulls


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf
