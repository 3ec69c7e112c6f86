"""Oracles that clear a point when its margin beats a threshold gamma.

Their alarm rings on v if some network u errs on the point and v - u lies in a set T that holds the
noise with probability 1 - p. Except with probability q, every such u for v = w + D is close to w.
"""

from abc import abstractmethod
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from biasbound.certificates.grid import Setting
from biasbound.certificates.oracles.oracle import Oracle, Verdict
from biasbound.certificates.oracles.tails import spectral_radius
from biasbound.certificates.rounding import round_up
from biasbound.certificates.sample import Activations

# Each point gets the least of these q at which it is cleared.
LADDER = (1e-5, 1e-4, 1e-3, 1e-2, 0.05, 0.25)
TYPICAL_Q = 2e-3

Effort = Literal["cheap", "tight", "estimate"]


class Slack(NamedTuple):
    """Bounds on (U_k - W_k) a_{k-1}(u), plus rounding, for each point."""

    length: Tensor
    entry: Tensor  # how far one entry can rise; in the last layer, one gap's fall over sqrt(2)


class Thresholds(NamedTuple):
    """gamma for each point and class, and |J_1|, ..., |J_K| for each point."""

    gamma: Tensor
    kept: list[Tensor]


class ThresholdOracle(Oracle):
    """Subclasses give gamma. T bounds each layer's spectral norm, unless they replace `slack`."""

    @abstractmethod
    def thresholds(
        self, points: Activations, setting: Setting, q: float, effort: Effort
    ) -> Thresholds:
        """Except with probability q, no gap of a u that matters is more than gamma below w's."""

    def uses_sub_matrices(self, setting: Setting) -> bool:
        """Whether `effort` makes a difference."""
        return False

    def rho(self, layer: int, setting: Setting, q: float) -> float:
        """||U_k - W_k||_2 <= ||D_k||_2 + ||V_k - U_k||_2 <= rho_k."""
        noisy, shape = max(1, sum(s > 0 for s in setting.noise)), self.shapes[layer]
        radii = spectral_radius(shape, setting.p / noisy) + spectral_radius(shape, q / noisy)
        return setting.noise[layer] * radii

    def slack(self, layer: int, setting: Setting, q: float, length: Tensor, drift: Tensor) -> Slack:
        """rho_k (A_k + e_{k-1}), for an input of that `length` which u changes by `drift`."""
        slack = self.rho(layer, setting, q) * (length + drift) + self.rounding[layer] * length
        return Slack(slack, slack)

    def clears(self, points: Activations, setting: Setting, q: float, effort: Effort) -> Tensor:
        return _beats(points, self.thresholds(points, setting, q, effort))

    def guess(self, points: Activations, setting: Setting) -> Tensor:
        cleared = self.clears(points, setting, TYPICAL_Q, "cheap")
        if self.uses_sub_matrices(setting):
            rows = torch.where(points.correct & ~cleared)[0]
            cleared[rows] = self._clears_rows(points, rows, setting, TYPICAL_Q, "estimate")
        return torch.where(cleared, TYPICAL_Q, 1.0)

    def prove(self, points: Activations, setting: Setting) -> Verdict:
        first = self.thresholds(points, setting, LADDER[0], "cheap")
        q = torch.ones_like(points.lengths[0]).masked_fill(_beats(points, first), LADDER[0])
        rows = torch.where(points.correct & (q == 1))[0]
        for rung in LADDER[1:]:
            cleared = self._clears_rows(points, rows, setting, rung, "cheap")
            q[rows[cleared]], rows = rung, rows[~cleared]
        if self.uses_sub_matrices(setting):
            # Tight norms are dear: only where the estimate from below says that they may decide.
            rows = torch.where(points.correct & (q > 10 * TYPICAL_Q))[0]
            rows = rows[self._clears_rows(points, rows, setting, TYPICAL_Q, "estimate")]
            q[rows[self._clears_rows(points, rows, setting, TYPICAL_Q, "tight")]] = TYPICAL_Q
        return Verdict(q, self.dimension_ratios(first.kept, q))

    def _clears_rows(
        self, points: Activations, rows: Tensor, setting: Setting, q: float, effort: Effort
    ) -> Tensor:
        return self.clears(points[rows], setting, q, effort) if len(rows) else rows.bool()


def _beats(points: Activations, thresholds: Thresholds) -> Tensor:
    own_class = points.gaps.isinf()
    return (own_class | (points.gaps > round_up(thresholds.gamma))).all(1)
