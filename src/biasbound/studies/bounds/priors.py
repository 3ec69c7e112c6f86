"""Train a prior for a bound: for margins that beat its oracle's threshold."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from biasbound.certificates.study.outputs import pre_activations
from biasbound.studies.bounds.records import Design
from biasbound.studies.bounds.splits import Splits
from biasbound.studies.bounds.thresholds import soft_threshold
from biasbound.studies.bounds.training import Adam, Schedule, Weights, finished, initial_weights

_JITTERS = 4096
_FLIPS_WEIGHT = 0.1
_ACTIVITY_GAIN = 4.0
_ACTIVITY_RATE = 0.01
_GATE_WIDTH = 0.09  # of a layer's usual largest activation
_TINY = 1e-9


def train_prior(
    design: Design,
    splits: Splits,
    *,
    seed: int,
    steps: int,
    batch_size: int,
    learning_rate: float,
    jitter: float,
    penalty: float,
) -> Weights:
    """Adam on the cross-entropy of out_j + gamma_j, plus penalty / 2 ||W - start||_F^2.

    gamma is the oracle's threshold when the values of the layer that will move can change by
    `design.slack` times their mean length. Inputs get Gaussian noise of length about `jitter`. The
    rate is `learning_rate` over the root of the width, and falls to zero in the second half.
    """
    x, y = splits.prior_points(design.prior_points)
    widths = [splits.features, design.width, design.width, splits.classes]
    start = initial_weights(widths, seed, x.device)
    if not design.prior_points:
        return start
    weights, k = [weight.clone().requires_grad_() for weight in start], design.layer - 1
    schedule = Schedule(steps, seed, x.device)
    batch, jitter_batch = (schedule.batches(count, batch_size) for count in (len(y), _JITTERS))
    jitters = torch.randn(_JITTERS, splits.features, generator=schedule.generator).to(x.device)
    jitters *= jitter / math.sqrt(splits.features)
    one_hot, prices = torch.eye(splits.classes).to(x), x.new_zeros(2, design.width)
    adam = Adam(weights, schedule)

    def step() -> None:
        rows, done = batch(), schedule.share_done
        *hidden, outputs = pre_activations(weights, x[rows] + jitters[jitter_batch()])
        # Training takes the inputs' length without their jitter, as a certificate does.
        signals = [x[rows], *(h.relu() for h in hidden), outputs - outputs.mean(1, keepdim=True)]
        given, made = (signal.norm(dim=1, keepdim=True) for signal in signals[k : k + 2])
        share = design.slack * (3 * done).clamp(0.01, 1)
        slack = share * made.mean() / (given.mean() + _TINY) * given
        gamma, flips = soft_threshold(
            design.oracle, weights[k + 1 :], hidden[k:], one_hot[y[rows]], slack
        )
        loss = cross_entropy(outputs + gamma, y[rows])
        loss = loss + _FLIPS_WEIGHT * done * flips.log1p().mean()
        for values, price, goal in zip(hidden, prices, design.active, strict=True):
            if goal:
                easing = (0.5 - goal) * (1 - 2 * done).relu().square()
                loss = loss + _activity_cost(values, price, goal + easing)
        gradients = torch.autograd.grad(loss, weights)
        for gradient, weight, centre in zip(gradients, weights, start, strict=True):
            gradient.add_(weight.data - centre, alpha=penalty)
        adam.update(
            gradients, learning_rate / math.sqrt(design.width) * (2 - 2 * done).clamp(max=1)
        )

    schedule.run(step)
    return finished(weights)


def _activity_cost(values: Tensor, price: Tensor, goal: Tensor) -> Tensor:
    """Each unit's price follows its own excess, so that units grow selective and do not die."""
    shares = (values > 0).float().mean(0)
    excess = sum((share / goal - 1).clamp(-1, 1) for share in (shares, shares.mean()))
    price += _ACTIVITY_RATE * _ACTIVITY_GAIN * excess
    width = _GATE_WIDTH * values.detach().relu().amax(1).mean() + _TINY
    return ((price + _ACTIVITY_GAIN * excess) * torch.sigmoid(values / width)).mean()
