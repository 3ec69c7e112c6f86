"""The Jacobian oracle: where no unit can change sign, the network is linear."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from biasbound.certificates.grid import Setting
from biasbound.certificates.oracles.sparse import LayerReach, SparseOracle
from biasbound.certificates.oracles.threshold import TYPICAL_Q, Effort, Thresholds
from biasbound.certificates.rounding import EPSILON, round_up
from biasbound.certificates.sample import Activations

_GRADIENT_ENTRIES = {"cpu": 2**21, "cuda": 2**26}


class JacobianOracle(SparseOracle):
    """gamma_j = sum_k ||g_kj|| slack_k, with g_kj the gradient of out_y - out_j by h_k.

    Gamma is infinite at a point where some unit can change sign.
    """

    refines: ClassVar[str | None] = None

    def thresholds(
        self, points: Activations, setting: Setting, q: float, effort: Effort
    ) -> Thresholds:
        layers = list(self.reach(points, setting, q, effort))
        last = len(layers)
        drift = layers[-1].drift if layers else torch.zeros_like(points.lengths[0])
        slack = self.slack(last, setting, q, points.lengths[last], drift).length
        gamma = torch.full_like(points.gaps, math.inf)
        widths = self.network.widths
        block = max(1, _GRADIENT_ENTRIES[gamma.device.type] // (widths[-1] * max(widths[1:])))
        for rows in torch.where(_stable(points, layers))[0].split(block):
            hidden = self._through_gradients(points.labels, layers, rows)
            gamma[rows] = hidden + math.sqrt(2) * slack[rows, None]
        return Thresholds(gamma, [layer.kept.sum(1) for layer in layers])

    def guess(self, points: Activations, setting: Setting) -> Tensor:
        """Gradients are dear, and a stable point that the sparse gamma clears needs none."""
        layers = list(self.reach(points, setting, TYPICAL_Q, "cheap"))
        stable = _stable(points, layers) & points.correct
        sparse = self._thresholds_from(layers, points, setting, TYPICAL_Q)
        cleared = stable & (points.gaps > sparse.gamma).all(1)
        rows = torch.where(stable & ~cleared)[0]
        cleared[rows] = self._clears_rows(points, rows, setting, TYPICAL_Q, "cheap")
        return torch.where(cleared, TYPICAL_Q, 1.0)

    def _through_gradients(self, labels: Tensor, layers: list[LayerReach], rows: Tensor) -> Tensor:
        """The hidden layers' part of gamma. At a stable point, J_k is the set of active units."""
        weights = self.network.weights
        total = weights[-1].new_zeros(len(rows), len(weights[-1]))
        if not layers:
            return total
        gradients = weights[-1][labels[rows], None, :] - weights[-1]
        # Products can cancel, so their rounding is bounded through the Frobenius norms.
        size, operations = 2 * round_up(weights[-1].norm()), 2
        for k in reversed(range(len(layers))):
            gradients = gradients * layers[k].kept[rows, None, :]
            norms = round_up(gradients.norm(dim=2)) + operations * EPSILON * size
            total += norms * layers[k].slack[rows, None]
            if k:
                gradients = gradients @ weights[k]
                size, operations = size * round_up(weights[k].norm()), operations + len(weights[k])
        return total


def _stable(points: Activations, layers: list[LayerReach]) -> Tensor:
    """Whether every hidden unit keeps its sign."""
    stable = torch.ones_like(points.labels, dtype=torch.bool)
    for pre_activation, layer in zip(points.hidden, layers, strict=True):
        stable &= (pre_activation.abs() > layer.rise).all(1)
    return stable
