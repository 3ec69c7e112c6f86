"""The sparse oracle: units that provably stay off carry no change to the next layer."""

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from biasbound.certificates.grid import Setting
from biasbound.certificates.oracles.threshold import Effort, ThresholdOracle, Thresholds
from biasbound.certificates.rounding import round_up
from biasbound.certificates.sample import Activations


class LayerReach(NamedTuple):
    """How far one hidden layer of a u that matters can be from w's, for each point."""

    rise: Tensor  # of each unit's pre-activation
    kept: Tensor  # J_k, as a mask: the units not proved to stay off
    slack: Tensor
    drift: Tensor  # e_k >= ||a_k(u) - a_k||


class SparseOracle(ThresholdOracle):
    """The global oracle's recursion on the sub-matrices W_k[J_k, J_{k-1}]."""

    refines: ClassVar[str | None] = "global"

    def uses_sub_matrices(self, setting: Setting) -> bool:
        return any(setting.noise[:-2])

    def reach(
        self, points: Activations, setting: Setting, q: float, effort: Effort
    ) -> Iterator[LayerReach]:
        drift, columns = torch.zeros_like(points.lengths[0]), None
        for k, pre_activation in enumerate(points.hidden):
            slack = self.slack(k, setting, q, points.lengths[k], drift)
            rise = slack.entry[:, None]
            if columns is not None:
                row_norms = self.norms[k].rows(columns)
                rise = rise + row_norms * drift[:, None]
            rise = round_up(rise)
            kept = (~(pre_activation + rise <= 0)).double()
            if columns is not None:
                drift = self._stretch(k, kept, columns, row_norms, effort) * drift
            drift, columns = drift + slack.length, kept
            yield LayerReach(rise, kept, slack.length, drift)

    def thresholds(
        self, points: Activations, setting: Setting, q: float, effort: Effort
    ) -> Thresholds:
        layers = list(self.reach(points, setting, q, effort))
        return self._thresholds_from(layers, points, setting, q)

    def _thresholds_from(
        self, layers: list[LayerReach], points: Activations, setting: Setting, q: float
    ) -> Thresholds:
        last = len(layers)
        drift = layers[-1].drift if layers else torch.zeros_like(points.lengths[0])
        differences = self.norms[last].differences(points.labels, layers[-1].kept if last else None)
        slack = self.slack(last, setting, q, points.lengths[last], drift).entry
        gamma = differences * drift[:, None] + math.sqrt(2) * slack[:, None]
        return Thresholds(gamma, [layer.kept.sum(1) for layer in layers])

    def _stretch(
        self, layer: int, rows: Tensor, columns: Tensor, row_norms: Tensor, effort: Effort
    ) -> Tensor:
        """||W_k[J_k, J_{k-1}]||_2."""
        norms = self.norms[layer]
        if effort == "estimate":
            return norms.estimate(rows, columns)
        cheap = norms.cheap(rows, row_norms)
        return cheap if effort == "cheap" else torch.minimum(cheap, norms.tight(rows, columns))
