"""Training for margins that beat the sparse oracle's threshold, which makes sparsity stable."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from biasbound.certificates.study.layers import Weights, finished, pre_activations
from biasbound.certificates.study.splits import Points
from biasbound.certificates.study.steps import Adam, Schedule

_SOFTNESS = 0.3  # of a unit's gate, relative to how far the unit can rise
_POWER_STEPS = 3
_JITTERS = 4096
_TINY = 1e-9  # keeps the slopes of square roots finite


def train_stable(
    start: Weights,
    points: Points,
    *,
    seed: int,
    steps: int,
    batch_size: int,
    learning_rate: float,
    slack: float,
    jitter: float,
    penalty: float,
) -> Weights:
    """Adam on the cross-entropy of out_j + gamma_j, plus penalty / 2 ||W - start||_F^2.

    gamma is `soft_threshold` when the first layer's values can move by `slack` times their mean
    length. Inputs get Gaussian noise of length about `jitter`. The rate is `learning_rate` over the
    root of the largest hidden width, and falls to zero in the second half.
    """
    weights = [weight.clone().requires_grad_() for weight in start]
    features, device = points.x.shape[1], points.x.device
    schedule = Schedule(steps, seed, device)
    batch = schedule.batches(len(points.y), batch_size)
    jitter_batch = schedule.batches(_JITTERS, batch_size)
    jitters = torch.randn(_JITTERS, features, generator=schedule.generator).to(device)
    jitters *= jitter / math.sqrt(features)
    one_hot = torch.eye(len(start[-1]), device=device)
    rate = learning_rate / math.sqrt(max(map(len, start[:-1])))
    adam = Adam(weights, schedule)

    def step() -> None:
        rows, done = batch(), schedule.share_done
        y = points.y[rows]
        *hidden, outputs = pre_activations(weights, points.x[rows] + jitters[jitter_batch()])
        rho = slack * (3 * done).clamp(0.01, 1) * hidden[0].relu().norm(dim=1).mean()
        gamma = soft_threshold(weights, hidden, one_hot[y], rho + _TINY)
        gradients = torch.autograd.grad(cross_entropy(outputs + gamma, y), weights)
        for gradient, weight, centre in zip(gradients, weights, start, strict=True):
            gradient.add_(weight.data - centre, alpha=penalty)
        adam.update(gradients, rate * (2 - 2 * done).clamp(max=1))

    schedule.run(step)
    return finished(weights)


def soft_threshold(
    weights: Weights,
    hidden: list[Tensor],
    one_hot: Tensor,
    rho: Tensor,
    softness: float = _SOFTNESS,
) -> Tensor:
    """The sparse oracle's gamma for unit inputs and ||U_1 - W_1||_2 <= rho, with soft masks J_k.

    Its norms are estimates from below: it steers training and proves nothing.
    """

    def gate(values: Tensor, rise: Tensor) -> Tensor:
        return torch.sigmoid((values / rise + 1) / softness)

    kept, drift = gate(hidden[0], rho), rho
    for weight, values in zip(weights[1:-1], hidden[1:], strict=True):
        rows = gate(values, _root(kept @ weight.square().T) * drift)
        kept, drift = rows, _stretch(weight, _root(rows), _root(kept)) * drift + _TINY
    last = weights[-1]
    squares, products = kept @ last.square().T, (kept * (one_hot @ last)) @ last.T
    own = (squares * one_hot).sum(1, keepdim=True)
    return _root((own + squares - 2 * products).relu()) * drift * (1 - one_hot)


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
