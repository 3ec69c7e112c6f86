"""Smooth versions of three oracles' thresholds, for noise in one layer.

Their norms are estimates from below: they steer training and prove nothing.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from biasbound.studies.bounds.training import Weights

_SOFTNESS = 0.3  # of a unit's gate, relative to how far the unit can rise
_POWER_STEPS = 8
_TINY = 1e-9  # keeps the slopes of square roots finite


class SoftThreshold(NamedTuple):
    gamma: Tensor  # for each point and class; 0 for the point's own
    flips: Tensor  # for each point, a smooth count of the units that may change sign but must not


def soft_threshold(
    oracle: str,
    later: Weights,
    hidden: list[Tensor],
    one_hot: Tensor,
    slack: Tensor,
    softness: float = _SOFTNESS,
) -> SoftThreshold:
    """If the noisy layer's values can move by `slack`, a column with a row for each point.

    `hidden` are the hidden pre-activations from that layer on, and `later` the weights after it.
    """
    slack, flips = slack + _TINY, torch.zeros_like(one_hot[:, 0])
    if not later:
        return SoftThreshold(math.sqrt(2) * slack * (1 - one_hot), flips)
    drift, rows = slack, None
    for index, values in enumerate(hidden):
        columns, weight = rows, later[index - 1]
        rise = slack if columns is None else _root(columns @ weight.square().T) * drift
        if oracle == "global":
            rows = torch.ones_like(values[:1])
        else:
            rows = torch.sigmoid((values / rise + 1) / softness)
        if oracle == "jacobian":
            flips = flips + softplus((1 - values.abs() / rise) / softness).sum(1)
        elif columns is not None:
            drift = _stretch(weight, _root(rows), _root(columns)) * drift + _TINY
    last = later[-1]
    if oracle == "jacobian":
        slopes = ((one_hot @ last)[:, None] - last) * (hidden[-1] > 0)[:, None]
        for weight, values in zip(later[-2::-1], hidden[-2::-1], strict=True):
            slopes = (slopes @ weight) * (values > 0)[:, None]
        squares = slopes.square().sum(2)
    else:
        assert rows is not None
        rivals, products = rows @ last.square().T, (rows * (one_hot @ last)) @ last.T
        squares = ((rivals * one_hot).sum(1, keepdim=True) + rivals - 2 * products).relu()
    return SoftThreshold(_root(squares) * drift * (1 - one_hot), flips)


def _stretch(weight: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """||diag(rows) W diag(columns)||_2 for each point, by power iteration."""
    with torch.no_grad():
        vectors = columns * weight.sum(0)
        for _ in range(_POWER_STEPS):
            images = rows * ((columns * vectors) @ weight.T)
            vectors = normalize(columns * ((rows * images) @ weight))
    return (rows * ((columns * vectors) @ weight.T)).norm(dim=1, keepdim=True)


def _root(values: Tensor) -> Tensor:
    return (values + _TINY).sqrt()
