"""The likeliest way for the outputs to reach an accuracy.

It is a saddle point, as in minimax tilting (Botev, 2017): each point's own noise is integrated
out, and each error is weighed by exp(-tilt), with the tilt at which the errors number as allowed.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import expit, log_ndtr, ndtri_exp

from biasbound.laws.accuracy.ordered import OrderedOutputs
from biasbound.laws.accuracy.point import log_chance_right

_MOST_STEPS = 200
_SETTLED = 0.05  # the squared gradient at which to stop; about twice the nats still to gain
_MEMORY = 8


@dataclass(frozen=True)
class Path:
    """On which each point's outputs centre on `centres`, in units of its own noise.

    Attributes:
        log_right: The ln chance that each point is then right.
        forced: Under the tilt, the share of each point's draws that are made to be right.
        pull: The inverse covariance, times the outputs' distance from their mean.
        value: About the ln chance of the target along this path.
        ascent: A change of `centres` that raises it.
    """

    centres: np.ndarray
    log_right: np.ndarray
    forced: np.ndarray
    pull: np.ndarray
    value: float
    ascent: np.ndarray

    @property
    def is_settled(self) -> bool:
        return bool(np.square(self.ascent).sum() < _SETTLED)

    @property
    def curvature(self) -> np.ndarray:
        """Of each point's ln weight, negated, as if it had one rival. From 0 to 1."""
        margin = ndtri_exp(self.log_right).clip(-100, None)
        slope = self.forced * np.exp(-(margin**2) / 2 - log_ndtr(margin)) / math.sqrt(2 * math.pi)
        return (slope * (slope + margin)).clip(0, 1)


def likeliest_path(outputs: OrderedOutputs, errors: int) -> Path:
    """A local maximum, or the best path found in a bounded number of steps."""
    return _Saddle(outputs, errors).climb()


def _tilt(log_odds_wrong: np.ndarray, errors: int) -> float:
    """At which independent points make `errors` errors on average; 0 if they make fewer."""
    if errors == 0:
        return math.inf

    def excess(tilt: float) -> float:
        return float(expit(log_odds_wrong - tilt).sum()) - errors

    return brentq(excess, 0, log_odds_wrong.max() + 50, maxiter=500) if excess(0) > 0 else 0.0


class _Saddle:
    def __init__(self, outputs: OrderedOutputs, errors: int) -> None:
        self.outputs, self.errors, self.factor = outputs, errors, outputs.factor
        if not outputs.varies.all():  # such a point is taken to be independent of the others
            varies = torch.from_numpy(outputs.varies).to(self.factor)
            self.factor = (self.factor * varies[:, None]).mul_(varies)
            self.factor.diagonal().add_(1 - varies)
        self.deviations = np.where(outputs.varies, outputs.deviations, 1)[:, None]
        self.start = outputs.mean / self.deviations

    def climb(self) -> Path:
        """Limited-memory BFGS, on a direction of ascent that needs no second derivatives."""
        best, length = self._trial(self.start), 1.0
        moves: list[tuple[np.ndarray, np.ndarray]] = []
        for _ in range(_MOST_STEPS):
            if best.is_settled or length < 1e-12:
                break
            trial = self._trial(best.centres + length * _quasi_newton(best.ascent, moves))
            if not trial.value > best.value:
                moves, length = moves if length > 0.1 else [], length / 3
                continue
            move, change = trial.centres - best.centres, best.ascent - trial.ascent
            if np.vdot(move, change) > 0:
                moves = [*moves[1 - _MEMORY :], (move, change)]
            best, length = trial, 1.0 if moves else 2 * length
        return best

    def _trial(self, centres: np.ndarray) -> Path:
        log_right, slopes = log_chance_right(self.outputs.gaps(centres))
        log_wrong = np.log(-np.expm1(log_right))
        tilt = _tilt(log_wrong - log_right, self.errors)
        log_weights = np.logaddexp(log_right, log_wrong - tilt)
        forced = -math.expm1(-tilt) * np.exp(log_right - log_weights)
        own_noise = self.outputs.per_output(slopes * forced)
        moved = torch.from_numpy((centres + own_noise - self.start) * self.deviations)
        noise = torch.linalg.solve_triangular(self.factor, moved.to(self.factor), upper=False)
        solved = torch.linalg.solve_triangular(self.factor.T, noise, upper=True)
        pull = np.nan_to_num(solved.double().cpu().numpy(), nan=0, posinf=0, neginf=0)
        value = log_weights.sum() + (tilt * self.errors if self.errors else 0)
        value += (np.square(own_noise).sum() - float(noise.double().square().sum())) / 2
        return Path(centres, log_right, forced, pull, value, own_noise - self.deviations * pull)


def _quasi_newton(ascent: np.ndarray, moves: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    direction, shares = ascent.copy(), []
    for move, change in reversed(moves):
        shares.append(np.vdot(move, direction) / np.vdot(move, change))
        direction -= shares[-1] * change
    if moves:
        direction *= np.vdot(*moves[-1]) / np.vdot(moves[-1][1], moves[-1][1])
    for (move, change), share in zip(moves, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / np.vdot(move, change)) * move
    return direction
