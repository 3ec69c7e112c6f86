"""Three readings of the penalty with which Muthukumar and Sulam (COLT 2023) train their networks.

With w = 1 / (K + 1) for K hidden layers, SGD lowers the cross-entropy plus

    squared      w sum_k ||W_k - W0_k||_F^2, as the paper prints it
    unsquared    w sum_k ||W_k - W0_k||_F, by its gradient
    proximal     the same, by a proximal step, which can land exactly on the prior
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from biasbound.certificates.study.outputs import pre_activations
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.studies.bounds.published_records import TrainedNetworks
from biasbound.studies.bounds.splits import Examples, Splits
from biasbound.studies.bounds.training import Schedule, Weights, finished
from biasbound.studies.bounds.weights_file import weights_path, write_weights
from biasbound.support.devices import resolve_device
from biasbound.support.errors import SettingError
from biasbound.support.progress import progress
from biasbound.support.records import typed

Penalty = Literal["squared", "unsquared", "proximal"]

_SMALLEST = 1e-30  # keeps divisors above zero


def run(job: JobContext) -> None:
    planned = typed(TrainedNetworks, dict(job.settings), "the plan of networks", SettingError)
    device, split, sgd = resolve_device(job.device), planned.split, job.settings["sgd"]
    splits = Splits(input_task(job), split.reserved, split.seed, device)
    widths = [splits.features, *job.settings["hidden"], splits.classes]
    start, centre = default_weights(widths, split.seed, device), None
    if split.reserved:
        points = standardised(splits.prior_points(split.reserved))
        start = centre = train_penalised(start, None, points, None, seed=split.seed, **sgd)
        write_weights(weights_path(job.folder, "prior"), centre)
    with progress("Training", len(planned.networks)) as advance:
        for name, network in job.settings["networks"].items():
            sample, penalty = standardised(splits.sample(network["size"])), network["recipe"]
            weights = train_penalised(start, centre, sample, penalty, seed=split.seed + 1, **sgd)
            write_weights(weights_path(job.folder, name), weights)
            advance(1)
    job.write(planned)


def standardised(points: Examples) -> Examples:
    """Each input at mean 0 and variance 1 over its own values: its length is sqrt(features)."""
    x = points.x - points.x.mean(1, keepdim=True)
    return Examples(normalize(x).mul_(math.sqrt(x.shape[1])), points.y)


def default_weights(widths: Sequence[int], seed: int, device: torch.device) -> Weights:
    """Uniform within 1 / sqrt(inputs), as `torch.nn.Linear` starts."""
    generator = torch.Generator().manual_seed(seed)
    return [
        ((2 * torch.rand(rows, columns, generator=generator) - 1) / math.sqrt(columns)).to(device)
        for columns, rows in pairwise(widths)
    ]


def train_penalised(
    start: Weights,
    centre: Weights | None,
    points: Examples,
    penalty: Penalty | None,
    *,
    seed: int,
    steps: int,
    batch_size: int,
    learning_rate: float,
) -> Weights:
    """SGD from `start`, with W0 = `centre`. `None` is a centre of zero, or no penalty."""
    weights = [weight.clone() for weight in start]
    moves = [torch.empty_like(weight) for weight in start]
    targets = one_hot(points.y, len(weights[-1])).to(points.x)
    schedule = Schedule(steps, seed, points.x.device)
    batch = schedule.batches(len(points.y), batch_size)
    stride = learning_rate / len(weights)

    def pull(k: int) -> None:
        weight = weights[k]
        move = torch.sub(weight, centre[k], out=moves[k]) if centre else weight
        if penalty == "squared":
            weight.add_(move, alpha=-2 * stride)
            return
        share = stride / (move.view(-1).dot(move.view(-1)).sqrt() + _SMALLEST)
        if penalty == "proximal" and centre:
            torch.addcmul(centre[k], move, (1 - share).relu(), out=weight)
        else:  # a gradient step overshoots a centre that is near
            weight.addcmul_(move, share.clamp(max=1) if penalty == "proximal" else share, value=-1)

    def step() -> None:
        rows = batch()
        for k, (slopes, inputs) in enumerate(_backward(weights, points.x[rows], targets[rows])):
            if penalty in ("squared", "unsquared"):
                pull(k)
            weights[k].addmm_(slopes.T, inputs, alpha=-learning_rate)
            if penalty == "proximal":
                pull(k)

    schedule.run(step)
    return finished(weights)


def slopes_at(weights: Weights, points: Examples) -> list[float]:
    """The length of each layer's gradient of the mean cross-entropy on all the points.

    If none is above 1 / (K + 1), `weights` is a stationary point of the unsquared objective that
    is centred on it.
    """
    targets = one_hot(points.y, len(weights[-1])).to(points.x)
    return [float((a.T @ b).norm()) for a, b in _backward(weights, points.x, targets)]


def _backward(weights: Weights, x: Tensor, targets: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Two factors of each layer's gradient, so that a step adds their product in place."""
    *hidden, outputs = pre_activations(weights, x)
    slopes = [(outputs.softmax(1) - targets) / len(x)]
    for weight, values in zip(weights[:0:-1], hidden[::-1], strict=True):
        slopes.insert(0, (slopes[0] @ weight) * (values > 0))
    return list(zip(slopes, [x, *(values.relu() for values in hidden)], strict=True))
