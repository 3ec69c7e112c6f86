"""Training that minimises a smooth version of the gradient oracle's certificate."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from biasbound.certificates.grid import grid_size
from biasbound.certificates.inequality import complexity, price_of_complexity
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.oracles import gradient_terms as formulas
from biasbound.certificates.oracles.output_noise import log_silence
from biasbound.certificates.sample import Sample
from biasbound.support.checks import one_of, positive_number, whole_number
from biasbound.support.devices import resolve_device
from biasbound.support.errors import ConvergenceError, SettingError
from biasbound.support.progress import progress

Layer = Literal["output", "hidden"]

_OWN_CLASS = 1e4  # a score that adds nothing to the loss and, unlike infinity, has a gradient
_STEPS_PER_PRICE = 25


def train_for_bound(
    prior: ReluNetwork,
    x: Any,
    y: Any,
    *,
    layer: Layer = "output",
    noise: float = 1.0,
    p: float = 0.2,
    steps: int = 2000,
    batch_size: int = 1000,
    learning_rate: float = 0.1,
    seed: int = 0,
    device: str | torch.device | None = None,
) -> ReluNetwork:
    """Train one layer of the prior, for `certify(oracle="gradient")`.

    No setting enters the union bound: the certificate holds for every network at once.

    Args:
        prior: The start, which must not depend on the sample.
        x, y: The sample's inputs and class indices.
        layer: "output", or "hidden" for the last hidden layer.
        noise: That layer's s_k. The weights move in units of it.
        p: The miss rate, which should be near the one that the certificate will pick.
        steps: Of Adam.
        batch_size: Points in a step.
        learning_rate: At the start, in units of `noise`. It falls to zero along a cosine.
        seed: Fixes the batches.
        device: "cpu", "cuda" or "cuda:N". By default, CUDA if there is one.
    """
    one_of(layer, "layer", ("output", "hidden"))
    if layer == "hidden" and len(prior.weights) < 2:
        raise SettingError("the prior has no hidden layer to train")
    if not formulas.SIDE_CHANCE < positive_number(p, "p") <= 0.5:
        raise SettingError(f"p must be above {formulas.SIDE_CHANCE} and at most 0.5, not {p!r}")
    steps, batch_size = whole_number(steps, "steps"), whole_number(batch_size, "batch_size")
    rate, noise = positive_number(learning_rate, "learning_rate"), positive_number(noise, "noise")
    prior = prior.to(resolve_device(device))
    index = len(prior.weights) - (1 if layer == "output" else 2)
    objective = _SmoothBound(Sample(prior, x, y), index, noise, p)
    move = torch.zeros_like(prior.augmented(index), dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([move], rate)
    generator = torch.Generator(prior.device).manual_seed(whole_number(seed, "seed", minimum=0))
    price, points = 1.0, len(objective.labels)
    with progress("Training against the bound", steps) as advance:
        for step in range(steps):
            rows = torch.randint(points, (batch_size,), generator=generator, device=prior.device)
            done = step / steps
            loss, q = objective.losses(move, rows, leak=max(0.0, 1 - 2 * done))
            kl = move.square().sum() / 2
            if step % _STEPS_PER_PRICE == 0:
                c = complexity(float(kl.detach()), grid_size(len(prior.weights)), points, 0.05)
                price = price_of_complexity(float(q), c)
            optimiser.zero_grad()
            (loss + price * kl / points).backward()
            optimiser.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * done)) / 2
            optimiser.step()
            advance(1)
    if not move.isfinite().all():
        raise ConvergenceError("training against the bound diverged: lower the learning rate")
    moved = prior.augmented(index) + noise * move.detach().double()
    weights, biases, columns = list(prior.weights), list(prior.biases), prior.widths[index]
    weights[index] = moved[:, :columns]
    biases[index] = None if biases[index] is None else moved[:, columns]
    return ReluNetwork(weights, biases)


class _SmoothBound:
    """The oracle's q as a function of one layer's move, measured in units of the noise."""

    def __init__(self, sample: Sample, index: int, noise: float, p: float) -> None:
        prior, self.p = sample.network, p
        self.trains_output = index == len(prior.weights) - 1
        has_bias = prior.biases[index] is not None
        self.labels = torch.from_numpy(sample.y).to(prior.device)
        self.directions = torch.empty(
            len(sample), prior.widths[index] + has_bias, device=prior.device
        )
        self.sigma = torch.empty(len(sample), 1, device=prior.device)
        for start in range(0, len(sample), 2048):
            inputs = torch.tensor(sample.x[start : start + 2048], device=prior.device).double()
            if index:
                inputs = prior.pre_activations(inputs)[index - 1].relu()
            inputs = torch.nn.functional.pad(inputs, (0, int(has_bias)), value=1.0)
            lengths = inputs.norm(dim=1, keepdim=True).clamp(min=1e-12)
            self.directions[start : start + 2048] = inputs / lengths
            self.sigma[start : start + 2048] = noise * lengths
        self.centre = (prior.augmented(index) / noise).float()
        self.weight, bias = prior.weights[-1].float(), prior.biases[-1]
        self.bias = self.weight.new_zeros(len(self.weight)) if bias is None else bias.float()

    def losses(self, move: Tensor, rows: Tensor, leak: float) -> tuple[Tensor, Tensor]:
        """The loss to descend, and the mean q. `leak` keeps a gradient where q is near 1."""
        labels = self.labels[rows]
        values = self.directions[rows] @ (self.centre + move).T  # in units of sigma
        if self.trains_output:
            scores = _gaps(values, labels) / math.sqrt(2)
            excess = -log_silence(_rivals(scores, labels), self.p)
            q = -(-excess).expm1()
        else:
            outputs = values.relu() @ self.weight.T + self.bias / self.sigma[rows]
            one = torch.ones_like(self.sigma[rows])
            terms = formulas.hidden_terms(values, one, self.weight, labels)
            mean, scale = formulas.mean_and_scale(
                _gaps(outputs, labels), terms, one, 0.0, one, values.shape[1]
            )
            excess = formulas.ramp_bounds(_rivals(mean / scale.clamp(min=1e-6), labels), self.p)
            excess = excess.sum(1)
            q = excess.clamp(max=1)
        leak = max(leak, 0.02)
        return ((1 - leak) * q + leak * excess.log1p()).mean(), q.detach().mean()


def _gaps(outputs: Tensor, labels: Tensor) -> Tensor:
    return outputs.gather(1, labels[:, None]) - outputs


def _rivals(scores: Tensor, labels: Tensor) -> Tensor:
    return scores.scatter(1, labels[:, None], _OWN_CLASS).clamp(max=12)
