"""The gradient oracle's formulas for noise in the last hidden layer. Training differentiates them.

The last hidden layer's pre-activations h become h + sigma xi, with xi standard Gaussian, and the
output weights get noise s. For a rival class j, c = W[y] - W[j].
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from biasbound.certificates.oracles.tails import (
    hinge_quantile,
    mean_relu,
    normal_quantile,
    smoothing_gain,
)

# The tent B(t) = TENT_SLOPE relu(TENT_RADIUS - |t|) has E B(Z) >= phi(0), which is what makes
# relu - B too small on average wherever a unit is.
TENT_RADIUS = 3.0
TENT_SLOPE = 0.182
STEEPEST = 1 + TENT_SLOPE

SIDE_CHANCE = 2e-4  # of the events that keep far units far and norms near their means


class HiddenTerms(NamedTuple):
    """What depends on the hidden units: per point and rival, or per point in a column."""

    shift: Tensor  # sigma sum_i c_i^+ beta_+(x_i) + c_i^- beta_-(x_i), with x = h / sigma
    tent: Tensor  # sigma sum_i E B(x_i + Z)
    gradient_square: Tensor  # sum_i c_i^2 l_i^2, with l_i the most that unit i's slope can be
    slope_square: Tensor  # sum_i l_i^2
    kept: Tensor  # the number of units with l_i > 0


def entry_limit(units: int) -> float:
    """H: some |xi_i| passes it with probability SIDE_CHANCE / 4 at most."""
    return normal_quantile(SIDE_CHANCE / (8 * units))


def norm_limit(classes: int) -> float:
    """t: a 1-Lipschitz function passes its mean by t with SIDE_CHANCE / (4 classes) at most."""
    return math.sqrt(2 * math.log(4 * classes / SIDE_CHANCE))


def mean_tent(x: Tensor, gain: Tensor) -> Tensor:
    """E B(x + Z), given g(x). The tent is a second difference of relu."""
    ends = smoothing_gain(x - TENT_RADIUS) + smoothing_gain(x + TENT_RADIUS)
    return TENT_SLOPE * ((TENT_RADIUS - x.abs()).relu() + ends - 2 * gain)


def hidden_terms(
    h: Tensor, sigma: Tensor, weight: Tensor, labels: Tensor, doubt: Tensor | float = 0.0
) -> HiddenTerms:
    """`sigma` is a column, `weight` the output layer's, and `doubt` the rounding error of h."""
    x = h / sigma
    gain = smoothing_gain(x)
    tent = mean_tent(x, gain)
    band = (TENT_RADIUS + 3 * entry_limit(h.shape[1])) * sigma + doubt
    slopes = (h > 0).to(h.dtype).masked_fill(h.abs() <= band, STEEPEST**2)  # squared
    # c^+ beta_+ + c^- beta_- = c^+ (beta_+ + beta_-) - c beta_-, and beta_+ + beta_- = E B.
    linear = gain @ weight.T
    positive, squares = _by_class(tent, slopes, weight, labels)
    return HiddenTerms(
        shift=sigma * (positive - linear.gather(1, labels[:, None]) + linear),
        tent=sigma * tent.sum(1, keepdim=True),
        gradient_square=squares,
        slope_square=slopes.sum(1, keepdim=True),
        kept=(slopes > 0).sum(1).to(h.dtype),
    )


def mean_and_scale(
    gaps: Tensor, terms: HiddenTerms, sigma: Tensor, noise: float, length: Tensor, units: int
) -> tuple[Tensor, Tensor]:
    """mu and S: the alarm's statistic is no worse than a Gaussian of this mean and deviation."""
    limit = norm_limit(gaps.shape[1])
    mean = gaps - terms.shift - noise / math.sqrt(math.pi) * terms.tent
    gradient = (terms.gradient_square + 2 * noise**2 * terms.slope_square + 1e-30).sqrt()
    gradient = gradient + 3 * math.sqrt(2) * noise * STEEPEST * limit
    activations = (length.square() + units * sigma.square()).sqrt() + 2 * sigma * limit
    return mean, torch.hypot(sigma * gradient, math.sqrt(2) * noise * activations)


def ramp_bounds(scores: Tensor, p: float) -> Tensor:
    """E relu(t_p + 1 - mu / S - Z) for each rival: their sum bounds the ramp alarm's mean."""
    return mean_relu(hinge_quantile(p - SIDE_CHANCE) + 1 - scores)


def _by_class(
    tent: Tensor, slopes: Tensor, weight: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """sum_i c_i^+ tent_i and sum_i c_i^2 slopes_i, for each point and rival."""
    classes, units = weight.shape
    if classes <= 16:  # all pairs of classes in one product beat a loop
        c = (weight[:, None] - weight).reshape(classes * classes, units)
        pairs = labels[:, None] * classes + torch.arange(classes, device=labels.device)
        return (tent @ c.relu().T).gather(1, pairs), (slopes @ c.square().T).gather(1, pairs)
    positive, squares = tent.new_zeros(len(tent), classes), tent.new_zeros(len(tent), classes)
    for label in labels.unique().tolist():
        rows, c = torch.where(labels == label)[0], weight[label] - weight
        positive[rows], squares[rows] = tent[rows] @ c.relu().T, slopes[rows] @ c.square().T
    return positive, squares
