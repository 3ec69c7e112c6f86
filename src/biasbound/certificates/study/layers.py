"""Bias-free ReLU networks as plain lists of matrices: what the recipes train."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from biasbound.support.errors import ConvergenceError

Weights = list[Tensor]

_RARELY = 0.002  # a unit that is on for a smaller share of the points counts as dead
_FAINTLY = 1e-3  # and so does one that stays below this share of its layer's largest activation


def initial_weights(widths: Sequence[int], seed: int, device: torch.device) -> Weights:
    """He's initialisation for the widths (d_0, ..., d_{K+1}), the same on every device."""
    generator = torch.Generator().manual_seed(seed)
    return [
        (torch.randn(rows, columns, generator=generator) * math.sqrt(2 / columns)).to(device)
        for columns, rows in pairwise(widths)
    ]


def pre_activations(weights: Sequence[Tensor], x: Tensor) -> list[Tensor]:
    values = [x @ weights[0].T]
    for weight in weights[1:]:
        values.append(values[-1].relu() @ weight.T)
    return values


def margins(outputs: Tensor, y: Tensor) -> Tensor:
    """The true class's output minus the largest other output."""
    rivals = outputs.scatter(1, y[:, None], -math.inf)
    return outputs.gather(1, y[:, None])[:, 0] - rivals.amax(1)


def without_dead_units(weights: Weights, x: Tensor) -> Weights:
    """The network less the hidden units that do next to nothing on `x`.

    This sets the architecture, so `x` must be a prior's points and never a bound's sample.
    """
    weights = list(weights)
    for k in range(len(weights) - 1):
        values = pre_activations(weights[: k + 1], x)[-1]
        often = (values > 0).float().mean(0) > _RARELY
        live = often & (values.amax(0) > _FAINTLY * values.max())
        if not live.any():
            raise ConvergenceError(f"training left no live unit in layer {k + 1}: lower the rate")
        weights[k], weights[k + 1] = weights[k][live], weights[k + 1][:, live]
    return weights


def finished(weights: Sequence[Tensor]) -> Weights:
    if not all(weight.isfinite().all() for weight in weights):
        raise ConvergenceError("training diverged: lower the learning rate")
    return [weight.detach() for weight in weights]
