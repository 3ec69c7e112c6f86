"""The training recipe of Muthukumar and Sulam (COLT 2023)."""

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
    input_length: float,
) -> Weights:
    """SGD on cross-entropy + penalty / (K + 1) sum_k ||W_k - W0_k||_F^2. `None` is W0 = 0.

    The paper states no input scale, and on unit inputs its penalty outweighs the data. So SGD sees
    inputs of `input_length`, and that factor is moved into W_1 of the weights taken and returned.
    """
    centre = centre or [torch.zeros_like(weight) for weight in start]
    start, centre = (for_unit_inputs(each, 1 / input_length) for each in (start, centre))
    weights = [weight.clone().requires_grad_() for weight in start]
    schedule = Schedule(steps, seed, points.x.device)
    batch = schedule.batches(len(points.y), batch_size)
    pull = learning_rate * 2 * penalty / len(weights)

    def step() -> None:
        rows = batch()
        outputs = pre_activations(weights, input_length * points.x[rows])[-1]
        gradients = torch.autograd.grad(cross_entropy(outputs, points.y[rows]), weights)
        for weight, gradient, prior in zip(weights, gradients, centre, strict=True):
            weight.data.lerp_(prior, pull).add_(gradient, alpha=-learning_rate)

    schedule.run(step)
    return finished(for_unit_inputs(weights, input_length))


def for_unit_inputs(weights: Weights, input_length: float) -> Weights:
    """The network that does on unit inputs what `weights` does on those of `input_length`."""
    return [weights[0] * input_length, *weights[1:]]
