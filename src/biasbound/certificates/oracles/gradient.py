"""The gradient oracle: noise counts along the margin's gradient, so the width costs nothing.

Only hidden units near their threshold pay more, each by its own Gaussian size. The proof covers
noise in the last two layers; earlier layers must equal the prior's.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from biasbound.certificates.grid import Setting
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.norms import MatrixNorms
from biasbound.certificates.oracles import gradient_terms as formulas
from biasbound.certificates.oracles.gradient_terms import HiddenTerms
from biasbound.certificates.oracles.oracle import Oracle, Verdict
from biasbound.certificates.oracles.output_noise import log_silence, silence
from biasbound.certificates.rounding import ABSOLUTE, RELATIVE, round_up
from biasbound.certificates.sample import Activations
from biasbound.support.errors import ModelError

_FUNCTION_ERROR = 1e-8  # far more than erfc, log_ndtr and the quantiles can move a probability


class GradientOracle(Oracle):
    """q from each rival's gap, in units of the deviation that the noise gives that gap."""

    def __init__(self, network: ReluNetwork, norms: Sequence[MatrixNorms] | None = None) -> None:
        super().__init__(network, norms)
        self._guessed_points: Activations | None = None
        self._guessed_terms: dict[float, HiddenTerms] = {}

    def check_moved(self, moved: Sequence[bool]) -> None:
        if any(moved[:-2]):
            raise ModelError(
                f"the gradient oracle lets only the last two layers differ from the prior, but "
                f"layer {list(moved).index(True) + 1} of {len(moved)} does. Freeze the earlier "
                "layers, or use the oracle 'per-input'"
            )

    def prove(self, points: Activations, setting: Setting) -> Verdict:
        self.check_moved([noise > 0 for noise in setting.noise])
        errors = self._rounding_errors(points)
        kept = [torch.full_like(points.lengths[0], h.shape[1]) for h in points.hidden]
        if any(setting.noise[:-1]):
            terms = self._hidden_terms(points, setting, errors)
            q, kept[-1] = self._with_hidden_noise(points, setting, errors, terms), terms.kept
        else:
            q = _probability(1 - silence(self._output_scores(points, setting, errors), setting.p))
        return Verdict(q, self.dimension_ratios(kept, q))

    def guess(self, points: Activations, setting: Setting) -> Tensor:
        errors = self._rounding_errors(points)
        if not any(setting.noise[:-1]):
            scores = self._output_scores(points, setting, errors)
            return _probability(-log_silence(scores, setting.p).expm1())
        # The costly terms depend on the hidden layer's noise alone, so the search can reuse them.
        if points is not self._guessed_points:
            self._guessed_points, self._guessed_terms = points, {}
        noise = setting.noise[-2]
        if noise not in self._guessed_terms:
            self._guessed_terms[noise] = self._hidden_terms(points, setting, errors)
        return self._with_hidden_noise(points, setting, errors, self._guessed_terms[noise])

    def _output_scores(self, points: Activations, setting: Setting, errors: list[Tensor]) -> Tensor:
        """Lower bounds on each gap over its deviation, sqrt(2) s ||a||."""
        gaps = points.gaps - 2 * errors[-1]
        if not setting.noise[-1]:
            return torch.where(gaps > 0, math.inf, -math.inf).to(gaps)
        length, factor = points.lengths[-1][:, None], math.sqrt(2) * setting.noise[-1]
        longest = round_up(length + errors[-2])
        shortest = (length * (1 - 3 * RELATIVE) - 3 * ABSOLUTE - errors[-2]).clamp(min=0)
        return gaps / (factor * torch.where(gaps > 0, longest, shortest))

    def _with_hidden_noise(
        self, points: Activations, setting: Setting, errors: list[Tensor], terms: HiddenTerms
    ) -> Tensor:
        sigma, noise = self._sigma(points, setting, errors), setting.noise[-1]
        weight = self.network.weights[-1]
        units = weight.shape[1]
        # Each unit's sigma beta(h / sigma) changes by under 3 for a change of 1 in h or sigma.
        sigma_error = 2 * setting.noise[-2] * errors[-3] + 10 * RELATIVE * sigma + 5 * ABSOLUTE
        total_weight = 2 * weight.abs().sum(1).max() + noise * units
        gaps = points.gaps - 2 * errors[-1] - 3 * (errors[-2] + sigma_error) * total_weight
        length = points.lengths[-1][:, None] + errors[-2]
        mean, scale = formulas.mean_and_scale(gaps, terms, sigma, noise, length, units)
        rings = formulas.ramp_bounds(mean / round_up(scale), setting.p).sum(1)
        return _probability(rings + formulas.SIDE_CHANCE)

    def _hidden_terms(
        self, points: Activations, setting: Setting, errors: list[Tensor]
    ) -> HiddenTerms:
        sigma, weight = self._sigma(points, setting, errors), self.network.weights[-1]
        return formulas.hidden_terms(points.hidden[-1], sigma, weight, points.labels, errors[-2])

    def _sigma(self, points: Activations, setting: Setting, errors: list[Tensor]) -> Tensor:
        """An upper bound on the deviation of each last hidden unit's pre-activation."""
        return round_up(setting.noise[-2] * (points.lengths[-2][:, None] + errors[-3]))

    def _rounding_errors(self, points: Activations) -> list[Tensor]:
        """Columns that bound ||computed - exact|| for x, h_1, ..., h_{K+1}."""
        errors = [torch.zeros_like(points.lengths[0][:, None])]
        for weight, rounding, length in zip(
            self.network.weights, self.rounding, points.lengths, strict=True
        ):
            errors.append(round_up(weight.norm() * errors[-1] + rounding * length[:, None]))
        return errors


def _probability(values: Tensor) -> Tensor:
    return (values + _FUNCTION_ERROR).nan_to_num(nan=1.0).clamp(max=1)
