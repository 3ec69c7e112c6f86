"""The global oracle: each layer stretches a change by its whole spectral norm."""

import math

import torch

from biasbound.certificates.grid import Setting
from biasbound.certificates.oracles.threshold import Effort, ThresholdOracle, Thresholds
from biasbound.certificates.sample import Activations


class GlobalOracle(ThresholdOracle):
    """e_k = ||W_k||_2 e_{k-1} + slack_k, and gamma_j = ||W[y] - W[j]|| e_K + sqrt(2) slack."""

    def thresholds(
        self, points: Activations, setting: Setting, q: float, effort: Effort
    ) -> Thresholds:
        last = len(points.hidden)
        drift = torch.zeros_like(points.lengths[0])
        for k in range(last):
            carried = self.norms[k].whole * drift if k else 0
            drift = carried + self.slack(k, setting, q, points.lengths[k], drift).length
        slack = self.slack(last, setting, q, points.lengths[last], drift).entry
        gamma = self.norms[last].differences(points.labels) * drift[:, None]
        kept = [torch.full_like(drift, h.shape[1]) for h in points.hidden]
        return Thresholds(gamma + math.sqrt(2) * slack[:, None], kept)
