"""The training recipe of Muthukumar and Sulam (COLT 2023)."""

import math

import torch
from torch.nn.functional import cross_entropy

from biasbound.certificates.study.layers import Weights, finished, pre_activations
from biasbound.certificates.study.splits import Points
from biasbound.certificates.study.steps import Schedule


def train_published(
    start: Weights,
    centre: Weights | None,
    points: Points,
    *,
    seed: int,
    steps: int,
    batch_size: int,
    learning_rate: float,
    penalty: float,
) -> Weights:
    """SGD on cross-entropy + penalty / (K + 1) sum_k ||W_k - W0_k||_F^2. `None` is W0 = 0.

    The paper states no input scale, and on unit inputs its penalty outweighs the data. So SGD sees
    inputs of length sqrt(d_0), and that factor is moved into W_1 of the weights taken and returned.
    """
    scale = math.sqrt(points.x.shape[1])
    centre = centre or [torch.zeros_like(weight) for weight in start]
    centre = [centre[0] / scale, *centre[1:]]
    weights = [w.clone().requires_grad_() for w in (start[0] / scale, *start[1:])]
    schedule = Schedule(steps, seed, points.x.device)
    batch = schedule.batches(len(points.y), batch_size)
    pull = learning_rate * 2 * penalty / len(weights)

    def step() -> None:
        rows = batch()
        loss = cross_entropy(pre_activations(weights, scale * points.x[rows])[-1], points.y[rows])
        gradients = torch.autograd.grad(loss, weights)
        for weight, gradient, prior in zip(weights, gradients, centre, strict=True):
            weight.data.lerp_(prior, pull).add_(gradient, alpha=-learning_rate)

    schedule.run(step)
    return finished([weights[0] * scale, *weights[1:]])


def for_unit_inputs(initial: Weights) -> Weights:
    """An initialisation for inputs of length sqrt(d_0), as `train_published` takes it."""
    return [initial[0] * math.sqrt(initial[0].shape[1]), *initial[1:]]
